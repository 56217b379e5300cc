"""The Variables panel."""
