"""How a record of the Capture is spelled in the manifest.

An entry type is derived from its record, so a field that is added to the record is saved with no change
here. The entry has the manifest's key names, hex addresses and bounded numbers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import reduce
from operator import or_
from types import GenericAlias, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import NODEFAULT, Meta, Struct

from preddbg.capture.memory import ADDRESS_MASK, UNPLACED
from preddbg.errors import PreddbgError
from preddbg.formats.limits import MAX_MEMORY_BYTES
from preddbg.numerals import parse_hex, parse_number
from preddbg.progress import Progress

R = TypeVar("R")

Count = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]


class Hex(int):
    """A number that is written as a hex string. A JSON number is read too."""

    __slots__ = ()


class Address(Hex):
    """A GPU address, which may be given sign-extended."""

    __slots__ = ()


_KEYS = {"address": "va", "work_address": "work_va", "size_dwords": "dwords", "size_bytes": "bytes"}
_HEX_FIELDS = {"address": Address, "work_address": Address, "packet": Address, "value": Hex, "register": Hex}
_LARGEST = {
    "size_dwords": MAX_MEMORY_BYTES // 4,
    "size_bytes": ADDRESS_MASK,
    "flags": 0xFFFFFFFF,
    "vmid": 255,
    "stream": 3,
}


def decode_hex(kind: type, given: object) -> Hex:
    """Be msgspec's `dec_hook`. It adds the place in the manifest to a ValueError."""
    number = given
    # Only an address may leave out 0x: a value of "10" could as well be decimal.
    try:
        if isinstance(given, str) and kind is Address:
            number = parse_hex(given)
        elif isinstance(given, str) and given.lower().startswith("0x"):
            number = parse_number(given)
    except PreddbgError:
        number = None
    if type(number) is not int or number < 0:
        raise ValueError(f'Expected a hex string such as "0x1000", got {given!r:.40}')
    if kind is Hex:
        return Hex(number)
    if number < 2 * UNPLACED:
        return Address(number)
    if number >> 48 != 0xFFFF:
        raise ValueError(f"Expected a 48-bit address, got {hex(number):.40}")
    return Address(number & ADDRESS_MASK)


def entry_type(record: type) -> Any:
    """Derive the manifest's type for a frozen dataclass or Struct."""
    members = [
        (name, _member_type(name, kind), None if default is NODEFAULT and _optional(kind) else default)
        for name, kind, default in _members(record)
    ]
    return msgspec.defstruct(record.__name__, members, rename=_KEYS, kw_only=True, omit_defaults=True)


def plain_entry_type(record: type, without: str) -> Any:
    """Derive a type that has a record's own names and types, less one field."""
    members = [member for member in _members(record) if member[0] != without]
    return msgspec.defstruct(record.__name__, members, kw_only=True)


def strict_twin(kind: Any, **other_types: Any) -> Any:
    """Derive the same type, with every Struct in it refusing unknown keys. A dataclass cannot.

    `other_types` are for fields of a Struct that are to differ.
    """
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return Annotated[strict_twin(arguments[0]), *arguments[1:]]
    if origin is tuple:
        return GenericAlias(tuple, tuple(map(strict_twin, arguments)))
    if origin in (Union, UnionType):
        return reduce(or_, map(strict_twin, arguments))
    if not (isinstance(kind, type) and issubclass(kind, Struct)):
        return kind
    members = [
        (
            each.name,
            other_types.get(each.name) or strict_twin(each.type),
            msgspec.field(name=each.encode_name, default=each.default, default_factory=each.default_factory),  # type: ignore[call-overload]
        )
        for each in msgspec.structs.fields(kind)
    ]
    return msgspec.defstruct(kind.__name__, members, kw_only=True, forbid_unknown_fields=True, gc=False)


def to_record(record: type[R], entry: Struct) -> R:
    values = msgspec.structs.asdict(entry)
    return record(**{name: int(value) if isinstance(value, Hex) else value for name, value in values.items()})


def to_entry(kind: Any, record: object) -> Any:
    values = {name: getattr(record, name) for name in kind.__struct_fields__}
    for name in values.keys() & _HEX_FIELDS.keys():
        if isinstance(values[name], int):
            values[name] = Hex(values[name])
    return kind(**values)


def reporting(items: Sequence[R], progress: Progress, every: int = 4096) -> Iterator[R]:
    """Go through a long list of records or entries, and report progress."""
    for start in range(0, len(items), every):
        progress(start / len(items))
        yield from items[start : start + every]


def _members(record: type) -> list[tuple[str, Any, Any]]:
    if not is_dataclass(record):
        return [(each.name, each.type, each.default) for each in msgspec.structs.fields(record)]
    members = []
    for each in fields(record):
        default = each.default if each.default_factory is MISSING else each.default_factory()
        members.append((each.name, each.type, NODEFAULT if default is MISSING else default))
    return members


def _optional(kind: Any) -> bool:
    return type(None) in get_args(kind)


def _member_type(name: str, kind: Any) -> Any:
    if kind not in (int, int | None):
        return kind
    number: Any = Annotated[int, Meta(ge=0, le=_LARGEST[name])] if name in _LARGEST else Count
    number = _HEX_FIELDS.get(name, number)
    return number | None if _optional(kind) else number
