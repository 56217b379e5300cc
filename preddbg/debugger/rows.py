"""Packets and work as objects, for scripts. Each is made when it is asked for, and belongs to one run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, overload

from preddbg.analysis.causes.explanation import Explanation
from preddbg.analysis.causes.why import assumptions, explain_step, explain_work, sentence_for
from preddbg.analysis.naming.markers import markers_of
from preddbg.analysis.naming.names import names_of
from preddbg.capture.model import Level
from preddbg.capture.source import WorkKind
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import Race, Verdict

Row = TypeVar("Row")


@dataclass(frozen=True, slots=True)
class PacketView:
    step: int
    name: str
    level: Level
    submit: int
    address: int | None
    line: int | None
    verdict: Verdict  # DRAWN if it ran
    trace: Trace = field(repr=False, compare=False)

    @property
    def dwords(self) -> list[int | None]:
        return self.trace.steps.dwords(self.step)

    @property
    def fields(self) -> dict[str, int | None]:
        packet = names_of(self.trace).packet(self.step)
        return dict(packet.values) if packet else {}

    @property
    def summary(self) -> str:
        return names_of(self.trace).summary(self.step)

    @property
    def markers(self) -> list[str]:
        """The marker regions around it, the outermost first."""
        return [region.text for region in markers_of(self.trace).path(self.step)]

    def explain(self) -> Explanation:
        return explain_step(self.trace, self.step)


@dataclass(frozen=True, slots=True)
class WorkView:
    number: int
    kind: WorkKind
    step: int
    element: int
    verdict: Verdict
    lean: Verdict | None
    race: Race | None
    trace: Trace = field(repr=False, compare=False)

    @property
    def packet(self) -> PacketView:
        return packet_view(self.trace, self.step)

    @property
    def why(self) -> str:
        return str(sentence_for(self.trace, self.number - 1))

    @property
    def assumes(self) -> tuple[str, ...]:
        return assumptions(self.trace, self.trace.work_decision(self.number - 1))

    def explain(self) -> Explanation:
        return explain_work(self.trace, self.number - 1)


def packet_view(trace: Trace, step: int) -> PacketView:
    names, visit, address = names_of(trace), trace.steps.visit(step), trace.steps.gpu_address(step)
    verdict = trace.decision(step).verdict
    return PacketView(
        step, names.packet_name(step), visit.level, visit.submit, address, names.line(step), verdict, trace
    )


def work_view(trace: Trace, index: int) -> WorkView:
    work, decision = trace.work, trace.work_decision(index)
    place = work.steps[index], work.elements[index]
    return WorkView(
        index + 1, work.kind(index), *place, decision.verdict, decision.lean, decision.race, trace
    )


class Rows(Sequence[Row]):
    """A list that holds only indices."""

    def __init__(self, make: Callable[[Trace, int], Row], trace: Trace, indices: Sequence[int]) -> None:
        self._make, self._trace, self._indices = make, trace, indices

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Rows[Row]": ...
    def __getitem__(self, index: int | slice) -> "Row | Rows[Row]":
        if isinstance(index, slice):
            return Rows(self._make, self._trace, self._indices[index])
        return self._make(self._trace, self._indices[index])
