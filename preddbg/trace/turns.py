"""Which submit ran when, and what orders the packets of different queues.

Submits run one after another, as the capture lists them, until one has to wait for another queue. It is then
held while the others take a turn, so its steps are not consecutive. Two submits that overlap like this really
ran side by side, and only their waits order them.
"""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from preddbg.capture.model import Capture, Queue

_MOST_HANDOVERS = 64  # that are looked back through


class Handover(NamedTuple):
    """A wait on one queue that only a write on another could end."""

    write_step: int
    wait_step: int


class Turns:
    """The stretches of consecutive steps that belong to one submit."""

    def __init__(self, capture: Capture) -> None:
        # The constant engine's stream runs as part of the graphics queue's.
        keys = [(submit.queue is Queue.COMPUTE, submit.ring) for submit in capture.submits]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self.queues = [numbers[key] for key in keys]  # a number for each submit's queue
        self.queue_count = len(numbers)
        self.starts: list[int] = []  # the first step of each turn
        self.submits: list[int] = []  # and whose it is
        self.submit_starts: list[int] = []  # by submit. They are in order only if no submit was held
        self.submit_ends: dict[int, int] = {}  # the step after each finished submit's last
        self.overlaps: defaultdict[int, set[int]] = defaultdict(set)  # by submit
        self.handovers: list[Handover] = []

    def start(self, step: int, submit: int, *, is_first: bool) -> None:
        self.starts.append(step)
        self.submits.append(submit)
        if is_first:
            self.submit_starts += [step] * (submit + 1 - len(self.submit_starts))
            self.submit_starts[submit] = step

    def overlap(self, first: int, second: int) -> None:
        self.overlaps[first].add(second)
        self.overlaps[second].add(first)

    def submit_at(self, step: int) -> int:
        return self.submits[max(bisect_right(self.starts, step) - 1, 0)] if self.submits else 0

    def queue_at(self, step: int) -> int:
        return self.queues[self.submit_at(step)] if self.queue_count > 1 else 0

    def are_side_by_side(self, first_step: int, second_step: int) -> bool:
        return self.submit_at(second_step) in self.overlaps.get(self.submit_at(first_step), ())

    def handover_between(self, first_step: int, second_step: int) -> Handover | None:
        """The latest handover that puts one queue's step ahead of another's."""
        first_queue, second_queue = self.queue_at(first_step), self.queue_at(second_step)
        count = bisect_right(self.handovers, second_step, key=lambda handover: handover.wait_step)
        for handover in reversed(self.handovers[max(count - _MOST_HANDOVERS, 0) : count]):
            queues = self.queue_at(handover.write_step), self.queue_at(handover.wait_step)
            if queues == (first_queue, second_queue) and handover.write_step >= first_step:
                return handover
        return None
