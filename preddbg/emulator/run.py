"""Runs a Capture into a Trace."""

from dataclasses import replace

from preddbg.capture.inputs import ChipEdit, Edits
from preddbg.capture.memory import UNPLACED, Moment, Region
from preddbg.capture.model import Buffer, Capture, Level
from preddbg.capture.saved import Saved
from preddbg.emulator import buffers, limits
from preddbg.emulator.frame import Frame, Round
from preddbg.emulator.halts import Halts, up_to_the_stops
from preddbg.emulator.hints import Hints, hints_from
from preddbg.emulator.machine import Machine, Predication
from preddbg.emulator.schedule import Job, Schedule
from preddbg.emulator.walk import Walker
from preddbg.progress import Progress, unwatched
from preddbg.roomy_stack import with_roomy_stack
from preddbg.trace.decisions import ALWAYS, Cause, Write
from preddbg.trace.engines import Writer
from preddbg.trace.history import Foresight
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.locations import after, location_of
from preddbg.trace.steps import Entry, Filler
from preddbg.trace.stray_inputs import stray_inputs
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import Assumption

_SLICE_DWORDS = 2048
_SLICE_EFFORT = 12_000  # a few milliseconds
_MOST_HINTED_PASSES = 3
_CONSTANT_ENGINE_FLAG = 1  # AMDGPU_IB_FLAG_CE
_OUTLIVES_SUBMIT = frozenset({Assumption.OUTLIVES_SUBMIT})


@with_roomy_stack
def emulate(capture: Capture, progress: Progress = unwatched, unedited: Trace | None = None) -> Trace:
    """Run a capture to its end. `progress` is called every few milliseconds, from 0 in each pass.

    What-ifs can need the run without them. A caller that has it saves time by passing it as `unedited`.
    """
    only_chip = Edits(capture.saved.edits.of(ChipEdit))
    if capture.saved.edits == only_chip:
        trace = _with_foresight(capture, None, progress)
        if capture.inputs.complete and stray_inputs(trace):
            return _with_foresight(replace(capture, inputs=capture.inputs.distrusted()), None, progress)
        return trace
    # That run is the one that was dumped, and the one that the inputs were stated for.
    unedited = unedited or emulate(replace(capture, saved=Saved(only_chip)), progress)
    return _with_foresight(replace(capture, inputs=unedited.capture.inputs), unedited, progress)


def _with_foresight(capture: Capture, unedited: Trace | None, progress: Progress) -> Trace:
    """Run in as many passes as it takes. Nearly every capture needs just one.

    Only a finished pass tells which write a memory dump shows, which queue ends a wait on unknown memory, and
    what a queue that runs side by side goes on to write.
    """
    hints = Hints()
    dumped = unedited.memory.history if unedited else None
    foresight = Foresight(None, dumped) if dumped else None
    last = _Pass(capture, hints, foresight, progress).run()
    for _ in range(_MOST_HINTED_PASSES):
        if (more := hints_from(last.trace, hints)) == hints:
            break
        hints = more
        last = _Pass(capture, hints, foresight, progress).run()
    must_run_again = last.needs_foresight()
    if must_run_again:
        foresight = Foresight(last.trace.memory.history, dumped or last.trace.memory.history)

    def run_again(hints: Hints) -> Trace:
        trace = _Pass(capture, hints, foresight, progress).run().trace
        trace.memory.snapshots.finish()
        return trace

    last.trace.memory.snapshots.finish()
    trace = run_again(hints) if must_run_again else last.trace
    return up_to_the_stops(trace, hints=hints, run_again=run_again, real=unedited)


def _regions(capture: Capture) -> list[Region]:
    return [*(region for submit in capture.submits for region in submit.memory), *capture.attached]


class _Pass:
    """One run through a capture's submits."""

    def __init__(
        self, capture: Capture, hints: Hints, foresight: Foresight | None, progress: Progress
    ) -> None:
        self.trace = Trace(capture, foresight)
        self.trace.stops = hints.stops
        self._m = Machine(self.trace, hints)
        self._halts = Halts(self._m)
        self._schedule = Schedule(self._m)
        self._loaded_submits = 0
        self._walker = Walker(self._m)
        self._progress = progress
        held = sum(region.size_dwords for region in _regions(capture))
        submitted = sum(
            min(buffer.size_dwords, held) for submit in capture.submits for buffer in submit.buffers
        )
        self._expected_dwords = max(held, submitted, 1)
        self._given_dwords = held
        self._done_dwords = 0
        self._next_report_effort = _SLICE_EFFORT

    def needs_foresight(self) -> bool:
        wants_foresight = self.trace.memory.snapshots.wants_foresight or bool(self.trace.turns.overlaps)
        return wants_foresight or self._m.fetcher.ran_later_contents()

    def run(self) -> "_Pass":
        m = self._m
        while not m.stopped and (turn := self._schedule.next_job()):
            job, m.must_settle = turn
            self._start_turn(job)
            self._walk_to_the_end()
            while not m.holdup and not m.stopped and (buffer := next(job.buffers, None)):
                self._enter(buffer)
                self._walk_to_the_end()
            job.holdup, m.holdup = m.holdup, None
            if not job.holdup and not m.stopped:
                self._finish(job)
        for frames in (m.frames, *(job.frames for job in self._schedule.held)):
            m.frames = frames
            while m.frames:
                buffers.leave(m)
        return self

    def _walk_to_the_end(self) -> None:
        m = self._m
        while m.frames and not m.stopped and not m.holdup:
            frame = m.frames[-1]
            start = frame.position
            self._walker.walk(self._halts.budget_dwords(_SLICE_DWORDS))
            self._done_dwords += frame.position - start
            if (effort := self._effort()) >= self._next_report_effort:
                self._next_report_effort = effort + _SLICE_EFFORT
                allowed = limits.FREE_EFFORT + limits.EFFORT_PER_DWORD * self._given_dwords
                if effort > min(allowed, limits.MAX_EFFORT):
                    m.stop()
                self._progress(min(self._done_dwords / self._expected_dwords, 1.0))

    def _effort(self) -> int:
        trace, journal = self.trace, self.trace.memory.journal
        records = len(trace.decisions) + len(trace.incidents) + len(journal.writes) + len(journal.skipped)
        weighted = limits.RECORD_EFFORT * records + limits.VISIT_EFFORT * len(trace.steps.visits)
        weighted += limits.WORK_EFFORT * len(trace.work) + limits.LOOK_BACK_EFFORT * trace.memory.look_backs
        return self._m.step + weighted + self._m.fetcher.effort

    def _start_turn(self, job: Job) -> None:
        m = self._m
        is_first = job.inputs is None
        job.holdup = None
        m.turns.start(m.step + 1, job.index, is_first=is_first)
        for held in self._schedule.held:
            m.turns.overlap(job.index, held.index)
        m.switch_to(job.index, job.submit)
        m.frames = job.frames
        m.has_other_queue = self._schedule.has_other_queue
        job.inputs = job.inputs or m.stated.of_submit(job.index)
        m.stated.use(job.inputs)
        self._carry_predication(m.predications[m.queue], is_first=is_first)
        if not is_first:
            return
        if job.submit.fragment and job.index:
            self._implied_step(Filler.GAP)
            m.note(IncidentKind.GAP)
            m.lose_track(m.hung or ALWAYS)
            buffers.leave(m)
        self._load_memory_up_to(job.index)

    def _finish(self, job: Job) -> None:
        m = self._m
        self._schedule.finish(job)
        m.turns.submit_ends[job.index] = m.step + 1
        if job.submit.drains and self._schedule.held:
            m.sync.settled_by_queue[m.turns.queues[job.index]].append(m.step)
        elif job.submit.drains and self._schedule.has_work:
            m.sync.settled.append(m.step)

    def _load_memory_up_to(self, index: int) -> None:
        """The CPU has written each submit's starting memory by the time that it sends a later one."""
        capture = self.trace.capture
        while self._loaded_submits <= index:
            attached = () if self._loaded_submits else capture.attached
            for region in capture.submits[self._loaded_submits].memory + attached:
                self._load(region)
            self._loaded_submits += 1

    def _carry_predication(self, state: Predication, *, is_first: bool) -> None:
        m, decision = self._m, state.decision
        if is_first and decision.cause in (Cause.PREDICATE, Cause.EITHER):
            decision = m.logic.through(Cause.CARRIED, decision, _OUTLIVES_SUBMIT)
        m.predication = Predication(decision, state.condition, state.pending, state.absent)
        self.trace.predicate_steps.append(m.step + 1)
        self.trace.predicate_indices.append(decision.index)

    def _load(self, region: Region) -> None:
        if region.moment is Moment.BEFORE and region.data:
            location = location_of(region.vmid or 0, region.address)
            self.trace.memory.journal.add_range(
                Write(
                    after(self._m.step),
                    location,
                    region.size_dwords,
                    Writer.CPU,
                    content=region,
                    decision=ALWAYS,
                )
            )

    def _implied_step(self, filler: Filler) -> Frame:
        """Open a stand-in for the ring, with one step in it."""
        self._halts.halt_if_due()
        ring = Frame(UNPLACED, 0, Level.RING, Entry.IMPLIED)
        self._m.frames.append(ring)
        self._walker.open_segment(ring, ())
        self._walker.record(filler, 0, self._m.hung or ALWAYS)
        return ring

    def _enter(self, buffer: Buffer) -> None:
        frame = Frame(
            location_of(buffer.vmid, buffer.address),
            buffer.size_dwords,
            buffer.level,
            Entry.SUBMITTED,
            name=buffer.name,
            level_known=buffer.level_known,
            size_stated=buffer.size_stated,
            after_gap=buffer.after_gap,
            harmless=bool(buffer.flags & _CONSTANT_ENGINE_FLAG),
        )
        if buffer.level is not Level.RING:
            frame.parent = self._implied_step(Filler.IMPLIED_CALL).visit
            frame.entry = Entry.CALL
            frame.entry_step = self._m.step
        frame.path[frame.location] = Round(0, self._m.forks, len(self.trace.memory.journal.writes))
        self._m.frames.append(frame)
        self._given_dwords += min(buffer.size_dwords, self._expected_dwords)
