"""Which work in one run is which in another, and which line in one text is which in another."""

import re
from collections.abc import Iterable
from zlib import crc32

import numpy as np

from preddbg.analysis.comparison.alignment import Keys, Pairs, align, mixed
from preddbg.analysis.naming.markers import Markers
from preddbg.plain_text import LINE_END
from preddbg.pm4.opcodes import Op
from preddbg.progress import Progress, part, unwatched
from preddbg.trace.trace import Trace

_CALLED = re.compile(r"(\w+)\s*\(")
_LONGEST_CODE = 200  # characters of a line in which a call's name is looked for


def match_work(before: Trace, after: Trace, progress: Progress = unwatched) -> Pairs:
    """Pair the indices of work across inserted or removed packets and moved addresses."""
    same_packets = before.capture.submits is after.capture.submits
    if same_packets:
        keys = _by_place(before), _by_place(after)
    else:
        keys = _by_content(before, part(progress, 0, 0.4)), _by_content(after, part(progress, 0.4, 0.8))
    progress(0.8)
    ones, others = align(*keys)
    alike = before.work.kind_column[ones] == after.work.kind_column[others]
    if same_packets:
        alike = _by_place(before)[0][ones] == _by_place(after)[0][others]
    return ones[alike], others[alike]


def match_lines(before: str, after: str) -> dict[int, int]:
    """The new number of each line that is still there, changed or not. Blank lines are left out."""
    texts = [
        {number: line.strip() for number, line in enumerate(LINE_END.split(text), 1) if line.strip()}
        for text in (before, after)
    ]
    pairs = align(*(_line_keys(list(lines.values())) for lines in texts))
    old, new = (np.array(list(lines))[side].tolist() for lines, side in zip(texts, pairs, strict=True))
    return dict(zip(old, new, strict=True))


def _line_keys(lines: list[str]) -> list[Keys]:
    whole, code = _hashed(lines), [line.partition("//")[0].rstrip() for line in lines]
    called = [found[1] if (found := _CALLED.search(line[:_LONGEST_CODE])) else line for line in code]
    return [whole, np.roll(whole, 1), _hashed(code), _hashed(called)]


def _hashed(texts: Iterable[str]) -> Keys:
    return np.array([crc32(text.encode(errors="replace")) for text in texts], np.int64)


def _by_place(trace: Trace) -> list[Keys]:
    steps, elements = trace.work.step_column, np.frombuffer(trace.work.elements, np.uint32)
    return [mixed(trace.steps.submit_column[steps], trace.steps.address_column[steps], elements)] * 3


def _by_content(trace: Trace, progress: Progress) -> list[Keys]:
    """Keys that hold no address, and not the predicate bit, whose change is what a diff is to show."""
    steps, columns, markers = trace.work.step_column, trace.columns, Markers(trace)
    elements = np.frombuffer(trace.work.elements, np.uint32)
    progress(0)
    packet = mixed(
        trace.steps.opcode_column[steps],
        trace.work.kind_column,
        elements,
        columns.vertices(steps),
        columns.groups(steps),
    )
    progress(0.5)
    marker = _hashed([*(region.text for region in markers.regions), ""])[markers.innermost(steps)]
    texts = {call.work_address: call.text for call in trace.capture.calls}
    if texts:
        marker = mixed(
            marker, _hashed(texts.get(at, "") for at in trace.steps.address_column[steps].tolist())
        )
    return [mixed(packet, marker), _lead_up(trace), packet]


def _lead_up(trace: Trace) -> Keys:
    """For each piece of work, a key of the headers since the work before it, padding and calls aside."""
    opcodes = trace.steps.opcode_column
    counted = (opcodes >= 0) & (opcodes != Op.NOP) & (opcodes != Op.INDIRECT_BUFFER)
    sums = np.cumsum(mixed(trace.steps.header_column, opcodes) * counted)
    return np.diff(sums[trace.work.step_column], prepend=0)
