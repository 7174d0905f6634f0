"""Backups: their format, taking one, and putting one back."""
