"""The Draws panel."""
