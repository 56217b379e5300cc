"""The `#@` lines of annotated hex, and how their values are spelt."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from preddbg.formats.native import manifest as schema

MARK = "#@"
START = f"{MARK} preddbg 1"
END = f"{MARK} end"
UNKNOWN_DWORD = "????????"


class Listed(NamedTuple):
    """A directive that adds an entry to one of the manifest's lists."""

    path: tuple[str, ...]
    entry: Any  # its type
    place_key: str | None = None  # names a packet: the next one, unless the line names a submit or a packet


LISTED = {
    "draw": Listed(("inputs", "draws"), schema.DrawEntry, "packet"),
    "shader_write": Listed(("inputs", "shader_writes"), schema.ShaderWriteEntry, "packet"),
    "what_if_write": Listed(("edits", "shader_writes"), schema.ShaderWriteEntry, "packet"),
    "what_if_word": Listed(("edits", "words"), schema.WordEntry),
    "what_if_arrival": Listed(("edits", "arrivals"), schema.ArrivalEntry, "packet"),
    "call": Listed(("calls",), schema.CallEntry, "va"),
    "clue": Listed(("clues",), schema.ClueEntry, "va"),
    "overwritten": Listed(("overwritten",), schema.PacketAddressEntry, "va"),
    "label": Listed(("labels",), schema.LabelEntry, "va"),
    "omission": Listed(("omissions",), schema.PacketAddressEntry, "va"),
    "register_hint": Listed(("register_hints",), schema.RegisterHintEntry, "packet"),
}


def directive(word: str, keys: Mapping[str, Any]) -> str:
    return " ".join([MARK, word, *(f"{key}={_spelt(value)}" for key, value in keys.items())])


def value_of(text: str) -> Any:
    """A value is JSON, or else a bare string."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _spelt(value: Any) -> str:
    if isinstance(value, str) and value.isascii() and value.split() == [value] and value_of(value) == value:
        return value
    return json.dumps(value, separators=(",", ":")).replace(" ", "\\u0020")
