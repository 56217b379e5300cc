"""Every write to a register that the packets of a run spell out, whether or not they ran."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from preddbg.analysis.columns import ABSENT, Steps, Values, columns_of, has_opcode, opcodes_named
from preddbg.analysis.naming.names import Names
from preddbg.errors import PreddbgError
from preddbg.pm4.decode import Packet
from preddbg.pm4.enums import CONFIG_BASE, CONTEXT_BASE, SH_BASE, UCONFIG_BASE
from preddbg.pm4.fields import Layout, Tail
from preddbg.pm4.layouts import LAYOUTS
from preddbg.pm4.opcodes import Op
from preddbg.trace.steps import Filler
from preddbg.trace.trace import Trace

ALL_BITS = 0xFFFF_FFFF
END_OF_REGISTERS = 1 << 21
MAX_WRITES = 30_000_000

Span = tuple[int, int]  # byte addresses: the first, and past the last

_SPACES = {
    "CONFIG": (CONFIG_BASE, SH_BASE),
    "SH": (SH_BASE, SH_BASE + 0x1000),
    "CONTEXT": (CONTEXT_BASE, UCONFIG_BASE),
    "UCONFIG": (UCONFIG_BASE, UCONFIG_BASE + 0x10000),
}


def spelt_out(trace: Trace) -> Values:
    """Four rows: step, byte address, value and the mask of the bits that change."""
    setters, rare = list(_setters(trace)), _rare(trace)
    packets = np.concatenate([rare, *(steps for _, steps in setters)])
    if (columns_of(trace).sizes(packets) - 2).sum() > MAX_WRITES:
        raise PreddbgError(f"registers are not followed in a run that writes more than {MAX_WRITES:,}")
    tables = [_one_by_one(trace, rare), *(_in_bulk(trace, steps, layout) for layout, steps in setters)]
    return np.concatenate(tables, axis=1)


def hidden(trace: Trace) -> dict[Span, list[int]]:
    """The steps that give ranges of registers values that the capture does not show."""
    found: defaultdict[Span, list[int]] = defaultdict(list)
    headers, columns = trace.steps.header_column, columns_of(trace)
    unseen = (headers == Filler.GAP) | (headers == Filler.MISSING_IB)
    found[0, END_OF_REGISTERS] += np.flatnonzero(unseen).tolist()
    found[_SPACES["CONTEXT"]] += np.flatnonzero(trace.steps.opcode_column == Op.CLEAR_STATE).tolist()
    hinted = _hinted(trace)
    for layout, steps in _setters(trace):
        if layout.tail is Tail.REGISTERS:
            space = next(span for span in _SPACES.values() if span[0] == layout.fields[0].base)
            found[space] += np.setdiff1d(steps[columns.dwords(steps, 1) < 0], hinted).tolist()
    for name, opcode in opcodes_named(trace).items():
        verb, _, rest = name.partition("_")
        if verb == "LOAD" and (loaded := _SPACES.get(rest.partition("_REG")[0])):
            for step in np.flatnonzero(trace.steps.opcode_column == opcode).tolist():
                for span in _loaded(trace.steps.dwords(step), loaded):
                    found[span].append(step)
    return found


def _loaded(dwords: list[int | None], space: Span) -> Iterator[Span]:
    for offset, count in zip(dwords[3::2], dwords[4::2], strict=False):
        if offset is None or count is None or offset >> 31:
            yield space
        else:
            start = space[0] + 4 * (offset & 0xFFFF)
            yield start, start + 4 * (count & 0x3FFF)


def _setters(trace: Trace) -> Iterator[tuple[Layout, Steps]]:
    for name, opcode in opcodes_named(trace).items():
        for layout in LAYOUTS.get(name, ()):
            if layout.tail not in (None, Tail.DATA):
                yield layout, np.flatnonzero(trace.steps.opcode_column == opcode)


def _in_bulk(trace: Trace, packets: Steps, layout: Layout) -> Values:
    columns, start = columns_of(trace), layout.size_dwords
    counts = np.maximum(columns.sizes(packets) - start, 0)
    steps = np.repeat(packets, counts)
    places = np.arange(len(steps)) - np.repeat(np.cumsum(counts) - counts, counts)
    if layout.tail is Tail.REGISTERS:
        offsets = np.repeat(columns.dwords(packets, 1), counts)
        addresses = layout.fields[0].base + 4 * ((offsets & 0xFFFF) + places)
        kept = offsets >= 0
    else:
        within = places % (2 if layout.tail is Tail.PAIRS else 3)  # 0 is the dword that holds the offsets
        offsets = columns.dwords(steps, start + places - within)
        addresses = layout.base + 4 * (offsets >> 16 * (within == 2) & 0xFFFF)
        kept = (offsets >= 0) & (within > 0)
    values = columns.dwords(steps, start + places)
    return np.array([steps, addresses, values, np.full(len(steps), ALL_BITS)])[:, kept]


def _hinted(trace: Trace) -> Steps:
    addresses = [hint.packet for hint in trace.capture.register_hints]
    return (
        np.flatnonzero(np.isin(trace.steps.address_column, addresses)) if addresses else np.empty(0, np.intp)
    )


def _rare(trace: Trace) -> Steps:
    """The packets that write registers in a form that is left to the decoder."""
    columns, hinted = columns_of(trace), _hinted(trace)
    movers = np.flatnonzero(has_opcode(trace, (Op.WRITE_DATA, Op.COPY_DATA, Op.COND_WRITE)))
    to_register = movers[columns.field(movers, "dst_sel", "write_space") == 0]
    others = (trace.steps.opcode_column == Op.CONTEXT_REG_RMW) | (trace.steps.header_column >> 30 == 0)
    return np.unique(np.r_[to_register, np.flatnonzero(others), hinted[columns.dwords(hinted, 1) < 0]])


def _one_by_one(trace: Trace, steps: Steps) -> Values:
    names, rows = Names(trace), []
    for step in steps.tolist():
        if packet := names.packet(step):
            rows += [
                (step, address, ABSENT if value is None else value, mask)
                for address, value, mask in _of(packet)
            ]
    return np.array(rows, np.int64).reshape(-1, 4).T


def _of(packet: Packet) -> Iterator[tuple[int, int | None, int]]:
    yield from ((write.address, write.value, write.mask) for write in packet.register_writes)
    if packet.opcode == Op.COND_WRITE and (address := packet.get("register")) is not None:
        yield address, None, ALL_BITS
    if packet.opcode == Op.COPY_DATA and (address := packet.get("destination_register")) is not None:
        value = packet.get("value")
        for half in range(2 if packet.get("count_sel") else 1):
            yield address + 4 * half, None if value is None else value >> 32 * half & ALL_BITS, ALL_BITS
