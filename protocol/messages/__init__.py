"""Every request, in a module for each kind of sender.

A request to the ledger is idempotent: its sender repeats it until an answer comes, and every
repeat may arrive. So a change names the attempt that it expects.
"""
