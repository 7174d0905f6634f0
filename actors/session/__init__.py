"""The session actor: one conversation's agent process, spoken to in ACP."""
