"""One reader per input format. Each gives a Capture."""
