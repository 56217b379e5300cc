"""The window. It draws what the model says and decides nothing."""
