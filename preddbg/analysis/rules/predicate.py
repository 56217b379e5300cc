"""Faults in SET_PREDICATION itself."""

import re

import numpy as np

from preddbg.analysis.causes.evidence import hops
from preddbg.analysis.naming.text import Text, say
from preddbg.analysis.rules.cures import Cure
from preddbg.analysis.rules.report import ERROR, NOTE, WARNING, Report
from preddbg.analysis.rules.survey import first_after
from preddbg.pm4.enums import PredicateOp
from preddbg.pm4.opcodes import Op
from preddbg.trace.columns import Column
from preddbg.trace.counters import DumpKind
from preddbg.trace.decisions import Cause, Decision, Flaw, Predicate, Word, Write
from preddbg.trace.engines import Writer
from preddbg.trace.locations import address_of, during
from preddbg.trace.queries import END_OFFSETS_BYTES, kind_read_by
from preddbg.trace.trace import Trace

_CLEAR, _ZPASS, _PRIMCOUNT, _BOOL64, _BOOL32 = PredicateOp
_DIRECT3D_12 = re.compile(r"(?i)d3d ?12|direct3d ?12|dx ?12|vkd3d")
_PAL = re.compile(r"(?i)\bpal\b|amdvlk")


def check_layouts(report: Report) -> None:
    chip = report.trace.chip
    steps = report.columns.running(report.columns.packets(Op.SET_PREDICATION))
    right = chip.predication_dwords
    wrong = ~np.isin(report.columns.sizes_dwords(steps), [right] if right else [3, 4])
    forms = {
        3: "3 dwords: header, address low, then control with the address's top byte",
        4: "4 dwords: header, control, address low, address high",
    }
    for add in report.entries("PRED-LAYOUT", ERROR, steps[wrong]):
        size, label = report.trace.steps.size_dwords(add.step), chip.generation.label.upper()
        problem = {
            3: f"has the GFX6-8 layout on a {label} chip: the address would be read as the control word",
            4: f"has the GFX9 layout on a {label} chip: the control word would be read as the address",
        }.get(size, f"is {size} dwords long, which fits no chip")
        form = forms[right] if right else "3 dwords on GFX6-8, and 4 from GFX9 on"
        add(
            f"SET_PREDICATION {problem}.",
            fix=f"Emit {form}.",
            cure=report.cures.in_this_chips_layout(add.step),
        )


def check_fields(report: Report) -> None:
    for decision, predicate in report.survey.predicates:
        step, flaw = decision.step, predicate.flaw
        if flaw is None and address_of(predicate.location) and predicate.is_plain:
            continue  # as nearly all of a large frame's are
        if flaw is Flaw.OPERATION:
            _operation(report, step, predicate)
        elif flaw is Flaw.ALIGNMENT:
            _alignment(report, step, predicate)
        elif flaw not in (Flaw.LAYOUT, Flaw.QUEUE) and not address_of(predicate.location):
            if add := report.entry("PRED-NULL", ERROR, step):
                add(
                    f"This {PredicateOp(predicate.op).name} predicate reads address 0; ",
                    "it does not turn predication off.",
                    fix="Use operation CLEAR to turn it off.",
                    cure=report.cures.set_fields(step, op=_CLEAR),
                )
        elif (
            predicate.op == _BOOL64
            and not predicate.is_plain
            and predicate.words
            and predicate.words[1].value
        ):
            _width(report, step, *predicate.words)


def _operation(report: Report, step: int, predicate: Predicate) -> None:
    if not (add := report.entry("PRED-OP", ERROR, step)):
        return
    if predicate.op == _BOOL32:
        add(
            "This firmware has no 32-bit predicate (BOOL32).",
            fix="Copy the word into a zeroed 64-bit scratch with COPY_DATA, add PFP_SYNC_ME, and use BOOL64.",
        )
    else:
        add(
            f"Operation {predicate.op} does not exist.",
            fix="Set bits 18:16 to 0 (CLEAR), 1 (ZPASS), 2 (PRIMCOUNT), 3 (BOOL64) or 4 (BOOL32).",
        )


def _alignment(report: Report, step: int, predicate: Predicate) -> None:
    if not (add := report.entry("PRED-ALIGN", ERROR, step)):
        return
    location, memory = predicate.location, report.names.memory
    alignment = 4 if predicate.op >= _BOOL64 else 16
    problem = say(memory(location), f" is not a multiple of {alignment}, which this predicate needs.")
    fix = say(f"Place the predicate's data at a multiple of {alignment}.")
    cure: Cure = ()
    slot = report.queries.slot_at(DumpKind.OCCLUSION, location)
    # A slot that was itself begun at this address has to move; pointing 8 lower would not mend it.
    if predicate.op == _ZPASS and slot != location and slot % alignment == 0:
        problem = say(problem, " It is the end half of a slot.")
        fix = say("Point at ", memory(slot), ".")
        cure = report.cures.set_fields(step, address=address_of(slot))
    add(problem, fix=fix, cure=cure)


def _width(report: Report, step: int, low: Word, high: Word) -> None:
    writes = [word.write for word in (low, high) if word.write and word.write.writer is not Writer.CPU]
    by_one_packet = len(writes) == 2 and writes[0].step == writes[1].step
    if low.value != 0 or by_one_packet or _DIRECT3D_12.search(report.trace.capture.driver):
        return
    if add := report.entry("PRED-WIDTH", WARNING, step):
        add(
            "The 64-bit value at ",
            report.names.memory(low.location),
            f" is {(high.value or 0) << 32:#018x}. Its low half is zero, so only the upper 32 bits decide, ",
            "and a 32-bit predicate would give the opposite answer.",
            fix="If the predicate has 32 bits, use BOOL32 or copy it into a zeroed 64-bit scratch.",
            cure=report.cures.set_fields(step, op=_BOOL32),
            related=[write.step for write in writes],
        )


def check_chains(report: Report) -> None:
    predicates, survey = report.survey.predicates, report.survey
    first_uses = first_after(survey.predicated_steps, survey.predicate_steps).tolist()
    for index, (decision, predicate) in enumerate(predicates):
        if predicate.continues and predicate.flaw not in (Flaw.LAYOUT, Flaw.OPERATION):
            _continued(report, decision.step, predicate)
            _firmware(report, decision.step, predicate)
        elif index and predicate.op == _ZPASS and first_uses[index - 1] > decision.step:
            _replaced(report, decision.step, predicate, *predicates[index - 1])


def _continued(report: Report, step: int, predicate: Predicate) -> None:
    problem = _why_not_a_chain(report, step, predicate)
    if problem and (add := report.entry("PRED-CONTINUE", WARNING, step)):
        add(
            problem,
            fix="Set the continue bit only on the later packets of a ZPASS or PRIMCOUNT chain, "
            "all with one operation and action.",
            cure=report.cures.set_fields(step, continued=0),
            related=[predicate.previous.step] if predicate.previous else [],
        )


def _why_not_a_chain(report: Report, step: int, predicate: Predicate) -> Text | None:
    if predicate.op >= _BOOL64:
        return say(f"The continue bit is set on {PredicateOp(predicate.op).name}, which does not accumulate.")
    previous, capture = predicate.previous, report.trace.capture
    if previous is None:
        return None
    earlier = previous.evidence
    if isinstance(earlier, Predicate) and (earlier.op, earlier.action) == (predicate.op, predicate.action):
        return None
    if _PAL.search(f"{capture.driver} {capture.format}"):
        return None  # PAL accumulates across command buffers
    start = "Continues a predicate that was never started"
    if isinstance(earlier, Predicate):
        if earlier.flaw in (Flaw.LAYOUT, Flaw.OPERATION):
            return None
        other = "operation" if earlier.op != predicate.op else "action"
        return say(f"{start}: the one at ", report.names.step(previous.step), f" has another {other}.")
    if previous.cause is Cause.CLEARED:
        return say(f"{start}: ", report.names.step(previous.step), " cleared it.")
    return say(f"{start}.") if previous.cause is Cause.NEVER_SET and report.survey.is_complete(step) else None


def _firmware(report: Report, step: int, predicate: Predicate) -> None:
    chip, previous = report.trace.chip, predicate.previous
    if predicate.op != _PRIMCOUNT or predicate.action or chip.breaks_primcount_chains is False:
        return
    if previous and isinstance(previous.evidence, Predicate) and previous.evidence.continues:
        return  # said at the chain's second link
    severity = report.on_this_chip(WARNING if chip.breaks_primcount_chains else NOTE)
    if add := report.entry("FW-PRIMCOUNT", severity, step):
        firmware = (
            "Firmware before PFP feature 49 on GFX8, or 38 on GFX9,"
            if severity is NOTE
            else f"This firmware (PFP feature {chip.pfp_feature})"
        )
        add(
            f"{firmware} evaluates a continued PRIMCOUNT chain with action 0 wrongly.",
            fix="Reduce the results in a shader and use BOOL64, or update the firmware.",
            related=[previous.step] if previous else [],
        )


def _replaced(report: Report, step: int, second: Predicate, earlier: Decision, first: Predicate) -> None:
    if first.op != _ZPASS or first.location == second.location or first.flaw or second.flaw:
        return
    if report.trace.predicate(step - 1) is earlier and (add := report.entry("PRED-CHAIN-RESET", NOTE, step)):
        add(
            "The query at ",
            report.names.memory(first.location),
            " is dropped: this replaces the predicate from ",
            report.names.step(earlier.step),
            ", which governed nothing.",
            fix="Only the last predicate counts, so remove the first call or move its draws under it."
            if report.is_script
            else "If both queries should count, set the continue bit (31) on this packet.",
            cure=report.cures.set_fields(step, continued=1),
            related=[earlier.step],
        )


def check_late_writes(report: Report) -> None:
    survey, journal = report.survey, report.trace.memory.journal
    predicates, steps, last_uses = survey.predicates, survey.predicate_steps, _last_uses(report)
    write_steps = np.array([write.step for write in journal.writes], np.int64)
    # Few predicates have any write between them and their last use.
    for last in np.flatnonzero(first_after(write_steps, steps) <= last_uses).tolist():
        first = last  # go back over the links that governed nothing themselves
        while first and predicates[first][1].continues and last_uses[first - 1] <= steps[first - 1]:
            first -= 1
        links = [(decision.step, predicate) for decision, predicate in predicates[first : last + 1]]
        _late_write(report, steps.item(last), links, journal.count_before(during(last_uses.item(last))))


def _last_uses(report: Report) -> Column:
    """For each predicate, the step of the last packet that it governs, or -1."""
    survey, governed = report.survey, report.survey.predicated_steps
    by_decision = np.full(len(report.trace.decisions), -1)
    by_decision[survey.states(governed)] = governed
    return by_decision[[decision.index for decision, _ in survey.predicates]]


def _late_write(report: Report, step: int, links: list[tuple[int, Predicate]], count: int) -> None:
    trace, names, cures = report.trace, report.names, report.cures
    for read_step, predicate in links:
        for location in _sources(predicate):
            write = _first_write(trace, location, step, count)
            if write is None:
                continue
            governed = report.survey.predicated_steps
            user = governed.item(governed.searchsorted(write.step, "right"))
            if add := report.entry("PRED-LATE-WRITE", NOTE, user):
                add(
                    names.actor(user),
                    " still uses the old value: ",
                    names.actor(write.step),
                    " writes ",
                    names.memory(location),
                    " after it was read at ",
                    names.step(read_step),
                    ", and the later write does not count.",
                    fix="If the new value should count, set the predicate again after the write.",
                    cure=report.source_cures.set_again(read_step, write.step)
                    or cures.insert(user, cures.pfp_sync(user), *(cures.copy_of(each) for each, _ in links)),
                    related=[write.step, read_step],
                )
            return


def _sources(predicate: Predicate) -> list[int]:
    """The dwords that stand for what a predicate read, with those that they were copied from."""
    if predicate.query:
        return [predicate.location, predicate.location + END_OFFSETS_BYTES[kind_read_by(predicate.op)]]
    return [each.location for word in predicate.words for each in hops(word)]


def _first_write(trace: Trace, location: int, after_step: int, count: int) -> Write | None:
    journal, first = trace.memory.journal, None
    while (count := journal.latest(location, count)) >= 0 and journal.writes[count].step > after_step:
        first = journal.writes[count]
    return first
