"""The standard library, Windows macros and smart pointer methods that pasted code leans on."""

import re
from collections.abc import Sequence

from preddbg.d3d11x.cpp import arithmetic
from preddbg.d3d11x.cpp.containers import container_method
from preddbg.d3d11x.cpp.expressions import Expressions
from preddbg.d3d11x.cpp.syntax import Node
from preddbg.d3d11x.cpp.values import (
    BOOL,
    OPAQUE,
    UINT,
    UINT64,
    ZERO,
    Cell,
    Int,
    Pointer,
    Unknown,
    Value,
    array_type,
    as_int,
    as_unknown,
    field_offsets,
    integer_type,
    pointee,
    words_at,
)
from preddbg.d3d11x.limits import MAX_FOLLOWED_WORDS

_PASS_THROUGH = re.compile(
    r"(?i)move|forward|ThrowIfFailed|IID_\w*PPV_ARGS|(?:\w+_)?(?:V|HR|VERIFY|CHECK)(?:_HR|_RETURN|_CALL)?|\w*likely"
)
_NO_EFFECT = re.compile(
    r"(?i)\w*printf\w*|puts|\w*assert\w*|OutputDebugString\w?|Log(?:_\w+|Info|Error|Warning|Debug)?|Trace|UE_LOG"
    r"|checkf|ensure(?:Msgf)?|UNREFERENCED_PARAMETER|__uuidof|__debugbreak|DebugBreak|Sleep|YieldProcessor|SwitchToThread|yield|_mm_pause"
    r"|(?-i:XM[A-Z]\w+)|(?-i:PIX_COLOR\w*)|TEXT|_T|sinf?|cosf?|sqrtf?|f?absf?"
)


def function(evaluator: Expressions, name: str, cells: Sequence[Cell], node: Node) -> Value | None:
    """Run a well-known free function. Return None if there is none of that name."""
    values = [cell.read() for cell in cells]
    match name, values:
        case (("min" | "max" | "Min" | "Max"), [left, right]):
            less = evaluator.truth(arithmetic.binary("<", left, right, node))
            if less is None:
                return arithmetic.binary(name, as_unknown(left), as_unknown(right), node)
            return left if less == (name.lower() == "min") else right
        case "clamp", [Int() as value, Int() as low, Int() as high]:
            return low if value.value < low.value else high if value.value > high.value else value
        case (("FAILED" | "SUCCEEDED"), [result]):
            known = as_int(result)
            return BOOL.of(bool(known and known.value >> 31) == (name == "FAILED"))
        case (("_countof" | "ARRAYSIZE" | "ARRAY_SIZE" | "countof" | "size"), [Cell() as array]):
            return _length(array, node)
        case "swap", [left, right]:
            held = Cell("swap")
            evaluator.store(held, left)
            evaluator.assign(cells[0], right)
            evaluator.assign(cells[1], held.read())
        case (("ZeroMemory" | "SecureZeroMemory" | "RtlZeroMemory"), [target, size]):
            _set_memory(evaluator, target, ZERO, size)
        case "memset", [target, byte, size]:
            _set_memory(evaluator, target, byte, size)
        case ("memcpy" | "memmove" | "CopyMemory", [target, source, size]) | (
            "memcpy_s",
            [target, _, source, size],
        ):
            known = as_int(size)
            count = known.value // 4 if known and known.value % 4 == 0 else 0
            words = words_at(source, 4 * count)
            evaluator.spend(len(words))
            _write_words(evaluator, target, words if len(words) == count else [])
        case _, [*_, last] if _PASS_THROUGH.fullmatch(name):
            return last
        case _ if _NO_EFFECT.fullmatch(name):
            for passed in values:
                if isinstance(passed, Pointer) and name.startswith("XM"):
                    passed.cell.forget()
            return Unknown(node.written, node.written)
        case _:
            return None
    return ZERO


def method(
    evaluator: Expressions, name: str, holder: Cell, cells: Sequence[Cell], node: Node
) -> Value | None:
    """Run a method of a smart pointer or an array. Return None if there is none of that name."""
    held = holder.read()
    match name, [cell.read() for cell in cells]:
        case (("Get" | "get" | "Detach" | "data" | "c_str"), []):
            return held
        case (("GetAddressOf" | "ReleaseAndGetAddressOf" | "put"), []):
            return Pointer(holder)
        case (("As" | "QueryInterface" | "CopyTo"), [*_, Pointer() as result]):
            evaluator.assign(result.cell, held)
            return ZERO
        case "Attach", [value]:
            evaluator.assign(holder, value)
            return ZERO
        case "size", []:
            return _length(pointee(held) or holder, node)
        case _, values if isinstance(held, Cell) and held.type.is_array:
            return container_method(evaluator, name, held, values)
    return None


def offset_of(evaluator: Expressions, node: Node) -> Value:
    kind = evaluator.types.described(node["type"])
    offsets = field_offsets(kind.fields or {}) if kind.size_bytes else {}
    member = node["member"].text
    return UINT64.of(offsets[member]) if member in offsets else Unknown(node.written, node.written)


def _length(array: Cell, node: Node) -> Value:
    length = array.type.length
    return Unknown(node.written, node.written) if length is None else UINT64.of(length)


def _set_memory(evaluator: Expressions, target: Value, byte: Value, size: Value) -> None:
    cell, fill, count = pointee(target), as_int(byte), as_int(size)
    if cell is None:
        return
    # With a size that does not follow, as in sizeof(desc) of an opaque type, the whole object is meant.
    whole = count.value == cell.type.size_bytes if count else as_unknown(size).text.startswith("sizeof")
    if fill and fill.value == 0 and whole and not evaluator.doubt and cell.type.element is not OPAQUE:
        cell.clear(zeroed=True)
    elif fill and count and count.value % 4 == 0 and count.value <= 4 * MAX_FOLLOWED_WORDS:
        _write_words(evaluator, target, [(fill.value & 0xFF) * 0x01010101] * (count.value // 4))
    else:
        _write_words(evaluator, target, [])


def _write_words(evaluator: Expressions, target: Value, words: Sequence[int | None]) -> None:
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
    evaluator.spend(len(words))
    for index, word in enumerate(words):
        if element := first.neighbour(index):
            evaluator.assign(element, Unknown(element.name, element.name) if word is None else UINT.of(word))
