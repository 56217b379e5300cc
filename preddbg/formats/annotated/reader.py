"""Read annotated hex, by turning it into a manifest and its files. Text around it is passed over."""

import json
import re
import struct
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from preddbg.capture.memory import UNPLACED
from preddbg.capture.model import Capture, Report
from preddbg.capture.source import Source
from preddbg.errors import PreddbgError
from preddbg.formats.annotated.directives import END, LISTED, MARK, START, UNKNOWN_DWORD, value_of
from preddbg.formats.dump import Dump, Excerpt
from preddbg.formats.hex.lines import FENCE
from preddbg.formats.native import manifest as schema
from preddbg.formats.native.entries import decode_hex, strict_twin
from preddbg.formats.native.reader import read_members
from preddbg.plain_text import counted, printable

_START = re.compile(r"^[ \t]*#@ +preddbg +\d+[ \t]*$", re.MULTILINE)
_DWORD = re.compile(r"(?:0[xX])?[0-9a-fA-F]{8}|\?{8}")
_FIRST_UNPLACED = UNPLACED + (1 << 46)  # clear of the addresses that other readers give out
_UNPLACED_STRIDE_BYTES = 1 << 28


def detects(dump: Dump) -> bool:
    return MARK in dump.text and _START.search(dump.text) is not None


def read(dump: Dump) -> Capture:
    lines = _own_lines(dump)
    parser, excerpt = _Parser(), Excerpt()
    for number, line in lines:
        excerpt.keep(number, line)
        try:
            parser.take(number, line)
        except PreddbgError as error:
            raise dump.error(error.cause, number) from None
    try:
        capture = read_members(parser.members(), dump.name)
    except PreddbgError as error:
        raise dump.error(error.cause.removeprefix(f"{schema.MANIFEST_NAME}: "), lines[0][0]) from None
    report = Report(read=(f"{counted(parser.packet_dwords, 'dword')}, read as annotated hex.",))
    return replace(capture, format="hex", source=Source(excerpt.text(lines[-1][0])), report=report)


def _own_lines(dump: Dump) -> list[tuple[int, str]]:
    """From the first directive to the last, without the two. A text with a piece missing is refused."""
    lines = [(number, line.strip()) for number, line in dump.lines() if line.strip()]
    first, *others = (at for at, (_, line) in enumerate(lines) if _START.match(line))
    if others:
        raise dump.error("a second capture starts here. Open one at a time", lines[others[0]][0])
    if lines[first][1].split() != START.split():
        raise dump.error("this is a newer kind of annotated hex. Update preddbg to open it", lines[first][0])
    last = next((at for at in range(first, len(lines)) if lines[at][1].split() == END.split()), None)
    if last is None:
        raise dump.error(f"no `{END}` follows this line, so the text is cut short", lines[first][0])
    return lines[first : last + 1]


@dataclass(slots=True)
class _Block:
    """The dwords of one region, with the line of each."""

    keys: dict[str, Any]
    address: int
    buffer: dict[str, Any] | None = None  # the IB that is as long as these dwords
    dwords: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


class _Parser:
    """Takes a line at a time, and builds the manifest."""

    def __init__(self) -> None:
        self.packet_dwords = 0
        self._manifest: dict[str, Any] = {"submits": []}
        self._blocks: list[_Block] = []
        self._open: _Block | None = None  # where rows go
        self._types: dict[Any, Any] = {}

    def take(self, number: int, line: str) -> None:
        if line.startswith(MARK):
            word, _, rest = line.removeprefix(MARK).strip().partition(" ")
            self._directive(number, word, rest)
        elif not line.startswith("#") and not FENCE.match(line):
            block = self._open or self._add_buffer({})
            self.packet_dwords += _add_dwords(block, line.partition("#")[0].split(), number)

    def members(self) -> dict[str, bytes]:
        if "chip" not in self._manifest and "gfx_level" not in self._manifest:
            raise PreddbgError(f"the chip is not named. Add a line such as `{MARK} chip chip=navi21`")
        if not self.packet_dwords:
            raise PreddbgError("it holds no packets")
        files = {}
        for index, block in enumerate(self._blocks):
            values = [0 if each == UNKNOWN_DWORD else int(each, 16) for each in block.dwords]
            unknown = [(at, at + 1) for at, each in enumerate(block.dwords) if each == UNKNOWN_DWORD]
            block.keys.update(file=f"{index}.bin", lines=f"{index}-lines.bin", unknown=unknown)
            files[block.keys["file"]] = struct.pack(f"<{len(values)}I", *values)
            files[block.keys["lines"]] = struct.pack(f"<{len(values)}I", *block.lines)
            if block.buffer is not None:
                block.buffer["dwords"] = len(values)
        return {schema.MANIFEST_NAME: json.dumps(self._manifest).encode(), **files}

    def _directive(self, number: int, word: str, rest: str) -> None:
        if word in ("preddbg", "end"):
            return
        if word == "assumes":
            self._manifest.setdefault("assumes", []).append(rest)
            return
        keys = _keys(rest)
        match word:
            case "chip":
                self._checked(keys, schema.ChipEntry)
                self._manifest.update(keys)
            case "inputs":
                self._checked(keys, schema.InputsEntry)
                self._manifest.setdefault("inputs", {}).update(keys)
            case "submit":
                self._add_submit(keys)
            case "ib":
                self._add_buffer(keys)
            case "packets":
                self._open = self._add_block(keys)
            case "memory":
                words = str(keys.pop("words", "")).split(",")
                _add_dwords(self._add_block(keys), words, number)
            case "page_fault":
                self._manifest[word] = keys.get("va", "")
            case "stopped_at":
                self._manifest[word] = self._placed(keys, schema.PacketAddressEntry, "va")
            case _:
                self._add_listed(word, keys)

    def _add_listed(self, word: str, keys: dict[str, Any]) -> None:
        if word not in LISTED:
            raise PreddbgError(f"`{MARK} {printable(word):.40}` is not a known kind of line")
        (*outer, name), entry, place_key = LISTED[word]
        holder = self._manifest.setdefault(outer[0], {}) if outer else self._manifest
        holder.setdefault(name, []).append(self._placed(keys, entry, place_key))

    def _placed(self, keys: dict[str, Any], entry: Any, place_key: str | None) -> dict[str, Any]:
        if place_key is not None and place_key not in keys and "submit" not in keys:
            block = self._open or self._add_buffer({})
            next_address = block.address + 4 * len(block.dwords)
            keys = {"submit": len(self._manifest["submits"]) - 1, place_key: hex(next_address), **keys}
            if "kind" in keys and entry is schema.CallEntry:
                keys.setdefault("work_va", hex(next_address))
        elif place_key is not None:
            keys.setdefault("submit", len(self._manifest["submits"]) - 1)
        self._checked(keys, entry)
        return keys

    def _add_submit(self, keys: dict[str, Any]) -> None:
        submit = {**keys, "ibs": [], "memory": []}
        self._checked(submit, schema.SubmitEntry)
        self._manifest["submits"].append(submit)
        self._open = None

    def _submit(self) -> dict[str, Any]:
        """Packets with no submit above them are a fragment, as plain hex is."""
        if not self._manifest["submits"]:
            self._add_submit({"fragment": True, "queue_known": False})
        submit: dict[str, Any] = self._manifest["submits"][-1]
        return submit

    def _add_buffer(self, keys: dict[str, Any]) -> _Block:
        takes_rows = "dwords" not in keys
        buffer = {
            "va": hex(_FIRST_UNPLACED + _UNPLACED_STRIDE_BYTES * len(self._blocks)),
            "dwords": 0,
            **keys,
        }
        self._checked(buffer, schema.BufferEntry)
        self._submit()["ibs"].append(buffer)
        self._open = self._add_block({"va": buffer["va"]})
        self._open.buffer = buffer if takes_rows else None
        return self._open

    def _add_block(self, keys: dict[str, Any]) -> _Block:
        entry = self._checked({**keys, "file": ""}, schema.RegionEntry)
        self._submit()["memory"].append(keys)
        self._blocks.append(_Block(keys, int(entry.va)))
        return self._blocks[-1]

    def _checked(self, keys: dict[str, Any], entry: Any) -> Any:
        """Check each line by itself, so that an error can name it."""
        if entry not in self._types:
            self._types[entry] = strict_twin(entry)
        try:
            return msgspec.convert(keys, self._types[entry], dec_hook=decode_hex)
        except msgspec.ValidationError as error:
            raise PreddbgError(printable(str(error))) from None


def _keys(text: str) -> dict[str, Any]:
    keys = {}
    for pair in text.split():
        key, equals, value = pair.partition("=")
        if not equals:
            raise PreddbgError(f"{pair!r:.40} is not of the form key=value")
        keys[key] = value if key == "words" else value_of(value)
    return keys


def _add_dwords(block: _Block, groups: list[str], line: int) -> int:
    for group in groups:
        if not _DWORD.fullmatch(group):
            raise PreddbgError(f"{group!r:.40} is no dword of 8 hex digits. Was a line broken in two?")
    block.dwords += groups
    block.lines += [line] * len(groups)
    return len(groups)
