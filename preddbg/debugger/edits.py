"""Makes the record for each kind of what-if, and checks its values. Work is named by its number, from 1."""

from collections.abc import Iterable
from numbers import Integral

from msgspec.structs import replace

from preddbg.capture.inputs import Arrival, DrawInput, ShaderWrite, StreamOut, SwitchEdit, WordEdit
from preddbg.capture.model import Capture
from preddbg.capture.source import WorkKind
from preddbg.d3d11x.settings import checked_value, switch_named
from preddbg.debugger.lookup import address_in, checked_step, dword_aligned, work_index
from preddbg.errors import PreddbgError
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import Op
from preddbg.trace.trace import Trace

_MAX_COUNT = (1 << 48) - 1  # keeps any sum of counts clear of a counter's valid bit
_MAX_WORD = 0xFFFF_FFFF
_LAST_STREAM = 3


def samples_edit(trace: Trace, number: int, count: int | Iterable[int]) -> DrawInput:
    """`count` is a total, or a count for each DB."""
    entry, chip = _draw_edit(trace, number), trace.chip
    if not isinstance(count, Iterable):
        return replace(entry, samples=_checked(count, "a sample count"), samples_per_db=None)
    per_db = tuple(_checked(each, "a sample count") for each in count)
    if len(per_db) != chip.db_count:
        raise PreddbgError(
            f"{chip.name} has {chip.db_count} DBs, so give one total or {chip.db_count} counts"
        )
    for db, each in enumerate(per_db):
        if each and db not in chip.enabled_dbs:
            raise PreddbgError(f"DB {db} is disabled, so its count must be 0")
    return replace(entry, samples=_checked(sum(per_db), "a sample count"), samples_per_db=per_db)


def streamout_edit(trace: Trace, number: int, counts: StreamOut) -> DrawInput:
    """The draw's other streams keep their counts."""
    entry = _draw_edit(trace, number)
    new = StreamOut(
        _checked(counts.stream, "a stream", _LAST_STREAM),
        _checked(counts.written, "a count"),
        _checked(counts.needed, "a count"),
    )
    if new.written > new.needed:
        raise PreddbgError("a draw cannot write more primitives than it needs room for")
    others = [each for each in streams_of(trace, number - 1) if each.stream != new.stream]
    return replace(entry, streamout=tuple(sorted([*others, new], key=lambda each: each.stream)))


def word_edit(capture: Capture, address: int | str, value: int) -> WordEdit:
    return WordEdit(
        dword_aligned(address_in(capture, address)), _checked(value, "a word of 32 bits", _MAX_WORD)
    )


def shader_write_edit(trace: Trace, number: int, word: WordEdit) -> ShaderWrite:
    submit, packet, run = trace.input_key(trace.work.steps[work_index(trace, number)])
    return ShaderWrite(submit, packet, word.address, size_bytes=4, value=word.value, run=run)


def arrival_edit(trace: Trace, step: int, arrived: bool) -> Arrival:
    if opcode_of(trace.steps.headers[checked_step(trace, step)]) != Op.SET_PREDICATION:
        raise PreddbgError(f"step {step} is not a SET_PREDICATION")
    submit, packet, run = trace.input_key(step)
    return Arrival(submit, packet, arrived=bool(arrived), run=run)


def switch_edit(capture: Capture, name: str, value: str | int) -> SwitchEdit:
    if not capture.is_script:
        raise PreddbgError("only a script has switches")
    switch = switch_named(capture.script.settable, name)
    return SwitchEdit(switch.name, checked_value(switch, value))


def streams_of(trace: Trace, index: int) -> tuple[StreamOut, ...]:
    """The stream-out counts that a piece of work has in this run."""
    stated = trace.work.inputs[index]
    return (stated.streamout or ()) if stated else ()


def _draw_edit(trace: Trace, number: int) -> DrawInput:
    """The edit that a draw has so far, which may state nothing."""
    index = work_index(trace, number)
    if (kind := trace.work.kind(index)) is not WorkKind.DRAW:
        raise PreddbgError(f"{kind} {number} is not a draw, so it adds to no counter")
    submit, packet, run = trace.input_key(trace.work.steps[index])
    blank = DrawInput(submit, packet, element=trace.work.elements[index], run=run)
    earlier = reversed(trace.capture.saved.edits.of(DrawInput))
    return next((each for each in earlier if each.subject == blank.subject), blank)


def _checked(value: object, what: str, most: int = _MAX_COUNT) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) <= most:
        raise PreddbgError(f"{what} must be a whole number from 0 to {most:,}")
    return int(value)
