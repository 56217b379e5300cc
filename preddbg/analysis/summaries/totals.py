"""What predication saved, over a whole run or a range of its steps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.run import Analysis, kept
from preddbg.plain_text import counted
from preddbg.trace.verdicts import SKIPPED, Verdict


@dataclass(frozen=True, slots=True)
class Totals:
    """The work by verdict, and the size of what was skipped."""

    drawn: int
    skipped: int
    unknown: int
    unreached: int
    races: int  # counted here alone, since neither outcome is certain
    # Of the skipped work. Instances are not multiplied in.
    vertices_saved: int
    groups_saved: int
    saved_of_unknown_size: int  # indirect work, copies and clears

    @property
    def work(self) -> int:
        return self.drawn + self.skipped + self.unknown + self.unreached + self.races

    def __str__(self) -> str:
        """As in "2 of 5 skipped, 1 unknown; saved 936 vertices"."""
        counts = {"unknown": self.unknown, "unreached": self.unreached, "in a race": self.races}
        text = f"{self.skipped:,} of {self.work:,} skipped"
        text += "".join(f", {count:,} {word}" for word, count in counts.items() if count)
        sizes = {("vertex", "vertices"): self.vertices_saved, ("thread group",): self.groups_saved}
        saved = " and ".join(counted(size, *nouns) for nouns, size in sizes.items() if size)
        if not saved:
            return text
        return f"{text}; saved at least {saved}" if self.saved_of_unknown_size else f"{text}; saved {saved}"


def totals(analysis: Analysis, first_step: int = 0, last_step: int | None = None) -> Totals:
    """Count the work from one step to another, both included. After the first call, it takes no time."""
    work = analysis.trace.work
    end = len(work) if last_step is None else work.at(last_step).stop
    sums = _running_sums(analysis)
    return Totals(*map(int, sums[:, end] - sums[:, min(work.at(first_step).start, end)]))


@kept(1)
def _running_sums(analysis: Analysis) -> NDArray[np.int64]:
    trace = analysis.trace
    columns, saved = trace.columns, (trace.work_verdicts == SKIPPED) & ~trace.work_races
    vertices, groups = columns.vertices(trace.work.step_column), columns.groups(trace.work.step_column)
    rows = [
        *((trace.work_verdicts == verdict) & ~trace.work_races for verdict in Verdict),
        trace.work_races,
        np.maximum(vertices, 0) * saved,
        np.clip(groups, 0, 1 << 36) * saved,  # so that a garbled dispatch cannot overflow the sum
        saved & (vertices < 0) & (groups < 0),
    ]
    return np.cumsum(np.pad(np.array(rows, np.int64), ((0, 0), (1, 0))), axis=1)
