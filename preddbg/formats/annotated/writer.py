"""Write a small capture as annotated hex, in lines that are short enough for mail."""

import json
import struct
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from preddbg.capture.memory import Region, is_placed
from preddbg.capture.model import Capture, Submit
from preddbg.formats.annotated.directives import END, LISTED, MARK, START, UNKNOWN_DWORD, directive
from preddbg.formats.native.manifest import MANIFEST_NAME, ChipEntry
from preddbg.formats.native.writer import members_of
from preddbg.plain_text import printable

_WIDTH = 72
_ROW_DWORDS = 8
_MEMORY_DWORDS = 4
_ADDED_BY_READER = ("file", "file_offset", "bytes", "unknown", "lines", "note")

Place = tuple[int, int]  # a submit, and an address


def annotated_hex(capture: Capture, heading: Sequence[str], comments: Mapping[Place, Sequence[str]]) -> str:
    """`comments` has a key for each packet. A region that starts with none is written as plain memory.

    What the user saved with the capture, its source and its symbols are not written.
    """
    manifest = json.loads(members_of(capture)[MANIFEST_NAME])
    above: defaultdict[Place, list[str]] = defaultdict(list)
    above.update({place: list(_commented(lines)) for place, lines in comments.items()})
    lines = [START, *_commented(heading)]
    chip = [(key, manifest[key]) for key in ChipEntry.__struct_fields__ if key in manifest]
    lines += [directive("chip", dict(keys)) for keys in (chip[:4], chip[4:]) if keys]
    lines += [f"{MARK} assumes {printable(sentence)}" for sentence in capture.assumes]
    if capture.inputs.complete:
        lines.append(directive("inputs", {"complete": True}))
    for word, keys, place_key in _listed(manifest):
        place = (keys.get("submit", 0), int(keys[place_key], 16)) if place_key and place_key in keys else None
        if place is not None and place in above:
            own = {key: value for key, value in keys.items() if key not in ("submit", place_key, "work_va")}
            above[place].append(directive(word, own))
        else:
            lines.append(directive(word, keys))
    for index, submit in enumerate(capture.submits):
        packets = {address: said for (each, address), said in above.items() if each == index}
        lines += ["", *_submit_lines(submit, manifest["submits"][index], packets)]
    return "\n".join([*lines, END, ""])


def _commented(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        yield from textwrap.wrap(printable(line), _WIDTH, initial_indent="# ", subsequent_indent="#   ")


def _listed(manifest: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str | None]]:
    for word, ((*outer, name), _, place_key) in LISTED.items():
        holder = manifest.get(outer[0], {}) if outer else manifest
        yield from ((word, keys, place_key) for keys in holder.get(name, ()))
    if "page_fault" in manifest:
        yield "page_fault", {"va": manifest["page_fault"]}, None
    if "stopped_at" in manifest:
        yield "stopped_at", manifest["stopped_at"], "va"


def _submit_lines(submit: Submit, entry: dict[str, Any], packets: Mapping[int, list[str]]) -> Iterator[str]:
    yield directive("submit", _without(entry, "ibs", "memory"))
    listed = list(zip(submit.memory, entry.get("memory", ()), strict=True))
    streams = [region for region, _ in listed if region.address in packets]
    for region, keys in listed:
        if region.address not in packets:
            yield from _memory_lines(region, _without(keys, *_ADDED_BY_READER))
    for buffer, keys in zip(submit.buffers, entry["ibs"], strict=True):
        extent = buffer.address, buffer.size_dwords
        whole = next((each for each in streams if (each.address, each.size_dwords) == extent), None)
        if whole is None:
            yield directive("ib", keys)
            continue
        streams.remove(whole)
        yield directive("ib", _without(keys, "dwords", *(() if is_placed(buffer.address) else ("va",))))
        yield from _packet_lines(whole, packets)
    for region in streams:
        yield directive("packets", {"va": hex(region.address)})
        yield from _packet_lines(region, packets)


def _memory_lines(region: Region, keys: dict[str, Any]) -> Iterator[str]:
    groups = _groups(region)
    for start in range(0, len(groups), _MEMORY_DWORDS):
        head = directive("memory", {**keys, "va": hex(region.address + 4 * start)})
        yield f"{head} words={','.join(groups[start : start + _MEMORY_DWORDS])}"


def _packet_lines(region: Region, packets: Mapping[int, list[str]]) -> Iterator[str]:
    groups = _groups(region)
    starts = [at for at in range(len(groups)) if region.address + 4 * at in packets]
    for start, end in pairwise([*starts, len(groups)]):
        yield from packets[region.address + 4 * start]
        for row in range(start, end, _ROW_DWORDS):
            yield " ".join(groups[row : min(row + _ROW_DWORDS, end)])


def _groups(region: Region) -> list[str]:
    groups = [f"{value:08x}" for (value,) in struct.iter_unpack("<I", region.data)]
    for first, end in region.unknown:
        groups[first:end] = [UNKNOWN_DWORD for _ in range(first, end)]
    return groups


def _without(keys: Mapping[str, Any], *unwanted: str) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key not in unwanted}
