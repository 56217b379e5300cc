"""The Source panel: an editor for scripts, and a view of the text of dumps."""
