"""Give each resource of a script an address, a name and its stated contents."""

import re
import struct
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from msgspec.structs import replace

from preddbg.capture.memory import Region
from preddbg.capture.source import Access, BufferUse, Symbol, WorkKind
from preddbg.d3d11x.limits import MAX_BUFFER_BYTES
from preddbg.d3d11x.operations import (
    OCCLUSION,
    BindForDraws,
    Bracket,
    BufferPredicate,
    ObjectPredicate,
    Operation,
    Program,
    QueryPredicate,
    QueryType,
    Resource,
    Shade,
    Store,
    Transfer,
    View,
    WriteQuery,
)
from preddbg.d3d11x.places import ScriptError
from preddbg.progress import Progress, part, tracked, unwatched

DB_BYTES = 16  # a begin and an end counter
STREAM_BYTES = 32
_FIRST_ADDRESS = 0x20_0000_0000
_END_ADDRESS = 1 << 40  # SET_PREDICATION holds 40 bits
_ALIGN_BYTES = 0x10000
_LEAST_BYTES = 256
_MOST_COMPARED = 100
_PACKED_AT_ONCE = 16_384
_DECORATION = re.compile(r"^(?:[mgs]_)?(?:p(?=[A-Z]))?|(?i:uav|view|buffer|buf|_)")


def slot_bytes(query: QueryType, db_count: int) -> int:
    return DB_BYTES * db_count if query.occlusion else STREAM_BYTES * len(query.streams)


def dump_bytes(query: QueryType, db_count: int) -> int:
    """From the first byte that one WriteQuery writes to the last."""
    return slot_bytes(query, db_count) - (DB_BYTES if query.occlusion else STREAM_BYTES) // 2


def resolve_views(program: Program, progress: Progress) -> None:
    """Point each write through a view at the view's buffer, and note which buffers shaders can write."""
    read = dict.fromkeys(
        call.operation.buffer
        for call in program.calls
        if isinstance(call.operation, (BufferPredicate, QueryPredicate)) and call.operation.buffer
    )
    by_stem = {_DECORATION.sub("", buffer.name).lower(): buffer for buffer in read}
    for call in tracked(program.calls, progress):
        operation = call.operation
        if not isinstance(operation, (Transfer, BindForDraws)) and not getattr(operation, "stores", None):
            continue
        if isinstance(operation, (Shade, Transfer)) and operation.stores:
            operation = replace(operation, stores=tuple(map(_stored_in_buffer, operation.stores)))
        if isinstance(operation, Transfer) and (operation.through_view or operation.target.view):
            target, view = operation.target, operation.target.view
            if view is None and read and target not in read and operation.stores is None:
                view = _guess_view(program, target, by_stem)
            if view:
                fill = operation.fill if view.exact else None
                operation = replace(
                    operation,
                    target=view.resource,
                    offset_bytes=view.offset_bytes,
                    size_bytes=view.size_bytes,
                    fill=fill,
                )
        if isinstance(operation, BindForDraws):
            for target in operation.targets:
                view = target.view
                if view is None and operation.are_views and read and target not in read:
                    view = _guess_view(program, target, by_stem)
                (view.resource if view else target).draws_write = True
        if isinstance(operation, Shade):
            for store in operation.stores or ():
                store.resource.draws_write |= operation.kind is WorkKind.DRAW
                store.resource.dispatches_write |= operation.kind is WorkKind.DISPATCH
        call.operation = operation


def _stored_in_buffer(store: Store) -> Store:
    view = store.resource.view
    return Store(view.resource, view.offset_bytes + store.offset_bytes, store.words) if view else store


def _is_abbreviation(first: str, second: str) -> bool:
    """Whether two names may be short for one word, as `vis`, `visible` and `visibility` are."""
    return len(first) >= 3 and first[:3] == second[:3]


def _guess_view(program: Program, view: Resource, by_stem: dict[str, Resource]) -> View | None:
    stem = _DECORATION.sub("", view.name).lower()
    akin = (each for each in islice(by_stem, _MOST_COMPARED) if _is_abbreviation(each, stem))
    buffer = by_stem.get(stem) or by_stem.get(next(akin, stem))
    if buffer and (stem or view.name.startswith(buffer.name)):
        sentence = f"{view.name} may be a view of {buffer.name}. `@view` can settle it."
        program.assumes[sentence] = None
        return View(buffer, exact=False)
    program.assumes[f"{view.name} is taken not to be a view of a buffer that a predicate reads."] = None
    return None


def uses_of(operation: Operation | None, db_count: int) -> Iterator[tuple[Resource, Access, int, int | None]]:
    """The resources that an operation touches, each with how, its offset and its size in bytes."""
    if type(operation) is Shade and operation.arguments is None and not operation.stores:
        return  # as most draws, and `match` is slow
    match operation:
        case WriteQuery():
            yield (
                operation.buffer,
                Access.QUERY,
                operation.offset_bytes,
                dump_bytes(operation.query, db_count),
            )
        case BufferPredicate(Resource() as buffer, offset):
            yield buffer, Access.PREDICATE, offset, 4
        case QueryPredicate(buffer, offset, query):
            yield buffer, Access.PREDICATE, offset, slot_bytes(query, db_count)
        case ObjectPredicate(predicate):
            yield predicate, Access.PREDICATE, 0, slot_bytes(predicate.query or OCCLUSION, db_count)
        case Bracket(query):
            yield query, Access.QUERY, 0, slot_bytes(query.query or OCCLUSION, db_count)
        case Shade(arguments=Resource() as arguments):
            yield arguments, Access.READ, 0, None
        case Transfer():
            if operation.source:
                yield operation.source, Access.READ, operation.source_offset_bytes, operation.size_bytes
            yield operation.target, Access.WRITE, operation.offset_bytes, operation.size_bytes
    if isinstance(operation, (Shade, Transfer)):
        for store in operation.stores or ():
            yield store.resource, Access.WRITE, store.offset_bytes, 4 * len(store.words)


class Buffers:
    def __init__(self, program: Program, db_count: int, progress: Progress) -> None:
        self._db_count = db_count
        self._places = dict.fromkeys(program.resources, 0)  # where in the script each is first used
        self._extents = {
            each: max(min(each.size_bytes or _LEAST_BYTES, MAX_BUFFER_BYTES), 4 * len(each.words))
            for each in program.resources
        }
        self._measure(program, progress)
        self._addresses: dict[Resource, int] = {}
        address = _FIRST_ADDRESS
        for resource, extent in self._extents.items():
            self._addresses[resource] = address
            address += (extent // _ALIGN_BYTES + 1) * _ALIGN_BYTES
            if address > _END_ADDRESS:
                raise ScriptError(
                    "The buffers do not fit in 40-bit addresses. Check the offsets.", self._places[resource]
                )

    def address(self, resource: Resource, offset_bytes: int = 0) -> int:
        return self._addresses[resource] + offset_bytes

    def extent(self, resource: Resource) -> int:
        return self._extents[resource]

    def written_bytes(self, transfer: Transfer) -> int:
        """How much a transfer writes. Past the last byte that the script uses, the size does not matter."""
        if transfer.size_bytes is not None:
            return transfer.size_bytes
        ends = [
            (transfer.target, transfer.offset_bytes),
            *([(transfer.source, 0)] if transfer.source else []),
        ]
        return max(
            0, min(min(each.size_bytes or 1 << 32, self._extents[each]) - start for each, start in ends)
        )

    def uses(self, operation: Operation | None) -> tuple[BufferUse, ...]:
        uses = uses_of(operation, self._db_count)
        return tuple([BufferUse(resource.name, access, at, size) for resource, access, at, size in uses])

    def symbols(self) -> list[Symbol]:
        return [
            Symbol(
                each.name,
                address,
                extent_bytes=self._extents[each],
                size_bytes=each.size_bytes,
                dispatches_write=each.dispatches_write,
                draws_write=each.draws_write,
            )
            for each, address in self._addresses.items()
            if not each.view
        ]

    def regions(self, progress: Progress) -> list[Region]:
        regions = []
        total = 0
        for index, (each, address) in enumerate(self._addresses.items()):
            zeros = (
                min(each.size_bytes or 1 << 32, self._extents[each]) // 4 - len(each.words)
                if each.zeroed
                else 0
            )
            total += 4 * (len(each.words) + zeros)
            if total > MAX_BUFFER_BYTES:
                raise ScriptError(
                    f"The buffers' stated contents come to more than {MAX_BUFFER_BYTES >> 20} MB. "
                    f"Give {each.name} a smaller `size=`.",
                    self._places[each],
                )
            if each.words or zeros > 0:
                share = part(progress, index / len(self._addresses), (index + 1) / len(self._addresses))
                data, unknown = packed(each.words, share)
                regions.append(
                    Region(address, data + bytes(4 * max(zeros, 0)), unknown=unknown, declared=True)
                )
        return regions

    def _measure(self, program: Program, progress: Progress) -> None:
        whole_copies: set[Resource] = set()
        for call in tracked(program.calls, progress):
            for resource, _, offset, size in uses_of(call.operation, self._db_count):
                self._places[resource] = self._places[resource] or call.offset
                end = offset + (size or 4)
                self._extents[resource] = max(self._extents[resource], end + -end % 4)
            if (
                isinstance(call.operation, Transfer)
                and call.operation.source
                and call.operation.size_bytes is None
            ):
                whole_copies |= {call.operation.source, call.operation.target}
        # A word can travel through a chain of copies, so those of unknown size all reach as far.
        reach = max((self._extents[each] for each in whole_copies), default=0)
        self._extents |= {each: reach for each in whole_copies if each.size_bytes is None}


def packed(
    words: Sequence[int | None], progress: Progress = unwatched
) -> tuple[bytes, tuple[tuple[int, int], ...]]:
    """Turn words into a Region's `data` and `unknown`."""
    data = bytearray()
    unknown: list[tuple[int, int]] = []
    for first in range(0, len(words), _PACKED_AT_ONCE):
        progress(first / len(words))
        piece = words[first : first + _PACKED_AT_ONCE]
        for start, run in runs(piece) if None in piece else ():
            if run[0] is None:
                joins = unknown and unknown[-1][1] == first + start
                unknown.append((unknown.pop()[0] if joins else first + start, first + start + len(run)))
        data += struct.pack(f"<{len(piece)}I", *[word or 0 for word in piece])
    return bytes(data), tuple(unknown)


def runs(words: Sequence[int | None]) -> Iterator[tuple[int, list[int | None]]]:
    """Split words into known and unknown runs, each with its index."""
    start = 0
    for _, group in groupby(words, key=lambda word: word is None):
        run = list(group)
        yield start, run
        start += len(run)
