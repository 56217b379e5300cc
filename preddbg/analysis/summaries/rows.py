"""The rows that `--json` prints. Their keys are fixed, since scripts depend on them."""

from typing import TypedDict

from preddbg.analysis.causes.why import assumptions, sentence_for
from preddbg.analysis.naming.packet_edits import change_of
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.predicate_views import PredicateView
from preddbg.analysis.summaries.predicates import governing_step
from preddbg.trace.trace import Trace


class WorkRow(TypedDict):
    """One piece of work, as `draws`, `why` and `diff` print it."""

    number: int
    step: int
    submit: int
    address: str | None
    element: int
    level: str
    line: int | None
    kind: str
    verdict: str
    lean: str | None
    race: str | None
    assumes: list[str]
    why: str
    predicate: int | None  # the `step` of its row in `predicates`


class PredicateRow(TypedDict):
    """One predicate, or one query that none reads, as `predicates` prints it."""

    step: int
    address: str | None
    line: int | None
    marker: str
    operation: str | None
    links: int
    reads: str
    slot_uses: int
    value: int | None
    verdict: str | None
    lean: str | None
    race: str | None
    governed: int
    skipped: int
    raced: int
    vertices_saved: int
    groups_saved: int
    waits: bool
    syncs: int


class PacketRow(TypedDict):
    """One packet, as `list` prints it."""

    step: int
    level: str
    address: str | None
    name: str
    dwords: list[str | None]
    submit: int
    line: int | None
    verdict: str
    edit: str | None  # what a what-if did to it


def hex_address(trace: Trace, step: int) -> str | None:
    address = trace.steps.gpu_address(step)
    return None if address is None else f"{address:#x}"


def work_row(analysis: Analysis, index: int) -> WorkRow:
    trace = analysis.trace
    step, decision = trace.work.steps[index], trace.work_decision(index)
    visit = trace.steps.visit(step)
    return WorkRow(
        number=index + 1,
        step=step,
        submit=visit.submit,
        address=hex_address(trace, step),
        element=trace.work.elements[index],
        level=visit.level.label,
        line=analysis.names.line(step),
        kind=trace.work.kind(index).value,
        verdict=decision.verdict.label,
        lean=None if decision.lean is None else decision.lean.label,
        race=None if decision.race is None else decision.race.value,
        assumes=list(assumptions(analysis, decision, step)),
        why=str(sentence_for(analysis, index)),
        predicate=governing_step(analysis, index),
    )


def predicate_row(analysis: Analysis, view: PredicateView) -> PredicateRow:
    return PredicateRow(
        step=view.step,
        address=hex_address(analysis.trace, view.step),
        line=analysis.names.line(view.step),
        marker=view.marker,
        operation=view.operation,
        links=view.links,
        reads=view.reads,
        slot_uses=view.slot_uses,
        value=view.value if view.is_exact else None,
        verdict=None if view.verdict is None else view.verdict.label,
        lean=None if view.lean is None else view.lean.label,
        race=None if view.race is None else view.race.value,
        governed=view.governed,
        skipped=view.skipped,
        raced=view.raced,
        vertices_saved=view.saved.vertices,
        groups_saved=view.saved.groups,
        waits=view.waits,
        syncs=view.syncs,
    )


def packet_row(analysis: Analysis, step: int) -> PacketRow:
    trace = analysis.trace
    names, visit = analysis.names, trace.steps.visit(step)
    return PacketRow(
        step=step,
        level=visit.level.label,
        address=hex_address(trace, step),
        name=names.packet_name(step),
        dwords=[None if dword is None else f"{dword:08x}" for dword in trace.steps.dwords(step)],
        submit=visit.submit,
        line=names.line(step),
        verdict=trace.decision(step).verdict.label,
        edit=change.value if (change := change_of(trace, step)) else None,
    )
