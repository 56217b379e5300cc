"""Which of a script's values are resources, contexts and command lists."""

import re
from collections.abc import Container
from itertools import islice

from preddbg.d3d11x.api import OWN_QUEUE
from preddbg.d3d11x.cpp.values import Cell, Unknown
from preddbg.d3d11x.operations import CommandList, Context, ContextKind, Resource
from preddbg.d3d11x.places import ScriptError, closest

_VIEW_NAME = re.compile(r"(?i)uav$|^(?:m_|g_)?p?uav")
_MOST_COMPARED = 100  # names that a misspelling is held against


class Objects:
    def __init__(self, code: str) -> None:
        self.words = set(re.findall(r"\w+", code))  # every name in the code, comments aside
        self.lists: dict[Cell, CommandList] = {}
        self.issuing: set[Cell] = set()  # the receivers of context calls
        self._contexts: dict[Cell, Context] = {}
        self._resources: dict[Cell, Resource] = {}
        self._by_name: dict[str, list[Resource]] = {}
        self._stated: dict[Cell, int] = {}  # named by an `@writes`, with its place
        self._by_array: dict[str, list[Resource]] = {}

    @property
    def resources(self) -> list[Resource]:
        return list(self._resources.values())

    def context(self, cell: Cell | None) -> Context | None:
        if cell is not None and cell not in self._contexts:
            has_queue = OWN_QUEUE.search(cell.type.name)
            self._contexts[cell] = Context(
                cell.name, ContextKind.COMPUTE if has_queue else ContextKind.IMMEDIATE
            )
        return self._contexts[cell] if cell else None

    def resource(self, cell: Cell) -> Resource:
        if cell not in self._resources:
            namesakes = self._by_name.setdefault(cell.name, [])
            namesakes.append(Resource(f"{cell.name}#{len(namesakes) + 1}" if namesakes else cell.name))
            self._resources[cell] = namesakes[-1]
            for bracket in re.finditer(r"\[", cell.name):
                self._by_array.setdefault(cell.name[: bracket.start()], []).append(namesakes[-1])
            cell.is_object, cell.anonymous = True, False
        return self._resources[cell]

    def stated(self, cell: Cell, offset: int) -> Resource:
        self._stated.setdefault(cell, offset)
        return self.resource(cell)

    def is_resource(self, cell: Cell) -> bool:
        return cell in self._resources

    def named(self, name: str) -> list[Resource]:
        return self._by_name.get(name.replace("->", ".").removeprefix("this.").removesuffix(".Get()"), [])

    def elements(self, array: Cell) -> list[Resource]:
        """The resources that are elements of an array."""
        return self._by_array.get(array.name, [])

    def undescribed(self) -> list[str]:
        resources = islice(self._resources.values(), _MOST_COMPARED)
        return [r.name for r in resources if r.size_bytes is None and not r.zeroed and not r.words]

    def check_stated(self, read: Container[Resource | None]) -> None:
        """Refuse an `@writes` whose buffer is a slip for one that the calls use."""
        used = [name for name in self._by_name if not name.isidentifier() or name in self.words]
        for cell, offset in self._stated.items():
            resource = self._resources[cell]
            if cell.parent in self._resources and isinstance(cell.key, int):
                whole = cell.name.rpartition("[")[0]
                raise ScriptError(f"@writes takes a byte offset. Write {whole}+{4 * cell.key}.", offset)
            if _VIEW_NAME.search(cell.name) and not resource.view and resource not in read:
                raise ScriptError(
                    f"`{cell.name}` looks like a view. Name its buffer, or link the two with @view.",
                    offset,
                )
            unused = cell.name.isidentifier() and cell.name not in self.words
            if unused and (match := closest(cell.name, used[:_MOST_COMPARED], cutoff=0.7)):
                raise ScriptError(f"No call uses `{cell.name}`. Did you mean {match}?", offset)

    def possible_aliases(self) -> list[str]:
        """The arrays that hold several resources, some at an unknown index."""
        return [
            cell.parent.name
            for cell in self._resources
            if isinstance(cell.key, Unknown) and cell.parent and len(self.elements(cell.parent)) > 1
        ]
