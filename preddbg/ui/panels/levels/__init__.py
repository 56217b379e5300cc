"""The Submission levels panel."""
