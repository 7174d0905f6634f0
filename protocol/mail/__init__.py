"""The files that a fleet exchanges: letters, signed controls, statuses, keys and trust."""
