"""The dispatcher: pure decisions, and the loop that has the ledger carry them out."""
