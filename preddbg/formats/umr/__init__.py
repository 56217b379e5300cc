"""The text of umr, the user-mode register debugger."""
