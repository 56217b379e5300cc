"""The answers that the model can give."""

from enum import Enum, IntEnum, StrEnum


class Verdict(IntEnum):
    DRAWN = 0  # for a packet that is not work: it ran
    SKIPPED = 1
    UNKNOWN = 2
    UNREACHED = 3  # behind a certain hang

    @property
    def label(self) -> str:
        return self.name.lower()


# Looking a member up on its class is slow enough to show in the emulator's profile.
DRAWN, SKIPPED, UNKNOWN, UNREACHED = Verdict


class Race(StrEnum):
    NO_WAIT = "no_wait"
    NO_BARRIER = "no_barrier"
    STALE = "stale"


class Assumption(Enum):
    DRAWS_WRITE_NOTHING = "No draw writes the predicate word."
    SCRATCH_IS_ZERO = "The upper half of the driver's 64-bit scratch, which was not captured, is zero."
    DUMPED_AFTER_RUN = "The attached memory was dumped after the whole run, and nothing else wrote to it."
    COUNTING_IS_ON = "Occlusion counting is on: the capture does not show the value of DB_COUNT_CONTROL."
    NOT_GFX6 = "The chip is gfx7 or later. On gfx6 this DB_COUNT_CONTROL value leaves counting on."
    DBS_AS_GUESSED = "The guessed DB count is not too high, so the counters that differ are this query's."
    FIRMWARE_IS_FIXED = "The firmware is recent enough to evaluate a continued stream-out chain correctly."
    SHARED_OVER_DBS = "A draw's samples are shared out evenly over the DBs."
    SLOT_UNTOUCHED = "Packets missing from the capture leave the query slot alone."
    RESULT_ARRIVES = "Counters that were not captured are valid, or become so."
    STARTS_OFF = "Predication is off when the capture starts."
    OUTLIVES_SUBMIT = "Predication state carries over from an earlier submit."
    ODD_CHAIN = "A continued predicate ORs its conditions and uses the last packet's polarity."
    COMPUTE_PREDICATES = "SET_PREDICATION works on a compute queue as it does on the graphics queue."
    DEVICE_ZERO = "This GPU is device 0."
    NO_OUTSIDE_WRITE = "No draw, no other queue and no CPU thread writes the awaited memory."


NO_ASSUMPTIONS: frozenset[Assumption] = frozenset()
