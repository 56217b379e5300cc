"""Write a Capture as a .pdcap. The same Capture always gives the same bytes."""

from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

import msgspec

from preddbg.capture.foreign import Foreign
from preddbg.capture.inputs import (
    Arrival,
    Disabled,
    DrawInput,
    DwordEdit,
    Edits,
    Insertion,
    ShaderWrite,
    WordEdit,
)
from preddbg.capture.memory import Moment, Region
from preddbg.capture.model import Capture, Submit
from preddbg.capture.script import Script
from preddbg.capture.source import Source
from preddbg.errors import PreddbgError
from preddbg.formats.atomic import write_atomically
from preddbg.formats.limits import MAX_REGIONS, MIB
from preddbg.formats.native import manifest as schema
from preddbg.formats.native.entries import Address, Hex, reporting, to_entry
from preddbg.formats.native.foreign import encode_with
from preddbg.formats.native.reader import read_native
from preddbg.pm4.chips import Chip
from preddbg.progress import Progress, part, unwatched

_UNIX = 3  # ZipInfo.create_system, whose default depends on the host
_PIECE_BYTES = MIB // 4


def write_pdcap(capture: Capture, path: Path | str, progress: Progress = unwatched) -> None:
    """Save a capture. An older file is replaced only once the new one is whole and has been read back."""
    _refuse_loss(capture.foreign, Path(path))
    data = _zipped(members_of(capture, part(progress, 0, 0.3)), part(progress, 0.3, 0.6))
    write_atomically(
        Path(path),
        data,
        check=lambda new: read_native(new, part(progress, 0.6, 1)),
        progress=part(progress, 0.6, 0.6),
    )


def members_of(capture: Capture, progress: Progress = unwatched) -> dict[str, bytes | bytearray]:
    """The manifest and the files beside it, by name."""
    store = _Store(_version_needed(capture), capture.foreign)
    manifest = _manifest(capture, store, progress)
    return {
        schema.MANIFEST_NAME: encode_with(manifest, capture.foreign.keys, part(progress, 1, 1)),
        **store.files,
    }


def _refuse_loss(foreign: Foreign, path: Path) -> None:
    if not foreign.left_behind or not is_zipfile(path):
        return
    with ZipFile(path) as old:
        lost = set(old.namelist()).intersection(foreign.left_behind)
    if lost:
        cause = f"saving over it would lose {min(lost)!r}, which cannot be copied. Save under another name"
        raise PreddbgError(cause, file=str(path))


def _version_needed(capture: Capture) -> int:
    """The oldest version that holds the capture, so that an older preddbg opens all that it can."""
    regions = [*capture.attached, *(region for submit in capture.submits for region in submit.memory)]
    is_new = (
        bool(capture.saved.edits.on_packets)
        or any(submit.unfinished or not submit.drains for submit in capture.submits)
        or any(call.rivals or call.submit for call in capture.calls)
        or any(not symbol.dispatches_write for symbol in capture.symbols if symbol.size_bytes)
        or any(region.moment is Moment.AFTER_SUBMIT for region in regions)
        or bool(capture.clues)
        or len(regions) > MAX_REGIONS
    )
    return 2 if is_new else 1


class _Store:
    """The files beside the manifest. Equal bytes are stored once, such as an IB that many submits list."""

    def __init__(self, version: int, foreign: Foreign) -> None:
        self.version = version
        self.files: dict[str, bytes | bytearray] = dict(foreign.files)
        self._names: dict[bytes, str] = {}
        self._offsets: dict[bytes, int] = {}
        self._pack = bytearray()
        self._pack_name = self._unused("memory.bin")

    def add_file(self, data: bytes, name: str) -> str:
        """Store a whole file, and return its name."""
        name = self._names.setdefault(data, self._unused(name))
        self.files[name] = data
        return name

    def add_memory(self, region: Region) -> tuple[str, int | None]:
        """Return a region's `file` and `file_offset`. Version 1 needs a file for each region."""
        if self.version == 1:
            return self.add_file(region.data, f"memory-{len(self.files)}-{region.address:x}.bin"), None
        if region.data not in self._offsets:
            self._offsets[region.data] = len(self._pack)
            self._pack += region.data
            self.files[self._pack_name] = self._pack
        return self._pack_name, self._offsets[region.data]

    def _unused(self, name: str) -> str:
        while name in self.files:  # a foreign file keeps its name
            name = f"_{name}"
        return name


def _zipped(members: Mapping[str, bytes | bytearray], progress: Progress) -> bytes:
    total_bytes = sum(map(len, members.values()))
    done_bytes = 0
    packed = BytesIO()
    # Level 1 is quick, and stays under the reader's limit on the unpacking ratio.
    with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            with archive.open(name, "w") as file:
                for start in range(0, len(data), _PIECE_BYTES):
                    done_bytes += file.write(data[start : start + _PIECE_BYTES])
                    progress(done_bytes / total_bytes)
            member = archive.getinfo(name)
            member.create_system = _UNIX
            member.external_attr = 0o100644 << 16
    return packed.getvalue()


def _manifest(capture: Capture, store: _Store, progress: Progress) -> schema.Manifest:
    inputs = capture.inputs
    submits = reporting(capture.submits, part(progress, 0, 0.5), every=1)
    return schema.Manifest(
        **msgspec.structs.asdict(_chip(capture.chip)),
        format=store.version,
        about=capture.about or None,
        driver=capture.driver or None,
        reader=capture.format,
        submits=tuple(_submit(submit, store) for submit in submits),
        inputs=schema.InputsEntry(
            inputs.complete or inputs.is_distrusted,
            tuple(map(_draw, reporting(inputs.draws, part(progress, 0.5, 1)))),
            _entries(schema.ShaderWriteEntry, inputs.shader_writes),
        ),
        attached=tuple(_region(region, store) for region in capture.attached),
        ring=capture.ring and to_entry(schema.RingEntry, capture.ring),
        stopped_at=capture.stopped_at and to_entry(schema.PacketAddressEntry, capture.stopped_at),
        clues=_entries(schema.ClueEntry, capture.clues),
        page_fault=None if capture.page_fault is None else Address(capture.page_fault),
        overwritten=_entries(schema.PacketAddressEntry, capture.overwritten),
        source=_source(capture.source, store) if capture.source else None,
        calls=_entries(schema.CallEntry, capture.calls),
        script_run=None if capture.script == Script() else capture.script,
        symbols=_entries(schema.SymbolEntry, capture.symbols),
        labels=_entries(schema.LabelEntry, capture.labels),
        omissions=_entries(schema.PacketAddressEntry, capture.omissions),
        register_hints=_entries(schema.RegisterHintEntry, capture.register_hints),
        assumes=capture.assumes,
        report=capture.report,
        edits=_edits(capture.saved.edits),
        saved=to_entry(schema.SavedEntry, capture.saved),
    )


def _entries(kind: Any, records: Iterable[object]) -> tuple[Any, ...]:
    return tuple(to_entry(kind, record) for record in records)


def _source(source: Source, store: _Store) -> schema.SourceEntry:
    file = store.add_file(source.text.encode(errors="replace"), "source.txt")
    return schema.SourceEntry(file, source.is_script, source.draft)


def _chip(chip: Chip) -> schema.ChipEntry:
    return schema.ChipEntry(
        chip=chip.name,
        gfx_level=chip.generation.label,
        rb_count=chip.db_count,
        rb_mask=Hex(chip.db_mask),
        gfx_level_guessed=chip.generation_guessed,
        rb_guessed=chip.dbs_guessed,
        console=chip.console,
        pfp_feature=chip.pfp_feature,
        me_feature=chip.me_feature,
        has_bool32=chip.has_bool32,
        rb_mask_guessed=chip.mask_guessed,
        gfx_level_newer=chip.is_newer,
        gfx_levels_ruled_out=tuple(each.label for each in sorted(chip.ruled_out)),
    )


def _submit(submit: Submit, store: _Store) -> schema.SubmitEntry:
    mapped = None
    if submit.mapped is not None:
        mapped = tuple(schema.RangeEntry(Address(address), size) for address, size in submit.mapped)
    return schema.SubmitEntry(
        ibs=_entries(schema.BufferEntry, submit.buffers),
        memory=tuple(_region(region, store) for region in submit.memory),
        queue=submit.queue,
        queue_known=submit.queue_known,
        fragment=submit.fragment,
        mapped=mapped,
        unfinished=submit.unfinished,
        drains=submit.drains,
        ring=submit.ring,
    )


def _region(region: Region, store: _Store) -> schema.RegionEntry:
    file, file_offset = store.add_memory(region)
    lines_name = f"lines-{len(store.files)}-{region.address:x}.bin"
    return schema.RegionEntry(
        va=Address(region.address),
        file=file,
        file_offset=file_offset,
        bytes=len(region.data),
        vmid=region.vmid,
        moment=region.moment,
        unknown=region.unknown,
        lines=store.add_file(region.lines, lines_name) if region.lines else None,
        declared=region.declared,
        note=region.note,
    )


def _draw(draw: DrawInput) -> schema.DrawEntry:
    streamout = draw.streamout and _entries(schema.StreamOutEntry, draw.streamout)
    return schema.DrawEntry(
        draw.submit,
        Address(draw.packet),
        draw.element,
        draw.run,
        draw.samples,
        draw.samples_per_db,
        streamout,
    )


def _edits(edits: Edits) -> schema.EditsEntry:
    return schema.EditsEntry(
        draws=tuple(map(_draw, edits.of(DrawInput))),
        shader_writes=_entries(schema.ShaderWriteEntry, edits.of(ShaderWrite)),
        words=_entries(schema.WordEntry, edits.of(WordEdit)),
        arrivals=_entries(schema.ArrivalEntry, edits.of(Arrival)),
        dwords=_entries(schema.DwordEntry, edits.of(DwordEdit)),
        disabled=_entries(schema.DisabledEntry, edits.of(Disabled)),
        insertions=_entries(schema.InsertionEntry, edits.of(Insertion)),
        chip=None if edits.chip is None else _chip(edits.chip),
        switches=edits.switches,
    )
