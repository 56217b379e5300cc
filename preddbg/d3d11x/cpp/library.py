"""The standard library, Windows macros and smart pointer methods that pasted code leans on."""

import re
from collections.abc import Sequence

from preddbg.d3d11x.cpp import arithmetic
from preddbg.d3d11x.cpp.containers import Containers
from preddbg.d3d11x.cpp.evaluator import Evaluator
from preddbg.d3d11x.cpp.host import OutsideCall
from preddbg.d3d11x.cpp.mending import BLOCK_MACRO, NO_EXPRESSION
from preddbg.d3d11x.cpp.values import (
    BOOL,
    OPAQUE,
    UINT,
    ZERO,
    Cell,
    Int,
    Pointer,
    Unknown,
    Value,
    array_type,
    as_int,
    as_unknown,
    formula,
    integer_type,
    pointee,
    words_at,
)
from preddbg.d3d11x.limits import MAX_FOLLOWED_WORDS

_PASS_THROUGH = re.compile(
    r"(?i)move|forward|ThrowIfFailed|IID_\w*PPV_ARGS|(?:\w+_)?(?:V|HR|VERIFY|CHECK)(?:_HR|_RETURN|_CALL)?|\w*likely"
    rf"|{BLOCK_MACRO}"
)
_CAST_MACRO = re.compile(r"[A-Z0-9_]*CAST[A-Z_]*")
NO_EFFECT = re.compile(
    r"(?i)\w*printf\w*|puts|\w*assert\w*|OutputDebugString\w?|Log(?:_\w+|Info|Error|Warning|Debug)?|Trace|UE_LOG"
    r"|checkf|ensure(?:Msgf)?|UNREFERENCED_PARAMETER|__uuidof|__debugbreak|DebugBreak|Sleep|YieldProcessor"
    r"|SwitchToThread|yield|_mm_pause|(?-i:XM[A-Z]\w+)|(?-i:PIX_COLOR\w*)|TEXT|_T|sinf?|cosf?|sqrtf?|f?absf?"
)

_GIVES_POINTER = ("Get", "get", "Detach", "data", "c_str", "GetInterfacePtr")
_GIVES_ADDRESS = ("GetAddressOf", "ReleaseAndGetAddressOf", "put")
_COPIES_POINTER = ("As", "QueryInterface", "CopyTo")
_POINTER_METHODS = {*_GIVES_POINTER, *_GIVES_ADDRESS, *_COPIES_POINTER, "Attach", "reset", "size", "empty"}


class Library:
    """Each method returns None for a call that it does not know."""

    def __init__(self, evaluator: Evaluator, containers: Containers) -> None:
        self._budget = evaluator.budget
        self._storage = evaluator.storage
        self._containers = containers

    def function(self, call: OutsideCall) -> Value | None:
        name, node, cells = call.name, call.node, call.cells
        values = [cell.read() for cell in cells]
        match name, values:
            case (("min" | "max" | "Min" | "Max"), [left, right]):
                less = as_int(arithmetic.binary("<", left, right, node))
                if less is None:
                    return formula(name.lower(), (left, right), node)
                return left if bool(less.value) == (name.lower() == "min") else right
            case "clamp", [Int() as value, Int() as low, Int() as high]:
                return sorted([low, value, high], key=lambda each: each.value)[1]
            case (("FAILED" | "SUCCEEDED"), [result]):
                known = as_int(result)
                return BOOL.of(bool(known and known.value >> 31) == (name == "FAILED"))
            case (
                ("_countof" | "ARRAYSIZE" | "ARRAY_SIZE" | "ARRAY_COUNT" | "countof" | "size"),
                [Cell() as array],
            ):
                return array.size
            case "swap", [left, right]:
                held = Cell("swap")
                self._storage.store(held, left)
                self._storage.assign(cells[0], right)
                self._storage.assign(cells[1], held.read())
            case (("ZeroMemory" | "SecureZeroMemory" | "RtlZeroMemory"), [target, size]):
                self._set_memory(target, ZERO, size)
            case "memset", [target, byte, size]:
                self._set_memory(target, byte, size)
            case ("memcpy" | "memmove" | "CopyMemory", [target, source, size]) | (
                "memcpy_s",
                [target, _, source, size],
            ):
                self._copy_memory(target, source, size)
            case _, [*_, last] if _PASS_THROUGH.fullmatch(name):
                return last
            case _, [_, last] if _CAST_MACRO.fullmatch(name) and _is_type_name(call.nodes[0].text):
                return last
            case _ if NO_EFFECT.fullmatch(name):
                for passed in values:
                    if isinstance(passed, Pointer) and name.startswith("XM"):
                        passed.cell.forget()
                return Unknown(node.written, node.written)
            case _:
                return None
        return ZERO

    def method(self, call: OutsideCall, holder: Cell) -> Value | None:
        """Run a method of a smart pointer or an array."""
        held = holder.read()
        if call.name not in _POINTER_METHODS and not (isinstance(held, Cell) and held.type.is_array):
            return None
        match call.name, [cell.read() for cell in call.cells]:
            case name, [] if name in _GIVES_POINTER:
                return held
            case name, [] if name in _GIVES_ADDRESS:
                return Pointer(holder)
            case name, [*_, Pointer() as result] if name in _COPIES_POINTER:
                self._storage.assign(result.cell, held)
                return ZERO
            case (("Attach" | "reset"), [value]):
                self._storage.assign(holder, value)
                return ZERO
            case "size", []:
                return (pointee(held) or holder).size
            case "empty", [] if isinstance(size := (pointee(held) or holder).size, Unknown):
                return formula("==", (size, ZERO), call.node)
            case name, values if isinstance(held, Cell) and held.type.is_array:
                return self._containers.method(name, held, values)
        return None

    def _copy_memory(self, target: Value, source: Value, size: Value) -> None:
        known = as_int(size)
        count = known.value // 4 if known and known.value % 4 == 0 else 0
        words = words_at(source, 4 * count)
        self._budget.spend(len(words))
        self._write_words(target, words if len(words) == count else [])

    def _set_memory(self, target: Value, byte: Value, size: Value) -> None:
        cell, fill, count = pointee(target), as_int(byte), as_int(size)
        if cell is None:
            return
        # With a size that does not follow, as in sizeof(desc) of an opaque type, the whole object is meant.
        whole = count.value == cell.type.size_bytes if count else as_unknown(size).text.startswith("sizeof")
        if fill and fill.value == 0 and whole and not self._storage.guard and cell.type.element is not OPAQUE:
            cell.clear(zeroed=True)
        elif fill and count and count.value % 4 == 0 and count.value <= 4 * MAX_FOLLOWED_WORDS:
            self._write_words(target, [(fill.value & 0xFF) * 0x01010101] * (count.value // 4))
        else:
            self._write_words(target, [])

    def _write_words(self, target: Value, words: Sequence[int | None]) -> None:
        """Store words through a pointer. With none, or a target not made of words, forget what it held."""
        cell = target.cell if isinstance(target, Pointer) else target
        if not isinstance(cell, Cell):
            return
        if cell.type.is_array and cell.type.element is OPAQUE and not cell.members:
            cell.type = array_type(integer_type(UINT), None)
        first = cell.member(0) if cell.type.is_array else cell
        whole = first.whole
        if not words or first.type.size_bytes != 4 or not first.type.integer:
            whole.forget()
            return
        self._budget.spend(len(words))
        for index, word in enumerate(words):
            if element := first.neighbour(index):
                self._storage.assign(
                    element, Unknown(element.name, element.name) if word is None else UINT.of(word)
                )


def _is_type_name(text: str) -> bool:
    return text == NO_EXPRESSION or bool(re.fullmatch(r"(?:\w+::)*[A-Z]\w*", text))
