"""The packets that write memory: immediate data, copies, DMA and atomics."""

from collections.abc import Callable, Sequence
from itertools import repeat

from preddbg.capture.memory import ADDRESS_MASK
from preddbg.emulator import registers, work
from preddbg.emulator.compare import DWORD, assumptions_of, make_test, truth_of
from preddbg.emulator.machine import Dwords, Machine
from preddbg.pm4.enums import CopySource, Destination, DmaPlace, Engine
from preddbg.pm4.forms import FieldSet, Form, FormField
from preddbg.trace.decisions import Cause, Content, Copy, Decision, DeferredCopy, Origin, Word
from preddbg.trace.engines import ME, Reader, Writer
from preddbg.trace.journal import SMALL_DWORDS
from preddbg.trace.steps import UNKNOWN_DWORD
from preddbg.trace.verdicts import NO_ASSUMPTIONS, Assumption, Race

UNKNOWN_CONTENT = (None,)
_TO_MEMORY = frozenset(map(int, (Destination.MEMORY_SYNCHRONOUS, Destination.L2, Destination.MEMORY)))
_FROM_MEMORY = frozenset(map(int, (CopySource.MEMORY, CopySource.L2)))
_DMA_IN_MEMORY = frozenset({DmaPlace.ADDRESS, DmaPlace.ADDRESS_VIA_L2})
_MEMORY_SPACE, _REGISTER_SPACE = 1, 0
_SWAP, _COMPARE_SWAP, _ADD, _SUBTRACT = 0x07, 0x08, 0x0F, 0x10  # ATOMIC_MEM's operations
_ATOMIC_KIND, _ATOMIC_IS_WIDE = 0x1F, 0x20
_DWORD_ALIGNED = ADDRESS_MASK & ~3  # a positive mask is quicker to apply
_LOOPS = 1  # ATOMIC_MEM's command
_COPY_FIELDS = FieldSet("src_sel", "dst_sel", "count_sel", "wr_confirm", "engine", "source", "destination")
_COPY_READERS = [  # by whether PFP copies, and then by src_sel
    {int(source): Reader(on_pfp=on_pfp, through_l2=source is CopySource.L2) for source in CopySource}
    for on_pfp in (False, True)
]
# Looking a member up on its class is slow enough to show in the profile.
_PFP = int(Engine.PFP)
_L2 = int(Destination.L2)
_BY_ME = Writer.ME


def values_of(dwords: Dwords) -> tuple[int | None, ...]:
    return tuple([None if dword == UNKNOWN_DWORD else dword for dword in dwords])


def values_in(field: FormField, packet: Dwords) -> tuple[int | None, ...]:
    """A field that is whole dwords, low dword first."""
    return values_of(packet[field.dwords.start : field.dwords.stop])


def _cp_writer(engine: int, wr_confirm: int, destination: int) -> Writer:
    """Who makes a WRITE_DATA's or COPY_DATA's write."""
    if engine == _PFP:
        return Writer.PFP
    return _BY_ME if wr_confirm or destination == Destination.MEMORY_SYNCHRONOUS else Writer.ME_UNCONFIRMED


def write_data(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    values, destination = values_of(form.tail(packet)), form.dst_sel.read(packet)
    if form.no_increment.read(packet):
        values = values[-1:]
    if destination == Destination.REGISTER:
        registers.write(m, form.register.read(packet), values, ran)
    elif destination in _TO_MEMORY and values:
        writer = _cp_writer(form.engine.read(packet), form.wr_confirm.read(packet), destination)
        location, in_l2 = m.location(form.address.read(packet)), destination == Destination.L2
        m.write(location, len(values), writer, values, ran, in_l2=in_l2)


def copy_data(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    src_sel, dst_sel, is_wide, wr_confirm, engine, source, destination = _COPY_FIELDS[form](packet)
    size_dwords = 1 + is_wide
    content: Content = UNKNOWN_CONTENT
    if src_sel in _FROM_MEMORY:
        content = _copy_of(
            m, m.space | source & _DWORD_ALIGNED, size_dwords, _COPY_READERS[engine == _PFP][src_sel]
        )
    elif src_sel == CopySource.IMMEDIATE:
        content = values_in(form.value, packet)[:size_dwords]
    if dst_sel in _TO_MEMORY:
        writer = _cp_writer(engine, wr_confirm, dst_sel)
        m.write(
            m.space | destination & _DWORD_ALIGNED, size_dwords, writer, content, ran, in_l2=dst_sel == _L2
        )
    elif dst_sel == Destination.REGISTER:
        is_immediate = src_sel == CopySource.IMMEDIATE
        values = values_in(form.value, packet)[:size_dwords] if is_immediate else (None,) * size_dwords
        registers.write(m, form.destination_register.read(packet), values, ran)


def _copy_of(m: Machine, source: int, size_dwords: int, reader: Reader) -> Copy | DeferredCopy:
    if size_dwords == 1 and (value := m.plain_reads.captured(source)) is not None:
        m.log_read(source)
        return DeferredCopy(source, reader, value)
    if m.stated.rivals and (rivals := m.stated.rivals.get((m.submit, m.packet_address))):
        m.memory.rivals[m.step] = rivals
    if size_dwords > SMALL_DWORDS // 4:
        m.trace.read_log.add_range(m.step, source, 4 * size_dwords)
        return DeferredCopy(source, reader)
    return Copy(tuple(map(m.read, range(source, source + 4 * size_dwords, 4), repeat(reader))))


def dma(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """DMA_DATA, and gfx6's CP_DMA."""
    writer = _dma_writer(m, form, packet, ran)
    size_bytes, destination = form.size_bytes.read(packet), form.destination.read(packet)
    from_memory = form.src_sel.read(packet) in _DMA_IN_MEMORY and not form.source_is_register.read(packet)
    to_memory = form.dst_sel.read(packet) in _DMA_IN_MEMORY and not form.destination_is_register.read(packet)
    is_prefetch = from_memory and form.source.read(packet) == destination  # a copy onto itself, to fill L2
    if size_bytes and to_memory and not is_prefetch:
        if form.destination_no_increment.read(packet):
            size_bytes = min(size_bytes, 4)
        start, in_l2 = m.location(destination), form.dst_sel.read(packet) == DmaPlace.ADDRESS_VIA_L2
        whole_dwords = 0 if destination % 4 else size_bytes // 4
        if whole_dwords:
            content = _dma_copy(m, form, packet, whole_dwords) if from_memory else _dma_fill(form, packet)
            m.write(start, whole_dwords, writer, content, ran, in_l2=in_l2)
        # Memory is kept by the dword, so one that is partly written is not known.
        if ragged_dwords := (destination % 4 + size_bytes + 3) // 4 - whole_dwords:
            m.write(start + 4 * whole_dwords, ragged_dwords, writer, UNKNOWN_CONTENT, ran)
    work.transfer(m, writer, ran)


def _dma_writer(m: Machine, form: Form, packet: Dwords, ran: Decision) -> Writer:
    """Who makes a DMA's write. With cp_sync the packet also waits for every DMA before it."""
    is_synchronous = form.cp_sync.read(packet)
    if is_synchronous and ran.runs_for_certain:
        m.sync.waits[Writer.DMA].add(m.step, m.step)
    if form.engine.read(packet) == Engine.PFP:
        return Writer.PFP
    return Writer.ME if is_synchronous else Writer.DMA


def _dma_fill(form: Form, packet: Dwords) -> Content:
    return (form.fill_value.read(packet),) if form.src_sel.read(packet) == DmaPlace.FILL else UNKNOWN_CONTENT


def _dma_copy(m: Machine, form: Form, packet: Dwords, size_dwords: int) -> Content:
    source = form.source.read(packet)
    if source % 4 or form.source_no_increment.read(packet) or form.destination_no_increment.read(packet):
        return UNKNOWN_CONTENT
    reader = Reader(
        on_pfp=form.engine.read(packet) == Engine.PFP,
        through_l2=form.src_sel.read(packet) == DmaPlace.ADDRESS_VIA_L2,
        is_dma=True,
    )
    return _copy_of(m, m.location(source), size_dwords, reader)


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
            value=value,
            lean=lean,
            origin=Origin.WRITTEN,
            source=word,
            assumes=assumes,
            hazard=word.hazard,
            race=race,
            others=others,
        )
        for word, value, lean in zip(old, values, leans, strict=True)
    )
    return Copy(tuple(words), computed=True)


def atomic_mem(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    operation = form.op.read(packet) & _ATOMIC_KIND
    size_dwords = 2 if form.op.read(packet) & _ATOMIC_IS_WIDE else 1
    location, mask = m.location(form.address.read(packet)), (1 << 32 * size_dwords) - 1
    operand, expected = form.value.read(packet) & mask, form.compare.read(packet) & mask
    functions: dict[int, Callable[[int], int | None]] = {
        _COMPARE_SWAP: lambda value: operand if value == expected else value,
        _ADD: lambda value: value + operand,
        _SUBTRACT: lambda value: value - operand,
    }
    content: Content
    # A compare-swap that loops until it passes is taken to end.
    if operation == _SWAP or (operation == _COMPARE_SWAP and form.command.read(packet) == _LOOPS):
        content = values_in(form.value, packet)[:size_dwords]
    else:
        old = [m.read(location + 4 * index, Reader(through_l2=True)) for index in range(size_dwords)]
        content = computed(old, functions.get(operation, lambda value: None))
    writer = Writer.PFP if form.engine.read(packet) == Engine.PFP else Writer.ME
    m.write(location, size_dwords, writer, content, ran)


def cond_write(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    polls_memory = form.poll_space.read(packet) == _MEMORY_SPACE
    words = (m.read(m.location(form.poll_address.read(packet)), ME),) if polls_memory else ()
    test = make_test(words, form, packet)
    ran = m.logic.both(
        ran, m.logic.when(Cause.BRANCH, truth_of(test), assumes=assumptions_of(test), evidence=test)
    )
    values, space = values_in(form.value, packet), form.write_space.read(packet)
    if space == _MEMORY_SPACE:
        is_unconfirmed = form.has("wr_confirm") and not form.wr_confirm.read(packet)
        writer = Writer.ME_UNCONFIRMED if is_unconfirmed else Writer.ME
        m.write(m.location(form.address.read(packet)), 1, writer, values, ran)
    elif space == _REGISTER_SPACE:
        registers.write(m, form.register.read(packet), values, ran)


# For the packets below only the place that each writes is modelled. The value is unknown.


def strmout_buffer_update(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    if form.update_memory.read(packet):
        m.write(m.location(form.destination.read(packet)), 1, Writer.ME, UNKNOWN_CONTENT, ran)


def dump_const_ram(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    m.write(m.location(form.address.read(packet)), form.count.read(packet), Writer.ME, UNKNOWN_CONTENT, ran)


def mem_semaphore(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    m.write(m.location(form.address.read(packet)), 2, Writer.ME, UNKNOWN_CONTENT, ran)


def mem_write(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    size_dwords = 1 if form.is_32_bit.read(packet) else 2
    m.write(m.location(form.address.read(packet)), size_dwords, Writer.ME, UNKNOWN_CONTENT, ran)


def copy_dw(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    if form.destination_space.read(packet) == _MEMORY_SPACE:
        m.write(m.location(form.destination.read(packet)), 1, Writer.ME, UNKNOWN_CONTENT, ran)
    else:
        registers.write(m, form.destination_register.read(packet), UNKNOWN_CONTENT, ran)


def timestamp(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    if form.enable_top.read(packet):
        m.write(m.location(form.top_address.read(packet)), 2, Writer.ME, UNKNOWN_CONTENT, ran)
    if form.enable_bottom.read(packet):
        m.write(m.location(form.bottom_address.read(packet)), 2, Writer.END_OF_PIPE, UNKNOWN_CONTENT, ran)


def dma_data_fill_multi(m: Machine, form: Form, packet: Dwords, ran: Decision) -> None:
    """Several fills, a stride apart. All that lies between the first and the last becomes unknown."""
    writer, destination = _dma_writer(m, form, packet, ran), form.destination.read(packet)
    if count := form.count.read(packet):
        size_bytes = (count - 1) * form.stride_bytes.read(packet) + form.size_bytes.read(packet)
        size_bytes = min(size_bytes + destination % 4, ADDRESS_MASK - destination)
        m.write(m.location(destination), (size_bytes + 3) // 4, writer, UNKNOWN_CONTENT, ran)
