"""The Predication panel: the verdict at the cursor, why, and what would change it."""
