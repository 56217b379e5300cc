"""The shape of capture.json, which docs/capture-format.md describes. Unknown keys are ignored."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct, field

from preddbg.capture.inputs import Arrival, ShaderWrite, StreamOut, WordEdit
from preddbg.capture.memory import Moment
from preddbg.capture.model import Buffer, PacketAddress, Queue, RegisterHint, Report, Ring
from preddbg.capture.saved import Saved
from preddbg.capture.source import Call, Label, Symbol
from preddbg.errors import PreddbgError
from preddbg.formats.limits import MAX_DBS, MAX_MANIFEST_RECORDS, MAX_MANIFEST_VALUES, MAX_SUBMITS, MIB
from preddbg.formats.native.entries import Address, Count, Hex, R, decode_hex, entry_type, plain_entry_type
from preddbg.progress import Progress

MANIFEST_NAME = "capture.json"
VERSION = 1
_PIECE_BYTES = MIB // 4
_BETWEEN_DRAWS = re.compile(rb'(?<=\})\s*,(?=\s*\{\s*"(?:submit|packet)")')

ArrivalEntry: Any = entry_type(Arrival)
BufferEntry: Any = entry_type(Buffer)
CallEntry: Any = entry_type(Call)
LabelEntry: Any = entry_type(Label)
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
    bytes: Count | None = None
    vmid: Annotated[int, Meta(ge=0, le=255)] | None = None
    moment: Moment = Moment.BEFORE
    unknown: tuple[tuple[Count, Count], ...] = ()
    lines: str | None = None
    declared: bool = False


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
    draws: Raw = Raw(b"[]")  # of DrawEntry. It can hold millions, so `decode_draws` takes it in pieces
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


class EditsEntry(Entry):
    draws: tuple[DrawEntry, ...] = ()
    shader_writes: tuple[ShaderWriteEntry, ...] = ()
    words: tuple[WordEntry, ...] = ()
    arrivals: tuple[ArrivalEntry, ...] = ()
    chip: ChipEntry | None = None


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
    source: SourceEntry | None = None
    calls: tuple[CallEntry, ...] = ()
    symbols: tuple[SymbolEntry, ...] = ()
    labels: tuple[LabelEntry, ...] = ()
    register_hints: tuple[RegisterHintEntry, ...] = ()
    assumes: tuple[str, ...] = ()
    report: Report = field(default_factory=Report)
    edits: EditsEntry | None = None
    saved: SavedEntry = field(default_factory=SavedEntry)


class _Version(Struct):
    format: Annotated[int, Meta(ge=1)] = VERSION


def decode_manifest(data: bytes, progress: Progress) -> Manifest:
    _check_counts(data, progress)
    if (encoding := json.detect_encoding(data)) != "utf-8" or not data.isascii():
        data = data.decode(encoding, "replace").encode(errors="replace")
    try:
        manifest = _decode(data, Manifest)
    except PreddbgError:
        _check_version(_decode(data, _Version).format)  # a newer manifest may have any shape
        raise
    _check_version(manifest.format or VERSION)
    return manifest


def decode_draws(listed: Raw, progress: Progress) -> Iterator[list[DrawEntry]]:
    """Yield `inputs.draws` a few thousand at a time."""
    data, start, count = memoryview(listed), 1, 0
    decode = msgspec.json.Decoder(list[DrawEntry], dec_hook=_decode_known_hex).decode
    try:
        while cut := _BETWEEN_DRAWS.search(data, start + _PIECE_BYTES):
            piece = decode(b"".join((data[:1], data[start : cut.start()], b"]")))
            start, count = cut.end(), count + len(piece)
            yield piece
            progress(start / len(data))
        yield decode(b"".join((data[:1], data[start:])))
    except (msgspec.DecodeError, RecursionError):
        # A cut fell inside an unknown key's value, or there is an error, whose place only the whole gives.
        yield _decode(bytes(data), list[DrawEntry], "$.inputs.draws")[count:]


def encode_draws(entries: list[DrawEntry]) -> Raw:
    return Raw(msgspec.json.encode(entries, enc_hook=hex))


def encode_manifest(manifest: Manifest) -> bytes:
    return msgspec.json.encode(msgspec.structs.replace(manifest, format=VERSION), enc_hook=hex)


# Frames use the same addresses again. A value that cannot be hashed raises TypeError, which msgspec reports.
_decode_known_hex = lru_cache(1 << 15, typed=True)(decode_hex)


def _decode(data: bytes, kind: type[R], place: str = "$") -> R:
    try:
        return msgspec.json.decode(data, type=kind, dec_hook=decode_hex)
    except msgspec.DecodeError as error:
        message = str(error) if place == "$" or "`$" in str(error) else f"{error} - at `$`"
        message = _with_line(message.replace("`$", f"`{place}"), data)
        raise PreddbgError(f"{MANIFEST_NAME}: {message}") from error
    except RecursionError as error:
        raise PreddbgError(f"{MANIFEST_NAME} is nested too deeply") from error


def _check_counts(data: bytes, progress: Progress) -> None:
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


def _check_version(version: int) -> None:
    if version > VERSION:
        raise PreddbgError(
            f"this capture has format version {version}, and this preddbg reads version {VERSION}. "
            "Update preddbg to open it"
        )


def _with_line(message: str, data: bytes) -> str:
    """Turn the byte offset of a syntax error into a line number."""

    def line(offset: re.Match[str]) -> str:
        number = data.count(b"\n", 0, int(offset[1])) + 1
        return f"(line {number})"

    return re.sub(r"\(byte (\d+)\)$", line, message)
