"""Packets as annotated hex, with a comment on each, which opens again."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from preddbg.analysis.causes.why import verdict_words
from preddbg.analysis.run import Analysis
from preddbg.capture.memory import Region, region_of
from preddbg.capture.model import Buffer, Capture, RegisterHint
from preddbg.errors import PreddbgError
from preddbg.formats.annotated.writer import annotated_hex
from preddbg.pm4.forms import Form, form_of
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import opcode_name
from preddbg.trace.decisions import Cause
from preddbg.trace.locations import vmid_of
from preddbg.trace.steps import Entry, Filler, Steps, Visit
from preddbg.trace.trace import Trace

# A copy starts as a fragment, in which these are not known.
_OF_THE_QUEUE = (Cause.PREDICATE, Cause.CARRIED, Cause.UNSEEN, Cause.HANG, Cause.STOPPED)
_NO_DWORDS = (Filler.IMPLIED_CALL, Filler.GAP, Filler.MISSING_IB, Filler.UNUSED_TAIL)


def run_as_text(analysis: Analysis, heading: Sequence[str]) -> str:
    """A whole run, with its memory and inputs. That suits only a capture with nothing but what ran."""
    steps = analysis.trace.steps
    comments = {
        (steps.visit(step).submit, steps.address(step)): [_comment(analysis, step)]
        for step in reversed(range(len(steps)))
        if steps.visit(step).entry is not Entry.IMPLIED
    }
    return annotated_hex(analysis.trace.capture, heading, comments)


def steps_as_text(analysis: Analysis, chosen: Sequence[int], *, with_fields: bool = False) -> str:
    """Some steps, each at its address and with its dwords as they are. All else is unknown in the copy."""
    trace, steps = analysis.trace, analysis.trace.steps
    copied = [step for step in _with_their_conditions(trace, chosen) if steps.filler(step) not in _NO_DWORDS]
    if not copied:
        raise PreddbgError("No packet is there to copy.")
    by_submit = defaultdict(list)
    for step in copied:
        by_submit[steps.visit(step).submit].append(step)
    numbers = {old: new for new, old in enumerate(by_submit)}
    comments = {}
    for step in reversed(copied):
        packet = analysis.names.packet(step) if with_fields else None
        fields = (
            [f"  {'  ' * each.nested}{each.name} = {each.text}" for each in packet.fields] if packet else []
        )
        comments[numbers[steps.visit(step).submit], _address(steps, step)] = [
            _comment(analysis, step),
            *fields,
        ]
    submits = (
        replace(
            trace.capture.submits[index],
            buffers=_buffers(analysis, own),
            memory=_regions(analysis, own),
            fragment=not numbers[index] or not _follows(analysis, own[0], copied),
            mapped=None,
            unfinished=False,
        )
        for index, own in by_submit.items()
    )
    hints = (
        RegisterHint(numbers[each.submit], each.packet, each.register)
        for each in trace.capture.register_hints
        if (numbers.get(each.submit), each.packet) in comments
    )
    return annotated_hex(Capture(trace.chip, tuple(submits), register_hints=tuple(hints)), [], comments)


def _with_their_conditions(trace: Trace, chosen: Sequence[int]) -> list[int]:
    """Add the ranges and calls that may skip these steps, without which the copy would say that they run."""
    found = set(chosen)
    waiting = list(found)
    while waiting:
        conditions = trace.decision(waiting.pop()).conditions()
        around = {
            each.step for each in conditions if each.cause not in _OF_THE_QUEUE and not each.runs_for_certain
        }
        waiting += around - found - {-1}
        found |= around - {-1}
    return sorted(found)


def _comment(analysis: Analysis, step: int) -> str:
    trace, names = analysis.trace, analysis.names
    work = trace.work.at(step)
    decisions = [trace.work_decision(index) for index in work] or [trace.decision(step)]
    text = f"{step}  {names.packet_name(step)}  {names.summary(step)}".rstrip()
    if not work and decisions[0].runs_for_certain:
        return text
    verdicts = dict.fromkeys(verdict_words(each) for each in decisions)
    return (
        f"{text}  [{', '.join(verdicts) if work else verdict_words(decisions[0]).replace('drawn', 'runs')}]"
    )


def _follows(analysis: Analysis, step: int, copied: Sequence[int]) -> bool:
    """Whether nothing that ran is left out just before a step. Implied calls are nothing."""
    earlier = step - 1
    while earlier >= 0 and analysis.trace.steps.filler(earlier) is Filler.IMPLIED_CALL:
        earlier -= 1
    position = bisect_left(copied, earlier)
    return earlier in copied[position : position + 1]


def _buffers(analysis: Analysis, copied: list[int]) -> tuple[Buffer, ...]:
    """One for each stretch of steps that no copied call or chain leads to."""
    steps = analysis.trace.steps
    buffers: list[Buffer] = []
    reached: set[int] = set()
    last: Visit | None = None
    for step in copied:
        visit = steps.visit(step)
        reached.add(step)
        if visit.entry_step in reached:
            continue
        end = _address(steps, step) + 4 * len(steps.dwords(step))
        if visit is last:
            buffers[-1] = replace(buffers[-1], size_dwords=(end - buffers[-1].address) // 4)
            continue
        last = visit
        buffers.append(
            Buffer(
                _address(steps, step),
                len(steps.dwords(step)),
                visit.level,
                vmid=vmid_of(visit.location),
                level_known=visit.level_known,
                size_stated=False,
                after_gap=bool(buffers) and not _follows(analysis, step, copied),
            )
        )
    return tuple(buffers)


def _regions(analysis: Analysis, copied: list[int]) -> tuple[Region, ...]:
    steps = analysis.trace.steps
    by_start: dict[int, list[int | None]] = {}
    calls = {visit.entry_step: visit for visit in steps.visits} if steps.inserted else {}
    start = end = -1
    for address, step in sorted({_address(steps, step): step for step in copied}.items()):
        if address != end:
            start = address
        by_start.setdefault(start, []).extend(_dwords(analysis.trace, step, calls))
        end = start + 4 * len(by_start[start])
    return tuple(region_of(address, dwords) for address, dwords in by_start.items())


def _address(steps: Steps, step: int) -> int:
    """Where a packet lies once those that what-ifs insert have been given room."""
    return steps.visit(step).address + 4 * steps.offsets_dwords[step]


def _dwords(trace: Trace, step: int, calls: Mapping[int | None, Visit]) -> Sequence[int | None]:
    """A packet as it ran. A range or a call also takes in the packets that are inserted in it."""
    steps = trace.steps
    if (step not in steps.widened_counts and step not in calls) or not (form := whole_form(trace, step)):
        return steps.dwords(step)
    packet = [each or 0 for each in steps.dwords(step)]
    with suppress(ValueError):  # too long for its field, so the copy ends short
        if step in steps.widened_counts:
            return form.exec_count.changed(packet, steps.widened_counts[step])
        if form.has("size_dwords") and (size := len(steps.segment(calls[step].first_step).dwords)):
            return form.size_dwords.changed(packet, size)
    return packet


def whole_form(trace: Trace, step: int) -> Form | None:
    """The form of a packet that is long enough and has no unknown dword."""
    dwords, generation = trace.steps.dwords(step), trace.chip.generation
    name = opcode_name(opcode_of(trace.steps.headers[step]) or 0, generation)
    form = form_of(name or "", generation, len(dwords))
    return None if None in dwords or len(dwords) < form.layout.size_dwords else form
