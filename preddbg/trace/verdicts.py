"""The answers that the model can give."""

from enum import Enum, IntEnum, StrEnum


class Verdict(IntEnum):
    DRAWN = 0  # for a packet that is not work: it ran
    SKIPPED = 1
    UNKNOWN = 2
    UNREACHED = 3  # behind a certain hang, or the place where the GPU stopped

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
    DISPATCHES_LEAVE_SLOTS = "No dispatch resets the query slot."
    DISPATCHES_LEAVE_IBS = "No dispatch generates this IB."
    UNKNOWN_PACKETS_WRITE_NOTHING = "No packet that the model does not know writes the memory that is read."
    SCRATCH_IS_PRIVATE = "No shader writes the driver's scratch, so a later dump of it shows what was read."
    SHADERS_COUNT_STREAMOUT = "The draws before the slot's fence add to it themselves, as radeonsi's do."
    L2_IS_WRITTEN_BACK = "The write has left L2 by the time of the read. RADV relies on that on gfx12."
    DMA_IS_IN_ORDER = "A DMA without cp_sync has landed by the time of the read. RADV relies on that on gfx6."
    SILENT_DBS_ARE_DISABLED = (
        "The DBs that wrote nothing are disabled: a chip's name does not tell which are."
    )
    CPU_ONLY_CLEARS_COUNTERS = "The valid counters in a later submit's memory are this query's."
    DBS_AS_GUESSED = "The guessed DB count is not too high, so the counters that differ are this query's."
    FIRMWARE_IS_FIXED = "The firmware is recent enough to evaluate a continued stream-out chain correctly."
    SHARED_OVER_DBS = "A draw's samples are shared out evenly over the DBs."
    SLOT_UNTOUCHED = "Packets missing from the capture leave the query slot alone."
    RESULT_ARRIVES = "Counters that were not captured are valid, or become so."
    STARTS_OFF = "Predication is off when the capture starts."
    OUTLIVES_SUBMIT = "Predication state carries over from an earlier submit."
    ODD_CHAIN = "A continued predicate ORs its conditions and uses the last packet's polarity."
    COMPUTE_PREDICATES = "SET_PREDICATION works on a compute queue as it does on the graphics queue."
    BUFSZ_IS_LEFT_TO_FETCH = "CP_IB1_BUFSZ counts the dwords of the IB that the CP has yet to fetch."
    OVERDUE_NEVER_FINISHES = "The overdue submit had hung, and was not just slow."
    EARLIER_WORK_FINISHED = "Work that the CP had got past had finished. It could still be running."
    DEVICE_ZERO = "This GPU is device 0."
    NO_OUTSIDE_WRITE = "No draw, no CPU thread and no queue outside the capture writes the awaited memory."
    QUEUES_IN_LISTED_ORDER = "Submits of different queues run in the listed order, unless a wait holds one."


NO_ASSUMPTIONS: frozenset[Assumption] = frozenset()
