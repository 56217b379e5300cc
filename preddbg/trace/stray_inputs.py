"""Finds the inputs that name no work. Such an entry was meant for some work, which now has none."""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property
from itertools import compress
from operator import is_not

import numpy as np

from preddbg.capture.inputs import DrawInput, ShaderWrite
from preddbg.capture.source import WorkKind
from preddbg.pm4.decode import decode
from preddbg.pm4.opcodes import Op
from preddbg.trace.decisions import ALWAYS
from preddbg.trace.trace import Trace
from preddbg.trace.work import KINDS

Input = DrawInput | ShaderWrite
_CALL_DWORDS = 4  # a longer INDIRECT_BUFFER is a conditional one


def stray_inputs(trace: Trace) -> list[Input]:
    """Leave out those whose work a run with other values in memory could reach."""
    inputs = trace.capture.inputs
    if trace.capture.is_script or trace.is_cut_short or not (inputs.draws or inputs.shader_writes):
        return []
    if trace.steps.edited and not inputs.is_distrusted:
        return []  # an edit may have taken their work away
    doubtful: list[Input] = [*_untaken_draw_inputs(trace)]
    doubtful += inputs.shader_writes
    if not doubtful:
        return []
    packets = _Packets(trace, [entry.packet for entry in doubtful])
    return [entry for entry in doubtful if not packets.may_be_work(entry)]


def _untaken_draw_inputs(trace: Trace) -> list[DrawInput]:
    """Nearly every entry is taken by a draw as it stands, and needs no search."""
    work, listed = trace.work, trace.capture.inputs.draws
    is_draw = work.kind_column == KINDS.index(WorkKind.DRAW)
    taken = tuple(filter(None, compress(work.inputs, is_draw.tolist())))
    if taken == listed:
        return []
    if len(taken) == len(listed):  # so most are in the same place, and only the rest need a set
        differs = list(map(is_not, taken, listed))
        taken, listed = (tuple(compress(entries, differs)) for entries in (taken, listed))
    taken_ids = set(map(id, taken))
    return [entry for entry in listed if id(entry) not in taken_ids]


class _Packets:
    """The runs of the packets at some addresses."""

    def __init__(self, trace: Trace, addresses: list[int]) -> None:
        self._trace = trace
        self._runs: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for step in np.flatnonzero(np.isin(trace.steps.address_column, addresses)).tolist():
            self._runs[self._place(step)].append(step)

    def may_be_work(self, entry: Input) -> bool:
        runs = self._runs[entry.submit, entry.packet]
        if not runs:
            return entry.submit in self._branching_submits and not self._is_inside_a_packet(entry)
        if entry.run is None:
            return any(self._does(step, entry) for step in runs)
        if entry.run < len(runs):
            return self._does(runs[entry.run], entry)
        return entry.submit in self._branching_submits and self._does(runs[0], entry)

    def _does(self, step: int, entry: Input) -> bool:
        trace = self._trace
        work = trace.work.at(step)
        element = entry.element if isinstance(entry, DrawInput) else 0
        if element < len(work):
            passes_samples = isinstance(entry, DrawInput) and bool(entry.samples)
            return not passes_samples or trace.work.kind(work[element]) is WorkKind.DRAW
        # A multi-draw has as many elements as its count in memory says, up to the packet's own.
        packet = decode(trace.steps.dwords(step), trace.chip.generation)
        most = packet.get("count")
        return "count_indirect" in packet.values and (most is None or element < most)

    @cached_property
    def _branching_submits(self) -> set[int]:
        """Those that may have gone one way and left the packets on another unlisted."""
        trace, steps = self._trace, self._trace.steps
        calls = np.flatnonzero(steps.opcode_column == Op.INDIRECT_BUFFER).tolist()
        return {
            steps.visit(step).submit
            for step in calls
            if steps.size_dwords(step) > _CALL_DWORDS or trace.decision(step) is not ALWAYS
        }

    def _is_inside_a_packet(self, entry: Input) -> bool:
        steps = self._trace.steps
        order = self._steps_by_place
        position = bisect_left(order, (entry.submit, entry.packet), key=self._place)
        if not position:
            return False
        before = order[position - 1]
        submit, start = self._place(before)
        return submit == entry.submit and entry.packet < start + 4 * steps.size_dwords(before)

    def _place(self, step: int) -> tuple[int, int]:
        steps = self._trace.steps
        return int(steps.submit_column[step]), int(steps.address_column[step])

    @cached_property
    def _steps_by_place(self) -> list[int]:
        steps = self._trace.steps
        return list(map(int, np.lexsort((steps.address_column, steps.submit_column))))
