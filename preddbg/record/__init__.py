"""Record a running Linux program: a preloaded C hook writes a journal, from which a Capture is made."""
