"""The Breakpoints panel."""
