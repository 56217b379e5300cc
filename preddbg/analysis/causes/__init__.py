"""The parts of an explanation: the evidence, the one sentence, the chain and what would decide it."""
