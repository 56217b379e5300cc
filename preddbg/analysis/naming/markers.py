"""The named regions of a run, from markers in NOP packets and from the capture's labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from preddbg.capture.source import Label, LabelKind
from preddbg.plain_text import printable
from preddbg.pm4.markers import MarkerKind, read_marker
from preddbg.pm4.opcodes import Op
from preddbg.trace.trace import Trace

MAX_DEPTH = 64  # deeper regions count as part of the one around them


@dataclass(slots=True, eq=False)
class MarkerRegion:
    """The steps from a marker's push to its pop."""

    index: int  # in Markers.regions
    text: str
    first_step: int  # the push
    last_step: int  # the pop, or the end of the run
    parent: "MarkerRegion | None"
    depth: int


class Markers:
    """The regions of a run, nested as they were pushed and popped, and the markers that name one step."""

    def __init__(self, trace: Trace) -> None:
        self.regions: list[MarkerRegion] = []  # in the order of their pushes
        self.points: dict[int, str] = {}  # markers that name one step
        steps, innermost = [0], [-1]
        inside: MarkerRegion | None = None
        too_deep = 0
        for step, kind, text in sorted([*_in_packets(trace), *_labelled(trace)], key=lambda found: found[0]):
            if kind == MarkerKind.PUSH and inside and inside.depth + 1 == MAX_DEPTH:
                too_deep += 1
            elif kind == MarkerKind.PUSH:
                depth = inside.depth + 1 if inside else 0
                inside = MarkerRegion(len(self.regions), text, step, len(trace.steps) - 1, inside, depth)
                self.regions.append(inside)
                steps.append(step)
                innermost.append(inside.index)
            elif kind != MarkerKind.POP:
                self.points[step] = text
            elif too_deep:
                too_deep -= 1
            elif inside:
                inside.last_step, inside = step, inside.parent
                steps.append(step + 1)
                innermost.append(inside.index if inside else -1)
        self._steps, self._innermost = np.maximum.accumulate(steps), np.array(innermost)

    def innermost(self, steps: NDArray[np.integer]) -> NDArray[np.int64]:
        """For each step, the index of the deepest region around it, or -1."""
        return self._innermost[np.searchsorted(self._steps, steps, "right") - 1]

    def path(self, step: int) -> list[MarkerRegion]:
        """The regions around a step, the outermost first."""
        index = int(self.innermost(np.array([step]))[0])
        path, region = [], self.regions[index] if index >= 0 else None
        while region:
            path.append(region)
            region = region.parent
        return path[::-1]


def _in_packets(trace: Trace) -> Iterator[tuple[int, str, str]]:
    if trace.capture.is_script:
        return  # a script's NOPs only repeat its calls
    nops = np.flatnonzero((trace.steps.opcode_column == Op.NOP) & ~trace.columns.is_padding)
    firsts = trace.columns.dwords(nops, 1)
    signatures = [first for first in np.unique(firsts).tolist() if read_marker((first, 0, 0))]
    for step in nops[np.isin(firsts, signatures)].tolist():
        marker = read_marker(trace.steps.dwords(step)[1:])
        if marker and (marker.text or marker.kind in (MarkerKind.PUSH, MarkerKind.POP)):
            yield step, marker.kind, marker.text


def _labelled(trace: Trace) -> Iterator[tuple[int, str, str]]:
    labels: dict[tuple[int, int], list[Label]] = {}
    for label in trace.capture.labels:
        if label.kind is not LabelKind.BAD_ADDRESS:
            labels.setdefault((label.submit, label.address), []).append(label)
    if not labels:
        return
    steps = trace.steps
    for step in np.flatnonzero(np.isin(steps.address_column, [address for _, address in labels])).tolist():
        if steps.filler(step) is None:
            for label in labels.get((steps.visit(step).submit, steps.address(step)), ()):
                yield step, label.kind, printable(label.text)
