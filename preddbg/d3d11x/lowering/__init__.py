"""Turns the calls that a script makes into PM4."""
