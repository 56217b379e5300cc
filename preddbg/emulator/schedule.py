"""Picks the submit to run next. That is the first in the list, unless it waits for another queue."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from preddbg.capture.model import Buffer, Submit
from preddbg.emulator.frame import Frame
from preddbg.emulator.inputs import SubmitInputs
from preddbg.emulator.machine import Holdup, Machine
from preddbg.emulator.waits import is_over, may_end


@dataclass(slots=True, eq=False)
class Job:
    """A submit, and how far it has run."""

    index: int
    submit: Submit
    buffers: Iterator[Buffer]
    frames: list[Frame] = field(default_factory=list)
    inputs: SubmitInputs | None = None  # set once it has started
    holdup: Holdup | None = None


class Schedule:
    """Each queue's submits that have not finished."""

    def __init__(self, m: Machine) -> None:
        self._m = m
        self._queues: list[deque[Job]] = [deque() for _ in range(m.turns.queue_count)]
        for index, submit in enumerate(m.trace.capture.submits):
            self._queues[m.turns.queues[index]].append(Job(index, submit, iter(submit.buffers)))

    @property
    def held(self) -> list[Job]:
        return [queue[0] for queue in self._queues if queue and queue[0].holdup]

    @property
    def has_work(self) -> bool:
        return any(self._queues)

    @property
    def has_other_queue(self) -> bool:
        return sum(map(bool, self._queues)) > 1

    def next_job(self) -> tuple[Job, bool] | None:
        """The job to run, and whether it has to settle its wait because nothing else can run."""
        firsts = sorted((queue[0] for queue in self._queues if queue), key=lambda job: job.index)
        for job in firsts:
            if job.holdup is None or is_over(self._m, job.holdup):
                return job, False
        if not firsts:
            return None
        # One that may end after all could go on to free the others, so they are not called hangs before it is
        # tried.
        return next((job for job in firsts if job.holdup and may_end(self._m, job.holdup)), firsts[0]), True

    def finish(self, job: Job) -> None:
        self._queues[self._m.turns.queues[job.index]].popleft()
