"""C array initialisers, and the lists in braces that gdb prints."""

import ast
import operator
import re
from collections.abc import Callable

from preddbg.formats.builder import CaptureBuilder
from preddbg.formats.dump import Dump
from preddbg.formats.hex.runs import HexText, Run
from preddbg.formats.text import GAP
from preddbg.pm4.opcodes import Op

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)|^[ \t]*+#[^\n]*", re.DOTALL | re.MULTILINE)
_DEFINE = re.compile(r"^[ \t]*+#[ \t]*define[ \t]+(\w+)[ \t]+([^\n/]{1,200})", re.MULTILINE)
_ARRAY = re.compile(r"\{([^{};]*+)(?:\}|\Z)")
_ASSIGNED = re.compile(r"(?:[=\]]|>\s{1,8}\w{1,80}|\A)\s*+(?:\{\s*+)?\Z")
_PLAINLY_DWORDS = re.compile(r"\b0[xX][0-9a-fA-F]|\bPKT3\(")
_TOKEN = re.compile(r"\.\.\.|[(),]|(?:[^(),.]|\.(?!\.\.))++")
_NUMBER = re.compile(r"(0[xX][0-9a-fA-F']{1,24}|0[bB][01']{1,80}|\d[\d']{0,24})[uUlL]{0,3}\b")
_CAST = re.compile(r"\((?:unsigned|(?:unsigned )?(?:int|long)|u?int32_t|u32|UINT|DWORD)\)|static_cast<\w+>")
_REPEAT = re.compile(r"(\w{1,24}) <repeats (\d{1,9}) times>")
_BARE_DWORDS = re.compile(r"(?:[\s,]*+[0-9a-fA-F]{8}\b)++[\s,]*")
_ROW = re.compile(
    r"^[ \t]*+(?:\d{1,7}[ \t]++)?(?:0[xX])?[0-9a-fA-F`]{6,17}+:?[ \t]++[0-9a-fA-F?]{2}[^\n]*", re.MULTILINE
)
_LOOSE_DWORDS = re.compile(
    r"\b(?:0[xX])?[cC]0[0-9a-fA-F]{6}(?:\b|[uU])|\b[0-9a-fA-F]{8}[\s,]++(?:0[xX])?[0-9a-fA-F]{8}\b"
)
_MAX_ELEMENT_CHARS = 400
_WIDTHS = {
    1: r"char|u?int8_t|u8|BYTE|UINT8|byte",
    2: r"short|u?int16_t|u16|WORD|UINT16",
    8: r"long long|u?int64_t|u64|QWORD|UINT64",
}
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.BitXor: operator.xor,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.LShift: lambda value, bits: value << min(bits, 64),
    ast.RShift: operator.rshift,
}


class _NoValueError(Exception):
    """Its text is the part of an element that cannot be evaluated."""


def read_arrays(dump: Dump, builder: CaptureBuilder) -> HexText | None:
    """Read every list of numbers in braces, or give None if the text has none."""
    # The text column of a row of hex can hold braces too.
    if "{" not in dump.text or "{" not in _ROW.sub("", dump.text):
        return None
    names = {f"{prefix}{name}": int(op) for name, op in Op.__members__.items() for prefix in ("PKT3_", "IT_")}
    for name, text in _DEFINE.findall(dump.text):
        try:
            names[name] = _evaluate(text.strip(), names)
        except _NoValueError:
            continue  # it is named if an array uses it
    code = _COMMENT.sub(_blanked, dump.text)
    runs: list[Run] = []
    used_lines: set[int] = set()
    line, counted = dump.lines_before + 1, 0
    declaration = ""
    for array in _ARRAY.finditer(code):
        before = code[max(array.start() - 200, 0) : array.start()]
        is_next_row = bool(runs) and bool(re.search(r"\}\s*,\s*\Z", before))  # of a two-dimensional array
        if not (is_next_row or _is_array(before, array[1], names)):
            continue
        if not is_next_row:
            declaration = re.split(r"[;}]|\n\s*\n", before)[-1]
        line += code.count("\n", counted, array.start(1))
        counted = array.start(1)
        if "RINGDATA" in declaration:  # umr's test log; its other lists are physical memory
            return HexText(_runs(array[1], 4, line, names, dump, builder), "umr's test log")
        types = (width for width, words in _WIDTHS.items() if re.search(rf"\b(?:{words})\b", declaration))
        width_bytes = next(types, 8 if re.search(r"0[xX][0-9a-fA-F]{9,}", array[1]) else 4)
        if not re.search(r"\b(?:V|SYS)RAM@", declaration):
            dump.progress(array.start() / len(code))
            runs += _runs(array[1], width_bytes, line, names, dump, builder)
            used_lines.update(range(line, line + array[1].count("\n") + 1))
    if not runs:
        return None
    for number, text in enumerate(code.split("\n"), dump.lines_before + 1):
        if number not in used_lines and _LOOSE_DWORDS.search(text):
            builder.leave_out(dump, number)
    return HexText(runs, "a C array")


def _is_array(before: str, body: str, names: dict[str, int]) -> bool:
    """Tell whether these braces hold dwords, from what is in them and what precedes them."""
    if _is_bare_hex(body) or not (re.search(r"\b\d", body) or body.split(",")[0].strip() in names):
        return False
    if _ASSIGNED.search(before) or re.search(r"\b(?:array|vector)\b[^;{}]*\{?\s*\Z", before):
        return True
    return bool(_PLAINLY_DWORDS.search(body)) and not re.search(r"[=:]|\.\w", body)


def _blanked(comment: re.Match[str]) -> str:
    return (" ... " if GAP.match(comment[0]) else " ") + "\n" * comment[0].count("\n")


def _is_bare_hex(body: str) -> bool:
    return bool(_BARE_DWORDS.fullmatch(body) and re.search(r"[a-fA-F]", body))


def _runs(
    body: str, width_bytes: int, line: int, names: dict[str, int], dump: Dump, builder: CaptureBuilder
) -> list[Run]:
    builder.count_piece()
    for number, text in enumerate(body.split("\n"), line):
        dump.excerpt.keep(number, text)
    runs = [Run()]
    parts: list[str] = []
    depth = 0
    for count, token in enumerate(_TOKEN.finditer(body + ",")):
        if count % 50_000 == 49_999:
            dump.progress(token.start() / len(body))
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] != "..." and (token[0] != "," or depth > 0):
            parts.append(token[0])
            continue
        element = "".join(parts)
        parts.clear()
        if text := element.strip():
            first_line = line + element.count("\n", 0, len(element) - len(element.lstrip()))
            try:
                runs[-1].add(_element_bytes(text, width_bytes, names, builder), first_line)
            except _NoValueError as error:
                cause = f"cannot evaluate {str(error)[:60]!r} in this array. Replace it with its value"
                raise dump.error(cause, first_line) from error
        line += element.count("\n")
        if token[0] == "...":
            builder.count_piece()
            runs.append(Run())
    if depth > 0:
        raise dump.error("a bracket in this array is never closed", line)
    return [run for run in runs if run.data]


def _element_bytes(text: str, width_bytes: int, names: dict[str, int], builder: CaptureBuilder) -> bytes:
    times = 1
    if repeat := _REPEAT.fullmatch(text):
        text, times = repeat[1], int(repeat[2])
        builder.imply(times * width_bytes // 4)
    value, bits = _evaluate(text, names), 8 * width_bytes
    if _NUMBER.fullmatch(text) and value >> bits:
        raise _NoValueError(f"{text} as {bits} bits")
    return (value % (1 << bits)).to_bytes(width_bytes, "little") * times


def _evaluate(text: str, names: dict[str, int]) -> int:
    try:
        if number := _NUMBER.fullmatch(text):
            return _number(number[1])
        if len(text) > _MAX_ELEMENT_CHARS:
            raise _NoValueError(text)
        python = re.sub(rf"\b{_NUMBER.pattern}", lambda each: f" {_number(each[1])} ", _CAST.sub("", text))
        if not re.fullmatch(r"[\w\s(),|&^+*<>~-]*", python, re.ASCII):
            raise _NoValueError(text)
        return _value(ast.parse(" ".join(python.split()), mode="eval").body, names)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise _NoValueError(text) from error


def _number(text: str) -> int:
    digits = text.replace("'", "")
    return int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)


def _value(node: ast.expr, names: dict[str, int]) -> int:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.Name(id=name) if name in names:
            return names[name]
        case ast.UnaryOp(op=ast.USub() | ast.Invert() as op, operand=operand):
            return -_value(operand, names) - isinstance(op, ast.Invert)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left, names), _value(right, names)) % (1 << 64)
        case ast.Call(func=ast.Name(id="PKT3"), args=[_, _, _] as arguments):  # Mesa's header macro
            opcode, count, predicate = (_value(argument, names) for argument in arguments)
            return 3 << 30 | (count & 0x3FFF) << 16 | (opcode & 0xFF) << 8 | predicate & 1
        case ast.Call(func=function):
            raise _NoValueError(ast.unparse(function))
    raise _NoValueError(ast.unparse(node))
