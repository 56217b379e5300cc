"""Query slots and predicate words as they are shown: which one, its cells, and what it comes to."""
