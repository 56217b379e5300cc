"""Data files, installed as preddbg.resources."""
