"""Find the keys of a manifest that the format does not have, and put them back when it is saved.

A key belongs to an object, which may be an entry in a list that the user changes. So an entry is
known by what it names, not by its index: a key on the note at one packet stays on that note when an
earlier note is deleted, and goes when that note does.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec import Raw, inspect

from preddbg.capture.foreign import Foreign, ForeignKey, NearMiss
from preddbg.errors import PreddbgError
from preddbg.formats.native.entries import reporting
from preddbg.formats.native.manifest import MANIFEST_NAME, Manifest, StrictManifest, encode
from preddbg.progress import Progress

# The fields that say what a list entry is about. Entries that agree in these are told apart by order.
_NAMING_FIELDS = (
    *("submit", "packet", "element", "run", "va", "address", "stream", "moment"),
    *("place", "subject", "trigger", "line", "shape"),
)
_LEAST_LIKENESS = 0.82  # `sampels` is a slip, and `chip_id` is another key
_MAX_NAMES_COMPARED = 10_000
_MISPLACED = {"inputs": "inputs", "draws": "inputs.draws", "shader_writes": "inputs.shader_writes"}

_members_of = msgspec.json.Decoder(dict[str, Raw]).decode
_items_of = msgspec.json.Decoder(list[Raw]).decode


class _Shape:
    """The keys that one kind of object in the manifest has."""

    def __init__(self, kind: inspect.StructType | inspect.DataclassType) -> None:
        self.attributes = {each.encode_name: each.name for each in kind.fields}  # by key
        self.optional = [each.encode_name for each in kind.fields if not each.required]
        self.naming = [name for name in self.attributes.values() if name in _NAMING_FIELDS]
        self.children = {each.encode_name: shape for each in kind.fields if (shape := _shape_in(each.type))}
        self.has_dataclass: bool = isinstance(kind, inspect.DataclassType) or any(
            child.has_dataclass for child in self.children.values()
        )
        members = [(key, self._member_type(key), None) for key in self.attributes]
        # Decoding to this fails on a foreign key at any depth, which is far quicker than looking for one.
        self.strict: Any = msgspec.defstruct("Strict", members, forbid_unknown_fields=True, gc=False)

    def _member_type(self, key: str) -> Any:
        if key not in self.children:
            return Raw
        child = self.children[key].strict
        return child | list[child] | None  # type: ignore[valid-type]

    def has_foreign_key(self, text: bytes | Raw) -> bool:
        try:
            msgspec.json.decode(text, type=self.strict)
        except msgspec.ValidationError:
            return True
        return False

    def identities(self, entries: Iterable[object]) -> Iterator[Hashable]:
        seen: Counter[Hashable] = Counter()
        for entry in entries:
            named = tuple(getattr(entry, name) for name in self.naming)
            seen[named] += 1
            yield named, seen[named]


def _shape_in(kind: inspect.Type) -> _Shape | None:
    """The shape of the objects that a value is or lists, if it has any."""
    match kind:
        case inspect.StructType() | inspect.DataclassType():
            return _Shape(kind)
        case inspect.VarTupleType():
            return _shape_in(kind.item_type)
        case inspect.TupleType():
            return _shape_in(kind.item_types[0])
        case inspect.UnionType():
            return next(filter(None, map(_shape_in, kind.types)), None)
    return None


_MANIFEST = _Shape(inspect.type_info(Manifest))  # type: ignore[arg-type]


def foreign_keys(text: bytes, manifest: Manifest, progress: Progress) -> Foreign:
    """Compare a manifest's text with what was decoded from it."""
    search = _Search(progress)
    try:
        if isinstance(manifest, StrictManifest):
            text = _unchecked_parts(text)
        search.in_object(text, manifest, _MANIFEST, _Position((), ""))
    except RecursionError as error:
        raise PreddbgError(f"{MANIFEST_NAME} is nested too deeply") from error
    near_misses = (
        NearMiss(path, meant, search.counts[name, meant]) for (name, meant), path in search.first.items()
    )
    return Foreign(tuple(search.keys), tuple(near_misses))


def _unchecked_parts(text: bytes) -> bytes:
    """The manifest with only the members in which strict decoding passes over unknown keys."""
    unchecked = {key for key, shape in _MANIFEST.children.items() if shape.has_dataclass}
    return encode({key: value for key, value in _members_of(text).items() if key in unchecked})


@dataclass(frozen=True, slots=True)
class _Position:
    """Where a value is in the manifest, for saving and for people."""

    owner: tuple[Hashable, ...]
    path: str

    def at_key(self, key: str) -> "_Position":
        return _Position((*self.owner, key), f"{self.path}.{key}" if self.path else key)

    def at_item(self, index: int, identity: Hashable) -> "_Position":
        return _Position((*self.owner, identity), f"{self.path}[{index}]")


class _Search:
    """Collects the foreign keys, and the near misses among them by (name, key meant)."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._resembled: dict[tuple[_Shape, str], str | None] = {}
        self.keys: list[ForeignKey] = []
        self.first: dict[tuple[str, str], str] = {}
        self.counts: Counter[tuple[str, str]] = Counter()

    def in_object(self, text: bytes | Raw, entry: object, shape: _Shape, position: _Position) -> None:
        if not shape.has_foreign_key(text):
            return
        members = _members_of(text)
        for key, value in members.items():
            if key not in shape.attributes:
                self.keys.append(ForeignKey(position.owner, key, bytes(value)))
                if meant := self._meant(key, members, shape):
                    self.first.setdefault((key, meant), position.at_key(key).path)
                    self.counts[key, meant] += 1
            elif key in shape.children and (child := getattr(entry, shape.attributes[key])) is not None:
                search = self._in_list if isinstance(child, tuple) else self.in_object
                search(value, child, shape.children[key], position.at_key(key))

    def _in_list(self, text: Raw, entries: Sequence[object], shape: _Shape, position: _Position) -> None:
        items = reporting(_items_of(text), self._progress)
        for index, (item, identity) in enumerate(zip(items, shape.identities(entries), strict=True)):
            self.in_object(item, entries[index], shape, position.at_item(index, identity))

    def _meant(self, name: str, members: dict[str, Raw], shape: _Shape) -> str | None:
        if name in _MISPLACED and bytes(members[name]).startswith((b"[", b"{")):
            return _MISPLACED[name]
        lacks_count = "samples" in shape.attributes and members.keys().isdisjoint(
            ("samples", "samples_per_db")
        )
        if (shape, name) not in self._resembled and len(self._resembled) < _MAX_NAMES_COMPARED:
            self._resembled[shape, name] = _resembled(name, shape.optional)
        resembled = self._resembled.get((shape, name))
        if resembled is None and lacks_count and "sample" in name.lower():
            return "samples"
        return resembled


def _resembled(name: str, keys: list[str]) -> str | None:
    """The key that a name differs from only in case, word breaks, order of letters or a letter or two."""
    by_letters = {_letters(key): key for key in keys}
    letters = _letters(name)
    swapped = [each for each in by_letters if sorted(each) == sorted(letters)]
    close = swapped or get_close_matches(letters, by_letters, 1, _LEAST_LIKENESS)
    return by_letters[close[0]] if close else None


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name[:80].lower()))


@dataclass(slots=True)
class _Additions:
    """The foreign keys of one value, and of the values inside it."""

    keys: dict[str, Raw] = field(default_factory=dict)
    inside: dict[Hashable, "_Additions"] = field(default_factory=dict)


def encode_with(manifest: Manifest, keys: Iterable[ForeignKey], progress: Progress) -> bytes:
    """Encode a manifest, with each foreign key on its object if that is still there."""
    root = _Additions()
    for key in keys:
        additions = root
        for step in key.owner:
            additions = additions.inside.setdefault(step, _Additions())
        additions.keys[key.name] = Raw(key.json)
    return encode(_extended(manifest, _MANIFEST, root if root.keys or root.inside else None), progress)


def _extended(value: object, shape: _Shape, additions: _Additions | None) -> object:
    if additions is None:
        return value
    if isinstance(value, tuple):
        pairs = zip(value, shape.identities(value), strict=True)
        return [_extended(entry, shape, additions.inside.get(identity)) for entry, identity in pairs]
    members: dict[str, object] = {**_members_of(encode(value)), **additions.keys}
    for key, child_shape in shape.children.items():
        if key in additions.inside and (child := getattr(value, shape.attributes[key])) is not None:
            members[key] = _extended(child, child_shape, additions.inside[key])
    return members
