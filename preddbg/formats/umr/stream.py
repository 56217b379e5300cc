"""umr's stream text (-RS, --dump-ib). It prints only the dwords that it has a field for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from preddbg.capture.memory import ADDRESS_MASK
from preddbg.capture.model import Buffer, Submit
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.ring import IbPool, add_jobs, add_uncalled, is_ring_size, place_excerpt, place_ring
from preddbg.formats.ring_jobs import Span, in_fence_order, jobs, with_overdue_fence
from preddbg.formats.text import GAP
from preddbg.formats.walk import calls, dwords_of, packets
from preddbg.formats.words import Words
from preddbg.plain_text import counted
from preddbg.pm4.chips import Generation
from preddbg.pm4.enums import REGISTER_BASES
from preddbg.pm4.header import opcode_of, size_dwords
from preddbg.pm4.opcodes import DISPATCH_OPS, DRAW_OPS, FENCE_OPS
from preddbg.pm4.registers import register_named

_HEX = "[0-9a-fA-F]"
_PLACE = rf"(0[xX]{_HEX}{{1,4}}|\d{{1,4}})@0[xX]({_HEX}{{1,16}})"
_BANNER = re.compile(rf"Decoding IB at {_PLACE} from {_PLACE} of (\d{{1,7}}) words \(type (\d{{1,2}})\)")
_LINE = re.compile(
    rf"\s*+(?:\[{_PLACE} \+ 0[xX]({_HEX}{{1,8}})\]\s*+)?(?:\[\s*+0[xX]({_HEX}{{16}}|{_HEX}{{8}})\]\s*+)?"
    rf"(?:Opcode 0[xX].{{1,120}}?hdr: 0[xX]({_HEX}{{1,8}})\)"
    rf"|\|---> ?(?:(\w{{1,20}})\.(?:mm|reg)(\w+)=0[xX]({_HEX}{{1,8}})\b"
    r"|(?:(?:, )?[A-Z][A-Z0-9_]*+=(?:\[[^\]]{1,60}\]/)?\w++)*+))?"
)
_FIRST_WORDS = re.compile(rf"Decoding IB at |\[{_PLACE} \+ 0[xX]{_HEX}{{1,8}}\] *+\[")
_SOME_DWORD = re.compile(rf"\] *+\[ *+0[xX]{_HEX}{{8}}|hdr: 0[xX]")
_VERSION = re.compile(r"\bgfx(1\d|[6-9])(\d)\d{1,2}\.(?:mm|reg)")
_PM4 = 4
_MAX_RING_OFFSET_BYTES = 1 << 22


@dataclass(slots=True)
class _Block:
    words: Words
    size_dwords: int | None = None  # None in a paste that has lost the banner
    is_root: bool = False  # umr was pointed at it, and did not follow a call to it
    skipped_dwords: int = 0  # before the first packet of a paste
    has_bodies: bool = False  # so it is not a list of headers that someone has picked out


@dataclass(slots=True)
class _Parser:
    builder: CaptureBuilder
    blocks: list[_Block] = field(default_factory=list)
    columnless: list[Words] = field(default_factory=list)  # pasted without the addresses; a gap parts them
    register_names: list[tuple[Words, int, int, str]] = field(default_factory=list)
    other_engines: int = 0
    _block: _Block | None = None
    _place: tuple[int, int] | None = None
    _skipping: bool = False
    _header: int | None = None  # the index of the open packet
    _body: list[tuple[int | None, int, str]] = field(default_factory=list)  # of a packet with no addresses
    _gap: bool = True
    _packet_end: int | None = None  # the index after the last packet, if no lines are missing since

    def read(self, dump: Dump) -> None:
        for number, line in dump.lines():
            match = _LINE.match(line)
            if match and (match[4] or match[5] or "|--->" in match[0]):
                self._skipping &= not (self._gap and "[PKT3_" in line)  # a gap may hide the other block's end
                if self._skipping:
                    continue
                if not match[3]:
                    self._columnless_line(match, number)
                elif not self._placed_line(match, number):
                    self.builder.leave_out(dump, number)
                    continue
                dump.excerpt.keep(number, match[0])
            elif banner := _BANNER.search(line):
                self._close()
                self._open(banner)
                dump.excerpt.keep(number, banner[0])
            elif "Done decoding IB" in line:
                self._close()
                dump.excerpt.keep(number, "Done decoding IB")
            elif GAP.match(line):
                self._note_gap()
            elif _SOME_DWORD.search(line) and not self._skipping:
                self.builder.leave_out(dump, number)
                self._note_gap()
        self._close()

    def _note_gap(self) -> None:
        self._finish_columnless(whole=False)
        self._gap = True
        self._header = self._packet_end = None

    def _close(self) -> None:
        self._finish_columnless(whole=True)
        self._block, self._place, self._header, self._skipping, self._gap = None, None, None, False, True

    def _open(self, banner: re.Match[str]) -> None:
        if int(banner[6]) != _PM4:
            self._skipping = True
            self._gap = False
            self.other_engines += 1
            return
        self._start_block(_place(banner), int(banner[5]), is_root=int(banner[4], 16) == 0)
        self._packet_end = 0

    def _start_block(self, place: tuple[int, int], size: int | None, is_root: bool, skipped: int = 0) -> None:
        vmid, address = self._place = place
        self._block = _Block(self.builder.new_words(address, vmid), size, is_root, skipped)
        self._header = self._packet_end = None
        self.blocks.append(self._block)

    def _placed_line(self, match: re.Match[str], number: int) -> bool:
        """Put a line's dwords at their offset, and tell whether they have a place."""
        index, digits = int(match[3], 16) // 4, match[4] or match[5]
        if not digits:
            return True
        block = self._block if _place(match) == self._place else None
        # Another value at an offset is a second dump of that address.
        if block is None or block.words.differs(index, int(digits[-8:], 16)):
            if not match[5]:
                return False  # the paste starts inside a packet
            self._start_block(_place(match), None, is_root=True, skipped=index)
        assert self._block
        words = self._block.words
        self.builder.grow(words, index)
        # The high dword of a 64-bit value is printed first.
        for at, dword in enumerate((digits[8:], digits[:8]) if len(digits) == 16 else (digits,), index):
            if at == len(words):
                words.append(0, 0)
            words.put(at, int(dword, 16), number)
        if match[5]:
            if self._packet_end is not None and self._packet_end < index:
                words.omissions.append(self._packet_end)
            self._header, self._packet_end = index, index + size_dwords(words.values[index])
            self._block.skipped_dwords = min(self._block.skipped_dwords, index)
            return True
        self._block.has_bodies = True
        if match[7] and self._header is not None:
            self.register_names.append((words, self._header, index, match[7]))
        return index >= self._block.skipped_dwords

    def _columnless_line(self, match: re.Match[str], number: int) -> None:
        if not match[5]:
            digits = match[4] or match[8]
            self._body.append(
                (int(digits, 16) if digits and len(digits) <= 8 else None, number, match[7] or "")
            )
            return
        self._finish_columnless(whole=True)
        if self._gap:
            self.columnless.append(self.builder.new_words())
        words = self.columnless[-1]
        self._header, self._gap = len(words), False
        words.append(int(match[5], 16), number)
        self.builder.grow(words, self._header + size_dwords(words.values[-1]))

    def _finish_columnless(self, *, whole: bool) -> None:
        """Place the body lines of a packet, if their count shows that umr left out none that matters."""
        body, self._body = self._body, []
        if self._gap or self._header is None or not body or not whole:
            return
        words = self.columnless[-1]
        first = self._header + (2 if opcode_of(words.values[self._header]) in REGISTER_BASES else 1)
        if first + len(body) != len(words):
            return
        for index, (value, number, register) in enumerate(body, first):
            if value is not None:
                words.put(index, value, number)
            if register:
                self.register_names.append((words, self._header, index, register))


def _place(match: re.Match[str]) -> tuple[int, int]:
    vmid = int(match[1], 16 if match[1][:2] in ("0x", "0X") else 10)
    return vmid & 0xF, int(match[2], 16) & ADDRESS_MASK & ~3


def detects(dump: Dump) -> bool:
    return any(
        re.search(sign, dump.text) for sign in (r"Decoding\sIB\sat\s", r"\[PKT3_[^\n]{1,120}?hdr:\s0[xX]")
    )


def read(dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
    parser = _Parser(builder)
    for dump in dumps:
        parser.read(builder.quote(dump, _FIRST_WORDS))
        if version := _VERSION.search(dump.text):
            builder.device.set_version(int(version[1]), int(version[2]))
    blocks = [block for block in parser.blocks if len(block.words)]
    if not blocks and not parser.columnless:
        other = "only streams for other engines, such as SDMA, which are not PM4"
        raise dumps[0].error(f"this umr text holds {other if parser.other_engines else 'no packets'}")
    _name_registers(parser, builder)
    for block in blocks:
        _fill(builder, block)
    rings = {block.words: block for block in blocks if _is_ring(block)}
    for block in blocks:
        if block.words.address == 4 * block.skipped_dwords and block.words not in rings:
            block.words.address = block.words.vmid = None  # --dump-ib-file
    pool = IbPool(block.words for block in blocks if block.words not in rings)
    builder.read.append(
        f"umr stream text: {'a ring and ' if rings else ''}"
        f"{counted(len(blocks) - len(rings) + len(parser.columnless), 'IB')}."
    )
    for block in rings.values():
        _add_ring(builder, block, pool)
    add_uncalled(builder, pool, None, frozenset(block.words for block in blocks if block.size_dwords is None))
    _add_columnless(builder, parser.columnless)
    builder.missing.append("umr prints no NOP payloads, and not the values that WRITE_DATA stores in memory.")
    if parser.other_engines:
        builder.missing.append(
            f"Left out: {counted(parser.other_engines, 'buffer')} for engines that run no PM4."
        )


def _name_registers(parser: _Parser, builder: CaptureBuilder) -> None:
    """Work out the first register of each SET_*_REG from any one that umr names in it."""
    for words, header, index, name in parser.register_names:
        base = REGISTER_BASES.get(opcode_of(words.values[header]) or 0)
        inside = header + 2 <= index < header + size_dwords(words.values[header])
        if base is None or not inside or header in words.registers or words.lines[header + 1]:
            continue
        register = register_named(name, builder.device.generation or Generation.GFX9)
        if register and 0 <= (first := register.address - 4 * (index - header - 2)) - base < 0x40000:
            words.registers[header] = first


def _fill(builder: CaptureBuilder, block: _Block) -> None:
    """Drop the dwords before a paste's first packet, and add those after the last that is printed."""
    words = block.words
    words.drop_start(block.skipped_dwords)
    # umr prints nothing for an opcode that it lacks, but it knows SET_PREDICATION (pm4_decode_opcodes.c).
    # A hole at the end is no such omission, since umr also abandons an IB at a short packet.
    if not block.has_bodies:
        words.omissions.clear()
    last = max(packets(words.values, 0, len(words)), default=0)
    builder.grow(words, block.size_dwords or last + size_dwords(words.values[last]))


def _is_ring(block: _Block) -> bool:
    """umr gives a ring VMID 0 and its byte offset as the address. A file has both at 0 too."""
    words = block.words
    if not block.is_root or words.vmid or (words.address or 0) >= _MAX_RING_OFFSET_BYTES:
        return False
    opcodes = {opcode_of(words.values[index]) for index in packets(words.values, 0, len(words))}
    if opcodes & (DRAW_OPS | DISPATCH_OPS):
        return False
    has_offset = words.address != 4 * block.skipped_dwords
    fenced = is_ring_size(len(words)) and bool(opcodes.intersection(FENCE_OPS))
    return has_offset or fenced or any(call.vmid for call in calls(words.values))


def _add_ring(builder: CaptureBuilder, block: _Block, pool: IbPool) -> None:
    words, start = block.words, (block.words.address or 0) // 4
    is_whole = not start and len(words) >= 1024 and is_ring_size(len(words))
    ring = (
        place_ring(builder, words.region(0), None, None) if is_whole else place_excerpt(builder, words, start)
    )
    values, listed = dwords_of(ring.data), Span(start, start + len(words))
    ordered = in_fence_order(values, len(words)) if is_whole else None
    if is_whole:
        order = "in the order of their fences" if ordered else "by offset, which is not the order in time"
        builder.guessed.append(
            f"The whole ring is listed with no pointers. Its jobs are shown {order}, "
            "and the IBs of finished jobs may have been overwritten."
        )
    spans = with_overdue_fence(values, ordered or jobs(values, listed) or [listed], builder.overdue_fences)
    add_jobs(builder, ring, spans, pool, None, in_time_order=bool(ordered) or not is_whole, size_stated=False)


def _add_columnless(builder: CaptureBuilder, pieces: list[Words]) -> None:
    if not pieces:
        return
    regions = [builder.place(words) for words in pieces]
    buffers = [
        Buffer(region.address, region.size_dwords, level_known=False, size_stated=False, after_gap=number > 0)
        for number, region in enumerate(regions)
    ]
    builder.submits.append(Submit(tuple(buffers), tuple(regions), queue_known=False, fragment=True))
    builder.missing.append("The paste has lost umr's address column, so many packet bodies are unknown.")
