"""The largest script that is accepted. docs/scripts.md lists these for users."""

MAX_CHARACTERS = 2_000_000  # before and after macros are expanded
MAX_TOKENS = 600_000  # names, numbers and marks, after macros are expanded
MAX_NESTING = 200  # brackets inside each other
MAX_CHAIN = 5_000  # levels of the syntax tree. Each operator of a chain adds one, and each `else if` two
MAX_ANGLE_PAIRS = 500_000  # of `<` within a statement, summed: the parser tries each as a template
MAX_CALL_DEPTH = 500  # the script's own functions inside each other
MAX_MACRO_DEPTH = 32
MAX_ERRORS = 100
MAX_SHOWN_VARIABLES = 32  # of one function at one call
MAX_ITERATIONS = 100_000  # all loops together
MAX_UNCOUNTED_LOOP_EVALUATIONS = 400_000  # in a loop whose header does not count to an end
MAX_EVALUATIONS = 5_000_000
MAX_CALLS = 100_000  # a command list's calls count each time that it is executed
MAX_BUFFER_BYTES = 64 << 20  # one buffer, and all stated contents together
MAX_STREAM_DWORDS = (1 << 20) - 1  # the most that INDIRECT_BUFFER can call
MAX_DWORDS = 4_000_000  # all packets together
MAX_FOLLOWED_WORDS = 16_384  # of a C++ array that is uploaded; the rest is unknown
MAX_COMPUTE_CONTEXTS = 64
