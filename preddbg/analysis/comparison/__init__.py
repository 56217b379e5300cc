"""Two runs side by side: which work is which, and what changed."""
