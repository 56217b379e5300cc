"""Runs a Capture's submits in order, in slices, so that a window can show progress and cancel."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from preddbg.capture.inputs import ChipEdit, Edits, WordEdit
from preddbg.capture.memory import UNPLACED, Moment, Region
from preddbg.capture.model import Buffer, Capture, Level, Queue, Submit
from preddbg.capture.saved import Saved
from preddbg.capture.source import WorkKind
from preddbg.emulator import buffers, limits
from preddbg.emulator.frame import Frame, Round
from preddbg.emulator.machine import Machine, Predication
from preddbg.emulator.walk import Walker
from preddbg.trace.decisions import ALWAYS, Cause
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.journal import Write, Writer
from preddbg.trace.locations import location_of
from preddbg.trace.memory import ME, PFP, Memory
from preddbg.trace.steps import Entry, Filler
from preddbg.trace.stray_inputs import stray_inputs
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import Assumption

_SLICE_DWORDS = 2048
_SLICE_EFFORT = 12_000  # a few milliseconds
_CONSTANT_ENGINE_FLAG = 1  # AMDGPU_IB_FLAG_CE
_OUTLIVES_SUBMIT = frozenset({Assumption.OUTLIVES_SUBMIT})


def emulate(capture: Capture, progress: Callable[[float], None] = lambda _fraction: None) -> Trace:
    """Run a capture to its end. `progress` gets the fraction done, and may raise to cancel."""
    run = Run(capture)
    for fraction in run:
        progress(fraction)
    return run.trace


class Run:
    """Iterate to run: each item is the fraction done, a few milliseconds on. Then read `trace`."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        # Memory dumped after the run holds each word's last write, and only a first run tells which that
        # is. The machine that it was dumped from ran none of the what-ifs.
        edits, regions = capture.saved.edits, _regions(capture)
        only_chip = Edits(edits.of(ChipEdit))
        self._unedited_first = edits != only_chip and any(each.moment is Moment.AFTER for each in regions)
        self._pass = _Pass(
            replace(capture, saved=Saved(only_chip)) if self._unedited_first else capture, None
        )
        self._slices = self._passes()

    @property
    def trace(self) -> Trace:
        return self._pass.trace

    def __iter__(self) -> Iterator[float]:
        return self._slices

    def _passes(self) -> Iterator[float]:
        yield from self._pass.slices()
        if self._unedited_first or self._pass.needs_foresight():
            self._pass = _Pass(self._capture, self.trace.memory)
            yield from self._pass.slices()
        self.trace.memory.is_finished = True
        inputs = self._capture.inputs
        if inputs.complete and stray_inputs(self.trace):
            again = Run(replace(self._capture, inputs=inputs.distrusted()))
            yield from again
            self._pass = again._pass


def _regions(capture: Capture) -> list[Region]:
    return [*(region for submit in capture.submits for region in submit.memory), *capture.attached]


class _Pass:
    def __init__(self, capture: Capture, foreseen: Memory | None) -> None:
        edits = capture.saved.edits
        regions = _regions(capture)
        after_run = [region for region in regions if region.moment is Moment.AFTER]
        words = {word.address: word.value for word in edits.of(WordEdit)}
        generation = (edits.chip or capture.chip).generation
        memory = Memory(generation, after_run, words, foreseen, capture.out_of_reach(WorkKind.DISPATCH))
        self.trace = Trace(capture, memory)
        self._m = Machine(self.trace)
        self._walker = Walker(self._m)
        held = sum(region.size_dwords for region in regions)
        submitted = sum(
            min(buffer.size_dwords, held) for submit in capture.submits for buffer in submit.buffers
        )
        self._expected_dwords = max(held, submitted, 1)
        self._given_dwords = held
        self._done_dwords = 0

    def needs_foresight(self) -> bool:
        return self.trace.memory.wants_foresight or self._m.fetcher.ran_later_contents()

    def slices(self) -> Iterator[float]:
        m, next_pause = self._m, _SLICE_EFFORT
        for _ in self._buffers():
            while m.frames and not m.stopped:
                frame = m.frames[-1]
                start = frame.position
                self._walker.walk(_SLICE_DWORDS)
                self._done_dwords += frame.position - start
                if (effort := self._effort()) >= next_pause:
                    next_pause = effort + _SLICE_EFFORT
                    allowed = limits.FREE_EFFORT + limits.EFFORT_PER_DWORD * self._given_dwords
                    if effort > min(allowed, limits.MAX_EFFORT):
                        m.stop()
                    yield min(self._done_dwords / self._expected_dwords, 1.0)
            if m.stopped:
                break
        while m.frames:
            buffers.leave(m)

    def _effort(self) -> int:
        trace, journal = self.trace, self.trace.memory.journal
        records = len(trace.decisions) + len(trace.incidents) + len(journal.writes) + len(journal.skipped)
        weighted = limits.RECORD_EFFORT * records + limits.VISIT_EFFORT * len(trace.steps.visits)
        weighted += limits.WORK_EFFORT * len(trace.work) + limits.LOOK_BACK_EFFORT * trace.memory.look_backs
        return self._m.step + weighted + self._m.fetcher.effort

    def _buffers(self) -> Iterator[None]:
        """Put each submitted buffer on the stack in turn, and wait for it to be run."""
        for index, submit in enumerate(self.trace.capture.submits):
            self._start_submit(index, submit)
            for buffer in submit.buffers:
                self._enter(buffer)
                self._given_dwords += min(buffer.size_dwords, self._expected_dwords)
                yield

    def _start_submit(self, index: int, submit: Submit) -> None:
        m, trace = self._m, self.trace
        if not index or trace.capture.submits[index - 1].drains:
            m.sync.settled.append(m.step)
        if (submit.queue is Queue.COMPUTE) != (m.queue is Queue.COMPUTE):
            m.sync.queue_changes.append(m.step + 1)
        trace.submit_starts.append(m.step + 1)
        m.predications[m.queue] = m.predication
        m.submit, m.queue = index, submit.queue
        m.on_compute_queue = submit.queue is Queue.COMPUTE and submit.queue_known
        m.fetch_reader = ME if submit.queue is Queue.COMPUTE else PFP
        m.stated.start_submit(index)
        m.successors.clear()
        self._carry_predication(m.predications[submit.queue])
        if submit.fragment and index:
            self._implied_step(Filler.GAP)
            m.note(IncidentKind.GAP)
            m.lose_track(trace.hang or ALWAYS)
            buffers.leave(m)
        for region in submit.memory + (trace.capture.attached if index == 0 else ()):
            self._load(region)
        m.memory.writes_before_submit[index] = len(m.memory.journal.writes)

    def _carry_predication(self, state: Predication) -> None:
        m, decision = self._m, state.decision
        if decision.cause in (Cause.PREDICATE, Cause.EITHER):
            decision = m.logic.through(Cause.CARRIED, decision, _OUTLIVES_SUBMIT)
        m.predication = Predication(decision, state.condition, state.pending, state.absent)
        self.trace.predicate_steps.append(m.step + 1)
        self.trace.predicate_indices.append(decision.index)

    def _load(self, region: Region) -> None:
        if region.moment is Moment.BEFORE and region.data:
            location, tick = location_of(region.vmid or 0, region.address), 2 * (self._m.step + 1)
            self.trace.memory.journal.add_range(
                Write(tick, location, region.size_dwords, Writer.CPU, region, ALWAYS)
            )

    def _implied_step(self, filler: Filler) -> Frame:
        """Open a stand-in for the ring, with one step in it."""
        ring = Frame(UNPLACED, 0, Level.RING, Entry.IMPLIED)
        self._m.frames.append(ring)
        self._walker.open_segment(ring, ())
        self._walker.record(filler, 0, self.trace.hang or ALWAYS)
        return ring

    def _enter(self, buffer: Buffer) -> None:
        frame = Frame(
            location_of(buffer.vmid, buffer.address), buffer.size_dwords, buffer.level, Entry.SUBMITTED
        )
        if buffer.level is not Level.RING:
            frame.parent = self._implied_step(Filler.IMPLIED_CALL).visit
            frame.entry, frame.entry_step = Entry.CALL, self._m.step
        frame.name, frame.level_known, frame.size_stated = buffer.name, buffer.level_known, buffer.size_stated
        frame.after_gap, frame.harmless = buffer.after_gap, bool(buffer.flags & _CONSTANT_ENGINE_FLAG)
        frame.path[frame.location] = Round(0, self._m.forks, len(self.trace.memory.journal.writes))
        self._m.frames.append(frame)
