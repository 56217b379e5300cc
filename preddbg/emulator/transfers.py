"""The packets that write memory: immediate data, copies, DMA and atomics."""

from collections.abc import Callable, Sequence
from itertools import repeat

from preddbg.capture.memory import ADDRESS_MASK
from preddbg.emulator import registers, work
from preddbg.emulator.compare import DWORD, assumptions_of, make_test, truth_of
from preddbg.emulator.machine import Dwords, Machine
from preddbg.pm4.chips import Generation
from preddbg.trace.decisions import Cause, Decision
from preddbg.trace.journal import SMALL_DWORDS, BulkCopy, Content, Copy, Writer
from preddbg.trace.memory import ME, Origin, Word
from preddbg.trace.steps import UNKNOWN_DWORD
from preddbg.trace.sync import Reader
from preddbg.trace.verdicts import NO_ASSUMPTIONS, Assumption, Race

UNKNOWN_CONTENT = (None,)
_REGISTER, _MEMORY_SYNC, _L2, _MEMORY = 0, 1, 2, 5  # dst_sel, and the first three as src_sel
_IMMEDIATE = 5
_BY_PFP, _BY_ME = Writer.PFP, Writer.ME
_DMA_ADDRESS, _DMA_FILL, _DMA_L2 = 0, 2, 3
_COPY_READERS = {
    (pfp, l2): Reader(on_pfp=pfp, through_l2=l2) for pfp in (False, True) for l2 in (False, True)
}


def values_of(dwords: Dwords) -> tuple[int | None, ...]:
    return tuple([None if dword == UNKNOWN_DWORD else dword for dword in dwords])


def _cp_writer(control: int) -> Writer:
    """Who makes a WRITE_DATA's or COPY_DATA's write."""
    if control >> 30 == 1:
        return _BY_PFP
    return _BY_ME if control >> 20 & 1 or control >> 8 & 0xF == _MEMORY_SYNC else Writer.ME_UNCONFIRMED


def write_data(m: Machine, packet: Dwords, ran: Decision) -> None:
    control = packet[1]
    values, destination = values_of(packet[-1:] if control >> 16 & 1 else packet[4:]), control >> 8 & 0xF
    if len(packet) == 4:
        return
    if destination == _REGISTER:
        registers.write(m, 4 * packet[2], values, ran)
    elif destination in (_MEMORY_SYNC, _L2, _MEMORY):
        m.write(m.location(packet[2], packet[3]), len(values), _cp_writer(control), values, ran)


def copy_data(m: Machine, packet: Dwords, ran: Decision) -> None:
    control = packet[1]
    source, destination, size_dwords = control & 0xF, control >> 8 & 0xF, 1 + (control >> 16 & 1)
    content: Content = UNKNOWN_CONTENT
    if source == _IMMEDIATE:
        content = values_of(packet[2 : 2 + size_dwords])
    elif source in (_MEMORY_SYNC, _L2):
        reader = _COPY_READERS[control >> 30 == 1, source == _L2]
        content = _copy_of(m, m.location(packet[2], packet[3]), size_dwords, reader)
    if destination == _REGISTER:
        registers.write(
            m, 4 * packet[4], content if isinstance(content, tuple) else (None,) * size_dwords, ran
        )
    elif destination in (_MEMORY_SYNC, _L2, _MEMORY):
        m.write(m.location(packet[4], packet[5]), size_dwords, _cp_writer(control), content, ran)


def _copy_of(m: Machine, source: int, size_dwords: int, reader: Reader) -> Copy | BulkCopy:
    if size_dwords > SMALL_DWORDS // 4:
        m.trace.read_log.add_range(m.step, source, 4 * size_dwords)
        return BulkCopy(source, reader)
    return Copy(tuple(map(m.read, range(source, source + 4 * size_dwords, 4), repeat(reader))))


def dma_data(m: Machine, packet: Dwords, ran: Decision) -> None:
    _dma(
        m,
        packet[1],
        bool(packet[1] & 1),
        packet[3] << 32 | packet[2],
        packet[5] << 32 | packet[4],
        packet[6],
        ran,
    )


def cp_dma(m: Machine, packet: Dwords, ran: Decision) -> None:
    source = (packet[2] & 0xFFFF) << 32 | packet[1]
    _dma(m, packet[2], bool(packet[2] >> 27 & 1), source, packet[4] << 32 | packet[3], packet[5], ran)


def _dma(
    m: Machine, control: int, on_pfp: bool, source: int, destination: int, command: int, ran: Decision
) -> None:
    source_select, is_synchronous = control >> 29 & 3, control >> 31
    writer = Writer.PFP if on_pfp else Writer.ME if is_synchronous else Writer.DMA
    if is_synchronous and ran.runs_for_certain:
        m.sync.waits[Writer.DMA].add(m.step, m.step)
    size_bytes = command & (0x3FFFFFF if m.chip.generation >= Generation.GFX9 else 0x1FFFFF)
    source, destination = source & ADDRESS_MASK, destination & ADDRESS_MASK
    from_memory = source_select in (_DMA_ADDRESS, _DMA_L2) and not command >> 26 & 1
    to_memory = control >> 20 & 3 in (_DMA_ADDRESS, _DMA_L2) and not command >> 27 & 1
    # A copy onto itself is how drivers prefetch into L2.
    if size_bytes and to_memory and not (from_memory and source == destination):
        if command >> 29 & 1:
            size_bytes = min(size_bytes, 4)
        whole_dwords = 0 if destination & 3 else size_bytes // 4
        content: Content = UNKNOWN_CONTENT
        if source_select == _DMA_FILL:
            content = (source & DWORD,)
        elif from_memory and not source & 3 and not command >> 28 & 3:
            reader = Reader(on_pfp=on_pfp, through_l2=source_select == _DMA_L2, is_dma=True)
            content = _copy_of(m, m.space | source, whole_dwords, reader)
        start = m.space | destination & ~3
        if whole_dwords:
            m.write(start, whole_dwords, writer, content, ran)
        # Memory is kept by the dword, so one that is partly written is not known.
        if ragged_dwords := (destination % 4 + size_bytes + 3) // 4 - whole_dwords:
            m.write(start + 4 * whole_dwords, ragged_dwords, writer, UNKNOWN_CONTENT, ran)
    work.transfer(m, writer, ran)


def computed(
    old: Sequence[Word],
    function: Callable[[int], int | None],
    assumes: frozenset[Assumption] = NO_ASSUMPTIONS,
    race: Race | None = None,
) -> Copy:
    """The words of `function(old)`, with the doubts of the old ones."""

    def apply(dwords: list[int | None]) -> list[int | None]:
        known = [dword << 32 * index for index, dword in enumerate(dwords) if dword is not None]
        result = function(sum(known)) if len(known) == len(dwords) else None
        return [None if result is None else result >> 32 * index & DWORD for index in range(len(dwords))]

    values, leans = apply([word.value for word in old]), apply([word.lean for word in old])
    race = race or next((word.race for word in old if word.race), None)
    assumes = assumes.union(*(word.assumes for word in old))
    others = frozenset({None} if race else ())
    words = (
        Word(
            word.location,
            word.tick,
            value,
            lean,
            Origin.WRITTEN,
            None,
            word,
            assumes,
            None,
            None,
            word.hazard,
            race,
            others,
        )
        for word, value, lean in zip(old, values, leans, strict=True)
    )
    return Copy(tuple(words), computed=True)


def atomic_mem(m: Machine, packet: Dwords, ran: Decision) -> None:
    operation, size_dwords = packet[1] & 0x1F, 2 if packet[1] & 0x20 else 1
    location, mask = m.location(packet[2], packet[3]), (1 << 32 * size_dwords) - 1
    operand, expected = (packet[5] << 32 | packet[4]) & mask, (packet[7] << 32 | packet[6]) & mask
    loops = packet[1] >> 8 & 0xF == 1
    functions: dict[int, Callable[[int], int | None]] = {
        0x08: lambda value: operand if value == expected else value,
        0x0F: lambda value: value + operand,
        0x10: lambda value: value - operand,
    }
    content: Content
    if operation == 0x07 or (operation == 0x08 and loops):  # a swap, or a compare-swap that is taken to end
        content = tuple(packet[4 : 4 + size_dwords])
    else:
        old = [m.read(location + 4 * index, Reader(through_l2=True)) for index in range(size_dwords)]
        content = computed(old, functions.get(operation, lambda value: None))
    m.write(location, size_dwords, Writer.PFP if packet[1] >> 30 == 1 else Writer.ME, content, ran)


def cond_write(m: Machine, packet: Dwords, ran: Decision) -> None:
    words = (m.read(m.location(packet[2], packet[3]), ME),) if packet[1] >> 4 & 1 else ()
    test = make_test(words, packet[1] & 7, packet[4], packet[5])
    ran = m.logic.both(ran, m.logic.when(Cause.BRANCH, truth_of(test), True, assumptions_of(test), test))
    if packet[1] >> 8 & 3 == 1:
        m.write(m.location(packet[6], packet[7]), 1, Writer.ME, (packet[8],), ran)
    elif packet[1] >> 8 & 3 == 0:
        registers.write(m, 4 * packet[6], (packet[8],), ran)


# For the packets below only the place that each writes is modelled, from the drivers' use of them.
# The value is unknown.


def strmout_buffer_update(m: Machine, packet: Dwords, ran: Decision) -> None:
    if packet[1] & 1:
        m.write(m.location(packet[2], packet[3]), 1, Writer.ME, UNKNOWN_CONTENT, ran)


def dump_const_ram(m: Machine, packet: Dwords, ran: Decision) -> None:
    m.write(m.location(packet[3], packet[4]), packet[2] & 0x7FFF, Writer.ME, UNKNOWN_CONTENT, ran)


def mem_semaphore(m: Machine, packet: Dwords, ran: Decision) -> None:
    high_mask = 0xFF if len(packet) == 3 else 0xFFFF
    m.write(m.location(packet[1], packet[2] & high_mask), 2, Writer.ME, UNKNOWN_CONTENT, ran)


def mem_write(m: Machine, packet: Dwords, ran: Decision) -> None:
    m.write(
        m.location(packet[1], packet[2] & 0xFF),
        1 if packet[2] >> 18 & 1 else 2,
        Writer.ME,
        UNKNOWN_CONTENT,
        ran,
    )


def copy_dw(m: Machine, packet: Dwords, ran: Decision) -> None:
    if packet[1] & 2:
        m.write(m.location(packet[4], packet[5]), 1, Writer.ME, UNKNOWN_CONTENT, ran)
    else:
        registers.write(m, 4 * packet[4], UNKNOWN_CONTENT, ran)
