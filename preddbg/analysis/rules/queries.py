"""Faults in how query slots are placed, filled and counted."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

import numpy as np

from preddbg.analysis.naming.text import listing, say
from preddbg.analysis.rules.cures import Cure
from preddbg.analysis.rules.report import ERROR, NOTE, WARNING, Report
from preddbg.plain_text import counted
from preddbg.pm4.enums import PredicateOp
from preddbg.trace.columns import Column, Mask
from preddbg.trace.counters import VALID, CounterDump, DumpKind
from preddbg.trace.decisions import Decision, Predicate, QueryResult
from preddbg.trace.locations import during
from preddbg.trace.queries import slot_bytes
from preddbg.trace.slots import DB_STRIDE_BYTES, END_OFFSET_BYTES
from preddbg.trace.sync import any_between


def blocks(numbers: list[int]) -> str:
    """As in "block 3", "blocks 8-15" or "blocks 1, 3 and 5"."""
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"blocks {numbers[0]}-{numbers[-1]}"
    return f"{'blocks' if len(numbers) > 1 else 'block'} {listing([str(number) for number in numbers])}"


def check_alignment(report: Report) -> None:
    steps, locations = report.queries.dump_packets()
    wrong = (locations % 8 != 0) & report.columns.may_run[steps]
    for step, location in zip(steps[wrong].tolist(), locations[wrong].tolist(), strict=True):
        if not report.queries.is_dummy(step) and (add := report.entry("QUERY-ALIGN", ERROR, step)):
            add(
                "Counters are 64-bit, and ",
                report.names.memory(location),
                " is not a multiple of 8.",
                fix="Start the slot at a multiple of 16. "
                "An occlusion query's end goes 8 bytes after its begin.",
            )


def check_overlaps(report: Report) -> None:
    chip = report.trace.chip
    if chip.dbs_guessed:
        return
    locations = sorted(report.queries.stored_by_location)
    span = slot_bytes(DumpKind.OCCLUSION, chip)

    @cache
    def is_crowded(slot: int) -> bool:
        near = bisect_left(locations, slot + span) - bisect_left(locations, slot - span + DB_STRIDE_BYTES)
        return near > 2

    checked = set()
    steps, slots = report.queries.read_packets(DumpKind.OCCLUSION)
    for step, slot in zip(steps.tolist(), slots.tolist(), strict=True):
        if not is_crowded(slot):
            continue
        begin, end = (
            report.queries.last_dump(slot, step),
            report.queries.last_dump(slot + END_OFFSET_BYTES, step),
        )
        if (
            begin
            and end
            and begin.step < end.step
            and begin.step not in checked
            and _overlap(report, begin, step)
        ):
            checked.add(begin.step)


def _overlap(report: Report, begin: CounterDump, read_step: int) -> bool:
    journal, names, slot = report.trace.memory.journal, report.names, begin.location
    count = journal.count_before(during(read_step))
    intruders: dict[int, CounterDump] = {}
    for db in begin.lanes:
        for half in (END_OFFSET_BYTES, 0):
            index = journal.latest(slot + DB_STRIDE_BYTES * db + half, count)
            dump = journal.writes[index].content if index >= 0 else None
            if not isinstance(dump, CounterDump) or dump.location - slot in (0, END_OFFSET_BYTES):
                continue
            if dump.step > begin.step:
                intruders[db] = dump
    if not intruders:
        return False
    first = min(intruders.values(), key=lambda dump: dump.step)
    if report.queries.is_dummy(first.step):
        return False
    if add := report.entry("QUERY-OVERLAP", ERROR, first.step):
        db_count = report.trace.chip.db_count
        other = report.queries.query_of(first).location
        span = slot_bytes(DumpKind.OCCLUSION, report.trace.chip)
        hit = [db for db, dump in intruders.items() if report.queries.query_of(dump).location == other]
        add(
            "The query at ",
            names.memory(other),
            f" overwrites {blocks(hit)} of the query at ",
            names.memory(slot),
            ", which ",
            names.actor(read_step),
            f" reads. With {db_count} blocks a dump spans {span} bytes, "
            f"and the slots are {abs(other - slot)} apart.",
            fix=f"Keep query slots at least {span} bytes apart.",
            related=[begin.step, read_step],
        )
    return True


def check_readiness(report: Report) -> None:
    names = report.names
    for decision, predicate in report.survey.predicates:
        step, result, stale = decision.step, predicate.query, predicate.stale
        if result is None:
            continue
        if stale is not None and (add := report.entry("QUERY-STALE", WARNING, step)):
            earlier = say(" (", names.actor(stale.end.step), ")") if stale.end else ""
            add(
                "May see the previous result as ready: ",
                names.memory(predicate.location),
                " still holds the valid bits of its last use",
                earlier,
                ", and nothing waits for the new counters.",
                fix="Zero the slot before the query begins, or use a fresh one."
                + (" ResetQuery does not clear memory." if report.is_script else ""),
                cure=_zeroing(report, result.begin),
                related=[dump.step for dump in (stale.end, result.begin, result.end) if dump],
            )


def _zeroing(report: Report, begin: CounterDump | None) -> Cure:
    if begin is None:
        return ()
    if report.is_script:
        return report.source_cures.zero_slot(begin)
    cures, step = report.cures, begin.step
    if begin.kind is DumpKind.OCCLUSION:
        return cures.insert(step, cures.cleared_slot(step, begin.location))
    return cures.insert(
        step, cures.write(step, begin.location, *[0] * (slot_bytes(begin.kind, report.trace.chip) // 8))
    )


def check_pending(report: Report) -> None:
    # What a late link means is up to the whole chain.
    last_links: dict[Decision, Predicate] = {}
    for decision, predicate in reversed(report.survey.predicates):
        if predicate.previous is not None:
            last_links[predicate.previous] = last_links.get(decision, predicate)
    late = [
        (predicate, predicate.query, last_links.get(decision, predicate))
        for decision, predicate in report.survey.predicates
        if predicate.query and predicate.pending and predicate.arrived is None
    ]
    # Only so many are listed, and the harmless ones must not crowd out the rest.
    for predicate, result, last_link in sorted(late, key=lambda each: _draws_either_way(*each[1:])):
        if add := report.entry("QUERY-PENDING", NOTE, predicate.step):
            outcomes, fix = _pending_outcomes(result, last_link)
            add(
                "This predicate does not wait, and the result at ",
                report.names.memory(predicate.location),
                f" {outcomes}",
                fix=fix,
                related=[result.end.step] if result.end else [],
                is_harmless=_draws_either_way(result, last_link),
                cure=_waiting(report, predicate.step) if result.ready is not False else (),
            )


def _waiting(report: Report, step: int) -> Cure:
    return report.source_cures.wait_hint(step) or report.cures.set_fields(step, hint=0)


def _draws_either_way(result: QueryResult, last_link: Predicate) -> bool:
    return result.ready is not False and last_link.condition.value is last_link.action


def _pending_outcomes(result: QueryResult, last_link: Predicate) -> tuple[str, str]:
    """What becomes of the work, and what to change."""
    if result.ready is False:  # waiting for it would hang
        return "is not there, so its work is drawn.", "For it to count, end the query before this reads it."
    if _draws_either_way(result, last_link):
        return "may not be in yet. Its work is drawn either way.", "Nothing needs to change."
    verdict = "The result decides if it" if last_link.condition.value is None else "Skipped if the result"
    return (
        f"may not be in yet. {verdict} is in by then; otherwise the work is drawn.",
        "That is what the hint is for. For one certain answer, make the predicate wait.",
    )


def check_counting(report: Report) -> None:
    """A chain is one query, which the driver suspended and resumed."""
    trace = report.trace
    controls = trace.count_controls
    if len(controls) == 1:
        return
    places = np.searchsorted([control.step for control in controls], report.survey.work_steps, "right") - 1
    is_draw = report.survey.is_draw
    is_inexact = np.array([control.exact is False for control in controls])[places]

    @cache
    def running_totals(counter: int) -> tuple[Column, Column, Column]:
        adds = [
            not each.known or each.counts_passes(counter) or each.counts_others(counter) for each in controls
        ]
        counts = is_draw & np.array(adds)[places]
        return _running_total(is_draw), _running_total(counts), _running_total(counts & is_inexact)

    inexact_chains = []
    for chain in _chains(report):
        draws = counts = inexact = 0
        for _, begin, end in chain:
            first, last = begin.totals.work, end.totals.work
            all_draws, counted_draws, inexact_draws = running_totals(begin.counter)
            draws += all_draws.item(last) - all_draws.item(first)
            counts += counted_draws.item(last) - counted_draws.item(first)
            inexact += inexact_draws.item(last) - inexact_draws.item(first)
        if draws and not counts:
            _counting_off(report, chain, draws)
        elif inexact:
            inexact_chains.append(chain)
    if inexact_chains:
        step, begin, _ = inexact_chains[0][0]
        _inexact(report, step, begin, others=len(inexact_chains) - 1)


def _inexact(report: Report, step: int, begin: CounterDump, *, others: int) -> None:
    """It is a mode that a program chooses, so one note does for all the queries in it."""
    if add := report.entry("QUERY-INEXACT", NOTE, step):
        add(
            "Exact counts are off for the query at ",
            report.names.memory(begin.location),
            ', so it may report "visible" although no sample passed.',
            f" The same goes for {counted(others, 'later predicate')}." if others else "",
            fix="If that matters, set DisableOptimizationsForCountAccuracy in ConfigureQuery."
            if report.is_script
            else "If that matters, set PERFECT_ZPASS_COUNTS in DB_COUNT_CONTROL.",
            related=[begin.step],
        )


def _running_total(mask: Mask) -> Column:
    return np.append(0, np.cumsum(mask))


def _chains(report: Report) -> Iterator[list[tuple[int, CounterDump, CounterDump]]]:
    """The step, begin and end of each link, for the ZPASS chains whose every dump is in the capture."""
    chain: list[tuple[int, CounterDump, CounterDump]] | None = None
    for decision, predicate in report.survey.predicates:
        if not predicate.continues:
            if chain:
                yield chain
            chain = []
        begin, end = (predicate.query.begin, predicate.query.end) if predicate.query else (None, None)
        if chain is None or begin is None or end is None or predicate.op != PredicateOp.ZPASS:
            chain = None
        elif begin.step < end.step and begin.counter == end.counter:
            chain.append((decision.step, begin, end))
        else:
            chain = None
    if chain:
        yield chain


def _counting_off(report: Report, chain: list[tuple[int, CounterDump, CounterDump]], draws: int) -> None:
    trace, names = report.trace, report.names
    if any(any_between(trace.blind_spots, begin.step, end.step) for _, begin, end in chain):
        return
    step, begin, end = next(link for link in chain if link[1].totals.work < link[2].totals.work)
    if add := report.entry("QUERY-COUNT-OFF", report.on_this_chip(WARNING), step):
        control = trace.count_control(trace.work.steps[end.totals.work - 1])
        add(
            "Counting is off for "
            f"{'the only draw' if draws == 1 else 'all ' + counted(draws, 'draw')} of the query at ",
            names.memory(begin.location),
            ', so it is always "not visible". ',
            "It was last set by ",
            names.actor(control.step),
            ".",
            fix=f"Make counter {begin.counter} count depth passes with ConfigureQuery before the draws."
            if report.is_script
            else "Turn counting on in DB_COUNT_CONTROL before the draws.",
            related=[control.step, begin.step, end.step],
        )


def check_snapshots(report: Report) -> None:
    survey, trace = report.survey, report.trace
    if not trace.memory.has_snapshots:
        return
    slots: dict[int, list[CounterDump]] = {}
    for location, dumps in report.queries.stored_by_location.items():
        dump = dumps[-1]
        reached = survey.stop_step is None or dump.step < survey.stop_step
        if dump.kind is DumpKind.OCCLUSION and reached and trace.decision(dump.step).runs_for_certain:
            slots.setdefault(report.queries.slot_at(dump.kind, location), []).append(dump)
    for slot, dumps in slots.items():
        dumps.sort(key=lambda dump: dump.step)
        problem = _contradiction(report, dumps)
        if problem and (add := report.entry("QUERY-SNAPSHOT", WARNING, dumps[-1].step)):
            add(
                "The stream dumps counters to ",
                report.names.memory(slot),
                f", but in the attached memory {problem}",
                fix="Check that the memory was dumped after the GPU finished, and that the DB count and mask "
                "are right. An emulator has to write every enabled block, with bit 63 set.",
                related=[dumps[0].step],
            )


def _contradiction(report: Report, dumps: list[CounterDump]) -> str | None:
    memory = report.trace.memory
    found = [_snapshot(report, dump) for dump in dumps]
    values = [value for counters in found for value in counters.values()]
    if not values or any(list(memory.suspects.gaps[-1:]) > [dump.step] for dump in dumps):
        return None
    if not any(values) and list(memory.suspects.dispatches[-1:]) > [dumps[-1].step]:
        return None  # any dispatch may be a fill that reset the slot
    if not any(value & VALID for value in values):
        if all(report.queries.is_dummy(dump.step) for dump in dumps):
            return None
        return "no block has a valid bit. Real hardware would wait here, if a predicate asked for the result."
    if report.trace.chip.dbs_guessed:
        return None
    if report.trace.chip.mask_guessed:  # a DB that wrote nothing may be disabled
        writing = {db for counters in found for db, value in counters.items() if value & VALID}
        found = [{db: value for db, value in counters.items() if db in writing} for counters in found]
    for dump, counters in reversed(list(zip(dumps, found, strict=True))):
        if invalid := [db for db, value in counters.items() if not value & VALID]:
            half = "begin" if dump.step == report.queries.query_of(dump).begin_step else "end"
            return f"{blocks(invalid)} {'has' if len(invalid) == 1 else 'have'} no valid {half} counter."
    first, last = dumps[0], dumps[-1]
    if (first.counter, first.totals.resets) != (last.counter, last.totals.resets):
        return None
    fallen = [db for db, value in found[-1].items() if value < found[0].get(db, 0)]
    return f"the end is below the begin in {blocks(fallen)}." if fallen else None


def _snapshot(report: Report, dump: CounterDump) -> dict[int, int]:
    """By DB, what the memory dumped after the run holds where this dump was the last write."""
    memory, chip = report.trace.memory, report.trace.chip
    counters = {}
    for db in dump.lanes:
        location = dump.location + dump.stride_bytes * db
        low, high = memory.snapshots.after_run(location), memory.snapshots.after_run(location + 4)
        if low is None or high is None:
            continue
        # With a guessed DB count, the journal holds only the first DB's write.
        journaled = dump.location + dump.stride_bytes * dump.lanes[0] if chip.dbs_guessed else location
        writes = [next(memory.journal.history(journaled + half), None) for half in (0, 4)]
        if all(write and write.content is dump for write in writes):
            counters[db] = high << 32 | low
    return counters
