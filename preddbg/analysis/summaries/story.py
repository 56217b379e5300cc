"""What the automatic figure holds and says: its title, the packets of the chain, and the callouts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import PureWindowsPath

import numpy as np

from preddbg.analysis.causes.explanation import Explanation, Reason, Role
from preddbg.analysis.causes.stop import is_placed, unreached_work
from preddbg.analysis.causes.why import explain_predicate, explain_step, explain_stop, explain_work
from preddbg.analysis.rules.findings import Finding, Severity
from preddbg.analysis.rules.table import RULES
from preddbg.analysis.run import Analysis
from preddbg.analysis.slots.focus import Focus, Tie, focus_at, with_link
from preddbg.analysis.slots.view import SlotView, slot_view
from preddbg.capture.figure import Part
from preddbg.capture.source import WorkKind
from preddbg.plain_text import counted, printable
from preddbg.pm4.chip_table import chip_title
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import Op
from preddbg.trace.counters import DumpKind
from preddbg.trace.stops import Stop
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN, UNREACHED, Assumption

_STOPPED = "GPU-STOPPED"
_MOST_CALLOUTS = 5  # on packets
_MOST_CALLOUTS_OF_OVERLAP = 7  # which has two queries
_MOST_ROWS = 8
_LONGEST_LINE = 1000  # characters. Of a longer source line, only the call is shown
_MOST_WEIGHED = 24  # pieces of work that are explained in the search for the most telling
_FEWEST_STEPS = 24  # on the timeline
_FAULTS = (Role.RACE, Role.HANG, Role.NOT_WRITTEN, Role.SUSPECT)


@dataclass(frozen=True, slots=True)
class Subject:
    """What a figure is about: a packet, a piece of its work, or a finding there."""

    step: int
    work: int | None = None
    finding: Finding | None = None


@dataclass(frozen=True, slots=True)
class Callout:
    """A note that points at a packet or at memory."""

    text: str
    role: Role | None = None  # None on the subject itself
    rank: int = 0  # the lowest are the most telling


@dataclass(frozen=True, slots=True)
class Gap:
    """The steps between two rows, which are left out."""

    text: str


@dataclass(frozen=True, slots=True)
class SourceLine:
    """The line of a script that made a packet."""

    number: int
    text: str
    remark: str  # "draw 32 · i = 28"


@dataclass(frozen=True, slots=True)
class Story:
    """All that the automatic figure shows, with nothing yet drawn."""

    subject: Subject
    title: str
    sentence: str
    explanation: Explanation  # for a finding: of the work or predicate that it bears on
    reasons: tuple[Reason, ...]  # the part of its chain that bears on what is shown
    assumes: tuple[str, ...]
    faults: tuple[Finding, ...]  # the subject's finding, or the errors and warnings along its chain
    steps: tuple[int, ...]  # the packets to show, in run order
    callouts: dict[int, Callout]  # by step, for more packets than `chosen`
    chosen: tuple[int, ...]
    view: SlotView | None  # the slot or word to show
    memory_callout: Callout | None
    fault_callout: Callout | None  # for the cell of `view.fault`
    span: range  # of the timeline
    parts: tuple[Part, ...]


def most_telling(analysis: Analysis, findings: Sequence[Finding]) -> Subject:
    """Where the GPU stopped, else an error, else a race, else a warning, else the most telling work."""
    trace = analysis.trace
    if stopped := next((each for each in findings if each.id == _STOPPED), None):
        return Subject(stopped.step, finding=stopped)
    raced = np.flatnonzero(trace.work_races)
    worst = min(findings, key=lambda each: each.severity.rank, default=None)
    if worst and (
        worst.severity is Severity.ERROR or (worst.severity is Severity.WARNING and not len(raced))
    ):
        return Subject(worst.step, finding=worst)
    governed = np.flatnonzero(np.frombuffer(trace.work.decision_indices, np.uint32))
    lost = (np.flatnonzero(trace.work_verdicts == verdict) for verdict in (SKIPPED, UNREACHED, UNKNOWN))
    for indices in (raced, *lost, governed, np.arange(len(trace.work))):
        if len(indices):
            index = max(indices[:_MOST_WEIGHED].tolist(), key=lambda index: _interest(analysis, index))
            return Subject(trace.work.steps[index], index)
    return Subject(worst.step, finding=worst) if worst else Subject(0)


def _interest(analysis: Analysis, index: int) -> tuple[bool, bool, int]:
    chain = explain_work(analysis, index).chain
    has_fault = any(reason.role in _FAULTS for reason in chain)
    return (
        has_fault,
        analysis.trace.work.kind(index) is WorkKind.DRAW,
        max((each.depth for each in chain), default=0),
    )


def subject_at(
    step: int, work: int | None, findings: Iterable[Finding], *, finding_first: bool = False
) -> Subject:
    """The stop or the work at a step, or else the worst finding there, or else the packet."""
    here = sorted((each for each in findings if each.step == step), key=lambda each: each.severity.rank)
    if stopped := next((each for each in here if each.id == _STOPPED), None):
        return Subject(step, work, stopped)
    return Subject(step, work, here[0] if here and (finding_first or work is None) else None)


def story_of(analysis: Analysis, subject: Subject, findings: Sequence[Finding]) -> Story:
    trace = analysis.trace
    step, finding = subject.step, subject.finding
    stop = next(
        (each for each in trace.stops if each.step == step and finding and finding.id == _STOPPED), None
    )
    explained, explanation = (step, explain_stop(analysis, stop)) if stop else _explained(analysis, subject)
    focus = focus_at(analysis, explained, subject.work)
    links = [at for at, each in enumerate(focus.sources) if each.step == step] if focus else []
    if focus and finding and links:
        focus = with_link(focus, links[0])
    view = slot_view(analysis, focus, step) if focus else None
    reasons = tuple(_telling(explanation.chain, focus))
    callouts = _chain_callouts(analysis, reasons, bool(view and view.links and view.pairs))
    if stop:
        _add_stop(analysis, stop, callouts)
    else:
        _add_subject(analysis, subject, explanation, callouts)
    ranked = sorted(callouts, key=lambda each: (callouts[each].rank, abs(each - step)))
    calls = [visit.entry_step for visit in trace.steps.stack(step)[2:] if visit.entry_step is not None]
    steps = sorted({*ranked[:_MOST_ROWS], *calls})
    if len(steps) < 3 and not trace.capture.is_script:
        steps = sorted({*steps, *range(max(step - 2, 0), min(step + 3, len(trace.steps)))})
    is_shown = focus is not None and (
        focus.tie is Tie.WRITTEN or (focus.tie is Tie.READ and bool(explanation.sources))
    )
    is_shared = bool(view and is_shown and any(each.assumed for each in view.pairs))
    wanted = {Part.MEMORY: is_shown, Part.PREDICATION: bool(explanation.sources), Part.WINDOW: False}
    return Story(
        subject,
        RULES[finding.id].title if finding and not stop else explanation.title.removesuffix("."),
        str(finding.message if finding and not stop else explanation.sentence),
        explanation,
        reasons,
        tuple(
            dict.fromkeys([*explanation.assumes, *([Assumption.SHARED_OVER_DBS.value] if is_shared else [])])
        ),
        (finding,) if finding else _faults_on(findings, {step, *explanation.steps}),
        tuple(steps),
        callouts,
        tuple(sorted(ranked[: _MOST_CALLOUTS_OF_OVERLAP if view and view.overlap else _MOST_CALLOUTS])),
        view,
        _memory_callout(analysis, explanation, view) if is_shown else None,
        Callout(view.fault.text) if is_shown and view and view.fault else None,
        _span(trace, steps),
        tuple(part for part in Part if wanted.get(part, True)),
    )


def rows_of(trace: Trace, steps: Iterable[int]) -> list[int | Gap]:
    """These packets in run order, with each stretch between them as one row."""
    ordered = sorted(set(steps))
    rows: list[int | Gap] = [*ordered[:1]]
    for before, step in pairwise(ordered):
        if (
            step - before == 2 and not trace.capture.is_script
        ):  # in a script it is a call's marker or plumbing
            rows.append(before + 1)
        elif step - before > 2:
            work = trace.work.at(step).start - trace.work.at(before).stop
            held = f", with {counted(work, 'draw or dispatch', 'draws or dispatches')}" if work else ""
            rows.append(Gap(f"{step - before - 1:,} steps not shown{held}"))
        rows.append(step)
    return rows


def split_at_read(story: Story, rows: list[int | Gap]) -> tuple[list[int | Gap], list[int | Gap]]:
    """The rows before the memory is read, and those from then on."""
    read_step = story.view.read_step if story.view else None
    later = (
        at
        for at, row in enumerate(rows)
        if isinstance(row, int) and read_step is not None and row >= read_step
    )
    at = next(later, len(rows))
    return rows[:at], rows[at:]


def source_of(analysis: Analysis, step: int) -> SourceLine | None:
    """The whole line, or the whole call if that goes on to further lines."""
    names, source, call = analysis.names, analysis.trace.capture.source, analysis.names.call(step)
    if call is None or source is None:
        return None
    lines = source.code.split("\n", call.line)[call.line - 1 : call.line]
    line, text = (" ".join(each.split()) for each in ("".join(lines), call.text))
    work = [names.work(index).words for index in analysis.trace.work.at(step)[:1]]
    remark = " · ".join(filter(None, [*work, names.iteration(step)]))
    return SourceLine(call.line, line if text in line and len(line) <= _LONGEST_LINE else text, remark)


def footer_of(analysis: Analysis, step: int, name: str) -> str:
    """The file, the chip and the step. A name that a capture gives itself may hold folders."""
    line = analysis.names.line(step)
    place = f"step {step:,} of {len(analysis.trace.steps) - 1:,}" + (f", line {line}" if line else "")
    parts = PureWindowsPath(name).name, chip_title(analysis.trace.chip), place, "preddbg"
    return printable("  ·  ".join(filter(None, parts)))


def _explained(analysis: Analysis, subject: Subject) -> tuple[int, Explanation]:
    trace = analysis.trace
    step = subject.step
    if subject.work is not None:
        return step, explain_work(analysis, subject.work)
    if not trace.decision(step).runs_for_certain:
        return step, explain_step(analysis, step)
    if subject.finding is None:
        return step, explain_predicate(analysis, step)
    for each in (step, *subject.finding.related):
        if each in trace.predicate_steps or each in trace.hangs:
            return each, explain_predicate(analysis, each)
    # The predicate that happens to be in force has nothing to do with the finding.
    return step, replace(explain_predicate(analysis, step), chain=(), sources=(), assumes=())


def _faults_on(findings: Sequence[Finding], steps: set[int]) -> tuple[Finding, ...]:
    found = {each.id: each for each in findings if each.step in steps and each.severity is not Severity.NOTE}
    return tuple(found.values())[:2]


def _telling(chain: Sequence[Reason], focus: Focus | None) -> Iterator[Reason]:
    """Of a chain of queries, keep the one in the picture, and whatever is wrong with the others."""
    shown = focus.subject.location if focus else None
    reads = [each.location for each in chain if each.role is Role.READ and not each.depth]
    is_aside = False
    for reason in chain:
        if not reason.depth:
            is_aside = reason.role is Role.READ and reason.location != shown and shown in reads
        if not is_aside or reason.role in _FAULTS:
            yield reason


def _chain_callouts(analysis: Analysis, reasons: Sequence[Reason], is_chained: bool) -> dict[int, Callout]:
    callouts: dict[int, Callout] = {}
    draws = 0
    for reason in reasons:
        later = 2 * min(draws, 5) if reason.role is Role.COUNTED else 0
        draws += reason.role is Role.COUNTED
        for step, text, rank in _words(
            analysis, reason, "One query of the chain" if is_chained else "The query"
        ):
            _merge(callouts, step, Callout(text, reason.role, rank + later))
    return callouts


def _merge(callouts: dict[int, Callout], step: int, new: Callout) -> None:
    old = callouts.get(step)
    if old is None or old.role is Role.READ:
        callouts[step] = new
    elif new.role in _FAULTS and new.text not in old.text:
        callouts[step] = Callout(f"{old.text} {new.text}", new.role, min(old.rank, new.rank))


def _words(analysis: Analysis, reason: Reason, query: str) -> Iterator[tuple[int, str, int]]:
    """What to say at each packet of a link in the chain, and its rank."""
    names, text, steps, depth = analysis.names, f"{reason.text}.", reason.steps, reason.depth
    if not steps:
        return
    match reason.role:
        case Role.GOVERNED | Role.INSIDE:
            is_predicate = opcode_of(analysis.trace.steps.headers[steps[0]]) == Op.SET_PREDICATION
            yield (
                steps[0],
                _predicate_words(analysis, reason) if is_predicate else text,
                4 + depth if depth else 1,
            )
        case Role.READ:
            yield steps[0], text, 8 + depth
        case Role.WRITTEN:
            for step in steps:
                if intrusion := _intrusion_words(analysis, step, reason.location):
                    yield step, *intrusion
                else:
                    yield step, _dump_words(analysis, step, reason.location, query) or text, 3 + 2 * depth
        case Role.COUNTED:
            yield steps[0], f"Inside the query. {text}", 2 + 2 * depth
        case Role.RACE:
            yield steps[:2][-1], f"This is a race. {text}", 1
            for step in steps[2:]:
                yield step, f"The wait at {names.step(step).words} comes after the read: too late.", 4
        case Role.NOTE:
            yield steps[0], text, 4 + depth
        case _:
            yield steps[-1], text, 1


def _predicate_words(analysis: Analysis, reason: Reason) -> str:
    step = reason.steps[0]
    state = explain_predicate(analysis, step)
    if (
        state.verdict is UNREACHED
        or not analysis.trace.decision(step).runs_for_certain
        or len(state.sources) > 1
    ):
        return f"{reason.text}."
    effect = "" if state.race else f" {state.title} from here on."
    if analysis.trace.capture.is_script and state.sources and state.sources[0].kind is None:
        return f"{reason.text}.{effect}"  # the packet reads a scratch word that a script's author never sees
    return f"This sets the predicate: {analysis.names.summary(step)}.{effect}"


def _intrusion_words(analysis: Analysis, step: int, slot: int | None) -> tuple[str, int] | None:
    """What to say at another query's dump into a slot, and its rank."""
    queries, names = analysis.trace.queries, analysis.names
    dumped = queries.dumped_at(step)
    if dumped is None or dumped.is_dummy or slot is None or dumped.location == slot:
        return None
    if slot not in queries.read_packets(dumped.kind).locations:
        return None  # it is a word that the dump wrote over
    other = f"Another query, at {names.address(dumped.location)},"
    if step == dumped.end_step and dumped.begin_step is not None:
        return f"{other} ends, and writes into this slot too.", 12
    return f"{other} writes its counters into this slot.", 1


def _dump_words(analysis: Analysis, step: int, slot: int | None, query: str) -> str:
    trace = analysis.trace
    dumped = trace.queries.dumped_at(step)
    if dumped is None or dumped.location != slot or not trace.decision(step).may_run:
        return ""
    is_end = step == dumped.end_step
    place = analysis.names.address(dumped.end_location if is_end else dumped.location)
    maybe = "" if trace.decision(step).runs_for_certain else ", if this runs"
    if is_end:
        return f"{query} ends{maybe}: the counts are written again, to {place}."
    if dumped.kind is DumpKind.OCCLUSION:
        return f"{query} begins{maybe}: each depth block (DB) writes its running count of samples to {place}."
    return f"{query} begins{maybe}: the counts of primitives needed and written go to {place}."


def _add_subject(
    analysis: Analysis, subject: Subject, explanation: Explanation, callouts: dict[int, Callout]
) -> None:
    step = subject.step
    if finding := subject.finding:
        for other, callout in callouts.items():
            callouts[other] = replace(callout, rank=callout.rank + 1)
        for other in finding.related:
            summary = Callout(_plainly(analysis, other), Role.NOTE)
            callouts[other] = replace(callouts.get(other, summary), rank=1)
        callouts[step] = Callout(f"{RULES[finding.id].title}. {_plainly(analysis, step)}")
    elif subject.work is not None or not analysis.trace.decision(step).runs_for_certain:
        title = explanation.title
        if not explanation.sources:
            callouts[step] = Callout(f"{title}. {explanation.sentence}")
        elif explanation.verdict in (DRAWN, SKIPPED) and not explanation.race and subject.work is not None:
            callouts[step] = Callout(f"So {title[0].lower()}{title[1:]}.")
        elif subject.work is None:
            callouts[step] = Callout(f"{title} ({analysis.names.summary(step)}).")
        else:
            callouts[step] = Callout(f"{title}.")
    else:
        own = callouts.get(step, Callout(_plainly(analysis, step)))
        callouts[step] = Callout(own.text)


def _add_stop(analysis: Analysis, stop: Stop, callouts: dict[int, Callout]) -> None:
    trace, names = analysis.trace, analysis.names
    for index in stop.suspects[:_MOST_ROWS]:
        callouts[trace.work.steps[index]] = Callout(
            f"{names.work(index).words.capitalize()} is a suspect.", rank=3
        )
    for index in unreached_work(analysis, stop)[:1]:
        text = f"{names.work(index).words.capitalize()} is never reached, nor is the rest of its queue."
        callouts.setdefault(trace.work.steps[index], Callout(text, Role.NOTE, rank=2))
    own = callouts.get(stop.step)
    if is_placed(analysis, stop):
        callouts[stop.step] = Callout(f"The GPU stopped here. {_plainly(analysis, stop.step)}")
    else:
        callouts[stop.step] = Callout(own.text if own else f"A suspect. {_plainly(analysis, stop.step)}")


def _plainly(analysis: Analysis, step: int) -> str:
    names = analysis.names
    actor = "" if analysis.trace.work.at(step) else f"{names.actor(step).words}: "
    return f"{actor}{names.summary(step)}".removesuffix(": ") + "."


def _memory_callout(analysis: Analysis, explanation: Explanation, view: SlotView | None) -> Callout | None:
    """What a query comes to, or where a word came from if no packet wrote it."""
    if view is None or view.read_step is None:
        return None
    if view.awaited:
        return Callout(f"{view.conclusion}.", Role.READ)
    words = {cell.location for hop in view.hops[:1] for cell in hop.cells[:1] if view.settled}
    for reason in explanation.chain:
        if reason.role is Role.WRITTEN and reason.location in words and not reason.steps:
            return Callout(f"{reason.text}.", reason.role)
        if reason.role is Role.READ and view.pairs and reason.location == view.focus.subject.location:
            verb = "reads if it comes late enough" if explanation.race else "read"
            return Callout(
                f"What {analysis.names.step(view.read_step).words} {verb}. {reason.text}.", reason.role
            )
    return None


def _span(trace: Trace, steps: Sequence[int]) -> range:
    """The chain with some room around it, or the whole run if that is not much more."""
    total, size = len(trace.steps), steps[-1] - steps[0] + 1
    room = max(size // 5, (_FEWEST_STEPS - size) // 2, 2)
    if 2 * (size + 2 * room) >= total:
        return range(total)
    return range(max(steps[0] - room, 0), min(steps[-1] + 1 + room, total))
