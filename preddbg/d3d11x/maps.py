"""Follow what the CPU writes between Map and Unmap."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from preddbg.d3d11x.arguments import Argument
from preddbg.d3d11x.cpp import headers
from preddbg.d3d11x.cpp.values import OPAQUE, Cell, Key, Pointer, array_type, pointee
from preddbg.d3d11x.inputs import InputReader
from preddbg.d3d11x.operations import Operation, Recorded, Resource, Simple, Store, Transfer, Wait


@dataclass(frozen=True, slots=True)
class _Mapping:
    """A resource that is mapped for writing."""

    call: Recorded
    write: Transfer
    data: Argument  # pData
    elements: dict[Key, Cell]  # the data's. It gets others once the script has lost track of what it holds


class Maps:
    """The resources that are mapped."""

    def __init__(self, inputs: InputReader) -> None:
        self._inputs = inputs
        self._open: dict[Resource, _Mapping] = {}

    def map(self, call: Recorded, arguments: Sequence[Argument]) -> Operation:
        target, _, access, flags, mapped = arguments
        resource = target.resource()
        data = Cell(f"the data of {resource.name}", array_type(OPAQUE, None))
        if result := pointee(mapped.value):
            result.clear(zeroed=False)
            result.member("pData").value = data
        if access.word() == headers.MAP_READ:
            return Wait(resource, by_cpu=True) if flags.is_null else Simple.NO_PACKETS  # or DO_NOT_WAIT
        is_unordered = access.word() in (None, headers.MAP_NO_OVERWRITE)
        write = Transfer(None, resource, by_cpu=True, is_unordered=is_unordered, stores=self._inputs.stores())
        self._open[resource] = _Mapping(call, write, replace(mapped, value=data), data.members)
        return write

    def unmap(self, resource: Resource) -> Operation:
        mapping = self._open.pop(resource, None)
        if mapping is None:
            return Simple.NO_PACKETS
        stores = (mapping.write.stores or ()) + (self._inputs.stores() or ())
        if not mapping.write.is_unordered:
            mapping.call.operation = replace(mapping.write, words=mapping.data.words(), stores=stores)
            return Simple.NO_PACKETS
        # The rest keeps its contents, and the CPU may write as late as this.
        mapping.call.operation = Simple.NO_PACKETS
        if stores := _assigned(mapping) + stores:
            return replace(mapping.write, size_bytes=0, stores=stores)
        return replace(mapping.write, words=mapping.data.words())


def _assigned(mapping: _Mapping) -> tuple[Store, ...]:
    """The elements that the script has set, or none if it may have set others too."""
    data = pointee(mapping.data.value)
    size_bytes = data.type.element.size_bytes if data and data.type.element else None
    if data is None or data.members is not mapping.elements or not size_bytes or size_bytes % 4:
        return ()
    stores = []
    for index, element in list(data.members.items()):
        if not isinstance(index, int) or index < 0:
            return ()
        if element.value is None and not element.type.is_aggregate:
            continue  # only passed on the way to another
        words = replace(mapping.data, value=Pointer(element)).words(size_bytes)
        missing = [None for _ in range(size_bytes // 4 - len(words))]
        stores.append(Store(mapping.write.target, index * size_bytes, (*words, *missing)))
    return tuple(stores)
