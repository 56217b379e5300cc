"""Where the GPU stopped: the evidence in a capture, and what follows from it."""
