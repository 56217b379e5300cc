"""Write a Capture as a .pdcap. The same Capture always gives the same bytes."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec

from preddbg.capture.inputs import Arrival, DrawInput, Edits, ShaderWrite, WordEdit
from preddbg.capture.memory import Region
from preddbg.capture.model import Capture, Submit
from preddbg.formats.atomic import write_atomically
from preddbg.formats.native import manifest as schema
from preddbg.formats.native.entries import Address, Hex, to_entry
from preddbg.formats.native.reader import read_native
from preddbg.pm4.chips import Chip

_SOURCE_NAME = "source.txt"
_UNIX = 3  # ZipInfo.create_system, whose default depends on the host

# The name of each distinct run of bytes, so that an IB that many submits list is stored once.
_Names = dict[bytes, str]


def write_pdcap(capture: Capture, path: Path | str) -> None:
    """Save a capture. An older file is replaced only once the new one is whole and has been read back."""
    packed = BytesIO()
    with ZipFile(packed, "w") as archive:
        for name, data in _members(capture).items():
            member = ZipInfo(name)
            member.create_system = _UNIX
            member.external_attr = 0o100644 << 16
            # Level 1 is quick, and stays under the reader's limit on the unpacking ratio.
            archive.writestr(member, data, ZIP_DEFLATED, compresslevel=1)
    write_atomically(Path(path), packed.getvalue(), check=read_native)


def _members(capture: Capture) -> dict[str, bytes]:
    names: _Names = {}
    members = {schema.MANIFEST_NAME: schema.encode_manifest(_manifest(capture, names))}
    if capture.source:
        members[_SOURCE_NAME] = capture.source.text.encode(errors="replace")
    return members | {name: data for data, name in names.items()}


def _manifest(capture: Capture, names: _Names) -> schema.Manifest:
    inputs, edits, source = capture.inputs, capture.saved.edits, capture.source
    return schema.Manifest(
        **msgspec.structs.asdict(_chip(capture.chip)),
        about=capture.about or None,
        driver=capture.driver or None,
        reader=capture.format,
        submits=tuple(_submit(submit, names) for submit in capture.submits),
        inputs=schema.InputsEntry(
            inputs.complete,
            schema.encode_draws(list(map(_draw, inputs.draws))),
            _entries(schema.ShaderWriteEntry, inputs.shader_writes),
        ),
        attached=tuple(_region(region, names) for region in capture.attached),
        ring=capture.ring and to_entry(schema.RingEntry, capture.ring),
        stopped_at=capture.stopped_at and to_entry(schema.PacketAddressEntry, capture.stopped_at),
        source=schema.SourceEntry(_SOURCE_NAME, source.is_script, source.draft) if source else None,
        calls=_entries(schema.CallEntry, capture.calls),
        symbols=_entries(schema.SymbolEntry, capture.symbols),
        labels=_entries(schema.LabelEntry, capture.labels),
        register_hints=_entries(schema.RegisterHintEntry, capture.register_hints),
        assumes=capture.assumes,
        report=capture.report,
        edits=_edits(edits) if edits else None,
        saved=to_entry(schema.SavedEntry, capture.saved),
    )


def _entries(kind: Any, records: Iterable[object]) -> tuple[Any, ...]:
    return tuple(to_entry(kind, record) for record in records)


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
    )


def _submit(submit: Submit, names: _Names) -> schema.SubmitEntry:
    mapped = None
    if submit.mapped is not None:
        mapped = tuple(schema.RangeEntry(Address(address), size) for address, size in submit.mapped)
    return schema.SubmitEntry(
        ibs=_entries(schema.BufferEntry, submit.buffers),
        memory=tuple(_region(region, names) for region in submit.memory),
        queue=submit.queue,
        queue_known=submit.queue_known,
        fragment=submit.fragment,
        mapped=mapped,
    )


def _region(region: Region, names: _Names) -> schema.RegionEntry:
    def store(data: bytes, kind: str) -> str:
        return names.setdefault(data, f"{kind}-{len(names)}-{region.address:x}.bin")

    return schema.RegionEntry(
        va=Address(region.address),
        file=store(region.data, "memory"),
        bytes=len(region.data),
        vmid=region.vmid,
        moment=region.moment,
        unknown=region.unknown,
        lines=store(region.lines, "lines") if region.lines else None,
        declared=region.declared,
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
        chip=None if edits.chip is None else _chip(edits.chip),
    )
