"""The state of the GPU between packets, and the few operations that every handler shares."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from preddbg.capture.model import Queue, Submit
from preddbg.emulator.fetch import Fetcher
from preddbg.emulator.frame import Frame, Target
from preddbg.emulator.hints import Hints
from preddbg.emulator.inputs import Stated
from preddbg.emulator.logic import Logic
from preddbg.emulator.tally import Tallies
from preddbg.pm4.chips import Generation
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.counters import CountControl
from preddbg.trace.decisions import (
    ALWAYS,
    Cause,
    Comparison,
    Content,
    Decision,
    Predicate,
    Word,
    Write,
)
from preddbg.trace.engines import ME, PFP, Reader, Writer
from preddbg.trace.incidents import Incident, IncidentKind
from preddbg.trace.journal import MAX_UNREACHED, SMALL_DWORDS
from preddbg.trace.plain import PlainReads
from preddbg.trace.trace import COUNTING_UNSEEN, Trace
from preddbg.trace.truth import FALSE, UNSURE, Truth
from preddbg.trace.verdicts import DRAWN, NO_ASSUMPTIONS, SKIPPED, UNKNOWN, UNREACHED, Assumption

Dwords = Sequence[int]


class Predication(Struct, gc=False):
    """One queue's predicate, and what a continued SET_PREDICATION would build on."""

    decision: Decision
    condition: Truth = FALSE
    pending: bool = False  # a no-wait link's result may be late
    absent: bool = False  # a no-wait link's result is not there


class StatControl(Struct, frozen=True, gc=False):
    """What PIXEL_PIPE_STAT_CONTROL last said. The default makes a dump equal to ZPASS_DONE."""

    counter: int = 0
    stride_bytes: int = 16
    db_mask: int = -1


class Holdup(NamedTuple):
    """A wait that has not ended, so that its submit gives the other queues a turn."""

    test: Comparison
    queue: int
    write_count: int  # in the journal when it was first tried


class Machine:
    """The command processor as it runs one capture. Handlers read and change it, and it fills the Trace."""

    def __init__(self, trace: Trace, hints: Hints) -> None:
        self.trace = trace
        self.hints = hints
        self.turns = trace.turns
        self.chip = trace.chip
        self.count_control_register = self.chip.generation.count_control_register
        self.memory = trace.memory
        self.sync = trace.memory.sync
        self.suspects = trace.memory.suspects
        self._read_log = trace.read_log
        self.plain_reads = PlainReads(trace.memory)
        self.logic = Logic(trace)
        self.fetcher = Fetcher(trace.memory, trace.capture.saved.edits)
        self.stated = Stated(trace.capture)
        self.tallies = Tallies(trace)
        self.predication_sizes = {self.chip.predication_dwords} if self.chip.predication_dwords else {3, 4}
        self.last_predicate_op = int(PredicateOp.BOOL64 if self.chip.lacks_bool32 else PredicateOp.BOOL32)
        self.inputs_complete = trace.capture.inputs.complete

        self.step = -1  # of the packet being run
        self.packet_address = 0
        self.submit = -1
        self.queue = Queue.GFX
        self.on_compute_queue = False  # known to be
        self.on_mec = False  # known to be on a compute queue that has no PFP
        self.lacks_predication = False
        self.predication_assumes = NO_ASSUMPTIONS
        self.fetch_reader = PFP  # reads for the packets that steer the fetch
        self.read_again = self.memory.rereader(PFP)
        self.space = 0  # the location of address 0 in the running buffer's address space
        self.frames: list[Frame] = []
        self.plain = ALWAYS  # decides a packet with no predicate bit
        self.predicated: Decision | None = None  # decides one with it; None until it is next needed
        self.interrupted = False  # a handler has changed what runs next, or under which condition
        self.stopped = False
        self.submit_start = 0  # the first step of the running submit
        self.hung: Decision | None = None  # the hang that has stopped the running queue
        self.has_other_queue = False  # with work still to do
        self.holdup: Holdup | None = None  # set by a wait that gives way, which is then not a step yet
        self.must_settle = False  # the next packet is a wait that has given way, and no other queue can go on

        self.predications = {queue: Predication(self._first_state(queue)) for queue in Queue}
        self.predication = self.predications[Queue.GFX]
        self.stat_control = StatControl()
        self.dispatch_steps: list[int] = []
        self.landed_step = -1  # PFP has seen a result that was dumped at this step
        # The steps of the events that a pixel wait can name, by the kind of event.
        self.awaitable_events: defaultdict[Writer, list[int]] = defaultdict(list)
        self.pushed_count_controls: list[CountControl] = []  # by CLEAR_STATE
        self.flushing_steps: list[int] = []  # end-of-pipe events that write L2 back
        self.forks = 0
        self.successors: dict[Target, Target | None] = {}

    def _first_state(self, queue: Queue) -> Decision:
        if queue is not Queue.GFX:
            return self.logic.make(Cause.NEVER_SET, DRAWN)
        submits = self.trace.capture.submits
        if submits and submits[0].fragment:
            return self.logic.make(Cause.UNSEEN, UNKNOWN)
        return self.logic.make(Cause.NEVER_SET, DRAWN, assumes=frozenset({Assumption.STARTS_OFF}))

    def location(self, address: int) -> int:
        """The dword that a packet's address names. The low two bits are never part of it."""
        return self.space | address & ~3

    def switch_to(self, index: int, submit: Submit) -> None:
        """Start a submit, or go on with one that was held."""
        self.predications[self.queue] = self.predication
        self.submit = index
        self.queue = submit.queue
        is_compute = submit.queue is Queue.COMPUTE
        self.submit_start = self.turns.submit_starts[index]
        self.hung = self.trace.hang_by(self.step + 1)
        # gfx6's compute queues have a PFP and an ME. Later ones have only a MEC (RADV's radv_cmd_buffer.c).
        has_mec = is_compute and self.chip.generation > Generation.GFX6
        self.on_compute_queue = is_compute and submit.queue_known
        self.on_mec = self.on_compute_queue and not self.chip.may_be(Generation.GFX6)
        self.lacks_predication = self.on_mec and not self.chip.console
        self.predication_assumes = frozenset({Assumption.COMPUTE_PREDICATES} if has_mec else ())
        self.fetch_reader = ME if has_mec else PFP
        self.read_again = self.memory.rereader(self.fetch_reader)
        self.successors.clear()
        self.fetcher.switch_to(self.submit)

    def log_read(self, location: int) -> None:
        self._read_log.dword_steps.append(self.step)
        self._read_log.dword_locations.append(location)

    def read(self, location: int, reader: Reader) -> Word:
        self.log_read(location)
        return self.memory.read(location, 2 * self.step + 1, reader)

    def write(
        self,
        location: int,
        size_dwords: int,
        writer: Writer,
        content: Content,
        decision: Decision,
        *,
        only: Sequence[int] | None = None,
        edited: bool = False,
        in_l2: bool = False,
    ) -> None:
        """Store to a range, or `only` to some dwords of it."""
        write = Write(2 * self.step + 1, location, size_dwords, writer, content, decision, edited, in_l2)
        journal, end = self.memory.journal, location + 4 * size_dwords
        if decision is not ALWAYS and not self._may_happen(write):
            return
        if only is not None:
            journal.add(write, only)
        elif size_dwords == 1:
            journal.add(write, (location,))
        elif size_dwords > SMALL_DWORDS:
            journal.add_range(write)
        elif size_dwords:
            journal.add(write, range(location, end, 4))
        for frame in self.frames:
            if (
                frame.location < end
                and location < frame.location + 4 * frame.size_dwords
                and frame.location + 4 * (frame.position - frame.added_dwords) < end
            ):
                frame.dwords = None
                self.interrupted = True

    def _may_happen(self, write: Write) -> bool:
        """Keep a write that does not happen, since its lack is often the bug."""
        journal, decision = self.memory.journal, write.decision
        if decision.verdict is SKIPPED:
            journal.skipped.append(write)
        elif decision.verdict is UNREACHED and len(journal.unreached) < MAX_UNREACHED:
            journal.unreached.append(write)
        return decision.may_run

    def note(
        self,
        kind: IncidentKind,
        location: int | None = None,
        size_dwords: int = 0,
        related_step: int | None = None,
        evidence: Predicate | Comparison | None = None,
    ) -> None:
        self.trace.incidents.append(Incident(kind, self.step, location, size_dwords, related_step, evidence))

    def set_predication(self, state: Predication, ran: Decision = ALWAYS) -> None:
        if ran is not ALWAYS and not ran.runs_for_certain:
            state = Predication(self.logic.either(ran, state.decision, self.predication.decision), UNSURE)
        self.predication = state
        self.predicated = state.decision if self.plain is ALWAYS else None
        self.trace.predicate_steps.append(self.step)
        self.trace.predicate_indices.append(state.decision.index)

    def predicated_decision(self) -> Decision:
        state = self.predication.decision
        if state.parts and state.parts[0] is self.plain and state.cause is Cause.EITHER:
            state = state.parts[1]  # if this packet runs, so did the one that set the state
        self.predicated = self.logic.both(self.plain, state)
        return self.predicated

    def hang(
        self,
        ran: Decision,
        evidence: Predicate | Comparison | None = None,
        assumes: frozenset[Assumption] = NO_ASSUMPTIONS,
    ) -> None:
        """Never get past this packet. If it might not run, the run is taken to go on."""
        queue = self.turns.queue_at(self.step)
        was_passed = any(each == queue and self.step < furthest for each, furthest in self.hints.passed)
        if ran.runs_for_certain and not self.chip.is_newer and not was_passed:
            self.hung = self.trace.hangs[self.step] = self.logic.make(
                Cause.HANG, UNREACHED, assumes=assumes | ran.assumes, evidence=evidence
            )
            self.interrupted = True

    def hang_compute_queue(self, ran: Decision) -> None:
        if ran.may_run:
            self.note(IncidentKind.WRONG_QUEUE)
            self.hang(ran)

    def stop(self) -> None:
        self.note(IncidentKind.STEP_LIMIT)
        self.stopped = self.interrupted = True

    def lose_predicate(self, ran: Decision) -> None:
        if self.queue is Queue.GFX:
            self.set_predication(Predication(self.logic.make(Cause.UNSEEN, UNKNOWN), UNSURE), ran)

    def lose_memory(self, ran: Decision) -> None:
        self.suspects.add(self.suspects.gaps, self.step)

    def lose_sync(self, ran: Decision) -> None:
        """Missing data is never a fault, so allow that the barrier was here."""
        self.sync.settled.append(self.step)

    def lose_count_control(self, ran: Decision) -> None:
        self.trace.count_controls.append(replace(COUNTING_UNSEEN, step=self.step))

    def lose_track(self, ran: Decision, *, keeps_predicate: bool = False) -> None:
        """Any packets at all may have run here, or any but SET_PREDICATION."""
        if ran.may_run and self.queue is not Queue.CONSTANT:
            if not keeps_predicate:
                self.lose_predicate(ran)
            self.lose_memory(ran)
            self.lose_sync(ran)
            if self.queue is Queue.GFX:
                self.lose_count_control(ran)
                self.trace.blind_spots.append(self.step)
