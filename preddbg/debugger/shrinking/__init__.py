"""Shrinking: cut a run down to the few packets that still give one verdict or one finding."""
