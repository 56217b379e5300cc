"""The changes to a script's source from which rules build their cures. `cures.py` has those of packets."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from preddbg.analysis.rules.cures import Cure
from preddbg.analysis.run import Analysis
from preddbg.capture.rewrites import AddCalls, Move, Repeat, SetFlag, Written, ZeroSlot
from preddbg.capture.source import Call, WorkKind
from preddbg.d3d11x.cpp import headers
from preddbg.trace.counters import CounterDump
from preddbg.trace.engines import Need
from preddbg.trace.queries import END_OFFSETS_BYTES, Query, slot_bytes

_EVENT = "GpuSendPipelinedEvent(D3D11X_GPU_PIPELINED_EVENT_{})"
_BARRIERS = {
    Need.DISPATCH_WAIT: _EVENT.format("CS_PARTIAL_FLUSH"),
    Need.DRAW_WAIT: _EVENT.format("PS_PARTIAL_FLUSH"),
    Need.WRITE_BACK: "FlushGpuCaches({buffer})",
    Need.PFP_SYNC: _EVENT.format("PFP_SYNC_ME"),
}
_ANY_WAIT = "InsertWaitUntilIdle(0)"
_OFF = {
    "SetPredicationBuffer": "SetPredicationBuffer(nullptr, 0, 0)",
    "SetPredicationFromQuery": "SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, nullptr, 0, 0)",
    "SetPredication": "SetPredication(nullptr, FALSE)",
}


class SourceCures:
    """Each method gives no changes unless the steps come from a script's calls, and of the right kind."""

    def __init__(self, analysis: Analysis) -> None:
        self._trace = analysis.trace
        self._names = analysis.names

    def order(self, step: int, missing: Sequence[Need]) -> Cure:
        """A line that runs many times gets hazard tracking back, which waits only after a write."""
        call = self._names.call(step)
        if call is None:
            return ()
        written = Written.of(call)
        if headers.NO_HAZARD_TRACKING in call.flags and self._runs[written] > 1:
            return (SetFlag(written, None),)
        barriers = dict.fromkeys(_BARRIERS.get(need, _ANY_WAIT) for need in missing)
        return (AddCalls(written, written, tuple(barriers)),)

    def wait_hint(self, step: int) -> Cure:
        call = self._written(step, "SetPredicationFromQuery")
        return (SetFlag(call, headers.FROM_QUERY + headers.WAIT_IF_PENDING),) if call else ()

    def zero_slot(self, begin: CounterDump) -> Cure:
        call = self._written(begin.step, "WriteQuery")
        if call is None or any(step != query.begin_step for step, query in self._dumps[call]):
            return ()  # the same line ends queries too
        if not all(self._trace.predicate(step).is_off for step, _ in self._dumps[call]):
            return ()  # the predicate could skip the update
        return (ZeroSlot(call, slot_bytes(begin.kind, self._trace.chip)),)

    def end_query(self, begin: CounterDump, before_step: int) -> Cure:
        """End it after the last draw before a step that the begin's own function makes, or calls for."""
        call, work = self._written(begin.step, "WriteQuery"), self._trace.work.step_column
        if call is None or any(query.end_step is not None for _, query in self._dumps[call]):
            return ()  # another run of the same line has an end, and would get two
        inside = range(work.searchsorted(begin.step), work.searchsorted(before_step))
        draws = (work.item(each) for each in reversed(inside) if self._trace.work.kind(each) is WorkKind.DRAW)
        line = next(filter(None, (self._line_beside(begin.step, each) for each in draws)), None)
        # If only a caller draws, an end in this function would leave the query empty.
        return (Repeat(call, line, END_OFFSETS_BYTES[begin.kind]),) if line else ()

    def set_again(self, set_step: int, after_step: int) -> Cure:
        call, line = self._written(set_step, *_OFF), self._line_beside(set_step, after_step)
        return (Repeat(call, line),) if call and line else ()

    def turn_off(self, set_step: int, before_step: int) -> Cure:
        setter, before = self._written(set_step, *_OFF), self._names.call(before_step)
        if setter is None or before is None:
            return ()
        return (AddCalls(Written.of(before), setter, (_OFF[setter.name],)),)

    def move(self, step: int, before_step: int) -> Cure:
        call, before = self._names.call(step), self._names.call(before_step)
        return (Move(Written.of(call), Written.of(before)),) if call and before else ()

    def _written(self, step: int, *names: str) -> Written | None:
        call = self._names.call(step)
        return Written.of(call) if call and call.name in names else None

    def _line_beside(self, step: int, later_step: int) -> int | None:
        """The line that leads to a later call, in the function that made an earlier one."""
        own, later = (self._stack(self._names.call(each)) for each in (step, later_step))
        depth = len(own) - 1
        if not own or len(later) <= depth or later[:depth] != own[:depth]:
            return None
        function, line = later[depth]
        return line if function == own[depth][0] and line >= own[depth][1] else None

    def _stack(self, call: Call | None) -> list[tuple[str, int]]:
        """Functions and lines, the outermost first."""
        frames = self._trace.capture.script.stack(call.order) if call else []
        return [(frame.function, frame.line) for frame in reversed(frames)]

    @cached_property
    def _runs(self) -> Counter[Written]:
        return Counter(map(Written.of, self._trace.capture.calls))

    @cached_property
    def _dumps(self) -> defaultdict[Written, list[tuple[int, Query]]]:
        """The step of each dump that a line makes, with its query."""
        found = defaultdict(list)
        for dump in self._trace.dumps:
            if call := self._names.call(dump.step):
                found[Written.of(call)].append((dump.step, self._trace.queries.query_of(dump)))
        return found
