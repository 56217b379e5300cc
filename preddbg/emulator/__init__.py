"""Runs a Capture once into a Trace. Start at `run.emulate`; `table` lists what each packet does."""
