"""Packets and their fields as people type them: in hex, or by the names that the decoder shows."""

import re
from collections.abc import Mapping

from preddbg.capture.inputs import MAX_INSERTED_DWORDS, Edits
from preddbg.debugger import packet_edits
from preddbg.debugger.lookup import address_named
from preddbg.errors import PreddbgError
from preddbg.numerals import parse_hex, parse_number, quoted
from preddbg.pm4.chips import Generation
from preddbg.pm4.decode import Field, Packet, decode
from preddbg.pm4.encode import HEADER_FIELDS, encode
from preddbg.pm4.fields import Bits, Layout, Style, Tail
from preddbg.pm4.layouts import LAYOUTS
from preddbg.pm4.opcodes import Op, opcode_name
from preddbg.pm4.registers import event_name, register_at, register_named
from preddbg.trace.trace import Trace

_MAX_CHARACTERS = 32 * MAX_INSERTED_DWORDS
_COMMENT = re.compile(r"(?://|#).*")
_NAME = re.compile(r"(?!0x)\w*[g-z_]\w*", re.IGNORECASE)  # a word that cannot be hex
_EVENTS = range(64)
_BARE = Layout(1, tail=Tail.DATA)  # of a packet whose fields are not known


def field_text(packet: Packet, field: Field) -> str:
    """A field's value, in a form that `with_typed_field` reads."""
    bits = _bits_of(packet, field)
    if field.value is None:
        return ""
    if bits.style in (Style.REGISTER, Style.EVENT) and field.text.isidentifier():
        return field.text
    return str(field.value) if bits.style is Style.DECIMAL else f"{field.value:#x}"


def field_hint(packet: Packet, field: Field) -> str:
    """What may be typed for a field."""
    bits = _bits_of(packet, field)
    kinds = {
        Style.ADDRESS: "An address in hex, or a buffer's name.",
        Style.REGISTER: "A register's name, or its address in hex.",
        Style.EVENT: "An event's name or number.",
    }
    number = f"A number up to {bits.mask}." if bits.mask < 256 else f"Decimal, or hex up to {bits.mask:#x}."
    labels = ", ".join(f"{value} {label}" for value, label in bits.labels.items())
    return kinds.get(bits.style, number) + (f" Or a name: {labels}." if labels else "")


def with_typed_field(trace: Trace, step: int, field: Field, text: str) -> Edits:
    """All the edits of a run, with a field of the packet at a step set as a text says."""
    packet = decode(trace.steps.dwords(step), trace.chip.generation)
    bits = _bits_of(packet, field)
    value = _value(trace, bits, text)
    if bits in (*HEADER_FIELDS, *packet.bits()):
        return packet_edits.with_field_set(trace, step, field.name, value)
    if value > bits.mask:
        raise PreddbgError(f"{field.name} cannot hold {value:#x}")
    rest = (packet.dwords[field.dword] or 0) & ~(bits.mask << bits.low)
    return packet_edits.with_dword(trace, step, field.dword, rest | value << bits.low)


def opcodes_by_name(generation: Generation) -> dict[str, Op]:
    return {name: op for op in Op if (name := opcode_name(op, generation))}


def template(name: str, generation: Generation) -> str:
    """A line that `typed_dwords` reads, with each field of a packet at its usual value."""
    layout = _layouts(name, generation)[0]
    packet = decode(encode(opcodes_by_name(generation)[name], generation, data=(0,)), generation)
    fields = {field.name: field for field in packet.fields if not field.nested}
    # An event's index follows from the event.
    names = [each.name for each in layout.fields if each.name != "index" or "event" not in fields]
    pairs = [f"{each}={field_text(packet, fields[each])}" for each in dict.fromkeys(names) if each in fields]
    return " ".join([name, *pairs, *(["data=0"] if layout.tail else [])])


def typed_dwords(trace: Trace, text: str) -> tuple[int, ...]:
    """Read lines that each hold hex dwords, or a packet as in "EVENT_WRITE event=CS_PARTIAL_FLUSH"."""
    if len(text) > _MAX_CHARACTERS:
        raise PreddbgError(f"at most {MAX_INSERTED_DWORDS:,} dwords can be inserted in one place")
    dwords: list[int] = []
    for number, line in enumerate(text.splitlines(), 1):
        words = re.findall(r"[^\s,;{}\ufeff]+", _COMMENT.sub("", line))
        try:
            is_named = words and _NAME.fullmatch(words[0].removesuffix("u"))
            dwords += _named(trace, _COMMENT.sub("", line)) if is_named else map(_dword, words)
        except PreddbgError as error:
            raise PreddbgError(f"line {number}: {error.cause}") from None
    return tuple(dwords)


def _dword(word: str) -> int:
    value = parse_hex(word.rstrip("uU"))
    if value >> 32:
        raise PreddbgError(f"{quoted(word)} does not fit in a dword")
    return value


def _named(trace: Trace, line: str) -> tuple[int, ...]:
    generation = trace.chip.generation
    first, *pairs = re.sub(r"\s*([=,])\s*", r"\1", line).split()
    name = first.upper().removeprefix("PKT3_").removeprefix("IT_")
    if (op := opcodes_by_name(generation).get(name)) is None:
        raise PreddbgError(f"{quoted(first)} is neither a hex dword nor a packet of {generation.label}")
    layouts = _layouts(name, generation)
    known = {bits.name: bits for each in layouts for bits in each.fields if _is_on(bits, generation)}
    known["predicate"] = next(bits for bits in HEADER_FIELDS if bits.name == "predicate")
    values: dict[str, int] = {}
    data = [0] if layouts == [_BARE] else []
    for key, equals, text in (pair.partition("=") for pair in pairs):
        if equals and key.lower() in known:
            values[key.lower()] = _value(trace, known[key.lower()], text.rstrip(","))
        elif equals and key.lower() == "data":
            data = [parse_number(each) for each in text.rstrip(",").split(",")]
        else:
            raise PreddbgError(f"{quoted(key)} is not FIELD=VALUE. {name} has {', '.join(known)}")
    try:
        is_predicated = bool(known["predicate"].raw(values.pop("predicate", 0)))
        return encode(op, generation, predicated=is_predicated, data=data, **values)
    except ValueError as error:
        raise PreddbgError(str(error)) from error


def _layouts(name: str, generation: Generation) -> list[Layout]:
    return [each for each in LAYOUTS.get(name, ()) if each.used_on(generation)] or [_BARE]


def _is_on(bits: Bits, generation: Generation) -> bool:
    return bits.on[0] <= generation <= bits.on[1]


def _bits_of(packet: Packet, field: Field) -> Bits:
    """Where a field lies. One that no layout has is part of a register, or else a whole dword."""
    if not field.nested:
        own = (each for each in (*HEADER_FIELDS, *packet.bits()) if each.dword == field.dword)
        whole = Bits(field.name, field.dword, style=Style.HEX)
        return next((each for each in own if each.name == field.name), whole)
    address = next(each.address for each in packet.register_writes if each.dword == field.dword)
    register = register_at(address, packet.generation)
    part = next(each for each in (register.fields if register else ()) if each.name == field.name)
    return Bits(field.name, field.dword, part.high, part.low, labels=part.labels)


def _value(trace: Trace, bits: Bits, text: str) -> int:
    generation, word = trace.chip.generation, text.strip()
    if bits.style is Style.ADDRESS:
        return address_named(trace, word)
    if bits.style is Style.REGISTER:
        register = register_named(word.upper(), generation)
        return register.address if register else parse_hex(word)
    labels: Mapping[int, str] = bits.labels
    if bits.style is Style.EVENT:
        labels = {event: event_name(event, generation) for event in _EVENTS}
    named = (
        value for value, label in labels.items() if _plain(label) == _plain(word) and not word.isdecimal()
    )
    return found if (found := next(named, None)) is not None else parse_number(word)


def _plain(label: str) -> str:
    return label.lower().replace("_", " ")
