"""The journal: a folder in which the hook writes a few files for each submit.

Each submit stands alone, so that old ones can be deleted and a file that is cut off spoils no other. Its
files are named `TIME-PROCESS.SUFFIX`, where TIME is nanoseconds on the monotonic clock and SUFFIX is an
`Entry`. A `sent` file is a heading, spans and a checksum. A `done` file has no heading. The others are empty.
The checksum is the sum of the dwords before it, plus their size in bytes: after a lock-up a file can have
its full length and yet hold zeros.
"""

import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass
from enum import IntEnum, IntFlag, StrEnum, auto
from pathlib import Path
from typing import NamedTuple

import numpy as np

from preddbg.capture.memory import UNPLACED
from preddbg.capture.model import Queue
from preddbg.formats.limits import MIB

JOURNAL_VERSION = 1
FOLDER_VARIABLE = "PREDDBG_JOURNAL"
OPTIONS_VARIABLE = "PREDDBG_JOURNAL_OPTIONS"
LOCK_NAME = "recording"  # the hook records only while this file is locked
WAIT_MS = 500  # for one submit to finish
MAX_TAKEN_BYTES = 64 * MIB  # of one submit's packets, and as much again of its memory

# As `struct heading` and `struct span` in hook/hook.h.
_HEADING = struct.Struct("<Q10I")
_SPAN = struct.Struct("<QQIHH")
_CHECKSUM = struct.Struct("<Q")
_QUEUES = {0: Queue.GFX, 1: Queue.COMPUTE}  # by AMDGPU_HW_IP_*
_MAX_FILE_BYTES = 4 * MAX_TAKEN_BYTES


class Option(IntFlag):
    NO_WAIT = auto()
    SYNC = auto()
    LEAVE_VRAM = auto()


class Entry(StrEnum):
    """The files of one submit."""

    SENT = auto()  # its packets and memory, written before the kernel gets it
    DONE = auto()  # its memory once it had finished, with nothing else running meanwhile
    LATE = auto()  # it finished, but the program or another submit may have changed its memory meanwhile
    OVERDUE = auto()  # it was still running after WAIT_MS
    FAILED = auto()  # its fence gave an error, as after a reset of the GPU


class Note(StrEnum):
    """Empty files that say what the hook met."""

    AMDGPU = "saw-amdgpu"
    RADEON = "saw-radeon"
    USER_QUEUES = "saw-user-queues"
    STOPPED = "stopped-"  # and the errno


class SpanKind(IntEnum):
    SUBMITTED = auto()  # an IB as the kernel was given it
    PACKETS = auto()  # an IB, and its contents follow
    MEMORY = auto()  # what packets name, and its contents follow
    UNREADABLE = auto()  # either of those, with no contents
    UNSETTLED = auto()  # what packets name, not read because it could still change
    COUNTERS = auto()  # where counter dumps go
    WRITTEN = auto()  # where any packet writes
    AWAITED = auto()  # a word that it waits for, which someone else had yet to write
    GENERATED = auto()  # an IB that was different once the submit had finished


class Span(NamedTuple):
    kind: SpanKind
    address: int
    size_bytes: int
    data: bytes = b""
    queue: Queue = Queue.GFX  # of a submitted IB, as are the flags
    flags: int = 0


class Hardware(NamedTuple):
    """What the kernel says of the GPU."""

    family: int
    revision: int
    major: int
    minor: int
    db_count: int
    db_mask: int
    pfp_feature: int
    me_feature: int


class Name(NamedTuple):
    """Names a submit, and sorts in the order of sending."""

    sent_ns: int
    process: int

    def file(self, entry: Entry) -> str:
        return f"{self.sent_ns}-{self.process}.{entry}"


@dataclass(frozen=True, slots=True)
class JournalSubmit:
    """All that the journal holds of one submit."""

    device: tuple[int, int]  # one open() of the GPU, as the process and the time
    sequence: int  # counts that device's submits from 0
    hardware: Hardware
    entries: frozenset[Entry]
    before: tuple[Span, ...]
    after: tuple[Span, ...]


_ENTRY_NAME = re.compile(rf"(0|[1-9][0-9]*)-(0|[1-9][0-9]*)\.({'|'.join(Entry)})")
_NOTE_NAME = re.compile(rf"({'|'.join(Note)}|{LOCK_NAME})([0-9]{{0,4}})")


@dataclass(frozen=True, slots=True)
class Listing:
    """The journal's files at one moment."""

    submits: dict[Name, set[Entry]]  # oldest first
    notes: dict[str, int]  # each with its number, or 0
    files: list[str]  # all of the above, and nothing that is not the journal's

    @property
    def why_stopped(self) -> str:
        """Say why the hook gave up, if it did."""
        error = self.notes.get(Note.STOPPED)
        return "" if error is None else f"Recording stopped: {os.strerror(error)}."


def list_journal(folder: Path) -> Listing:
    submits: defaultdict[Name, set[Entry]] = defaultdict(set)
    notes, files = {}, []
    for file in os.listdir(folder):  # noqa: PTH208 (this runs several times a second)
        if found := _ENTRY_NAME.fullmatch(file):
            submits[Name(int(found[1]), int(found[2]))].add(Entry(found[3]))
        elif found := _NOTE_NAME.fullmatch(file):
            notes[found[1]] = int(found[2] or 0)
        else:
            continue
        files.append(file)
    return Listing(dict(sorted(submits.items())), notes, files)


def has_finished(entries: Set[Entry]) -> bool:
    return Entry.DONE in entries or Entry.LATE in entries


def has_hung(entries: Set[Entry]) -> bool:
    return (Entry.OVERDUE in entries or Entry.FAILED in entries) and not has_finished(entries)


def first_hung(listing: Listing) -> Name | None:
    """The submit that is kept however many follow it."""
    hung = (name for name, entries in listing.submits.items() if Entry.SENT in entries and has_hung(entries))
    return next(hung, None)


class _DamagedError(Exception):
    """A file of the journal is cut off, or is not as the hook wrote it."""


def read_submit(folder: Path, name: Name, entries: set[Entry]) -> JournalSubmit | None:
    """Return None if the submit's packets are damaged or gone. Damaged memory from after it is left out."""
    try:
        body = _checked(folder / name.file(Entry.SENT))
        if len(body) < _HEADING.size:
            return None
        opened_ns, version, sequence, *hardware = _HEADING.unpack_from(body)
        before = tuple(_spans(body[_HEADING.size :]))
    except _DamagedError:
        return None
    if version != JOURNAL_VERSION or not any(span.kind is SpanKind.SUBMITTED for span in before):
        return None
    try:
        after = tuple(_spans(_checked(folder / name.file(Entry.DONE)))) if Entry.DONE in entries else ()
    except _DamagedError:
        after = ()
    return JournalSubmit(
        device=(name.process, opened_ns),
        sequence=sequence,
        hardware=Hardware(*hardware),
        entries=frozenset(entries),
        before=before,
        after=after,
    )


def _checked(path: Path) -> memoryview:
    """Read a file, less its checksum."""
    try:
        if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
            raise _DamagedError
        data = memoryview(path.read_bytes())
    except FileNotFoundError:  # the kernel refused it just now
        raise _DamagedError from None
    if len(data) < _CHECKSUM.size or len(data) % 4:
        raise _DamagedError
    body = data[: -_CHECKSUM.size]
    checksum = len(body) + int(np.frombuffer(body, "<u4").sum(dtype=np.uint64))
    if _CHECKSUM.unpack_from(data, len(body)) != (checksum,):
        raise _DamagedError
    return body


def _spans(body: memoryview) -> Iterator[Span]:
    position = 0
    while position < len(body):
        try:
            address, size_bytes, number, ip, flags = _SPAN.unpack_from(body, position)
            kind = SpanKind(number)
            queue = _QUEUES[ip]
        except (struct.error, ValueError, KeyError):
            raise _DamagedError from None
        start = position + _SPAN.size
        position = start + (size_bytes if kind in (SpanKind.PACKETS, SpanKind.MEMORY) else 0)
        if position > len(body) or address + size_bytes > UNPLACED or (address | size_bytes) % 4:
            raise _DamagedError
        yield Span(kind, address, size_bytes, data=bytes(body[start:position]), queue=queue, flags=flags)
