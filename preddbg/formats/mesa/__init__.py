"""The IB text that RADV and radeonsi print, and the side files of their reports."""
