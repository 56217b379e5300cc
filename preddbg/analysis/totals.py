"""What predication saved, over a whole run or a range of its steps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from preddbg.analysis.run import Analysis, kept
from preddbg.plain_text import counted
from preddbg.pm4.chips import Generation
from preddbg.pm4.opcodes import DRAW_OPS, Op
from preddbg.trace.columns import ABSENT, Column, Mask
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import SKIPPED, Verdict

_INDIRECT_DRAWS = [op for op in DRAW_OPS if "INDIRECT" in op.name]  # each sets the instance count itself
_MOST_IN_ONE = 1 << 36  # vertices or thread groups, so that garbled work cannot overflow a sum


@dataclass(frozen=True, slots=True)
class Savings:
    """The size of some skipped work."""

    vertices: int = 0  # over all instances
    groups: int = 0
    of_unknown_size: int = 0  # how many pieces of work are indirect, or copies and clears

    def __str__(self) -> str:
        """As in "at least 936 vertices". It is empty if nothing of a known size is saved."""
        sizes = {("vertex", "vertices"): self.vertices, ("thread group",): self.groups}
        text = " and ".join(counted(size, *nouns) for nouns, size in sizes.items() if size)
        return f"at least {text}" if text and self.of_unknown_size else text


@dataclass(frozen=True, slots=True)
class Totals:
    """The work by verdict, and the size of what was skipped."""

    drawn: int
    skipped: int
    unknown: int
    unreached: int
    races: int  # counted here alone, since neither outcome is certain
    # Of the skipped work. The vertices are over all instances.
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
        saved = str(Savings(self.vertices_saved, self.groups_saved, self.saved_of_unknown_size))
        return f"{text}; saved {saved}" if saved else text


def totals(analysis: Analysis, first_step: int = 0, last_step: int | None = None) -> Totals:
    """Count the work from one step to another, both included. After the first call, it takes no time."""
    work = analysis.trace.work
    end = len(work) if last_step is None else work.at(last_step).stop
    sums = _running_sums(analysis)
    return Totals(*map(int, sums[:, end] - sums[:, min(work.at(first_step).start, end)]))


@kept(1)
def _running_sums(analysis: Analysis) -> NDArray[np.int64]:
    trace = analysis.trace
    sizes, saved = work_sizes(analysis), (trace.work_verdicts == SKIPPED) & ~trace.work_races
    rows = [
        *((trace.work_verdicts == verdict) & ~trace.work_races for verdict in Verdict),
        trace.work_races,
        sizes.vertices * saved,
        sizes.groups * saved,
        sizes.is_unknown & saved,
    ]
    sums = np.zeros((len(rows), len(trace.work) + 1), np.int64)
    for row, values in zip(sums, rows, strict=True):
        np.cumsum(values, out=row[1:])
    return sums


class WorkSizes(NamedTuple):
    """For each piece of work, what it would do if it ran. Where that is not known, the least."""

    vertices: Column
    groups: Column
    is_unknown: Mask


@kept(1)
def work_vertices(analysis: Analysis) -> Column:
    """For each piece of work, the vertices of one instance, or ABSENT."""
    columns, steps = analysis.trace.columns, analysis.trace.work.step_column
    vertices = columns.vertices(steps)
    vertices[columns.field(steps, "use_opaque") == 1] = ABSENT  # DrawAuto
    return vertices


@kept(1)
def work_sizes(analysis: Analysis) -> WorkSizes:
    trace = analysis.trace
    vertices = work_vertices(analysis)
    groups = trace.columns.groups(trace.work.step_column)
    instances = _instances(trace)
    is_unknown = np.where(vertices == ABSENT, groups == ABSENT, instances == ABSENT)
    product = np.maximum(vertices, 0).astype(np.float64) * np.where(instances == ABSENT, 1, instances)
    return WorkSizes(
        np.minimum(product, _MOST_IN_ONE).astype(np.int64), np.clip(groups, 0, _MOST_IN_ONE), is_unknown
    )


def savings_of(analysis: Analysis, indices: Column) -> Savings:
    """What it saves to skip some work."""
    return Savings(*(int(column[indices].sum()) for column in work_sizes(analysis)))


def _instances(trace: Trace) -> Column:
    """For each piece of work, the instance count that it would get: 1 until a packet sets it, or ABSENT."""
    columns, steps = trace.columns, trace.work.step_column
    setters = columns.packets(Op.NUM_INSTANCES, *_INDIRECT_DRAWS)
    if not len(setters):
        return np.ones(len(steps), np.int64)
    is_direct = columns.has_opcode(setters, [Op.NUM_INSTANCES])
    counts = np.where(is_direct, columns.dwords(setters, 1), ABSENT)
    if trace.chip.generation < Generation.GFX8 and not trace.capture.is_script:
        counts[counts == 0] = 1  # see `drops_zero_instances`
    # One that is skipped with a draw would have run with it. Otherwise the last that may have run counts.
    nearest = np.searchsorted(setters, steps) - 1
    shares_fate = (nearest >= 0) & (
        columns.decision_indices[setters[nearest]] == columns.decision_indices[steps]
    )
    running = np.flatnonzero(columns.may_run[setters])
    left = np.append(1, np.where(columns.certain[setters], counts, ABSENT)[running])
    return np.where(
        shares_fate & is_direct[nearest], counts[nearest], left[np.searchsorted(setters[running], steps)]
    )
