"""The shape of capture.json, which docs/capture-format.md describes. Unknown keys are ignored."""

import json
import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from preddbg.capture.inputs import Arrival, ShaderWrite, StreamOut, WordEdit
from preddbg.capture.memory import Moment
from preddbg.capture.model import Buffer, PacketAddress, Queue, RegisterHint, Report, Ring
from preddbg.capture.saved import Saved
from preddbg.capture.source import Call, Label, Symbol
from preddbg.errors import PreddbgError
from preddbg.formats.limits import MAX_DBS, MAX_MANIFEST_RECORDS, MAX_MANIFEST_VALUES, MAX_SUBMITS
from preddbg.formats.native.entries import Address, Count, Hex, decode_hex, entry_type

MANIFEST_NAME = "capture.json"
VERSION = 1

ArrivalEntry: Any = entry_type(Arrival)
BufferEntry: Any = entry_type(Buffer)
CallEntry: Any = entry_type(Call)
LabelEntry: Any = entry_type(Label)
PacketAddressEntry: Any = entry_type(PacketAddress)
RegisterHintEntry: Any = entry_type(RegisterHint)
RingEntry: Any = entry_type(Ring)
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
    saved: Saved = field(default_factory=Saved)  # all but the edits, which are spelled as inputs are


class _Version(Struct):
    format: Annotated[int, Meta(ge=1)] = VERSION


def decode_manifest(data: bytes) -> Manifest:
    if data.count(b"{") + data.count(b"[") > MAX_MANIFEST_RECORDS:
        raise PreddbgError(f"{MANIFEST_NAME} has more than {MAX_MANIFEST_RECORDS:,} entries")
    if data.count(b",") > MAX_MANIFEST_VALUES:
        raise PreddbgError(f"{MANIFEST_NAME} has more than {MAX_MANIFEST_VALUES:,} values")
    text = data.decode(json.detect_encoding(data), "replace")
    try:
        # The version is read first, since a newer manifest may have any shape.
        version = msgspec.json.decode(text, type=_Version).format
        if version > VERSION:
            raise PreddbgError(
                f"this capture has format version {version}, and this preddbg reads version {VERSION}. "
                "Update preddbg to open it"
            )
        return msgspec.json.decode(text, type=Manifest, dec_hook=decode_hex)
    except msgspec.DecodeError as error:
        raise PreddbgError(f"{MANIFEST_NAME}: {_with_line(str(error), text)}") from error
    except RecursionError as error:
        raise PreddbgError(f"{MANIFEST_NAME} is nested too deeply") from error


def encode_manifest(manifest: Manifest) -> bytes:
    keys = {"format": VERSION} | msgspec.to_builtins(manifest, enc_hook=hex)
    keys.get("saved", {}).pop("edits", None)
    return msgspec.json.encode(keys)


def _with_line(message: str, text: str) -> str:
    """Turn the byte offset of a syntax error into a line number."""

    def line(offset: re.Match[str]) -> str:
        number = text.encode().count(b"\n", 0, int(offset[1])) + 1
        return f"(line {number})"

    return re.sub(r"\(byte (\d+)\)$", line, message)
