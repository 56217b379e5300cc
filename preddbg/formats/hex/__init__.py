"""Hex text, as dump tools and debuggers print it and as people type it."""
