"""The Predicates panel."""
