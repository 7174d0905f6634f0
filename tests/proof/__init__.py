"""The crash sweep and the chaos run, which judge the whole product from outside."""
