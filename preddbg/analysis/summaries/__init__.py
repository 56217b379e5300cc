"""Accounts of a whole run: what is missing, what was saved, JSON rows and the automatic figure."""
