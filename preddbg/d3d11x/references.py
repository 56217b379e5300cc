"""Follow AddRef, Release and smart pointers, to find where a buffer's last reference goes."""

from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.host import OutsideCall
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import ZERO, Cell, Pointer, pointee
from preddbg.d3d11x.objects import Objects
from preddbg.d3d11x.recognition import RELEASER
from preddbg.d3d11x.recorder import Recorder


class References:
    """A release that may not be made is not counted."""

    def __init__(self, evaluator: Evaluator, objects: Objects, recorder: Recorder) -> None:
        self._evaluator = evaluator
        self._storage = evaluator.storage
        self._objects = objects
        self._recorder = recorder
        self._storage.on_drop = lambda pointer: self._drop(pointer, evaluator.budget.node)

    def record(self, call: OutsideCall) -> bool:
        """Record a call if it takes or drops a reference."""
        if call.holder and not call.cells and call.name in ("Release", "AddRef", "Reset", "reset"):
            holder = call.holder
        elif len(call.cells) == 1 and RELEASER.fullmatch(call.name):
            value = call.cells[0].read()
            holder = value.cell if isinstance(value, Pointer) else call.cells[0]
        else:
            return False
        cell = pointee(holder.read())
        is_reset = call.name.lower() == "reset"
        if is_reset and cell and (cell.type.fields or call.node["function"]["operator"].type == "->"):
            return False  # a method of the object, and not of a smart pointer
        if cell:
            objects = self._objects
            is_counted = not self._storage.guard and cell not in objects.issuing and cell not in objects.lists
            is_counted = is_counted and (not is_reset or self._is_last_holder(holder))
            self._recorder.release(call.name, call.node, objects.resource(cell) if is_counted else None)
        if call.name not in ("Release", "AddRef"):
            self._storage.overwrite(holder, ZERO)
        return True

    def follow(self, pointer: Cell, node: Node) -> None:
        """Have a local smart pointer let go at the end of its scope, unless it is returned."""

        def leave() -> None:
            if all(pointer.read() is not value for _, value in self._evaluator.names.running.results):
                self._drop(pointer, node)
                pointer.value = ZERO

        self._evaluator.names.scope.at_exit.append(leave)

    def _drop(self, pointer: Cell, node: Node | None) -> None:
        """Follow a smart pointer that lets go of a predication buffer with no call to show for it."""
        held = pointer.read()
        is_buffer = isinstance(held, Cell) and held in self._recorder.predication_buffers
        if (
            isinstance(held, Cell)
            and is_buffer
            and node
            and not self._storage.guard
            and self._is_last_holder(pointer)
        ):
            self._recorder.release("Release", node, self._objects.resource(held))

    def _is_last_holder(self, pointer: Cell) -> bool:
        held = pointee(pointer.read()) or pointer
        holders = self._storage.holders.get(held, {})
        self._evaluator.budget.spend(len(holders))
        if held is not pointer and held not in self._evaluator.switches.created:
            return False  # it comes from outside the script
        return not any(each is not pointer and each.value is held for each in holders)
