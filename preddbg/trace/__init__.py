"""What one run of the emulator recorded, and the ways to ask about it. Start at `trace.Trace`."""
