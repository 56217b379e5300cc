"""Read a native capture, and refuse one whose parts do not fit together."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import chain, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

from preddbg.capture.clues import Clue
from preddbg.capture.inputs import (
    MAX_INSERTED_DWORDS,
    Arrival,
    ChipEdit,
    Disabled,
    DrawInput,
    DwordEdit,
    Edits,
    Inputs,
    Insertion,
    NamesPacket,
    PacketEdit,
    ShaderWrite,
    StreamOut,
    SwitchEdit,
    WordEdit,
)
from preddbg.capture.memory import UNPLACED, Region, is_placed
from preddbg.capture.model import Buffer, Capture, PacketAddress, RegisterHint, Ring, Submit
from preddbg.capture.saved import Saved
from preddbg.capture.script import Script
from preddbg.capture.source import Call, Label, Source, Symbol
from preddbg.errors import PreddbgError
from preddbg.formats.limits import (
    MAX_CAPTURE_REGIONS,
    MAX_MANIFEST_BYTES,
    MAX_MEMORY_BYTES,
    MAX_STORE_BYTES,
    MIB,
)
from preddbg.formats.native.entries import R, reporting, to_record
from preddbg.formats.native.files import Files, HeldFiles, open_files
from preddbg.formats.native.foreign import foreign_keys
from preddbg.formats.native.manifest import (
    ChipEntry,
    DrawEntry,
    EditsEntry,
    InputsEntry,
    Manifest,
    RegionEntry,
    SubmitEntry,
    as_utf8,
    decode_manifest,
)
from preddbg.formats.text import decode
from preddbg.plain_text import printable
from preddbg.pm4.chip_table import find_chip, known_chip
from preddbg.pm4.chips import Chip, Generation
from preddbg.progress import Progress, part, unwatched


def read_native(path: Path | str, progress: Progress = unwatched) -> Capture:
    """Read a capture folder, its capture.json or a .pdcap. The Capture is named after the file or folder."""
    path = Path(path)
    try:
        with open_files(path) as files:
            named = path.absolute().parent if path.name == files.manifest_name else path.absolute()
            return _read(files, printable(named.name), progress)
    except PreddbgError as error:
        raise PreddbgError(error.cause, file=str(path)) from error
    except MemoryError as error:
        raise PreddbgError("there is not enough memory to open it", file=str(path)) from error
    except OSError as error:
        raise PreddbgError(f"cannot be read: {error.strerror or error}", file=str(path)) from error


def read_members(members: Mapping[str, bytes], name: str) -> Capture:
    """Read a manifest and its files that are held in memory."""
    return _read(HeldFiles(members), name, unwatched)


def _read(files: Files, name: str, progress: Progress) -> Capture:
    if files.size_bytes(files.manifest_name) > MAX_MANIFEST_BYTES:
        raise PreddbgError(f"the manifest is larger than the limit of {MAX_MANIFEST_BYTES // MIB} MB")
    text = as_utf8(files.read(files.manifest_name, part(progress, 0, 0.1)))
    manifest = decode_manifest(text, part(progress, 0.1, 0.4))
    halfway = part(progress, 0.4, 0.4)  # for work of unknown length, which can still be cancelled
    found = foreign_keys(text, manifest, halfway)
    capture = _capture(manifest, _Contents(manifest, files, halfway), name, part(progress, 0.4, 1))
    return replace(
        capture,
        inputs=capture.inputs.distrusted() if found.near_misses else capture.inputs,
        foreign=replace(files.unread(part(progress, 1, 1)), keys=found.keys, near_misses=found.near_misses),
    )


class _Contents:
    """The files that a manifest lists. All are weighed before any is read, and each is read once."""

    def __init__(self, manifest: Manifest, files: Files, progress: Progress) -> None:
        regions = [*manifest.attached, *chain.from_iterable(submit.memory for submit in manifest.submits)]
        if len(regions) > MAX_CAPTURE_REGIONS:
            raise PreddbgError(
                f"{len(regions):,} memory regions are listed; the limit is {MAX_CAPTURE_REGIONS:,}"
            )
        names = [region.file for region in regions if region.file_offset is None]
        names += [region.lines for region in regions if region.lines is not None]
        if manifest.source:
            names.append(manifest.source.file)
        parts = [region for region in regions if region.file_offset is not None]
        size_bytes = cache(files.size_bytes)
        packed_bytes = sum(map(size_bytes, {region.file for region in parts}))
        taken_bytes = sum(min(region.bytes or 0, size_bytes(region.file)) for region in parts)
        total_bytes = sum(map(size_bytes, names)) + max(packed_bytes, taken_bytes)
        if total_bytes > MAX_MEMORY_BYTES:
            raise PreddbgError(
                f"the listed files come to {total_bytes // MIB:,} MB; "
                f"the limit is {MAX_MEMORY_BYTES // MIB:,} MB"
            )
        self.read = cache(partial(files.read, progress=progress))

    def data(self, region: RegionEntry) -> bytes:
        whole, start = self.read(region.file), region.file_offset
        if start is None:
            if region.bytes not in (None, len(whole)):
                raise PreddbgError(
                    f"{region.file!r} has {len(whole):,} bytes, but the manifest says {region.bytes:,}"
                )
            return whole
        if region.bytes is None:
            raise PreddbgError(f"the memory at {region.va:#x} has a `file_offset`, so it needs `bytes` too")
        if start + region.bytes > len(whole):
            raise PreddbgError(
                f"{region.file!r} has {len(whole):,} bytes, but the memory at {region.va:#x} "
                f"ends at byte {start + region.bytes:,} of it"
            )
        return whole[start : start + region.bytes]


def _capture(manifest: Manifest, contents: _Contents, name: str, progress: Progress) -> Capture:
    source = None
    if manifest.source:
        text = decode(contents.read(manifest.source.file))
        source = Source(text, manifest.source.is_script, manifest.source.draft)
    submits = reporting(manifest.submits, part(progress, 0, 0.5), every=1)
    capture = Capture(
        chip=_chip(manifest),
        submits=tuple(_submit(entry, contents) for entry in submits),
        name=name,
        format=manifest.reader,
        about=manifest.about or "",
        driver=manifest.driver or "",
        inputs=_inputs(manifest.inputs or InputsEntry(), part(progress, 0.5, 1)),
        attached=tuple(_region(entry, contents) for entry in manifest.attached),
        ring=manifest.ring and _ring(manifest.ring),
        stopped_at=manifest.stopped_at and to_record(PacketAddress, manifest.stopped_at),
        clues=_records(Clue, manifest.clues),
        page_fault=None if manifest.page_fault is None else int(manifest.page_fault),
        overwritten=_records(PacketAddress, manifest.overwritten),
        source=source,
        calls=_records(Call, manifest.calls),
        script=_checked_script(manifest.script_run or Script()),
        symbols=_records(Symbol, manifest.symbols),
        labels=_records(Label, manifest.labels),
        omissions=_records(PacketAddress, manifest.omissions),
        register_hints=_records(RegisterHint, manifest.register_hints),
        assumes=manifest.assumes,
        report=manifest.report,
        saved=replace(to_record(Saved, manifest.saved), edits=_edits(manifest.edits or EditsEntry())),
    )
    _check_submit_numbers(capture)
    return capture


def _records(record: type[R], entries: Iterable[Any]) -> tuple[R, ...]:
    return tuple(to_record(record, entry) for entry in entries)


def _chip(entry: ChipEntry) -> Chip:
    named = known_chip(entry.chip or "")
    major = re.fullmatch(r"gfx(\d\d)(?:\.\d)?", entry.gfx_level or "")
    is_newer = major is not None and 10 * int(major[1]) > max(Generation)
    if entry.gfx_level is None:
        if not entry.chip:
            raise PreddbgError("the manifest needs `gfx_level` or the name of a known `chip`")
        base = find_chip(entry.chip)
        generation = base.generation
    else:
        level = find_chip(max(Generation).label) if is_newer else known_chip(entry.gfx_level)
        if level is None:
            levels = ", ".join(each.label for each in Generation)
            raise PreddbgError(f"`gfx_level` is {entry.gfx_level!r}; it must be one of {levels}")
        base, generation = named or level, level.generation
    db_count = entry.rb_count or base.db_count
    db_mask = (1 << db_count) - 1 if entry.rb_mask is None else int(entry.rb_mask)
    if not 0 < db_mask < 1 << db_count:
        raise PreddbgError(
            f"`rb_mask` {hex(db_mask):.20} must enable at least one of {db_count} DBs, and no other"
        )
    return Chip(
        name=base.name if entry.chip is None else entry.chip,
        generation=generation,
        db_count=db_count,
        db_mask=db_mask,
        generation_guessed=entry.gfx_level_guessed,
        dbs_guessed=entry.rb_guessed or (entry.rb_count is None and base.dbs_guessed),
        console=base.console if entry.console is None else entry.console,
        pfp_feature=entry.pfp_feature,
        me_feature=entry.me_feature,
        has_bool32=entry.has_bool32,
        mask_guessed=entry.rb_mask_guessed
        or (entry.rb_mask is None and entry.rb_count is None and base.mask_guessed),
        is_newer=entry.gfx_level_newer or is_newer,
        ruled_out=frozenset(each for each in Generation if each.label in entry.gfx_levels_ruled_out),
    )


def _submit(entry: SubmitEntry, contents: _Contents) -> Submit:
    buffers = _records(Buffer, entry.ibs)
    for buffer in buffers:
        _check_range("the IB", buffer.address, 4 * buffer.size_dwords)
    return Submit(
        buffers=buffers,
        memory=tuple(_region(region, contents) for region in entry.memory),
        queue=entry.queue,
        queue_known=entry.queue_known,
        fragment=entry.fragment,
        mapped=None if entry.mapped is None else tuple((int(each.va), each.bytes) for each in entry.mapped),
        unfinished=entry.unfinished,
        drains=entry.drains,
        ring=entry.ring,
    )


def _region(entry: RegionEntry, contents: _Contents) -> Region:
    data = contents.data(entry)
    lines = b"" if entry.lines is None else contents.read(entry.lines)
    if len(data) % 4:
        raise PreddbgError(
            f"{entry.file!r} gives {len(data):,} bytes at {entry.va:#x}, not a whole number of dwords"
        )
    if lines and len(lines) != len(data):
        raise PreddbgError(f"{entry.lines!r} must hold one line number for each dword of {entry.file!r}")
    if entry.unknown and any(
        a > b for a, b in pairwise([*chain.from_iterable(entry.unknown), len(data) // 4])
    ):
        raise PreddbgError(f"the `unknown` ranges of {entry.file!r} must be in order and lie inside it")
    _check_range(repr(entry.file), entry.va, len(data))
    return Region(
        int(entry.va), data, entry.vmid, entry.moment, entry.unknown, lines, entry.declared, entry.note
    )


def _check_range(what: str, address: int, size_bytes: int) -> None:
    if address % 4:
        raise PreddbgError(f"{what} is at {address:#x}, which is not a multiple of 4")
    if address + size_bytes > (UNPLACED if is_placed(address) else 2 * UNPLACED):
        raise PreddbgError(f"{what} at {address:#x} runs past the end of the address space")


def _ring(entry: Any) -> Ring:
    ring = to_record(Ring, entry)
    _check_range("the ring", ring.address, 4 * ring.size_dwords)
    if max(ring.read_pointer or 0, ring.write_pointer or 0) >= ring.size_dwords:
        raise PreddbgError(
            f"the ring has {ring.size_dwords:,} dwords, and its pointers must be less than that"
        )
    return ring


def _inputs(entry: InputsEntry, progress: Progress) -> Inputs:
    stores = tuple(map(_store, entry.shader_writes))
    if set(map(type, entry.draws)) == {DrawInput}:  # see StrictManifest
        return Inputs(entry.complete, cast("tuple[DrawInput, ...]", entry.draws), stores)
    return Inputs(entry.complete, tuple(map(_draw, reporting(entry.draws, progress))), stores)


def _edits(entry: EditsEntry) -> Edits:
    words = _records(WordEdit, entry.words)
    for word in words:
        if word.value >> 32:
            raise PreddbgError(f"the edited word at {word.address:#x} does not fit in 32 bits")
    chips = [] if entry.chip is None else [ChipEdit(_chip(entry.chip))]
    draws = map(_draw, entry.draws)
    stores = map(_store, entry.shader_writes)
    switches = [SwitchEdit(name, value) for name, value in entry.switches.items()]
    return Edits(
        (
            *chips,
            *switches,
            *draws,
            *stores,
            *words,
            *_records(Arrival, entry.arrivals),
            *_packet_edits(entry),
        )
    )


def _packet_edits(entry: EditsEntry) -> list[PacketEdit]:
    dwords, insertions = _records(DwordEdit, entry.dwords), _records(Insertion, entry.insertions)
    values = [*(each.value for each in dwords), *(dword for each in insertions for dword in each.dwords)]
    if any(value >> 32 for value in values):
        raise PreddbgError("an edited or inserted dword does not fit in 32 bits")
    if not all(0 < len(each.dwords) <= MAX_INSERTED_DWORDS for each in insertions):
        raise PreddbgError(f"an insertion must have 1 to {MAX_INSERTED_DWORDS:,} dwords")
    return [*dwords, *_records(Disabled, entry.disabled), *insertions]


def _draw(entry: DrawEntry) -> DrawInput:
    samples, per_db = entry.samples, entry.samples_per_db
    if per_db is not None:
        if samples not in (None, sum(per_db)):
            raise PreddbgError(
                f"`samples` of the draw at {entry.packet:#x} is not the sum of `samples_per_db`"
            )
        samples = sum(per_db)
    streamout = entry.streamout and _records(StreamOut, entry.streamout)
    return DrawInput(entry.submit, int(entry.packet), entry.element, entry.run, samples, per_db, streamout)


def _store(entry: Any) -> ShaderWrite:
    store = to_record(ShaderWrite, entry)
    if store.value is not None:
        what = f"the shader write at {store.address:#x}"
        if store.size_bytes > MAX_STORE_BYTES:
            raise PreddbgError(f"{what} states a value of more than {MAX_STORE_BYTES // MIB} MB")
        if store.value.bit_length() > 8 * store.size_bytes:
            raise PreddbgError(f"the value of {what} does not fit in its {store.size_bytes} bytes")
    return store


def _checked_script(script: Script) -> Script:
    """Its tables index each other. A caller comes before the sites that it calls, so no stack is endless."""
    sites, histories = script.sites, script.histories
    loops = [loop for site in sites for loop in site.loops]
    turns = {loop.turn for loop in loops}
    variables = [index for site in sites for index in site.variables]
    counters = [loop.counter for loop in loops if loop.counter is not None]
    fits = (
        all(0 <= index < len(sites) for index in script.call_sites)
        and all(site.caller is None or 0 <= site.caller < index for index, site in enumerate(sites))
        and all(0 <= index < len(script.premises) for site in sites for index in site.premises)
        and all(0 <= index < len(histories) for index in chain(variables, turns, counters))
        and all(len(history.orders) == len(history.values) > 0 for history in histories)
        and all(isinstance(value, int) for index in turns for value in histories[index].values)
    )
    if not fits:
        raise PreddbgError("the tables of `script_run` do not fit together. Remove that key to open the rest")
    return script


def _check_submit_numbers(capture: Capture) -> None:
    lists: dict[str, Iterable[Any]] = {
        "inputs": chain(capture.inputs.draws, capture.inputs.shader_writes),
        "edits": (each for each in capture.saved.edits if isinstance(each, NamesPacket)),
        "labels": capture.labels,
        "clues": capture.clues,
        "overwritten": capture.overwritten,
        "omissions": capture.omissions,
        "register_hints": capture.register_hints,
        "stopped_at": [capture.stopped_at] if capture.stopped_at else [],
    }
    count = len(capture.submits)
    for key, records in lists.items():
        highest = max(map(attrgetter("submit"), records), default=-1)
        if highest >= count:
            raise PreddbgError(f"`{key}` names submit {highest}, but the capture has {count}, counted from 0")
