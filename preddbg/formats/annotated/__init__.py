"""Annotated hex: a whole capture as text. Its `#@` lines hold the keys of capture.json."""
