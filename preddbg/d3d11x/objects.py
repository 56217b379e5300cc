"""Which of a script's values are resources, contexts and command lists."""

import re

from preddbg.d3d11x.operations import CommandList, Context, Resource
from preddbg.d3d11x.places import ScriptError, closest
from preddbg.d3d11x.values import Cell, Unknown


class Objects:
    def __init__(self, code: str) -> None:
        self.words = set(re.findall(r"\w+", code))  # every name in the code, comments aside
        self.lists: dict[Cell, CommandList] = {}
        self.issuing: set[Cell] = set()  # the receivers of context calls
        self._contexts: dict[Cell, Context] = {}
        self._resources: dict[Cell, Resource] = {}
        self._by_name: dict[str, list[Resource]] = {}
        self._only_stated: dict[Cell, int] = {}  # named by an `@writes` alone, with its place

    @property
    def resources(self) -> list[Resource]:
        return list(self._resources.values())

    def context(self, cell: Cell | None) -> Context | None:
        if cell is not None and cell not in self._contexts:
            self._contexts[cell] = Context(cell.name)
        return self._contexts[cell] if cell else None

    def resource(self, cell: Cell) -> Resource:
        if cell not in self._resources:
            namesakes = self._by_name.setdefault(cell.name, [])
            namesakes.append(Resource(f"{cell.name}#{len(namesakes) + 1}" if namesakes else cell.name))
            self._resources[cell] = namesakes[-1]
            cell.is_object, cell.anonymous = True, False
        return self._resources[cell]

    def stated(self, cell: Cell, offset: int) -> Resource:
        if cell.name.isidentifier() and cell.name not in self.words:
            self._only_stated.setdefault(cell, offset)
        return self.resource(cell)

    def is_resource(self, cell: Cell) -> bool:
        return cell in self._resources

    def named(self, name: str) -> list[Resource]:
        return self._by_name.get(name.replace("->", ".").removeprefix("this.").removesuffix(".Get()"), [])

    def elements(self, array: Cell) -> list[Resource]:
        """The resources that are elements of an array."""
        prefix = f"{array.name}["
        return [each for name, found in self._by_name.items() if name.startswith(prefix) for each in found]

    def undescribed(self) -> list[str]:
        return [
            r.name for r in self._resources.values() if r.size_bytes is None and not r.zeroed and not r.words
        ]

    def check_stated(self) -> None:
        """Refuse an `@writes` whose buffer is a slip for one that the calls use."""
        for cell, offset in self._only_stated.items():
            used = [name for name in self._by_name if not name.isidentifier() or name in self.words]
            if match := closest(cell.name, used, cutoff=0.7):
                raise ScriptError(f"No call uses `{cell.name}`. Did you mean {match}?", offset)

    def possible_aliases(self) -> list[str]:
        """The resources with an unknown index, where their array holds others too."""
        return [
            resource.name
            for cell, resource in self._resources.items()
            if isinstance(cell.key, Unknown) and cell.parent and len(self.elements(cell.parent)) > 1
        ]
