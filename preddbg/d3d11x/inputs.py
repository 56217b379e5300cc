"""Read what the `@` inputs say. Their numbers are C++ expressions, so they can use the script's names."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice, repeat

from preddbg.capture.inputs import StreamOut
from preddbg.d3d11x.comments import Input
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.headers import QUERY_TYPES
from preddbg.d3d11x.cpp.syntax import Node, parse_expressions
from preddbg.d3d11x.cpp.values import Cell, Pointer, Scope, as_int, pointee, words_at
from preddbg.d3d11x.limits import MAX_BUFFER_BYTES
from preddbg.d3d11x.objects import Objects
from preddbg.d3d11x.operations import Resource, Store, View, Words, numbered_query
from preddbg.d3d11x.places import closest, suggestion

_UNKNOWN_WORD = "__unknown__"
_MAX_COUNT = (1 << 48) - 1  # keeps any sum of a script's counts clear of a counter's valid bit
_NEXT_STORE = re.compile(r"[;,](?=[^,;=]*+(?<![!<>])=(?!=))")
_SETTING = re.compile(r"(?:^|[\s,])([A-Za-z]\w*)\s*=(?!=)")


class InputReader:
    def __init__(self, evaluator: Evaluator, objects: Objects, expand: Callable[[str, int], str]) -> None:
        self.pending: list[Input] = []  # of the statements that are running, outermost first
        self._evaluator = evaluator
        self._objects = objects
        self._expand = expand
        self._parsed: dict[tuple[str, int], list[Node]] = {}

    def has(self, *kinds: str) -> bool:
        return bool(self.pending) and any(each.kind in kinds for each in self.pending)

    def take(self, kind: str) -> list[Input]:
        taken = [each for each in self.pending if each.kind == kind]
        if taken:
            self.pending = [each for each in self.pending if each.kind != kind]
        return taken

    def samples(self) -> tuple[tuple[int, ...], int]:
        """Take the pending `@samples`, and return its counts and its place."""
        given = self.take("samples")
        if len(given) > 1:
            raise given[1].error("This draw has a second @samples. Keep one.")
        if not given or given[0].text in ("?", "unknown"):
            return (), 0
        return tuple(self._count(node, "@samples") for node in self._list(given[0])), given[0].offset

    def streamout(self) -> tuple[StreamOut, ...] | None:
        streams: dict[int, StreamOut] = {}
        for each in self.take("streamout"):
            settings = self._settings(each, each.text, ("written", "needed", "stream"))
            if not {"written", "needed"} <= settings.keys():
                raise each.error("@streamout needs both counts, as in `@streamout written=80 needed=100`.")
            stream = settings.get("stream", 0)
            if stream > 3 or stream in streams:
                raise each.error("Give each of the streams 0 to 3 at most once.")
            if settings["written"] > settings["needed"]:
                raise each.error("More primitives are written than needed. Swap the two counts.")
            streams[stream] = StreamOut(stream, settings["written"], settings["needed"])
        return tuple(streams.values()) or None

    def stores(self) -> tuple[Store, ...] | None:
        given = self.take("writes")
        parts = [(each, part) for each in given for part in _NEXT_STORE.split(each.text)]
        stores = tuple(self._store(each, part) for each, part in parts if part not in ("nothing", "none"))
        return stores if given else None

    def declare(self, each: Input) -> None:
        """Apply a `@buffer`, `@view` or `@query` once the script has run, when all its names exist."""
        names = self._evaluator.names
        names.scope = Scope(names.globals, names.latest)
        match = re.match(r"((?:[\w.:>-]|\[[^]]*\]|\([^)]*\))+)(.*)", each.text)
        if not match:
            raise each.error(f"@{each.kind} needs a name first, as in `@buffer pQuery size=256 zeroed`.")
        apply = {"buffer": self._buffer, "view": self._view, "query": self._query}[each.kind]
        for resource in self._named(each, match[1]):
            apply(each, resource, match[2].strip())

    def _named(self, each: Input, name: str) -> list[Resource]:
        if found := self._objects.named(name):
            return found
        cell = pointee(self._evaluator.evaluate(self._list(each, name)[0]))
        if cell is None:
            raise each.error(f"`{name}` is not a buffer or a query. Name one as the calls do.")
        if elements := self._objects.elements(cell):
            return elements
        unused = not self._objects.is_resource(cell) and cell.name not in self._objects.words
        if unused and (match := closest(name, self._objects.undescribed(), cutoff=0.7)):
            raise each.error(f"No call uses `{name}`. Did you mean {match}?")
        return [self._objects.resource(cell)]

    def _buffer(self, each: Input, buffer: Resource, text: str) -> None:
        zeroed = bool(re.search(r"\bzeroed\b", text))
        text = re.sub(r",?\s*\bzeroed\b", " ", text)
        size = re.search(r"\bsize\s*=([^=]*)", text)
        if size:
            buffer.size_bytes = self._count(self._list(each, size[1])[0], "the size")
            text = text[: size.start()] + text[size.end() :]
        stray, equals, words = text.partition("=")
        if word := re.search(r"\w+", stray):
            hint = suggestion(
                word[0], ("size", "zeroed"), "It takes `size=N`, `zeroed` and `= 1, 0, 7`.", 0.5
            )
            raise each.error(f"@buffer has no `{word[0]}`. {hint}")
        if equals:
            buffer.words = self._words(each, words)
        if zeroed:
            buffer.words, buffer.zeroed = buffer.words if equals else (), True
        elif equals and buffer.size_bytes is None:
            buffer.size_bytes = 4 * len(buffer.words)
        if (
            buffer.size_bytes is not None
            and not 4 * len(buffer.words) <= buffer.size_bytes <= MAX_BUFFER_BYTES
        ):
            raise each.error(f"The size must be from {4 * len(buffer.words)} to {MAX_BUFFER_BYTES:,} bytes.")

    def _view(self, each: Input, view: Resource, text: str) -> None:
        if not text.startswith("="):
            raise each.error("@view names a view and its buffer, as in `@view pUav = pVisible`.")
        view.view = View(self._named(each, text[1:].strip())[0])

    def _query(self, each: Input, query: Resource, text: str) -> None:
        for word in re.findall(r"\w+", text):
            name = "D3D11_QUERY_" + word.upper().removeprefix("D3D11_QUERY_")
            if name in QUERY_TYPES:
                query.query = numbered_query(QUERY_TYPES.index(name))
            elif name.endswith(("_HINT", "PREDICATEHINT")):
                query.hint = True
            else:
                hint = suggestion(name, QUERY_TYPES, "Give a D3D11_QUERY constant, `hint`, or both.")
                raise each.error(f"@query has no `{word}`. {hint}")

    def _store(self, each: Input, text: str) -> Store:
        place, equals, words = text.partition("=")
        if not place.strip():
            raise each.error(
                "Write `@writes pBuffer+4 = 1`, `@writes pBuffer = 1, ?, 0` or `@writes nothing`."
            )
        name, plus, rest = re.split(r"(\+(?![^[]*\])|$)", place, maxsplit=1)
        node = self._list(each, name)[0]
        cell = pointee(self._evaluator.evaluate(node))
        if cell is None or not equals:
            raise each.error(
                "@writes needs a buffer, a byte offset and a value, as in `@writes pBuffer+4 = 1`."
            )
        offset = self._count(self._list(each, rest)[0], "the offset") if plus else 0
        if offset % 4 or offset >> 32:
            raise each.error(
                f"The offset {offset} counts bytes. Make it a multiple of 4 that fits in 32 bits."
            )
        return Store(self._objects.stated(cell, each.offset), offset, self._words(each, words))

    def _words(self, each: Input, text: str) -> Words:
        listed = re.sub(r"(?<![^,])\s*(?:\?|unknown)\s*(?![^,])", _UNKNOWN_WORD, text.strip().strip("{}"))
        words: list[int | None] = []
        self._evaluator.budget.spend(len(text))
        for node in self._list(each, listed.rstrip(", ")):
            value = None if node.text == _UNKNOWN_WORD else self._evaluator.evaluate(node)
            if isinstance(value, Cell) and value.type.is_array:
                words += self._elements(each, value)
                continue
            known = None if value is None else as_int(value)
            if value is not None and known is None:
                raise self._evaluator.no_value(value, node, f"@{each.kind}")
            word = known.value if known else None
            if word is not None and not -(1 << 31) <= word < 1 << 32:
                raise each.error(f"{word} does not fit in a 32-bit word. Give its two halves, low first.")
            words.append(None if word is None else word & 0xFFFFFFFF)
        return tuple(words)

    def _elements(self, each: Input, array: Cell) -> Iterator[int | None]:
        """An array's words: one for each number, two if it has 64 bits, and a struct as it is in memory."""
        if array.type.length is None:
            raise each.error(f"The length of `{array.name}` is not known. Declare it with one.")
        for element in map(array.member, range(array.type.length)):
            self._evaluator.budget.spend(1)
            size_bytes = element.type.size_bytes
            if element.type.is_array:
                yield from self._elements(each, element)
            elif element.type.integer and element.type.integer.bits <= 32:
                number = as_int(element.read())
                yield number.value & 0xFFFFFFFF if number else None
            elif size_bytes and size_bytes % 4 == 0:
                yield from islice(
                    chain(words_at(Pointer(element), size_bytes), repeat(None)), size_bytes // 4
                )
            else:
                raise each.error(f"`{array.name}` does not hold 32-bit words. Make it an array of UINT.")

    def _settings(self, each: Input, text: str, names: tuple[str, ...]) -> dict[str, int]:
        stray, *pairs = _SETTING.split(text)
        for name in [*stray.split()[:1], *pairs[::2]]:
            if name not in names:
                hint = suggestion(name, names, f"It takes {'=, '.join(names)}=.", cutoff=0.6)
                raise each.error(f"@{each.kind} has no `{name}`. {hint}")
        return {
            name: self._count(self._list(each, value.rstrip(", "))[0], name)
            for name, value in zip(pairs[::2], pairs[1::2], strict=True)
        }

    def _list(self, each: Input, text: str | None = None) -> list[Node]:
        key = (each.text if text is None else text, each.offset)
        if key not in self._parsed:
            self._parsed[key] = parse_expressions(self._expand(*key), each.offset)
        return self._parsed[key]

    def _count(self, node: Node, what: str) -> int:
        count = self._evaluator.integer(node, what)
        if not 0 <= count <= _MAX_COUNT:
            raise node.error(f"{what.capitalize()} is {count}. Give a number from 0 to 2^48 - 1.")
        return count
