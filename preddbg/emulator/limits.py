"""Bounds on a run, so that a small capture cannot ask for billions of steps."""

# Effort is counted in plain steps. The other records are weighted by the time and memory that they take.
WORK_EFFORT = 3
RECORD_EFFORT = 24  # a decision, a write or an incident
VISIT_EFFORT = 96
LOOK_BACK_EFFORT = 16  # a read's step back through an uncertain write or a long copy
FREE_EFFORT = 12_000_000
EFFORT_PER_DWORD = 8  # more is allowed for each dword that the capture holds, or has submitted so far
MAX_EFFORT = 120_000_000

MAX_ELEMENTS = 65_536  # listed for one multi-draw
MAX_UNKNOWN_ELEMENTS = 1_024  # listed for one whose count is not known
MAX_LOOP_ROUNDS = 1_000  # of a loop made of conditional IBs
MAX_FORK_DEPTH = 1_024  # conditional IBs inside each other
MAX_OPEN_RANGES = 64  # COND_EXEC ranges inside each other
