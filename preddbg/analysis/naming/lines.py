"""The work of a run by the source line that it came from."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import Race, Verdict


@dataclass(frozen=True, slots=True)
class Outcome:
    """A verdict with its lean and race, by which a line's work is counted."""

    verdict: Verdict
    lean: Verdict | None = None
    race: Race | None = None


class LineWork:
    """Finds the work that each line of a script or a text dump made."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        lines = _call_lines(trace) if trace.capture.is_script else dump_lines(trace, trace.work.step_column)
        self._order = np.argsort(lines, kind="stable")
        self._sorted = lines[self._order]

    @property
    def lines(self) -> NDArray[np.int64]:
        """The lines that hold work, in order."""
        return self._sorted[np.diff(self._sorted, prepend=0) > 0]

    def indices(self, line: int, steps: range | None = None) -> NDArray[np.intp]:
        """The work of a line in run order, in the whole run or within some steps."""
        first, last = np.searchsorted(self._sorted, [line, line + 1])
        indices = self._order[first:last]
        if steps is not None:
            first, last = np.searchsorted(self._trace.work.step_column[indices], [steps.start, steps.stop])
            return indices[first:last]
        return indices

    def outcomes(self, line: int, steps: range | None = None) -> Counter[Outcome]:
        """How often each outcome came of a line's work."""
        decided = np.frombuffer(self._trace.work.decision_indices, np.uint32)[self.indices(line, steps)]
        indices, counts = np.unique(decided, return_counts=True)
        outcomes: Counter[Outcome] = Counter()
        for index, count in zip(indices.tolist(), counts.tolist(), strict=True):
            decision = self._trace.decisions[index]
            outcomes[Outcome(decision.verdict, decision.lean, decision.race)] += count
        return outcomes


def _call_lines(trace: Trace) -> NDArray[np.int64]:
    lines = {call.work_address: call.line for call in trace.capture.calls}
    addresses = trace.steps.address_column[trace.work.step_column]
    return np.array([lines.get(address, 0) for address in addresses.tolist()], np.int64)


def dump_lines(trace: Trace, steps: NDArray[np.integer]) -> NDArray[np.int64]:
    """For each of these steps, the line of a text dump that holds its header, or 0."""
    addresses = trace.steps.address_column[steps].astype(np.int64)
    submits = trace.steps.submit_column[steps].astype(np.int64)
    order = np.lexsort((addresses, submits))
    addresses = addresses[order]
    bounds = np.searchsorted(submits[order], np.arange(len(trace.capture.submits) + 1))
    lines = np.zeros(len(steps), np.int64)
    for submit, start, end in zip(trace.capture.submits, bounds, bounds[1:], strict=False):
        for region in submit.memory:
            extent = [region.address, region.address + len(region.lines)]
            inside = slice(*(start + np.searchsorted(addresses[start:end], extent)))
            dwords = (addresses[inside] - region.address) // 4
            lines[order[inside]] = np.frombuffer(region.lines, "<u4")[dwords]
    return lines
