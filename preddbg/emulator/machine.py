"""The state of the GPU between packets, and the few operations that every handler shares."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from preddbg.capture.model import Queue
from preddbg.emulator.fetch import Fetcher
from preddbg.emulator.frame import Frame, Target
from preddbg.emulator.inputs import Stated
from preddbg.emulator.logic import Logic
from preddbg.emulator.tally import Tallies
from preddbg.trace.counters import CountControl
from preddbg.trace.decisions import ALWAYS, FALSE, UNSURE, Cause, Comparison, Decision, Predicate, Truth
from preddbg.trace.incidents import Incident, IncidentKind
from preddbg.trace.journal import MAX_UNREACHED, SMALL_DWORDS, Content, Write, Writer
from preddbg.trace.memory import PFP, Word
from preddbg.trace.slots import QueryResult
from preddbg.trace.sync import Reader
from preddbg.trace.trace import COUNTING_UNSEEN, Trace
from preddbg.trace.verdicts import DRAWN, NO_ASSUMPTIONS, SKIPPED, UNKNOWN, UNREACHED, Assumption

Dwords = Sequence[int]


@dataclass(slots=True)
class Predication:
    """One queue's predicate, and what a continued SET_PREDICATION would build on."""

    decision: Decision
    condition: Truth = FALSE
    pending: bool = False  # a no-wait link's result may be late
    absent: bool = False  # a no-wait link's result is not there


@dataclass(slots=True)
class StatControl:
    """What PIXEL_PIPE_STAT_CONTROL last said. The default makes a dump equal to ZPASS_DONE."""

    counter: int = 0
    stride_bytes: int = 16
    db_mask: int = -1


class Machine:
    """The command processor as it runs one capture. Handlers read and change it, and it fills the Trace."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.chip = trace.chip
        self.count_control_register = self.chip.generation.count_control_register
        self.memory = trace.memory
        self.sync = trace.memory.sync
        self._log_read_step = trace.read_log.dword_steps.append
        self._log_read_location = trace.read_log.dword_locations.append
        self.logic = Logic(trace)
        self.fetcher = Fetcher(trace.memory)
        self.stated = Stated(trace.capture)
        self.tallies = Tallies(trace)
        self.predication_sizes = {self.chip.predication_dwords} if self.chip.predication_dwords else {3, 4}
        self.lacks_bool32 = self.chip.lacks_bool32
        self.inputs_complete = trace.capture.inputs.complete

        self.step = -1  # of the packet being run
        self.packet_address = 0
        self.submit = -1
        self.queue = Queue.GFX
        self.on_compute_queue = False  # known to be
        self.fetch_reader = PFP  # reads for the packets that steer the fetch; a compute queue has no PFP
        self.space = 0  # the location of address 0 in the running buffer's address space
        self.frames: list[Frame] = []
        self.plain = ALWAYS  # decides a packet with no predicate bit
        self.predicated: Decision | None = None  # decides one with it; None until it is next needed
        self.interrupted = False  # a handler has changed what runs next, or under which condition
        self.stopped = False

        self.predications = {queue: Predication(self._first_state(queue)) for queue in Queue}
        self.predication = self.predications[Queue.GFX]
        self.stat_control = StatControl()
        self.dispatch_steps: list[int] = []
        self.unknown_opcode_step = -1  # the last that may have run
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

    def read(self, location: int, reader: Reader) -> Word:
        self._log_read_step(self.step)
        self._log_read_location(location)
        return self.memory.read(location, 2 * self.step + 1, reader)

    def read_slot(self, location: int, *, is_streamout: bool) -> QueryResult:
        self.trace.slot_log.reads.extend((self.step, location, is_streamout))
        slots = self.trace.slots
        return (slots.streamout if is_streamout else slots.occlusion)(location, 2 * self.step + 1)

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
    ) -> None:
        """Store to a range, or `only` to some dwords of it."""
        write = Write(2 * self.step + 1, location, size_dwords, writer, content, decision, edited)
        journal, end = self.memory.journal, location + 4 * size_dwords
        if decision.verdict is SKIPPED:
            journal.skipped.append(write)
        if not size_dwords or (decision is not ALWAYS and not decision.may_run):
            if decision.verdict is UNREACHED and len(journal.unreached) < MAX_UNREACHED:
                journal.unreached.append(write)
            return
        if only is not None or size_dwords <= SMALL_DWORDS:
            journal.add(write, range(location, end, 4) if only is None else only)
        else:
            journal.add_range(write)
        for frame in self.frames:
            if (
                location < frame.location + 4 * frame.size_dwords
                and frame.location + 4 * frame.position < end
            ):
                frame.dwords = None
                self.interrupted = True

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
        self.predicated = None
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
        if ran.runs_for_certain:
            self.trace.hang = self.logic.make(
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
        self.memory.gaps.append(self.step)

    def lose_sync(self, ran: Decision) -> None:
        """Missing data is never a fault, so allow that the barrier was here."""
        self.sync.settled.append(self.step)

    def lose_count_control(self, ran: Decision) -> None:
        self.trace.count_controls.append(replace(COUNTING_UNSEEN, step=self.step))

    def lose_track(self, ran: Decision) -> None:
        """Any packets at all may have run here."""
        if ran.may_run and self.queue is not Queue.CONSTANT:
            self.lose_predicate(ran)
            self.lose_memory(ran)
            self.lose_sync(ran)
            if self.queue is Queue.GFX:
                self.lose_count_control(ran)
                self.trace.blind_spots.append(self.step)
