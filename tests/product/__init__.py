"""The whole product, with real processes, seen from outside."""
