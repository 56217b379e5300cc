"""Take the raw column out of Mesa's text. The text beside it serves only to find damage and structure."""

import re
from dataclasses import dataclass, field

from preddbg.capture.clues import ClueKind
from preddbg.capture.memory import ADDRESS_MASK
from preddbg.capture.model import Level
from preddbg.capture.source import LabelKind
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.text import GAP
from preddbg.formats.walk import IbCall, call_at, is_known_header
from preddbg.formats.words import Words
from preddbg.pm4.header import opcode_of, size_dwords
from preddbg.pm4.opcodes import Op

HEADER_TEXT = (
    r"[A-Z][A-Z0-9_]{2,60}+(?: 0x\w{1,2})?(?:\([\w=]{1,30}\)){0,4}:|NOP \(type 2\)|Unknown packet type"
)
BANNER = re.compile(r"--------- (.{1,300}?) (begin|end)(?: --? (\w{1,20})| \(dw = (\d{1,9})\))? -----")
FIRST_WORDS = re.compile(rf"(?<!\w)[cC][0-9a-fA-F]{{7}}[ \t]++(?:{HEADER_TEXT})[ \t]*+$", re.MULTILINE)
# What these match is kept in the Source, so they take Mesa's words and no other output on the same line.
_VALUE = r"[\w.+-]++(?: \(0[xX]\w++\))?"
_NAMED = rf"(?:\[\w\] ?)?(?:[A-Z][A-Z0-9_]*+|\(FULL ADDRESS\)) <- (?:[A-Z0-9_]++ = )?{_VALUE}"
_DWORD = re.compile(
    rf"\s*+([0-9a-fA-F]{{8}})(?:\s++(?:({HEADER_TEXT})|{_NAMED}|\((?:data|unused|reserved)\))?|$)"
)
_REGISTER_FIELD = re.compile(rf" {{12}} *+[A-Z][A-Z0-9_]*+ = {_VALUE}")
_PACKET_NOTE = re.compile(
    rf" *+(?:{_NAMED}(?: invalid| out of bounds| used after free)?|Trace point ID: \d++|\?{{8}}"
    r"|(?:!!!!! )?This (?:is the (?:last|first) )?trace point (?:that )?was (?:NOT )?(?:been )?reached"
    r" by the CP)"
)
_ANNOTATION = re.compile(r"(?:vk)?(?:Cmd|Draw|Dispatch)\w{0,80}:")  # RADV names the Vulkan command
_CHUNK = re.compile(r"----- (?:Next .{1,40} Chunk|\w{1,20} next chunk) -----")
_BUFFER_ROW = re.compile(r"\d{1,12}\s+0x([0-9A-Fa-f]{1,16})\s+0x([0-9A-Fa-f]{1,16})(?:\s|$)")
_TRACE_POINT = re.compile(r"Trace point ID: (\d{1,9})")
_FIELD = re.compile(r"\s*+\w{8}\s++(?:\[\w\] ?)?(\w+) <-")
_BODY_LINE = re.compile(r"\s*+\w{8}\s*+(?:$|\(|.* <- )")
_BAD_ADDRESS = (" invalid", " out of bounds", " used after free")
_MAX_DEPTH = 8
_DASHES = "-" * 18

# Where a named dword lies in its packet. Only these can be placed when lines around them were dropped.
_FIELD_INDEX = {
    "PRED_BOOL": 1,
    "IB_BASE_LO": 1,
    "IB_BASE_HI": 2,
    "IB_CONTROL": 3,
    "COMPUTE_DISPATCH_INITIATOR": -1,
    "VGT_DRAW_INITIATOR": -1,
}


@dataclass(slots=True)
class Piece:
    """Dwords that follow each other in memory."""

    words: Words
    level: Level
    after_gap: bool = False
    is_cut: bool = False  # the text stops before the buffer does
    call: IbCall | None = None  # the packet that reaches it; without one the submit runs it


@dataclass(slots=True)
class Section:
    """The text between two banners, or a paste that has none."""

    name: str = ""
    engine: str = ""
    has_banner: bool = False
    in_ddebug: bool = False
    first_dword: int | None = None  # where it starts in its IB, as the banners state
    end_dword: int | None = None
    pieces: list[Piece] = field(default_factory=list)
    trace_points: list[int] = field(default_factory=list)
    after_gap: bool = False  # lines are left out between it and the section before
    is_cut: bool = True
    mapped: list[tuple[int, int]] | None = None  # the buffer list that follows it

    @property
    def is_pm4(self) -> bool:
        if self.engine:
            return self.engine in ("GFX", "COMPUTE")
        return self.name.upper() not in ("SDMA", "DMA")


@dataclass(slots=True)
class _Level:
    piece: Piece | None = None
    call: IbCall | None = None  # reaches the next piece
    after_gap: bool = False


class SectionReader:
    """Follows the packets as Mesa saw them. That is how dropped lines show."""

    def __init__(self, builder: CaptureBuilder) -> None:
        self.sections: list[Section] = []
        self.stray_lines = 0  # of dwords that belong to no packet
        self._builder = builder
        self._section: Section | None = None
        self._levels = [_Level()]
        self._in_ddebug = False
        self._gap_outside = False
        self._packet: list[str] = []  # the lines of the open packet, whose dwords end `_words`
        self._words = Words()
        self._overread = False
        self._missed_a_point = False
        self._last_call: IbCall | None = None
        self._annotations: list[str] = []
        self._buffer_list: list[tuple[int, int]] | None = None

    def read(self, dump: Dump) -> None:
        match_dword, match_field, keep = _DWORD.match, _REGISTER_FIELD.match, dump.excerpt.keep
        packet = self._packet
        for number, line in dump.lines():
            if match := match_dword(line):
                digits, header_text = match.groups()
                if header_text:
                    self._open_packet(int(digits, 16), number, line)
                    keep(number, match[0])
                elif packet:
                    keep(number, match[0])
                    self._words.values.append(int(digits, 16))
                    self._words.lines.append(number)
                    packet.append(line)
                    if line.endswith(_BAD_ADDRESS):
                        self._note_bad_address(line)
                elif self._section and self._section.is_pm4:
                    self.stray_lines += 1
                    self._gap()
            elif packet and (match := match_field(line)):
                keep(number, match[0])
            elif self._section and self._section.is_pm4 and FIRST_WORDS.search(line):
                self._builder.leave_out(dump, number)  # other output ran into a header's line
                self._gap()
            else:
                keep(number, self._note(line))
        self._close_section(ended=self._in_ddebug)

    def _open_packet(self, header: int, number: int, line: str) -> None:
        self._close_packet()
        if self._section is None:
            self._open_section(Section())
        assert self._section
        if not self._section.is_pm4:
            return
        level = self._levels[-1]
        if level.piece is None:
            words = self._builder.new_words(level.call.address if level.call else None)
            depth = Level.IB1 if len(self._levels) == 1 else Level.IB2
            level.piece = Piece(words, depth, level.after_gap, call=level.call)
            self._section.pieces.append(level.piece)
            self._levels[-1] = _Level(level.piece)
        words = self._words = level.piece.words
        if self._annotations:
            words.labels += ((len(words), LabelKind.SET, text) for text in self._annotations)
            self._annotations.clear()
        words.append(header, number)
        self._packet.append(line)

    def _close_packet(self, *, cut: bool = False) -> None:
        """`cut` says that the text may stop anywhere here, so the lines so far are the packet's first."""
        if not self._packet:
            return
        words, printed = self._words, len(self._packet)
        start = len(words.values) - printed
        header = words.values[start]
        # Mesa steps over any other type of header as if it were one dword.
        size = size_dwords(header) if header >> 30 == 3 else 1
        damaged = printed != size and self._mend(start, size, cut)
        self._packet.clear()
        self._overread = False
        self._last_call = call_at(words.values, start) if size == 4 and all(words.lines[start:]) else None
        if self._last_call and self._last_call.is_chain:
            self._levels[-1] = _Level(call=self._last_call)
        elif damaged:
            self._gap()

    def _mend(self, start: int, size: int, cut: bool) -> bool:
        """Give a packet its stated size, and tell whether whole packets may be missing after it."""
        words = self._words
        body = [index for index, line in enumerate(self._packet) if index and _BODY_LINE.match(line)]
        if 1 < size == len(body) + 1:  # the other lines are stray output that starts like a dword
            self._rebuild(start, size, dict(enumerate(body, 1)))
            return False
        if len(self._packet) > size:
            # A decoder with the wrong layout reads on into the next packet.
            if self._overread or is_known_header(words.values[start + size]):
                return False
            self.stray_lines += len(self._packet) - size
            words.resize(start + size)
            return True
        placed = {}
        for printed, line in enumerate(self._packet[1:], 1):
            index = _FIELD_INDEX.get(match[1]) if (match := _FIELD.match(line)) else None
            if index is not None and 0 < abs(index) < size:
                placed[index % size] = printed
        if cut and all(index == printed for index, printed in placed.items()):
            placed = {index: index for index in range(1, len(self._packet))}
        self._rebuild(start, size, placed)
        return True

    def _rebuild(self, start: int, size: int, placed: dict[int, int]) -> None:
        """Keep only some printed dwords of a packet: `placed` maps their index to where they were printed."""
        words = self._words
        known = [(index, words.values[start + at], words.lines[start + at]) for index, at in placed.items()]
        words.resize(start + 1)
        self._builder.grow(words, start + size)
        for index, value, line in known:
            words.put(start + index, value, line)

    def _gap(self) -> None:
        self._close_packet(cut=True)
        for level in self._levels:
            if level.piece:
                level.piece.is_cut = True
        self._levels = [_Level(after_gap=True) for _ in self._levels]

    def _note_bad_address(self, line: str) -> None:
        finding = next(each for each in _BAD_ADDRESS if line.endswith(each))
        start = len(self._words) - len(self._packet)
        self._words.labels.append((start, LabelKind.BAD_ADDRESS, finding.strip()))

    def _note(self, line: str) -> str:
        """Take a line that has no dword, and give the part of it that is Mesa's."""
        note = _PACKET_NOTE.match(line) if self._packet else None
        kept = note[0] if note else ""
        line = line.strip()
        if "---" in line and (marker := self._structure(line)):
            return f"{_DASHES} {marker} {_DASHES}"
        if line.endswith(_BAD_ADDRESS) and self._packet:
            self._note_bad_address(line)
        elif GAP.match(line):
            self._gap()
            self._gap_outside = self._section is None and bool(self.sections)
            self._buffer_list = None
            kept = "..." if self._section else ""
        elif "<-" in line or not line:
            pass
        elif line.startswith("????????"):
            # The packet runs past the end of its buffer, which is a fault of the stream and not of the text.
            self._packet.clear()
            self._close_section(ended=True)
        elif "trace point" in line and self._packet:
            self._note_trace_point(line)
        elif (point := _TRACE_POINT.match(line)) and self._section and len(self._levels) == 1:
            self._section.trace_points.append(int(point[1]))
        elif "count in header too low" in line:
            self._overread = True
        elif line.startswith(("Command:", "Driver vendor:", "Context Log:")):
            self._close_section(ended=True)
            self._in_ddebug = True
        elif line.startswith("Buffer list (in units of pages"):
            self._buffer_list = []
        elif self._buffer_list is not None:
            self._buffer_list_line(line, self._buffer_list)
        elif _ANNOTATION.fullmatch(line) and self._section and self._section.is_pm4:
            self._annotations.append(line[:-1])
            kept = line
        return kept

    def _note_trace_point(self, line: str) -> None:
        """Keep the last point that was reached, and the first of each run of points that were not."""
        start, was_missed = len(self._words) - len(self._packet), self._missed_a_point
        self._missed_a_point = "NOT" in line
        if "last trace point" in line:
            self._words.clues.append((start, ClueKind.TRACE_REACHED))
        elif self._missed_a_point and not was_missed:
            self._words.clues.append((start, ClueKind.TRACE_MISSED))

    def _buffer_list_line(self, line: str, rows: list[tuple[int, int]]) -> None:
        if row := _BUFFER_ROW.match(line):
            first, end = (int(page, 16) << 12 for page in row.groups())
            rows.append((first & ADDRESS_MASK, min(max(end - first, 0), ADDRESS_MASK)))
        elif line.startswith("Note:"):  # only a list that reaches its end is full
            if self.sections and rows:
                self.sections[-1].mapped = rows
            self._buffer_list = None

    def _structure(self, line: str) -> str:
        """Take a banner or marker, and give its words. Give nothing if the line is neither."""
        if "nested begin" in line:
            self._close_packet()
            if len(self._levels) == _MAX_DEPTH:
                self._gap()
            else:
                self._levels.append(_Level(call=self._last_call, after_gap=self._last_call is None))
            self._last_call = None
            return "nested begin"
        if "nested end" in line:
            self._close_packet()
            if len(self._levels) > 1:
                self._levels.pop()
            elif self._section and self._section.pieces:  # the text began, or resumed, inside an IB2
                self._section.pieces[-1].level = Level.IB2
                self._levels = [_Level()]
            return "nested end"
        if _CHUNK.search(line):
            self._next_chunk()
            return "next chunk"
        if banner := BANNER.search(line):
            name = "File" if re.search(r"[/\\]", banner[1]) else banner[1]  # ac_ib_parser prints a path
            self._banner(name, banner[2] == "begin", banner[3] or "", int(banner[4]) if banner[4] else None)
            return name + line[banner.end(1) : banner.end()].rstrip("- ")
        return ""

    def _next_chunk(self) -> None:
        if len(self._packet) == 4 and opcode_of(self._words.values[-4]) == Op.INDIRECT_BUFFER:
            call = call_at(self._words.values, len(self._words) - 4)
            # radeonsi fills in a chain's size only when it finishes the next chunk.
            if call and not (call.is_chain and call.size_dwords):
                self._words.put(len(self._words) - 1, 0, 0)
        self._close_packet()
        self._levels[-1].piece = None

    def _banner(self, name: str, begins: bool, engine: str, dword: int | None) -> None:
        if begins:
            # radeonsi leaves the end banner out in normal use.
            self._close_section(ended=bool(self._section and self._section.has_banner))
            self._open_section(Section(name, engine, has_banner=True, first_dword=dword))
        elif self._section:
            self._section.end_dword = dword
            self._close_section(ended=True)

    def _open_section(self, section: Section) -> None:
        self._builder.count_piece()
        section.in_ddebug, section.after_gap = self._in_ddebug, self._gap_outside
        self._gap_outside = False
        self.sections.append(section)
        self._section, self._levels, self._last_call = section, [_Level()], None
        self._missed_a_point = False
        self._annotations.clear()

    def _close_section(self, *, ended: bool = False) -> None:
        self._close_packet(cut=not ended)
        if self._section:
            self._section.is_cut = not ended or self._levels[0].after_gap
            if not ended:
                self._gap()
        self._section = None
