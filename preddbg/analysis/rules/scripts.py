"""Faults in a script's D3D11.X calls that its packets do not show."""

import re
from collections.abc import Iterator

import numpy as np

from preddbg.analysis.naming.text import say
from preddbg.analysis.rules.report import NOTE, WARNING, Report, Severity
from preddbg.capture.source import Access, Call
from preddbg.plain_text import printable
from preddbg.trace.slots import DB_STRIDE_BYTES, END_OFFSET_BYTES

# The calls by which an engine waits for the GPU. None is modelled on the CPU's side, so any may be the wait.
_WAITS = re.compile(r"Wait|Fence|Idle|GetData|Present|Finish(?!CommandList)|^Flush$")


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
    waited_step = -1
    for step, call in _calls_in_run_order(report):
        if _WAITS.search(call.name):
            waited_step = step
        for use in call.buffers:
            if use.access is Access.PREDICATE and call.name == "SetPredicationBuffer":
                queued[use.name] = step
                if use.name in released:
                    _released(report, WARNING, use.name, released.pop(use.name), step)
            elif use.access is Access.RELEASE and queued.get(use.name, -1) > waited_step:
                read_step = queued.pop(use.name)
                # Once the predicate is off, a wait that the script leaves out may well come first.
                is_set = report.names.call(report.trace.predicate(step).step) is report.names.call(read_step)
                _released(report, WARNING if is_set else NOTE, use.name, step, read_step)
            elif use.access is Access.RELEASE:
                released[use.name] = step


def _released(report: Report, severity: Severity, name: str, step: int, read_step: int) -> None:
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
            fix="Keep the buffer until a fence shows that the GPU has finished with it.",
            related=[read_step],
        )
