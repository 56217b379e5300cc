"""Bounds on a run, so that a small capture cannot ask for billions of steps."""

# Effort is counted in steps. The other records are weighted by the time and memory that they take.
RECORD_EFFORT = 12  # a decision, a write or an incident
VISIT_EFFORT = 48
FREE_EFFORT = 16_000_000
EFFORT_PER_DWORD = 6  # more is allowed for each dword that the capture holds or submits
MAX_EFFORT = 150_000_000

MAX_ELEMENTS = 65_536  # listed for one multi-draw
MAX_UNKNOWN_ELEMENTS = 1_024  # listed for one whose count is not known
MAX_LOOP_ROUNDS = 1_000  # of a loop made of conditional IBs
MAX_FORK_DEPTH = 1_024  # conditional IBs inside each other
MAX_OPEN_RANGES = 64  # COND_EXEC ranges inside each other
