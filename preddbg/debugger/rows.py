"""Packets and work as objects, for scripts. Each is made when it is asked for, and belongs to one run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, overload

from preddbg.analysis.causes.explanation import Explanation
from preddbg.analysis.causes.why import assumptions, explain_step, explain_stop, explain_work, sentence_for
from preddbg.analysis.naming.packet_edits import change_of
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.predicate_views import PredicateView, predicate_view
from preddbg.analysis.summaries.predicates import owners
from preddbg.capture.model import Level
from preddbg.capture.source import WorkKind
from preddbg.trace.columns import ABSENT
from preddbg.trace.stops import Stop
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
    analysis: Analysis = field(repr=False, compare=False)

    @property
    def dwords(self) -> list[int | None]:
        return self.analysis.trace.steps.dwords(self.step)

    @property
    def edit(self) -> str | None:
        """What a what-if did to it: "edited", "disabled" or "inserted"."""
        change = change_of(self.analysis.trace, self.step)
        return change.value if change else None

    @property
    def fields(self) -> dict[str, int | None]:
        packet = self.analysis.names.packet(self.step)
        return dict(packet.values) if packet else {}

    @property
    def summary(self) -> str:
        return self.analysis.names.summary(self.step)

    @property
    def markers(self) -> list[str]:
        """The marker regions around it, the outermost first."""
        return [region.text for region in self.analysis.markers.path(self.step)]

    def explain(self) -> Explanation:
        return explain_step(self.analysis, self.step)


@dataclass(frozen=True, slots=True)
class WorkView:
    number: int
    kind: WorkKind
    step: int
    element: int
    verdict: Verdict
    lean: Verdict | None
    race: Race | None
    analysis: Analysis = field(repr=False, compare=False)

    @property
    def packet(self) -> PacketView:
        return packet_view(self.analysis, self.step)

    @property
    def predicate(self) -> PredicateView | None:
        """The predicate that governs it."""
        decision = self.analysis.trace.work_decision(self.number - 1)
        row = owners(self.analysis).rows.item(decision.index)
        return None if row == ABSENT else predicate_view(self.analysis, row)

    @property
    def why(self) -> str:
        return str(sentence_for(self.analysis, self.number - 1))

    @property
    def assumes(self) -> tuple[str, ...]:
        trace, index = self.analysis.trace, self.number - 1
        return assumptions(self.analysis, trace.work_decision(index), trace.work.steps[index])

    def explain(self) -> Explanation:
        return explain_work(self.analysis, self.number - 1)


@dataclass(frozen=True, slots=True)
class StopView:
    """Where the GPU stopped."""

    step: int
    submit: int
    suspects: tuple[int, ...]  # work numbers
    last_done: int | None  # a step
    first_not_done: int | None
    why: str
    explanation: Explanation = field(repr=False, compare=False)


def stop_view(analysis: Analysis, stop: Stop) -> StopView:
    explanation = explain_stop(analysis, stop)
    return StopView(
        step=stop.step,
        submit=stop.submit,
        suspects=tuple(index + 1 for index in stop.suspects),
        last_done=stop.last_done,
        first_not_done=stop.first_not_done,
        why=f"{explanation.title} {explanation.sentence}",
        explanation=explanation,
    )


def packet_view(analysis: Analysis, step: int) -> PacketView:
    trace = analysis.trace
    names, visit, address = analysis.names, trace.steps.visit(step), trace.steps.gpu_address(step)
    verdict = trace.decision(step).verdict
    return PacketView(
        step, names.packet_name(step), visit.level, visit.submit, address, names.line(step), verdict, analysis
    )


def work_view(analysis: Analysis, index: int) -> WorkView:
    work, decision = analysis.trace.work, analysis.trace.work_decision(index)
    place = work.steps[index], work.elements[index]
    return WorkView(
        index + 1, work.kind(index), *place, decision.verdict, decision.lean, decision.race, analysis
    )


class Rows(Sequence[Row]):
    """A list that holds only indices."""

    def __init__(
        self, make: Callable[[Analysis, int], Row], analysis: Analysis, indices: Sequence[int]
    ) -> None:
        self._make, self._analysis, self._indices = make, analysis, indices

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Rows[Row]": ...
    def __getitem__(self, index: int | slice) -> "Row | Rows[Row]":
        if isinstance(index, slice):
            return Rows(self._make, self._analysis, self._indices[index])
        return self._make(self._analysis, self._indices[index])
