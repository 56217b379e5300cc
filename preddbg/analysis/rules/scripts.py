"""Faults in a script's D3D11.X calls that its packets do not show."""

import re
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from preddbg.analysis.causes.evidence import unfenced
from preddbg.analysis.naming.text import say
from preddbg.analysis.rules.report import NOTE, WARNING, Report, Severity
from preddbg.capture.source import Access, Call, Rival
from preddbg.plain_text import counted, printable
from preddbg.trace.counters import DumpKind
from preddbg.trace.decisions import Cause, Decision
from preddbg.trace.locations import step_of
from preddbg.trace.queries import Query
from preddbg.trace.slots import DB_STRIDE_BYTES, END_OFFSET_BYTES
from preddbg.trace.verdicts import SKIPPED

# Calls that are mistaken for a wait, though none shows the CPU that the GPU has finished.
_NO_PROOF = re.compile(r"Insert(?:Wait\w+|Fence)|GetData|IsFencePending|\w*Present\w*|Flush1?")
_MAY_WAIT = re.compile(
    r"(?i)wait|fence|idle|sync|finish(?!CommandList)"
)  # in the name of the engine's own code


def _calls_in_run_order(report: Report) -> Iterator[tuple[int, Call]]:
    by_address = {call.address: call for call in report.trace.capture.calls}
    addresses = report.trace.steps.address_column
    steps = np.flatnonzero(np.isin(addresses, list(by_address)))
    for step, address in zip(steps.tolist(), addresses[steps].tolist(), strict=True):
        yield step, by_address[address]


def check_calls(report: Report) -> None:
    if not report.is_script:
        return
    for step, call in _calls_in_run_order(report):
        if call.ring_because and (add := report.entry("LIST-AT-RING", NOTE, step)):
            add(
                f"This command list {printable(call.ring_because)}, "
                "so it is called from the ring and not from IB1. ",
                "That is allowed, but costs time.",
                fix="If that matters, gather such draws into fewer lists, "
                "or make them on the immediate context.",
            )


def check_ranges(report: Report) -> None:
    trace = report.trace
    if not report.is_script:
        return
    db_count = trace.chip.db_count
    slot_bytes = DB_STRIDE_BYTES * db_count
    symbols = {symbol.name: symbol for symbol in trace.capture.symbols}
    for step, call in _calls_in_run_order(report):
        for use in call.buffers:
            symbol, end = symbols.get(use.name), use.offset_bytes + (use.size_bytes or 0)
            if use.access not in (Access.PREDICATE, Access.QUERY) or symbol is None:
                continue
            if symbol.size_bytes is None or end <= symbol.size_bytes:
                continue
            if add := report.entry("BUFFER-RANGE", WARNING, step):
                verb = "reads" if use.access is Access.PREDICATE else "writes"
                is_slot = (use.size_bytes or 0) + END_OFFSET_BYTES >= slot_bytes
                slot = f" An occlusion slot for {db_count} DBs takes {slot_bytes} bytes." if is_slot else ""
                add(
                    f"{printable(call.name)} {verb} {use.size_bytes} bytes from ",
                    report.names.memory(symbol.address + use.offset_bytes),
                    f", up to offset {end}, and the buffer has only {symbol.size_bytes} bytes.{slot}",
                    fix=f"Make the buffer at least {end} bytes long, or lower the offset.",
                )


def check_releases(report: Report) -> None:
    if not report.is_script:
        return
    queued: dict[str, int] = {}  # by buffer: the last call that set it as the predicate
    released: dict[str, int] = {}
    unseen_step = -1  # of the last call whose code is not in the script, and may be a wait
    tried_step = -1  # of the last call that looks like a wait
    for step, call in _calls_in_run_order(report):
        if _NO_PROOF.fullmatch(call.name):
            tried_step = step
        elif _MAY_WAIT.search(call.name):
            unseen_step = step
        for use in call.buffers:
            if use.access is Access.PREDICATE and call.name == "SetPredicationBuffer":
                queued[use.name] = step
                if use.name in released:
                    _released(report, WARNING, use.name, step=released.pop(use.name), read_step=step)
            elif use.access is Access.RELEASE and use.name in queued and not call.after_gpu:
                read_step = queued.pop(use.name)
                # Once the predicate is off, a wait that the script leaves out may well come first.
                is_set = report.names.call(_origin(report.trace.predicate(step)).step) is report.names.call(
                    read_step
                )
                tried = tried_step if tried_step > read_step > unseen_step else None
                severity = WARNING if (is_set or tried) and unseen_step < read_step else NOTE
                _released(report, severity, use.name, step=step, read_step=read_step, tried_step=tried)
            elif use.access is Access.RELEASE:
                released[use.name] = step


def _released(
    report: Report, severity: Severity, name: str, *, step: int, read_step: int, tried_step: int | None = None
) -> None:
    if add := report.entry("BUFFER-RELEASED", severity, step):
        reader = report.names.actor(read_step)
        add(
            "The last reference to ",
            printable(name),
            " is released here, and ",
            say(reader, " runs later and reads it")
            if read_step > step
            else say("the GPU may not yet have read it for ", reader),
            ". The context holds no reference to a predication buffer.",
            say(" ", report.names.actor(tried_step), " does not show that the GPU has finished.")
            if tried_step
            else "",
            fix="Keep the buffer until the CPU has waited for a query or fence that follows its last use.",
            related=[read_step],
        )


def _origin(decision: Decision) -> Decision:
    """The decision as the packet that set the predicate made it, in whichever submit that was."""
    return decision.parts[0] if decision.cause is Cause.CARRIED else decision


def _is_only_feared(setter: Call | None) -> bool:
    """Whether a predicate is one that an unknown call may have set."""
    return (
        setter is not None and bool(setter.unknown_because) and not setter.name.startswith("SetPredication")
    )


def check_presents(report: Report) -> None:
    if not report.is_script:
        return
    trace, names = report.trace, report.names
    governed: dict[tuple[int, int], list[int]] = {}  # work, by the steps of the setter and of the Present
    presents = [step for step, call in _calls_in_run_order(report) if "Present" in call.name]
    for index in range(bisect_left(trace.work.steps, presents[0]), len(trace.work)) if presents else ():
        origin = _origin(trace.work_decision(index))
        following = bisect_left(presents, origin.step)
        is_crossed = following < len(presents) and presents[following] < trace.work.steps[index]
        if origin.cause is Cause.PREDICATE and is_crossed and not _is_only_feared(names.call(origin.step)):
            governed.setdefault((origin.step, presents[following]), []).append(index)
    for (set_step, present_step), work in governed.items():
        if add := report.entry("PRED-LEFT-ON", WARNING, trace.work.steps[work[0]]):
            skips = trace.work_decision(work[0]).verdict is SKIPPED
            add(
                "The predicate from ",
                names.actor(set_step),
                " outlives ",
                names.actor(present_step),
                ", and skips " if skips else ", and governs ",
                names.work(work[0]),
                f" and {counted(len(work) - 1, 'more call')}" if len(work) > 1 else "",
                " of a later frame.",
                fix="Turn predication off after the last call that it is meant for.",
                cure=report.source_cures.turn_off(set_step, present_step),
                related=[set_step, present_step],
            )


def check_fences(report: Report) -> None:
    trace = report.trace
    if not any(call.rivals for call in trace.capture.calls):
        return
    found: dict[int, Rival] = {}  # by the step of the read
    for decision in trace.decisions:
        call = report.names.call(decision.step) if decision.evidence else None
        if call and call.unknown_because and call.rivals:
            found[decision.step] = call.rivals[0]
        words = decision.evidence.words if decision.evidence and decision.race else ()
        for read, rival in filter(None, (unfenced(trace.memory, word) for word in words)):
            found[step_of(read.tick)] = rival
    for step, rival in found.items():
        if add := report.entry("SYNC-FENCE", WARNING if rival.is_stated else NOTE, step):
            writer = report.names.call_at(rival.writer)
            by_cpu = writer is not None and writer.name in ("Map", "Unmap")
            add(
                report.names.actor(step),
                " reads ",
                report.names.memory(rival.address),
                ", and no fence orders that against ",
                report.names.rival(rival),
                ". It may find the old value or the new"
                + ("." if rival.is_stated else ", if that writes here."),
                fix="Write a part that the GPU has finished with, or map with WRITE_DISCARD."
                if by_cpu
                else "Call InsertFence after the access that should come first, "
                "and InsertWaitOnFence on the other context before the second.",
            )


def check_resets(report: Report) -> None:
    trace, names = report.trace, report.names
    if not any(call.name == "ResetQuery" and call.modelled for call in trace.capture.calls):
        return
    resets = [
        step for step, call in _calls_in_run_order(report) if call.name == "ResetQuery" and call.modelled
    ]
    broken: dict[int, Query] = {}  # by the step of the reset
    for dump in trace.dumps:
        query = trace.queries.query_of(dump)
        if dump.kind is DumpKind.OCCLUSION and query.begin_step is not None and query.end_step == dump.step:
            inside = resets[bisect_left(resets, query.begin_step) : bisect_left(resets, dump.step)]
            if inside:
                broken.setdefault(inside[0], query)
    for step, query in broken.items():
        if query.begin_step and query.end_step and (add := report.entry("QUERY-RESET", WARNING, step)):
            add(
                names.actor(step),
                " zeroes the counters while the query at ",
                names.memory(query.location),
                " is open, from ",
                names.step(query.begin_step),
                " to ",
                names.step(query.end_step),
                ". Its end minus its begin is then not what its draws passed.",
                fix="Call ResetQuery before the query begins, or after it ends.",
                cure=report.source_cures.move(step, query.begin_step),
                related=[query.begin_step, query.end_step],
            )
