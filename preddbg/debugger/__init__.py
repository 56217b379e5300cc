"""The public Python API: open, step, break, explain, edit and compare. Start at `debugger.Debugger`."""
