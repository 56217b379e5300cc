"""Why a packet runs or not: Decisions, and the evidence under them.

Every step and every piece of work points at one Decision. A Decision has the Words that it read, a Word has
the Write that stored it, and a Write has the Decision that let it happen. These records refer to each other,
and so they share a file.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto

from msgspec import Struct

from preddbg.capture.memory import Region
from preddbg.pm4.enums import Compare
from preddbg.trace.counters import CounterDump
from preddbg.trace.engines import Need, Reader, Writer
from preddbg.trace.locations import ADDRESS_BITS, step_of
from preddbg.trace.truth import Truth
from preddbg.trace.verdicts import DRAWN, NO_ASSUMPTIONS, SKIPPED, UNKNOWN, Assumption, Race, Verdict


class Cause(Enum):
    """What a Decision stands for, and so what its `evidence` and `parts` hold."""

    ALWAYS = auto()  # nothing governs the packet
    NEVER_SET = auto()  # no SET_PREDICATION so far, in a capture whose start is shown
    CLEARED = auto()  # SET_PREDICATION with CLEAR
    PREDICATE = auto()  # evidence: Predicate
    UNSEEN = auto()  # packets that we cannot read may have set the predicate; step -1: before the capture
    COND_EXEC = auto()  # evidence: Comparison, or None if the packet is unreadable
    PRED_EXEC = auto()
    BRANCH = auto()  # a conditional IB's pass arm, or a COND_WRITE's write; evidence: Comparison or None
    MISSING_ARM = auto()  # a conditional IB's pass arm is not captured, so it may chain to the other arm
    DRAW_COUNT = auto()  # whether a multi-draw gets as far as this element; evidence: Comparison or None
    DERAILED = auto()  # the CP may have lost the packet boundaries at this step
    UNDEFINED = auto()  # the model cannot say what this packet does; an Incident at its step may tell why
    HANG = auto()  # evidence: Comparison or Predicate; None where the packet itself hangs (see its Incident)
    STOPPED = auto()  # the GPU stopped before it got here: see Trace.stops_by_decision

    CALL = auto()  # inside the IB that this step calls or chains to; parts: (that packet's decision,)
    CARRIED = auto()  # set in an earlier submit; parts: (that decision,)
    NOT = auto()  # the other arm of this step's branch or chain; parts: (the decision to take it,)
    BOTH = auto()  # parts: (outer, inner)
    EITHER = auto()  # this step may not have run; parts: (whether it ran, the state if so, the state if not)


OFF_CAUSES = (Cause.ALWAYS, Cause.NEVER_SET, Cause.CLEARED)


class Decision(Struct, frozen=True, eq=False):
    index: int  # in Trace.decisions
    cause: Cause
    step: int
    verdict: Verdict
    lean: Verdict | None = None  # only when the verdict is unknown
    race: Race | None = None
    assumes: frozenset[Assumption] = NO_ASSUMPTIONS
    evidence: Predicate | Comparison | None = None
    parts: tuple[Decision, ...] = ()

    @property
    def runs_for_certain(self) -> bool:
        return self.verdict is DRAWN and self.race is None

    @property
    def may_run(self) -> bool:
        verdict = self.verdict
        return verdict is DRAWN or verdict is UNKNOWN or (verdict is SKIPPED and self.race is not None)

    @property
    def is_off(self) -> bool:
        """Of a predication state: whether no predicate is in force."""
        return self.cause in OFF_CAUSES

    def conditions(self) -> Iterator[Decision]:
        """Yield, outermost first, each condition that has to hold for the packet to run."""
        waiting = [self]
        while waiting:
            decision = waiting.pop()
            if decision.cause is Cause.BOTH:
                waiting.extend(reversed(decision.parts))
            elif decision.cause is not Cause.ALWAYS:
                yield decision


ALWAYS = Decision(0, Cause.ALWAYS, -1, DRAWN)


class Comparison(Struct, frozen=True):
    """A test of memory: `(words & mask) function reference`. No words means a register."""

    words: tuple[Word, ...]  # low dword first
    function: Compare
    reference: int
    mask: int


class Flaw(Enum):
    """Why a SET_PREDICATION has no defined answer."""

    LAYOUT = auto()
    OPERATION = auto()
    ALIGNMENT = auto()
    FIRMWARE = auto()  # a PRIMCOUNT chain on firmware that gets it wrong
    QUEUE = auto()  # a Radeon's compute queue has no such packet
    GENERATION = auto()  # the chip is newer than the tables


class Predicate(Struct, frozen=True, gc=False):
    """What one SET_PREDICATION asked for and found."""

    op: int  # a PredicateOp, or an undefined number
    action: bool  # True: draw if visible, non-zero or no overflow
    waits: bool
    continues: bool
    location: int
    step: int
    condition: Truth  # visible, overflowed or non-zero: ORed over the chain so far
    # BOOL32 and BOOL64. Words with nothing in doubt are not kept, since they can be read again: see `words`.
    found: tuple[Word, ...] | Callable[[Predicate], tuple[Word, ...]] = ()
    query: QueryResult | None = None  # ZPASS and PRIMCOUNT
    previous: Decision | None = None  # the state that this link continues
    pending: bool = False  # no-wait, and this link's result is not known to have landed
    arrived: bool | None = None  # a what-if's answer to that
    stale: QueryResult | None = None  # the earlier result whose valid bits are still in the slot
    flaw: Flaw | None = None

    @property
    def words(self) -> tuple[Word, ...]:
        """What BOOL32 or BOOL64 read, low dword first."""
        return self.found if isinstance(self.found, tuple) else self.found(self)

    @property
    def is_plain(self) -> bool:
        """Whether its words are known, with no race, nothing assumed, and any upper half zero."""
        return not isinstance(self.found, tuple)


class QueryResult(Struct, frozen=True):
    """What a query slot says at a tick."""

    location: int
    tick: int
    truth: Truth  # visible, or overflowed
    ready: bool | None  # whether every counter that is needed is valid
    begin: CounterDump | None = None  # the first enabled DB's
    end: CounterDump | None = None
    known: int = 0  # samples, or primitives that did not fit
    exact: bool = False
    counted: bool = False  # from the draws between `begin` and `end`, and not from numbers in memory
    assumes: frozenset[Assumption] = NO_ASSUMPTIONS
    overwritten_at: int | None = None  # the step of another query's dump that lies over part of the slot
    doubted: bool = False  # something that the capture does not show may have changed the slot
    by_shaders: bool = False  # the draws add to the slot themselves, and `begin` and `end` only mark which
    proved_by: int | None = None  # the slot of a query inside this one, whose counters show samples


class Origin(Enum):
    ABSENT = "not captured"
    CAPTURED = "captured"
    AFTER_RUN = "dumped after the run"
    AFTER_SUBMIT = "dumped after a submit"
    DECLARED = "declared"
    WRITTEN = "written"
    EDITED = "what-if"
    ASSUMED = "assumed"

    @property
    def is_dump(self) -> bool:
        """Whether the value was seen after the write that made it, rather than worked out."""
        return self in (Origin.AFTER_RUN, Origin.AFTER_SUBMIT)


class Counter(Struct, frozen=True):
    """Marks a word as part of a dumped counter, whose value is a position and not a number."""

    dump: CounterDump
    offset_bytes: int


class Doubt(Struct, frozen=True, gc=False):
    """The steps in which each kind of suspect may have changed a word. `Memory.suspected` lists them."""

    dispatches: range
    draws: range
    gaps: range
    unknown_packets: range

    @property
    def is_of_draws(self) -> bool:
        return not (self.dispatches or self.gaps or self.unknown_packets)

    def moved_by(self, offset_steps: int) -> Doubt:
        kinds = (self.dispatches, self.draws, self.gaps, self.unknown_packets)
        return Doubt(*(range(steps.start + offset_steps, steps.stop + offset_steps) for steps in kinds))


class Hazard(Struct, frozen=True):
    """A write that is not ordered before a read, or before the later write that the read should find."""

    write: Write
    read_step: int
    missing: tuple[Need, ...]
    later_write: Write | None = None

    def is_about(self, last_write: Write | None) -> bool:
        """Whether it concerns the word that this wrote last, and not one that was copied there."""
        return (self.later_write or self.write) is last_write


class Word(Struct, frozen=True):
    """One dword as one read finds it."""

    location: int
    tick: int  # of the read
    value: int | None
    lean: int | None  # the value, or what it is if the suspects left it alone
    origin: Origin
    write: Write | None = None  # the last write here, which may itself be uncertain
    source: Word | None = None  # what that write copied
    assumes: frozenset[Assumption] = NO_ASSUMPTIONS
    doubted: Doubt | None = None
    counter: Counter | None = None
    hazard: Hazard | None = None  # of this read, or of a copy on the way
    race: Race | None = None
    others: frozenset[int | None] = frozenset()  # what a race could give instead; None is any value
    is_nonzero: bool = False  # although the value is not known

    @property
    def step(self) -> int:
        return step_of(self.tick)

    @property
    def is_doubted_later(self) -> bool:
        """Whether its lean is from a later dump, and the suspects come after the read."""
        doubt = self.doubted
        if doubt is None:
            return False
        return (doubt.dispatches or doubt.draws or doubt.gaps or doubt.unknown_packets).start >= self.step


class Copy(Struct, frozen=True):
    """Words that a packet read and then stored, unchanged unless `computed`."""

    words: tuple[Word, ...]
    computed: bool = False


class DeferredCopy(Struct, frozen=True, gc=False):
    """A copy whose source is read only where someone asks: a long one, or a word with nothing in doubt."""

    source: int
    reader: Reader
    plain_value: int | None = None  # for the second kind


# A tuple holds dwords, None where unknown, and repeats to fill the write.
Content = tuple[int | None, ...] | Region | Copy | DeferredCopy | CounterDump


class Write(Struct, frozen=True, eq=False, gc=False):
    """A store to consecutive dwords, by a packet, a shader or the CPU."""

    tick: int
    location: int
    size_dwords: int
    writer: Writer
    content: Content
    decision: Decision  # whether it happens
    edited: bool = False  # a what-if
    in_l2: bool = False  # a packet's write that stays in L2, as a shader's does

    @property
    def step(self) -> int:
        return self.tick >> 1

    @property
    def next_step(self) -> int:
        """The first step that runs after the write."""
        return self.tick + 1 >> 1

    def offset_of(self, location: int) -> int:
        """Bytes from the start of the write, in any address space."""
        return (location & ADDRESS_BITS) - (self.location & ADDRESS_BITS)

    def constant_at(self, location: int) -> int | None:
        """The value for this dword, if the packet or an input spells it out."""
        content = self.content
        return content[(self.offset_of(location) >> 2) % len(content)] if isinstance(content, tuple) else None

    def is_blank_at(self, location: int) -> bool:
        """Whether a packet wrote this dword but the capture does not say what."""
        return isinstance(self.content, tuple) and self.constant_at(location) is None

    def covers(self, location: int) -> bool:
        content = self.content
        everywhere = isinstance(content, Region) and content.vmid is None
        offset = self.offset_of(location) if everywhere else location - self.location
        if isinstance(content, CounterDump):
            lane, within = divmod(offset, content.stride_bytes)
            return within < 8 and lane in content.lanes
        return 0 <= offset < 4 * self.size_dwords
