"""Holds a queue back from where the evidence says that the GPU stopped."""

from collections.abc import Callable
from dataclasses import replace

from preddbg.emulator.hints import Hints
from preddbg.emulator.machine import Machine
from preddbg.trace.decisions import Cause, Decision
from preddbg.trace.stop.weighing import find_stop, queues_with_evidence
from preddbg.trace.stops import Stop
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import UNREACHED

_MOST_STOPS = 4  # each takes a pass


def up_to_the_stops(
    trace: Trace, *, hints: Hints, run_again: Callable[[Hints], Trace], real: Trace | None
) -> Trace:
    """Run again for each queue that stopped. One stop can change what follows it, so the earliest is first.

    `real` is the run without what-ifs, if there are any. The evidence is about that one.
    """
    real_stops = {stop.queue: stop for stop in real.stops} if real else {}
    open_queues = set(real_stops if real else queues_with_evidence(trace))
    passed_hangs: dict[int, int] = {}  # by queue
    while len(trace.stops) < _MOST_STOPS:
        found = filter(None, (find_stop(trace, queue, real) for queue in sorted(open_queues)))
        stop = min(found, key=lambda each: each.unreached_from or each.window.stop, default=None)
        if stop is None:
            break
        real_stop = real_stops.get(stop.queue)
        is_passed = stop.hang_step is not None and stop.hang_step < stop.furthest
        # A packet edit on the way to the stop may be its cure.
        is_edited = any(step < stop.window.stop for step in trace.steps.edited)
        if is_edited or (real_stop and _is_outdated(real_stop, stop, is_passed=is_passed)):
            open_queues.remove(stop.queue)
            continue
        if is_passed and stop.queue not in passed_hangs:
            passed_hangs[stop.queue] = stop.hang_step or 0
            hints = replace(hints, passed=(*hints.passed, (stop.queue, stop.furthest)))
        else:
            open_queues.remove(stop.queue)
            stop = replace(stop, passed_hang_step=passed_hangs.get(stop.queue))
            hints = replace(hints, stops=(*hints.stops, stop))
        trace = run_again(hints)
    return trace


def _is_outdated(real: Stop, edited: Stop, *, is_passed: bool) -> bool:
    """Whether the what-ifs mend the hang that explained a stop, or make one before it."""
    is_mended = real.step == real.hang_step and edited.step != edited.hang_step
    return is_mended or (is_passed and real.passed_hang_step is None)


class Halts:
    """The stops were found in an earlier pass, which this one repeats step for step until it meets them."""

    def __init__(self, m: Machine) -> None:
        self._m = m
        self._decisions: dict[Stop, Decision] = {}

    def budget_dwords(self, most_dwords: int) -> int:
        """Halt the running submit if it is due. Else say how far it can walk without passing its stop."""
        m = self._m
        for stop in () if m.hung else m.trace.stops:
            if m.submit in stop.behind:
                self._halt(stop)
            elif stop.unreached_from is not None and m.submit == stop.last_submit:
                steps_left = stop.unreached_from - (m.step + 1)
                if steps_left > 0:
                    return min(steps_left, most_dwords)  # no step is shorter than a dword
                self._halt(stop)
        return most_dwords

    def halt_if_due(self) -> None:
        self.budget_dwords(0)

    def _halt(self, stop: Stop) -> None:
        m = self._m
        if stop not in self._decisions:
            made = self._decisions[stop] = m.logic.make(Cause.STOPPED, UNREACHED, assumes=stop.assumes)
            m.trace.stops_by_decision[made.index] = stop
        m.hung = self._decisions[stop]
