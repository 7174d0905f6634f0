"""A module or package per actor, and the little that they share."""
