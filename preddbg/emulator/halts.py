"""Holds a queue back from where the evidence says that the GPU stopped."""

from preddbg.emulator.machine import Machine
from preddbg.trace.decisions import Cause, Decision
from preddbg.trace.stop.records import Stop
from preddbg.trace.verdicts import UNREACHED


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
