"""PAL's text dumps of command buffers (CmdBufDumpFormat 0)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from preddbg.capture.memory import ADDRESS_MASK, Region
from preddbg.capture.model import Buffer, Queue, Submit
from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.streams import Stream, lay_out
from preddbg.formats.text import GAP
from preddbg.formats.walk import packets
from preddbg.formats.words import Words
from preddbg.plain_text import counted
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import DISPATCH_OPS, Op

_SECTION = re.compile(r"# (Universal|Compute|DMA) Queue --?(?: (\w{1,20}))? Command length = (\d{1,9})")
_IB2 = re.compile(r"# IB2 --? Command Length: (\d{1,9}) --? IB2 GPU VA: (?:0[xX])?([0-9A-Fa-f]{1,16})")
_FIRST_WORDS = re.compile(
    r"#\s(?:(?:Universal|Compute|DMA)\sQueue|IB2)\s--?\s(?:\w{1,20}\s)?Command\s[lL]ength"
)
_DWORD = re.compile(r"\s*+(?:0[xX])?([0-9a-fA-F]{8})\s*(?=$|//|/\*|[#;])")
_SOME_DWORD = re.compile(r"0[xX][0-9a-fA-F]{8}\b")
_CONSTANT_ENGINE_OPS = {
    *(Op.LOAD_CONST_RAM, Op.WRITE_CONST_RAM, Op.DUMP_CONST_RAM),
    *(Op.INCREMENT_CE_COUNTER, Op.WAIT_ON_DE_COUNTER_DIFF, Op.INDIRECT_BUFFER_CONST),
}


@dataclass(slots=True)
class _Section:
    name: str
    queue: Queue | None  # None for SDMA
    size_dwords: int
    pieces: list[Words]  # a gap parts them
    is_ib2: bool = False

    @property
    def is_whole(self) -> bool:
        return len(self.pieces[0]) == self.size_dwords


def detects(dump: Dump) -> bool:
    return bool(_FIRST_WORDS.search(dump.text))


def read(dumps: Sequence[Dump], builder: CaptureBuilder) -> None:
    before = len(builder.submits)
    has_sdma = False
    for dump in dumps:
        sections = _sections(builder.quote(dump, _FIRST_WORDS), builder)
        has_sdma |= any(section.queue is None for section in sections)
        _add(builder, [section for section in sections if section.queue and any(map(len, section.pieces))])
    if len(builder.submits) == before:
        cause = "only DMA queue commands, which are SDMA and not PM4" if has_sdma else "no packets"
        raise dumps[0].error(f"this PAL dump holds {cause}")
    builder.driver = "PAL"
    builder.read.append(f"PAL text: {counted(len(builder.submits) - before, 'submit')}.")
    if has_sdma:
        builder.missing.append("The DMA queue's commands are not PM4, and are left out.")


def _sections(dump: Dump, builder: CaptureBuilder) -> list[_Section]:
    sections: list[_Section] = []
    for number, line in dump.lines():
        if sections and (match := _DWORD.match(line)):
            sections[-1].pieces[-1].append(int(match[1], 16), number)
        elif match := _SECTION.search(line):
            queue = {"Universal": Queue.GFX, "Compute": Queue.COMPUTE}.get(match[1])
            engine = match[2] or ""
            queue = queue and {"CE": Queue.CONSTANT, "ACE": Queue.COMPUTE}.get(engine, queue)
            sections.append(
                _Section(f"{match[1]} {engine}".strip(), queue, int(match[3]), [builder.new_words()])
            )
        elif match := _IB2.search(line):
            words = builder.new_words(int(match[2], 16) & ADDRESS_MASK & ~3)
            sections.append(_Section("IB2", Queue.GFX, int(match[1]), [words], is_ib2=True))
        elif sections and GAP.match(line) and not sections[-1].is_whole:
            sections[-1].pieces.append(builder.new_words())
        elif _SOME_DWORD.search(line) and (not sections or not sections[-1].is_whole):
            if sections:
                sections[-1].pieces.append(builder.new_words())
            if sections or _DWORD.match(line):
                builder.leave_out(dump, number)
        if match:
            dump.excerpt.keep(number, match[0])
    for section in sections:
        _settle(section, builder)
    return sections


def _settle(section: _Section, builder: CaptureBuilder) -> None:
    """Hold a section against its heading."""
    size_dwords = sum(map(len, section.pieces))
    first = section.pieces[0]
    if size_dwords == section.size_dwords:  # so what looked like a gap was other output
        for words in section.pieces[1:]:
            first.values += words.values
            first.lines += words.lines
        del section.pieces[1:]
    else:
        size = counted(size_dwords, "dword")
        builder.missing.append(f"{section.name} has {size}, and its heading states {section.size_dwords:,}.")
    # At submit time PAL heads any second stream CE, a ganged compute stream too (queue.cpp).
    if section.queue is Queue.CONSTANT:
        opcodes = {opcode_of(first.values[index]) for index in packets(first.values, 0, len(first))}
        if opcodes & DISPATCH_OPS or (opcodes - {Op.NOP, None} and not opcodes & _CONSTANT_ENGINE_OPS):
            section.queue = Queue.COMPUTE


def _add(builder: CaptureBuilder, sections: list[_Section]) -> None:
    """Add one submit for each queue of a file."""
    ib2s = [section for section in sections if section.is_ib2 and len(section.pieces[0])]
    streams = [section for section in sections if not section.is_ib2]
    if not streams:
        streams, ib2s = ib2s, []
    for queue in (Queue.CONSTANT, Queue.COMPUTE, Queue.GFX):
        buffers: list[Buffer] = []
        regions: list[Region] = []
        own = [section for section in streams if section.queue is queue]
        after_gap = False
        for section in own:
            for number, words in enumerate(section.pieces):
                after_gap |= number > 0
                stream = Stream(words.region(0), section.name, words.address, section.is_whole, after_gap)
                if len(words):
                    buffer, memory = lay_out(builder, stream, start=0 if number == 0 else None)
                    buffers += [replace(each, level_known=not section.is_ib2) for each in buffer]
                    regions += memory
            after_gap = not section.is_whole
        if buffers:
            regions += (builder.place(section.pieces[0]) for section in ib2s)
            # Only a dump made at submit time has the queue's preamble, and so the start of the submit.
            fragment = not own[0].name.endswith("QueueContext")
            builder.submits.append(Submit(tuple(buffers), tuple(regions), queue, fragment=fragment))
