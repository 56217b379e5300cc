"""The Capture in the making. The readers of all files that are opened together add to one."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from preddbg.capture.clues import Clue, ClueKind
from preddbg.capture.memory import ADDRESS_MASK, UNPLACED, Region
from preddbg.capture.model import Capture, PacketAddress, RegisterHint, Report, Ring, Submit
from preddbg.capture.source import Label, Source
from preddbg.decorations import without_label
from preddbg.errors import PreddbgError
from preddbg.formats.device import Device, choose_chip
from preddbg.formats.dump import Dump, Excerpt
from preddbg.formats.limits import MAX_REGIONS, MAX_UNPRINTED_DWORDS
from preddbg.formats.words import Words
from preddbg.plain_text import counted
from preddbg.pm4.chip_table import named_over
from preddbg.pm4.chips import Chip

_MAX_SENTENCES = 12  # of each kind: the report is read at a glance


@dataclass(slots=True)
class CaptureBuilder:
    """Collects the submits, marks, source lines and report that readers find, and makes the Capture."""

    base: int | None = None  # the user's address for the first buffer that has none
    keep_log: bool = False  # the Source is the whole text, and not only what readers use
    submits: list[Submit] = field(default_factory=list)
    device: Device = field(default_factory=Device)
    driver: str = ""
    ring: Ring | None = None
    stopped_at: PacketAddress | None = None
    clues: list[Clue] = field(default_factory=list)
    page_fault: int | None = None
    overwritten: list[PacketAddress] = field(default_factory=list)
    overdue_fences: list[int] = field(default_factory=list)  # by the kernel's log
    read: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    left_out: dict[str, list[int]] = field(default_factory=dict)  # lines, by the file's name
    _labels: list[Label] = field(default_factory=list)
    _hints: list[RegisterHint] = field(default_factory=list)
    _omissions: list[PacketAddress] = field(default_factory=list)
    _quoted: list[Callable[[], str]] = field(default_factory=list)  # each gives one file's part of the Source
    _last_line: int = 0
    _next_unplaced: int = UNPLACED
    _piece_count: int = 0
    _unprinted_dwords: int = 0

    def quote(self, dump: Dump, first_words: re.Pattern[str] | None = None) -> Dump:
        """Give a dump its lines in the Source. Its reader says what to keep of them, through `excerpt`.

        `first_words` start a line of the format, so whatever precedes them is a label to remove.
        """
        if not dump.text:
            return dump
        first_line = self._last_line + 1
        self._last_line += dump.text.count("\n") + 1
        dump = replace(dump, lines_before=first_line - 1, excerpt=Excerpt(first_line))
        kept = partial(str, dump.text) if self.keep_log else partial(dump.excerpt.text, self._last_line)
        self._quoted.append(kept)
        if first_words is None:
            return dump
        text, jumps = without_label(dump.text.replace("\t", " "), first_words)
        return replace(dump, text=text, jumps=dump.jumps | jumps)

    def leave_out(self, dump: Dump, line: int) -> None:
        """Report a line that seems to hold dwords and is not read."""
        self.left_out.setdefault(dump.name, []).append(line - dump.lines_before)

    def new_words(self, address: int | None = None, vmid: int | None = None) -> Words:
        self.count_piece()
        return Words(address, vmid)

    def count_piece(self) -> None:
        self._piece_count += 1
        if self._piece_count > MAX_REGIONS:
            raise PreddbgError(f"the dump is in more than the limit of {MAX_REGIONS:,} pieces")

    def imply(self, size_dwords: int) -> None:
        """Account for dwords that a text claims without printing them, before room is made for them."""
        self._unprinted_dwords += max(size_dwords, 0)
        if self._unprinted_dwords > MAX_UNPRINTED_DWORDS:
            raise PreddbgError(
                f"the text implies over the limit of {MAX_UNPRINTED_DWORDS:,} dwords without printing them"
            )

    def grow(self, words: Words, size_dwords: int) -> None:
        """Add unknown dwords up to this size."""
        if size_dwords > len(words):
            self.imply(size_dwords - len(words))
            words.resize(size_dwords)

    def unplaced(self, size_dwords: int) -> int:
        """Find room for dwords with no GPU address. Neighbours never touch, so none runs into the next."""
        address = self._next_unplaced
        self._next_unplaced += (4 * size_dwords + 0x1FFF) & ~0xFFF
        return address

    def note_page_fault(self, address: int, witness: str) -> None:
        self.page_fault = address & ADDRESS_MASK
        self.read.append(f"The {witness} saw a page fault at {self.page_fault:#x}.")

    def take_base(self) -> int | None:
        base, self.base = self.base, None
        return base

    def place(self, words: Words) -> Region:
        """Make a region for the submit that is added next, and keep its marks."""
        address = self.take_base() if words.address is None else words.address
        if address is None:
            address = self.unplaced(len(words))
        submit = len(self.submits)
        self._labels += (Label(submit, address + 4 * at, kind, text) for at, kind, text in words.labels)
        self._hints += (RegisterHint(submit, address + 4 * at, reg) for at, reg in words.registers.items())
        self._omissions += (PacketAddress(submit, address + 4 * at) for at in words.omissions)
        for at, kind in words.clues:
            self.clues.append(Clue(kind, submit, address + 4 * at))
            if kind is ClueKind.TRACE_REACHED:
                self.stopped_at = PacketAddress(submit, address + 4 * at)
        return words.region(address)

    def capture(self, name: str, format_name: str, chip: Chip | None) -> Capture:
        regions = [region for submit in self.submits for region in submit.memory]
        stated, chip_notes = choose_chip(self.device, self.submits)
        if chip is not None:
            chip_notes = []
        texts = [text() for text in self._quoted]
        return Capture(
            stated if chip is None else named_over(chip, stated),
            tuple(self.submits),
            name,
            format_name,
            driver=self.driver,
            ring=self.ring,
            stopped_at=self.stopped_at,
            clues=tuple(self.clues),
            page_fault=self.page_fault,
            overwritten=tuple(self.overwritten),
            source=Source("\n".join(texts)) if texts else None,
            labels=tuple(self._labels),
            register_hints=tuple(self._hints),
            omissions=tuple(self._omissions),
            report=Report(
                _brief(self.read),
                _brief([*chip_notes, *self.guessed]),
                _brief([*self._gaps(regions), *self.missing]),
            ),
        )

    def _gaps(self, regions: list[Region]) -> Iterable[str]:
        for name, lines in self.left_out.items():
            yield (
                f"Left out: {counted(len(lines), 'line')} of {name} with dwords that could not be placed, "
                f"from line {lines[0]:,}."
            )
        ring_address = self.ring and self.ring.address
        overwritten = {each.address for each in self.overwritten}
        holes = [
            (start, end)
            for region in regions
            for start, end in region.unknown
            if region.address != ring_address and region.address + 4 * start not in overwritten
        ]
        if holes:
            yield f"The text leaves {counted(sum(end - start for start, end in holes), 'dword')} unknown."
        if gaps := sum(buffer.after_gap for submit in self.submits for buffer in submit.buffers):
            yield f"The stream has {counted(gaps, 'gap')}, where an unknown number of dwords is left out."


def _brief(sentences: list[str]) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys(sentences))
    if len(distinct) <= _MAX_SENTENCES:
        return distinct
    return (*distinct[:_MAX_SENTENCES], f"And {len(distinct) - _MAX_SENTENCES:,} more like these.")
