"""Waits that cannot end: what each is for, and why that never comes."""

from preddbg.analysis.causes.awaited import culprit
from preddbg.analysis.naming.text import Text, say
from preddbg.analysis.rules.cures import Cure
from preddbg.analysis.rules.queries import blocks
from preddbg.analysis.rules.query_ends import likely_end
from preddbg.analysis.rules.report import ERROR, NOTE, WARNING, Report, Severity
from preddbg.pm4.enums import Compare, PredicateOp
from preddbg.pm4.header import is_predicated
from preddbg.trace.counters import VALID, CounterDump, DumpKind
from preddbg.trace.decisions import Comparison, Predicate
from preddbg.trace.engines import SLOT
from preddbg.trace.incidents import IncidentKind
from preddbg.trace.locations import address_of, during
from preddbg.trace.queries import END_OFFSETS_BYTES, kind_read_by
from preddbg.trace.slots import DB_STRIDE_BYTES, END_OFFSET_BYTES
from preddbg.trace.sync import any_between
from preddbg.trace.trace import Trace

_WISHES = {
    Compare.LESS: "be below",
    Compare.LESS_EQUAL: "be at most",
    Compare.EQUAL: "equal",
    Compare.NOT_EQUAL: "differ from",
    Compare.GREATER_EQUAL: "be at least",
    Compare.GREATER: "be above",
}
_MOST_STRAYS = 16  # dumps looked through for an end that went to the wrong address


def _is_certain(report: Report, step: int) -> bool:
    return step in report.trace.hangs


def _follows_unknown_opcode(report: Report, step: int) -> bool:
    """A console's own packet may be what writes the awaited memory."""
    unknown = report.survey.first_unknown_opcode
    return unknown is not None and unknown < step


def _severity(report: Report, step: int) -> Severity:
    wait = report.trace.waits.get(step)
    if wait and wait.rescuer and report.survey.submit(step).fragment:
        return NOTE  # what ordered the two writes may be among the packets that are missing
    return ERROR if _is_certain(report, step) and not _follows_unknown_opcode(report, step) else WARNING


def _hang(report: Report, step: int) -> str:
    if not report.trace.decision(step).runs_for_certain:
        return "Hang, if this runs: "
    if _follows_unknown_opcode(report, step):
        return "Hang, unless an unknown opcode makes the write: "
    if (wait := report.trace.waits.get(step)) and wait.rescuer:
        return "Hang, if two writes land in this order: "
    return "Hang: " if _is_certain(report, step) else "Hang, unless it reads before the last write lands: "


def check_query_ends(report: Report) -> None:
    for decision, predicate in report.survey.predicates:
        result = predicate.query
        if result is None or not predicate.waits:
            continue
        if result.ready and result.begin and result.end and result.begin.step < result.end.step:
            continue
        if not _no_end(report, decision.step, predicate) and result.ready is False:
            _never_valid(report, decision.step, predicate.location, predicate.op == PredicateOp.ZPASS)


def _no_end(report: Report, step: int, predicate: Predicate) -> bool:
    trace, names = report.trace, report.names
    slot = predicate.location
    end_location = slot + END_OFFSETS_BYTES[kind_read_by(predicate.op)]
    begin, end = report.queries.last_dump(slot, step), report.queries.last_dump(end_location, step)
    if (
        begin is None
        or (end and end.step > begin.step)
        or any_between(trace.memory.suspects.gaps, begin.step, step)
    ):
        return False
    is_invalid = predicate.query is not None and predicate.query.ready is False
    cell = trace.slots.cell(end_location + begin.stride_bytes * begin.lanes[0], during(step))
    is_supplied = cell.origin.is_dump or (cell.write and cell.write.tick > during(begin.step))
    if (is_supplied and cell.valid is not False and not is_invalid) or report.queries.is_dummy(begin.step):
        return False
    if add := report.entry("QUERY-NO-END", _severity(report, step) if is_invalid else WARNING, step):
        cause, fix, related = _lost_end(report, begin, end_location, step)
        add(
            _hang(report, step) + "this waits" if is_invalid else "This waits",
            " for end counters at ",
            names.memory(end_location),
            " that nothing writes between the query's begin at ",
            names.step(begin.step),
            " and here. ",
            cause,
            ""
            if is_invalid
            else " It hangs, unless the slot still holds an older end, which gives a wrong result.",
            fix=fix,
            cure=_ending(report, begin, end_location, step),
            related=[begin.step, *related],
        )
    return True


def _ending(report: Report, begin: CounterDump, end_location: int, step: int) -> Cure:
    cures, steps = report.cures, report.trace.steps
    end = report.queries.next_dump_step(begin.kind, end_location, begin.step)
    if report.is_script:
        is_missing = end is None or report.queries.last_dump(begin.location, end) is not begin
        return report.source_cures.end_query(begin, likely_end(report, begin, step)) if is_missing else ()
    if end is not None and end < step and is_predicated(steps.headers[end]):
        return cures.set_fields(end, predicate=0)
    dump = cures.copy_of(begin.step, address=address_of(end_location), predicate=0)
    return cures.insert(likely_end(report, begin, step), dump)


def _lost_end(
    report: Report, begin: CounterDump, end_location: int, step: int
) -> tuple[Text, Text, list[int]]:
    """What became of a query's end, what to change, and the step that shows it."""
    names = report.names
    end = report.queries.next_dump_step(begin.kind, end_location, begin.step)
    if end is not None and end < step:
        if report.columns.may_run[end]:
            return (
                say("The end at ", names.step(end), " does not fill them."),
                say("Dump it as the begin."),
                [end],
            )
        fix = say("Keep the end dump out of the predicate, COND_EXEC or call that skips it.")
        return say("The end at ", names.step(end), " was skipped."), fix, [end]
    if end is not None:
        cause = say("The end comes later, at ", names.step(end), ", and cannot run until this wait is over.")
        return cause, say("End the query before the predicate reads it."), [end]
    fix = say("Dump the end counters to ", names.memory(end_location), " before this.")
    steps, locations = report.queries.dump_packets(begin.kind)
    between = range(steps.searchsorted(begin.step, "right"), steps.searchsorted(step))[:_MOST_STRAYS]
    offset = end_location - begin.location
    for other, location in zip(steps[between].tolist(), locations[between].tolist(), strict=True):
        has_partner = any(location + each in report.queries.stored_by_location for each in (offset, -offset))
        if not has_partner and not report.queries.is_dummy(other):
            return (
                say("The dump at ", names.step(other), " goes to ", names.memory(location), " instead."),
                fix,
                [other],
            )
    return say("The query is never ended."), fix, []


def _never_valid(report: Report, step: int, slot: int, is_occlusion: bool) -> None:
    slots, names = report.trace.slots, report.names
    if not (add := report.entry("WAIT-NEVER", _severity(report, step), step)):
        return
    pairs = (slots.occlusion_pairs if is_occlusion else slots.streamout_pairs)(slot, during(step))
    cells = [cell for pair in pairs if pair.enabled for cell in (pair.begin, pair.end)]
    location = next((cell.location for cell in cells if cell.valid is False), slot)
    found = culprit(report.analysis, step, location)
    add(
        _hang(report, step),
        "this waits for the query at ",
        names.memory(slot),
        ", whose counter at ",
        names.memory(location),
        " has no valid bit. ",
        found.cause,
        fix="Begin and end the query in this slot before it is read, "
        "and reset the slot only before the begin.",
        related=found.steps,
    )


def check_waits(report: Report) -> None:
    for incident in report.survey.incidents(IncidentKind.WAIT_FAILS):
        step, location, test = incident.step, incident.location or 0, incident.evidence
        if test is None:
            _never_valid(report, step, location, is_occlusion=True)
        elif isinstance(test, Comparison) and not _waits_for_dead_block(report, step, location):
            _never_passes(report, step, location, test)


def _never_passes(report: Report, step: int, location: int, test: Comparison) -> None:
    if not (add := report.entry("WAIT-NEVER", _severity(report, step), step)):
        return
    value = sum((word.value or 0) << 32 * index for index, word in enumerate(test.words))
    is_masked = test.mask != (1 << 32 * len(test.words)) - 1
    found = culprit(report.analysis, step, location)
    add(
        _hang(report, step),
        "this waits for ",
        report.names.memory(location),
        f", masked with {test.mask:#x}," if is_masked else "",
        f" to {_WISHES[test.function]} {_number(test.reference)}; it is {_number(value & test.mask)}. ",
        found.cause,
        fix=found.fix,
        cure=report.cures.set_fields(found.skipped.step, predicate=0) if found.skipped else (),
        related=found.steps,
    )


def _number(value: int) -> str:
    return str(value) if value < 4096 else f"{value:#x}"


def _disabled_dbs(report: Report) -> list[int]:
    chip = report.trace.chip
    return [] if chip.dbs_guessed else [db for db in range(chip.db_count) if db not in chip.enabled_dbs]


def _waits_for_dead_block(report: Report, step: int, location: int) -> bool:
    chip, names = report.trace.chip, report.names
    for db in _disabled_dbs(report):
        dump = report.queries.last_dump((location & ~4) - DB_STRIDE_BYTES * db, step)
        if dump is None or dump.kind is not DumpKind.OCCLUSION:
            continue
        if add := report.entry("QUERY-DEAD-BLOCK", ERROR, step):
            last = dump.lanes[-1]
            right = location + DB_STRIDE_BYTES * (last - db)
            slot = report.queries.query_of(dump).location
            add(
                _hang(report, step),
                f"this waits for block {db}, which is disabled (mask {chip.db_mask:#06x}) and never writes. ",
                f"The last enabled block is {last}, at ",
                names.memory(right),
                f" (the slot + {right - slot:#x}).",
                fix=say(
                    "Wait on ", names.memory(right), ", or set the disabled blocks' valid bits beforehand."
                ),
                cure=report.cures.set_fields(step, address=address_of(right)),
                related=[dump.step],
            )
        return True
    return False


def check_dead_blocks(report: Report) -> None:
    trace, disabled = report.trace, _disabled_dbs(report)
    for decision, predicate in report.survey.predicates if disabled else ():
        if predicate.op != PredicateOp.ZPASS or not predicate.waits or predicate.query is None:
            continue
        tick, highs = during(decision.step), (4, END_OFFSET_BYTES + 4)
        clear = [
            db
            for db in disabled
            if any(_is_clear(trace, predicate.location + DB_STRIDE_BYTES * db + at, tick) for at in highs)
        ]
        if clear and (add := report.entry("QUERY-DEAD-BLOCK", WARNING, decision.step)):
            add(
                f"This may wait for ever for {blocks(clear)} of the query at ",
                report.names.memory(predicate.location),
                f": a disabled block (mask {trace.chip.db_mask:#06x}) never writes, "
                "and the valid bits are clear.",
                fix="Preset both counters of each disabled block to 0x8000000000000000, as drivers do.",
                cure=report.cures.insert(
                    decision.step,
                    *(
                        report.cures.write(
                            decision.step, predicate.location + DB_STRIDE_BYTES * db, VALID, VALID
                        )
                        for db in clear
                    ),
                ),
            )


def _is_clear(trace: Trace, location: int, tick: int) -> bool:
    value = trace.memory.read(location, tick, SLOT).value
    return value is not None and not value >> 31
