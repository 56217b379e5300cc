"""Reads a Trace and says what it means: explanations, findings, filters and comparisons."""
