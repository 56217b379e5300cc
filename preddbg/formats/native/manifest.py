"""The shape of capture.json, which docs/capture-format.md describes."""

import itertools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct, field

from preddbg.capture.clues import Clue
from preddbg.capture.inputs import (
    Arrival,
    Disabled,
    DrawInput,
    DwordEdit,
    Insertion,
    ShaderWrite,
    StreamOut,
    WordEdit,
)
from preddbg.capture.memory import Moment
from preddbg.capture.model import Buffer, PacketAddress, Queue, RegisterHint, Report, Ring
from preddbg.capture.saved import Saved
from preddbg.capture.script import Script
from preddbg.capture.source import Call, Label, Symbol
from preddbg.errors import PreddbgError
from preddbg.formats.limits import MAX_DBS, MAX_MANIFEST_RECORDS, MAX_MANIFEST_VALUES, MAX_SUBMITS, MIB
from preddbg.formats.native.entries import (
    Address,
    Count,
    Hex,
    R,
    decode_hex,
    entry_type,
    plain_entry_type,
    strict_twin,
)
from preddbg.formats.native.plain_draws import plain_draws
from preddbg.formats.text import decode
from preddbg.progress import Progress, part, unwatched

MANIFEST_NAME = "capture.json"
NEWEST_VERSION = 2
_ADDRESSES_PER_REPORT = 2048
_DRAWS_PER_REPORT = 2048
_PLAIN_ADDRESS = re.compile("0x[0-9a-f]{1,12}").fullmatch

_Hook = Callable[[type, Any], Hex]

ArrivalEntry: Any = entry_type(Arrival)
BufferEntry: Any = entry_type(Buffer)
CallEntry: Any = entry_type(Call)
DisabledEntry: Any = entry_type(Disabled)
DwordEntry: Any = entry_type(DwordEdit)
InsertionEntry: Any = entry_type(Insertion)
LabelEntry: Any = entry_type(Label)
ClueEntry: Any = entry_type(Clue)
PacketAddressEntry: Any = entry_type(PacketAddress)
RegisterHintEntry: Any = entry_type(RegisterHint)
RingEntry: Any = entry_type(Ring)
SavedEntry: Any = plain_entry_type(Saved, without="edits")  # edits are spelled as inputs are
ShaderWriteEntry: Any = entry_type(ShaderWrite)
StreamOutEntry: Any = entry_type(StreamOut)
SymbolEntry: Any = entry_type(Symbol)
WordEntry: Any = entry_type(WordEdit)


class Entry(Struct, omit_defaults=True, gc=False):
    pass


class RegionEntry(Entry):
    va: Address
    file: str
    file_offset: Count | None = None  # with `bytes`, the part of the file to take
    bytes: Count | None = None
    vmid: Annotated[int, Meta(ge=0, le=255)] | None = None
    moment: Moment = Moment.BEFORE
    unknown: tuple[tuple[Count, Count], ...] = ()
    lines: str | None = None
    declared: bool = False
    note: str = ""


class RangeEntry(Entry):
    va: Address
    bytes: Count


class SubmitEntry(Entry):
    ibs: tuple[BufferEntry, ...]
    memory: tuple[RegionEntry, ...] = ()
    queue: Queue = Queue.GFX
    queue_known: bool = True
    fragment: bool = False
    mapped: tuple[RangeEntry, ...] | None = None
    unfinished: bool = False
    drains: bool = True
    ring: Count = 0


class DrawEntry(Entry):
    submit: Count
    packet: Address
    element: Count = 0
    run: Count | None = None
    samples: Count | None = None
    samples_per_db: Annotated[tuple[Count, ...], Meta(max_length=MAX_DBS)] | None = None
    streamout: tuple[StreamOutEntry, ...] | None = None


class InputsEntry(Entry):
    complete: bool = False
    draws: tuple[DrawEntry, ...] = ()
    shader_writes: tuple[ShaderWriteEntry, ...] = ()


class ChipEntry(Entry):
    """A key that is left out takes its value from the chip table."""

    chip: str | None = None
    gfx_level: str | None = None
    rb_count: Annotated[int, Meta(ge=1, le=MAX_DBS)] | None = None
    rb_mask: Hex | None = None
    gfx_level_guessed: bool = False
    rb_guessed: bool = False
    console: bool | None = None
    pfp_feature: Count | None = None
    me_feature: Count | None = None
    has_bool32: bool | None = None
    rb_mask_guessed: bool = False
    gfx_level_newer: bool = False
    gfx_levels_ruled_out: tuple[str, ...] = ()


class EditsEntry(Entry):
    draws: tuple[DrawEntry, ...] = ()
    shader_writes: tuple[ShaderWriteEntry, ...] = ()
    words: tuple[WordEntry, ...] = ()
    arrivals: tuple[ArrivalEntry, ...] = ()
    dwords: tuple[DwordEntry, ...] = ()
    disabled: tuple[DisabledEntry, ...] = ()
    insertions: tuple[InsertionEntry, ...] = ()
    chip: ChipEntry | None = None
    switches: dict[str, str] = {}


class SourceEntry(Entry):
    file: str
    is_script: bool = False
    draft: str | None = None


class Manifest(ChipEntry, kw_only=True):
    format: Annotated[int, Meta(ge=1)] | None = None
    about: str | None = None
    driver: str | None = None
    reader: str = "capture"
    submits: Annotated[tuple[SubmitEntry, ...], Meta(max_length=MAX_SUBMITS)]
    inputs: InputsEntry | None = None
    attached: tuple[RegionEntry, ...] = ()
    ring: RingEntry | None = None
    stopped_at: PacketAddressEntry | None = None
    clues: tuple[ClueEntry, ...] = ()
    page_fault: Address | None = None
    overwritten: tuple[PacketAddressEntry, ...] = ()
    source: SourceEntry | None = None
    calls: tuple[CallEntry, ...] = ()
    script_run: Script | None = None
    symbols: tuple[SymbolEntry, ...] = ()
    labels: tuple[LabelEntry, ...] = ()
    register_hints: tuple[RegisterHintEntry, ...] = ()
    omissions: tuple[PacketAddressEntry, ...] = ()
    assumes: tuple[str, ...] = ()
    report: Report = field(default_factory=Report)
    edits: EditsEntry | None = None
    saved: SavedEntry = field(default_factory=SavedEntry)


# Nearly every manifest decodes to this, which spares a search of its long lists for foreign keys.
# Its draws are decoded afterwards, some at a time, and the plain ones straight to DrawInput.
StrictManifest: Any = strict_twin(Manifest, inputs=strict_twin(InputsEntry, draws=tuple[Raw, ...]) | None)
_StrictDraws: Any = strict_twin(tuple[DrawEntry, ...])


class _Version(Struct):
    format: Annotated[int, Meta(ge=1)] = 1


def as_utf8(data: bytes) -> bytes:
    return decode(data).encode()


def encode(value: object, progress: Progress = unwatched) -> bytes:
    """`progress` is only a sign of life, given every few thousand addresses."""
    addresses = itertools.count(1)

    def spell(address: Any) -> str:
        if not next(addresses) % 4096:
            progress(0)
        return hex(address)

    return msgspec.json.encode(value, enc_hook=spell)


def decode_manifest(data: bytes, progress: Progress) -> Manifest:
    record_count = _count_records(data, part(progress, 0, 0.1))
    hook = _reporting_hook(record_count, part(progress, 0.1, 1))
    try:
        manifest = _decode_strictly_if_possible(data, hook, part(progress, 0.1, 1))
    except PreddbgError:
        _check_version(_decode(data, _Version, hook).format)  # a newer manifest may have any shape
        raise
    _check_version(manifest.format or 1)
    return manifest


def _decode_strictly_if_possible(data: bytes, hook: _Hook, progress: Progress) -> Manifest:
    with suppress(msgspec.DecodeError, RecursionError):
        manifest: Manifest = msgspec.json.decode(data, type=StrictManifest, dec_hook=hook)
        if manifest.inputs:
            manifest.inputs.draws = _strict_draws(manifest.inputs.draws, hook, progress)
        return manifest
    return _decode(data, Manifest, hook)


def _strict_draws(items: Sequence[Any], hook: _Hook, progress: Progress) -> tuple[Any, ...]:
    draws: list[DrawInput | DrawEntry] = []
    for start in range(0, len(items), _DRAWS_PER_REPORT):
        progress(start / len(items))
        array = b"[%s]" % b",".join(items[start : start + _DRAWS_PER_REPORT])
        draws += plain_draws(array) or msgspec.json.decode(array, type=_StrictDraws, dec_hook=hook)
    return tuple(draws)


def _reporting_hook(record_count: int, progress: Progress) -> _Hook:
    """Decode hex, and report progress on the way: nearly every record holds one address."""
    decoded = count(1)

    def hook(kind: type, given: Any) -> Hex:
        if (done := next(decoded)) % _ADDRESSES_PER_REPORT == 0:
            progress(min(done / record_count, 1))
        # The usual spelling of an address, which is most of a large manifest.
        if kind is Address and type(given) is str and _PLAIN_ADDRESS(given):
            return Address(given, 16)
        return decode_hex(kind, given)

    return hook


def _decode(data: bytes, kind: type[R], hook: _Hook) -> R:
    try:
        return msgspec.json.decode(data, type=kind, dec_hook=hook)
    except msgspec.DecodeError as error:
        raise PreddbgError(f"{MANIFEST_NAME}: {_with_line(str(error), data)}") from error
    except RecursionError as error:
        raise PreddbgError(f"{MANIFEST_NAME} is nested too deeply") from error


def _count_records(data: bytes, progress: Progress) -> int:
    """Count the objects and arrays without decoding them, and refuse too many."""
    records = values = 0
    for start in range(0, len(data), MIB):
        block = np.frombuffer(data[start : start + MIB], np.uint8)
        records += int(np.count_nonzero((block == ord("{")) | (block == ord("["))))
        values += int(np.count_nonzero(block == ord(",")))
        progress(start / len(data))
    if records > MAX_MANIFEST_RECORDS:
        raise PreddbgError(f"{MANIFEST_NAME} has more than {MAX_MANIFEST_RECORDS:,} entries")
    if values > MAX_MANIFEST_VALUES:
        raise PreddbgError(f"{MANIFEST_NAME} has more than {MAX_MANIFEST_VALUES:,} values")
    return records


def _check_version(version: int) -> None:
    if version > NEWEST_VERSION:
        raise PreddbgError(
            f"this capture has format version {version}, and this preddbg reads up to version "
            f"{NEWEST_VERSION}. Update preddbg to open it"
        )


def _with_line(message: str, data: bytes) -> str:
    """Turn the byte offset of a syntax error into a line number."""

    def line(offset: re.Match[str]) -> str:
        number = data.count(b"\n", 0, int(offset[1])) + 1
        return f"(line {number})"

    return re.sub(r"\(byte (\d+)\)$", line, message)
