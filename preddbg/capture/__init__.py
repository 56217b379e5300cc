"""The frozen Capture that every input becomes, and the records that are saved with it."""
