"""Annotated figures: composing, saving and editing them."""
