"""Speed and memory, against the targets. Run `python -m benchmarks` from the top of the repository."""
