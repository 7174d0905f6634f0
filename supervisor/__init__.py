"""The process tree, the control socket and the command line."""
