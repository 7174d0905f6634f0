"""The mail actor: letters from `in/` and the spool, replies to `out/`, and letters to peers."""
