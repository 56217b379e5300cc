"""The packets that differ on the way to a changed verdict. An address that moved is no difference."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np

from preddbg.analysis.causes.why import explain_work
from preddbg.analysis.comparison.alignment import Keys, Pairs, align
from preddbg.analysis.run import Analysis
from preddbg.pm4.describe import describe
from preddbg.pm4.opcodes import SYNC_OPS

MOST_LISTED = 40  # for one change: those nearest to the work


@dataclass(frozen=True, slots=True)
class ShownPacket:
    """One side of a PacketChange."""

    step: int
    place: str  # "step 4" or "line 12"
    name: str
    summary: str

    @property
    def words(self) -> str:
        return f"{self.name} {self.summary}".rstrip()

    def __str__(self) -> str:
        return f"{self.place}: {self.words}"


@dataclass(frozen=True, slots=True)
class PacketChange:
    """A packet that differs between two runs, or that only one has at its place."""

    before: ShownPacket | None
    after: ShownPacket | None


class PacketComparer:
    """Finds each packet's partner among those of its opcode that lie between the same two paired draws."""

    def __init__(self, before: Analysis, after: Analysis, pairs: Pairs) -> None:
        self._runs = before, after
        # A stretch runs from one of these steps to just before the next.
        self._bounds = [
            np.r_[0, run.trace.work.step_column[side], len(run.trace.steps)]
            for run, side in zip(self._runs, pairs, strict=True)
        ]
        self._partners: dict[tuple[int, int], tuple[dict[int, int], dict[int, int]]] = {}

    def between(self, before: int, after: int) -> tuple[PacketChange, ...]:
        """In run order. A moved packet shows as removed and added."""
        old, new = self._runs
        has_new_race = old.trace.work_decision(before).race != new.trace.work_decision(after).race
        found: dict[tuple[int | None, int | None], tuple[int, int]] = {}
        for side, index in enumerate((before, after)):
            for step in _on_the_way(self._runs[side], index, with_syncs=has_new_race):
                stretch = int(np.searchsorted(self._bounds[side], step, "right")) - 1
                partner = self._partner(side, step, stretch)
                one, other = (partner, step) if side else (step, partner)
                if one is None or other is None or _content(old, one) != _content(new, other):
                    found.setdefault((one, other), (stretch, step - int(self._bounds[side][stretch])))
        ordered = sorted(found, key=found.__getitem__)[-MOST_LISTED:]
        return tuple(PacketChange(_shown(old, one), _shown(new, other)) for one, other in ordered)

    def _partner(self, side: int, step: int, stretch: int) -> int | None:
        if self._bounds[side][stretch] == step and self._runs[side].trace.work.at(step):
            return int(self._bounds[1 - side][stretch]) if stretch else None
        key = stretch, int(self._runs[side].trace.steps.opcode_column[step])
        if key not in self._partners:
            steps = [self._steps_in(each, *key) for each in (0, 1)]
            pairs = align(*(_keys(run, listed) for run, listed in zip(self._runs, steps, strict=True)))
            ones, others = (
                [listed[at] for at in paired] for listed, paired in zip(steps, pairs, strict=True)
            )
            self._partners[key] = dict(zip(ones, others, strict=True)), dict(zip(others, ones, strict=True))
        return self._partners[key][side].get(step)

    def _steps_in(self, side: int, stretch: int, opcode: int) -> list[int]:
        first, end = self._bounds[side][stretch : stretch + 2].tolist()
        first += bool(stretch)  # past the paired draw
        opcodes = self._runs[side].trace.steps.opcode_column[first:end]
        return [first + each for each in np.flatnonzero(opcodes == opcode).tolist()]


def _on_the_way(analysis: Analysis, index: int, *, with_syncs: bool) -> list[int]:
    """The work's packet and those of its chain. A chain names no barrier that is in place, so add those."""
    trace, own = analysis.trace, analysis.trace.work.steps[index]
    steps = {own, *(step for step in explain_work(analysis, index).steps if step >= 0)}
    if inside := [step for step in steps if trace.queries.dumped_at(step)]:
        steps |= {each.step for each in trace.count_controls if min(inside) < each.step < max(inside)}
        steps |= {trace.count_control(min(inside)).step} - {-1}
    if with_syncs:
        span = np.arange(min(steps), own)
        steps |= set(span[trace.columns.has_opcode(span, SYNC_OPS)].tolist())
    return [step for step in sorted(steps) if trace.steps.filler(step) is None]


def _content(analysis: Analysis, step: int) -> str:
    packet = analysis.names.packet(step)
    if packet is None:
        return ""
    return f"{analysis.trace.steps.headers[step] & 1} {packet.name} {describe(packet, lambda _: '')}"


def _keys(analysis: Analysis, steps: list[int]) -> list[Keys]:
    """What each packet says, what the one before it says, and its first word, such as its register."""
    contents = [_content(analysis, step) for step in steps]
    whole = np.array([crc32(each.encode()) for each in contents], np.int64)
    starts = np.array([crc32("".join(each.split()[1:3]).encode()) for each in contents], np.int64)
    return [whole, np.roll(whole, 1), starts]


def _shown(analysis: Analysis, step: int | None) -> ShownPacket | None:
    if step is None:
        return None
    names, summary = analysis.names, analysis.names.summary(step)
    if analysis.trace.columns.has_predicate_bit[step]:
        summary = f"{summary} (predicated)".lstrip()
    return ShownPacket(step, names.place(step), names.packet_name(step), summary)
