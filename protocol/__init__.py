"""What the processes agree on: messages, states, configuration and transport."""

VERSION = "0.1.0"  # here, since reading it from the metadata costs each process 2 MB
