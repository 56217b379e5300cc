"""What things in a run are called, and the linked text that sentences are made of."""
