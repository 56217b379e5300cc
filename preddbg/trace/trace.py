"""The Trace: one run of one Capture. Panels, explanations, rules and the command line read only this."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from preddbg.capture.model import Capture
from preddbg.capture.source import WorkKind
from preddbg.trace.accesses import Accesses
from preddbg.trace.barren import BarrenDraws
from preddbg.trace.cells import Pair
from preddbg.trace.columns import Columns
from preddbg.trace.counters import CountControl, CounterDump, DumpKind
from preddbg.trace.decisions import ALWAYS, Decision
from preddbg.trace.history import Foresight, History
from preddbg.trace.incidents import Incident, IncidentKind
from preddbg.trace.journal import Journal
from preddbg.trace.logs import ReadLog, RegisterLog, SlotLog
from preddbg.trace.memory import Memory
from preddbg.trace.queries import Queries
from preddbg.trace.register_writes import RegisterWrites
from preddbg.trace.registers import Registers
from preddbg.trace.shares import UNSTATED, Share, occlusion_share, streamout_share, unstated_share
from preddbg.trace.slots import Slots
from preddbg.trace.steps import Steps
from preddbg.trace.stops import Stop
from preddbg.trace.suspects import Suspects
from preddbg.trace.sync import Sync
from preddbg.trace.turns import Turns
from preddbg.trace.waits import Wait
from preddbg.trace.work import KINDS, WorkList

_DRAW = KINDS.index(WorkKind.DRAW)
_MOST_SLOTS_KEPT = 256
COUNTING_UNSEEN = CountControl(-1, passes=0xF, known=False)


class Trace:
    """Everything that one run recorded: its steps and work, the decision for each, and memory at every tick.

    `foresight` is from earlier passes over the same capture, which memory dumps and two queues can need.
    """

    def __init__(self, capture: Capture, foresight: Foresight | None = None) -> None:
        self.capture = capture
        self.chip = capture.saved.edits.chip or capture.chip
        self.steps = Steps()
        self.work = WorkList()
        self.decisions: list[Decision] = [ALWAYS]
        self.read_log = ReadLog()
        self.turns = Turns(capture)
        self.submit_starts = self.turns.submit_starts
        sync = Sync(self.chip.generation, self.turns)
        history = History(
            steps=self.steps,
            work=self.work,
            decisions=self.decisions,
            journal=Journal(),
            sync=sync,
            suspects=Suspects(capture, sync),
            read_log=self.read_log,
            turns=self.turns,
        )
        self.memory = Memory(capture, history, foresight)
        self.slots = Slots(self.memory, self.chip, self.work, has_edits=bool(capture.saved.edits))
        self.barren = BarrenDraws(capture, self.chip, steps=self.steps, decisions=self.decisions)
        self.dumps: list[CounterDump] = []  # those that ran or may have
        self.slot_log = SlotLog()
        self.register_log = RegisterLog()
        self.incidents: list[Incident] = []
        self.blind_spots: list[int] = []  # steps that may hide draws: gaps, missing IBs, unknown opcodes
        self.count_controls: list[CountControl] = [COUNTING_UNSEEN]
        # The predication state from each of these steps on, in the queue that is running.
        self.predicate_steps = array("I")
        self.predicate_indices = array("I")
        self.waits: dict[int, Wait] = {}  # on memory, by step
        self.hangs: dict[int, Decision] = {}  # certain ones, by step. The rest of that queue is unreached
        self.stops: tuple[Stop, ...] = ()  # where the capture shows that a queue stopped, the earliest first
        self.stops_by_decision: dict[int, Stop] = {}

    def hang_by(self, step: int) -> Decision | None:
        """The hang that has stopped this step's queue, at the step or before."""
        queue = self.turns.queue_at(step)
        return next(
            (hang for at, hang in self.hangs.items() if at <= step and self.turns.queue_at(at) == queue), None
        )

    def decision(self, step: int) -> Decision:
        """Whether the packet at this step runs, and why."""
        return self.decisions[self.steps.decision_indices[step]]

    def work_decision(self, index: int) -> Decision:
        return self.decisions[self.work.decision_indices[index]]

    def predicate(self, step: int) -> Decision:
        """The predication state after this step: what a packet with the predicate bit would get."""
        position = bisect_right(self.predicate_steps, step) - 1
        return self.decisions[self.predicate_indices[position]] if position >= 0 else ALWAYS

    def made_at(self, step: int) -> list[Decision]:
        """The decisions that the packet at this step made, such as a COND_EXEC's."""
        first = bisect_left(self.decisions, step, key=lambda decision: decision.step)
        return self.decisions[first : bisect_right(self.decisions, step, key=lambda decision: decision.step)]

    def count_control(self, step: int) -> CountControl:
        return self.count_controls[self._count_control_at(step)]

    def _count_control_at(self, step: int) -> int:
        return bisect_right(self.count_controls, step, key=attrgetter("step")) - 1

    def shares(
        self, indices: range, kind: DumpKind, counter: int, *, uncounted_too: bool = True
    ) -> Iterator[tuple[int, Share, CountControl]]:
        """Yield each draw in a range of work, with what it adds to a counter if it runs."""
        work, controls = self.work, self.count_controls
        is_streamout = kind is DumpKind.STREAMOUT
        position = self._count_control_at(work.steps[indices[0]]) if indices else 0
        while indices:
            control, position = controls[position], position + 1
            end = (
                bisect_left(work.steps, controls[position].step) if position < len(controls) else indices.stop
            )
            is_wanted = uncounted_too or is_streamout or control.may_count(counter)
            for index in range(indices.start, min(end, indices.stop)) if is_wanted else ():
                if work.kind_indices[index] != _DRAW:
                    continue
                # Inputs that are complete for the capture say nothing of a draw that was inserted.
                complete = self.capture.inputs.complete and not self.steps.is_inserted(work.steps[index])
                if is_streamout:
                    share = streamout_share(work.inputs[index], complete, counter)
                else:
                    share = occlusion_share(work.inputs[index], complete, control, counter)
                if share is UNSTATED:
                    only_passes = not (is_streamout or control.counts_others(counter))
                    share = unstated_share(self.barren.at(work.steps[index]), counts_only_passes=only_passes)
                yield index, share, control
            indices = range(max(end, indices.start), indices.stop)

    def run_of(self, step: int) -> int:
        """How many times this packet had run before in its submit: the `run` of an input or edit."""
        runs = self.steps.find(self.steps.visit(step).submit, self.steps.address(step))
        return int(np.searchsorted(runs, step))

    def input_key(self, step: int) -> tuple[int, int, int]:
        """The submit, packet and run by which an input or edit names this step."""
        return self.steps.visit(step).submit, self.steps.address(step), self.run_of(step)

    # The indexes below are for a finished run. None refers back to the Trace, so dropping it frees them all.

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.steps, self.chip.generation, self.decision_verdicts, self.decision_races)

    @cached_property
    def queries(self) -> Queries:
        return Queries(self.slot_log, stored=self.dumps, columns=self.columns, work=self.work, chip=self.chip)

    @cached_property
    def slot_pairs(self) -> Callable[[DumpKind, int, int], list[Pair]]:
        """`slots.pairs`, with the latest kept: the chain, the table and the heat map all read one slot."""
        return lru_cache(_MOST_SLOTS_KEPT)(self.slots.pairs)

    @cached_property
    def accesses(self) -> Accesses:
        journal = self.memory.journal
        return Accesses(
            self.read_log, journal=journal, queries=self.queries, columns=self.columns, chip=self.chip
        )

    @cached_property
    def registers(self) -> Registers:
        writes = RegisterWrites(
            self.register_log, steps=self.steps, columns=self.columns, capture=self.capture
        )
        return Registers(writes, columns=self.columns, capture=self.capture, turns=self.turns)

    @cached_property
    def is_cut_short(self) -> bool:
        return any(incident.kind is IncidentKind.STEP_LIMIT for incident in self.incidents)

    @cached_property
    def packet_count(self) -> int:
        return int(np.count_nonzero(self.steps.is_packet_column))

    @cached_property
    def decision_verdicts(self) -> NDArray[np.uint8]:
        return np.frombuffer(bytes([decision.verdict for decision in self.decisions]), np.uint8)

    @cached_property
    def decision_causes(self) -> NDArray[np.uint8]:
        return np.array([decision.cause.value for decision in self.decisions], np.uint8)

    @cached_property
    def decision_races(self) -> NDArray[np.bool_]:
        return np.frombuffer(bytes([decision.race is not None for decision in self.decisions]), np.bool_)

    @cached_property
    def step_verdicts(self) -> NDArray[np.uint8]:
        return self.decision_verdicts[np.frombuffer(self.steps.decision_indices, np.uint32)]

    @cached_property
    def work_verdicts(self) -> NDArray[np.uint8]:
        return self.decision_verdicts[np.frombuffer(self.work.decision_indices, np.uint32)]

    @cached_property
    def work_races(self) -> NDArray[np.bool_]:
        return self.decision_races[np.frombuffer(self.work.decision_indices, np.uint32)]
