"""What the Submission levels panel and the figures show of a whole run. `timeline.py` puts it together."""
