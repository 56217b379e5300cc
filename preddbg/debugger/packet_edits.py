"""Turns a change to a packet, as the user sees it at a step, into what-if records.

Each function gives all the edits of a run, with that change made. A captured packet gets records that are
keyed by its address. A change to an inserted packet rewrites its Insertion.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from preddbg.analysis.naming.packet_edits import change_of
from preddbg.capture.inputs import MAX_INSERTED_DWORDS, Disabled, DwordEdit, Edits, Insertion, WordEdit
from preddbg.debugger.lookup import checked_step
from preddbg.errors import PreddbgError
from preddbg.pm4.decode import decode
from preddbg.pm4.encode import with_field
from preddbg.pm4.header import is_predicated, packet_type, size_dwords
from preddbg.trace.steps import UNKNOWN_DWORD, Change
from preddbg.trace.trace import Trace

_MAX_DWORD = 0xFFFF_FFFF


def with_dword(trace: Trace, step: int, index: int, value: int) -> Edits:
    dwords = _dwords(trace, step)
    if not 0 <= index < len(dwords):
        raise PreddbgError(f"the packet at step {step} has dwords 0 to {len(dwords) - 1}")
    return _with_dwords(trace, step, [*dwords[:index], *_checked([value]), *dwords[index + 1 :]])


def with_field_set(trace: Trace, step: int, name: str, value: int) -> Edits:
    packet = decode(_dwords(trace, step), trace.chip.generation)
    try:
        return _with_dwords(trace, step, with_field(packet, name, value))
    except ValueError as error:
        raise PreddbgError(str(error)) from error


def with_predicate_toggled(trace: Trace, step: int) -> Edits:
    return with_field_set(trace, step, "predicate", not is_predicated(_dwords(trace, step)[0] or 0))


def with_disabled(trace: Trace, step: int) -> Edits:
    """An inserted packet is taken out again."""
    if len(_dwords(trace, step)) < 2:
        raise PreddbgError(f"the packet at step {step} is padding, which does nothing")
    if change_of(trace, step) is Change.INSERTED:
        return _with_inserted_replaced(trace, step, ())
    return trace.capture.saved.edits.with_record(Disabled(*_key(trace, step)))


def with_restored(trace: Trace, step: int) -> Edits:
    """Undo all that was done to one packet, but keep what is inserted beside it."""
    edits, key = trace.capture.saved.edits, _key(trace, checked_step(trace, step))
    if change_of(trace, step) is Change.INSERTED:
        return _with_inserted_replaced(trace, step, ())
    addresses = range(key[1], key[1] + 4 * trace.steps.size_dwords(step))
    own = (each for each in edits.on_packets if (each.submit, each.packet) == key)
    words = (each for each in edits.of(WordEdit) if each.address in addresses)
    return edits.without(*(each for each in own if not isinstance(each, Insertion)), *words)


def with_inserted(trace: Trace, step: int, dwords: Iterable[int], *, is_after: bool) -> Edits:
    """Put whole packets next to the one at a step, and so between it and anything inserted there already."""
    new = _whole_packets(_checked(dwords))
    if change_of(trace, checked_step(trace, step)) is Change.INSERTED:
        own = tuple(dword or 0 for dword in trace.steps.dwords(step))
        return _with_inserted_replaced(trace, step, own + new if is_after else new + own)
    _refuse_filler(trace, step)
    edits, insertion = trace.capture.saved.edits, Insertion(*_key(trace, step), new, is_after)
    old = next((each.dwords for each in edits.of(Insertion) if each.subject == insertion.subject), ())
    return _with_insertion(edits, replace(insertion, dwords=new + old if is_after else old + new))


def _with_dwords(trace: Trace, step: int, dwords: Sequence[int | None]) -> Edits:
    if change_of(trace, step) is Change.INSERTED:
        return _with_inserted_replaced(trace, step, _whole_packets(tuple(dword or 0 for dword in dwords)))
    edits, edited = trace.capture.saved.edits, trace.steps.edited.get(step)
    shown = trace.steps.dwords(step)
    captured = edited.captured if edited else [UNKNOWN_DWORD if dword is None else dword for dword in shown]
    for index, value in enumerate(dwords):
        if value is not None and value != shown[index]:
            record = DwordEdit(*_key(trace, step), index, value)
            edits = edits.with_record(record)
            is_word_edited = trace.steps.address(step) + 4 * index in trace.memory.edits
            if value == captured[index] and not is_word_edited:
                edits = edits.without(record)
    return edits


def _with_inserted_replaced(trace: Trace, step: int, dwords: tuple[int, ...]) -> Edits:
    edits, (submit, address) = trace.capture.saved.edits, _key(trace, step)
    old = next(
        each
        for each in edits.of(Insertion)
        if each.submit == submit and 0 <= address - each.address < 4 * len(each.dwords)
    )
    start = (address - old.address) // 4
    joined = old.dwords[:start] + dwords + old.dwords[start + trace.steps.size_dwords(step) :]
    return _with_insertion(edits, replace(old, dwords=joined)) if joined else edits.without(old)


def _with_insertion(edits: Edits, insertion: Insertion) -> Edits:
    if len(insertion.dwords) > MAX_INSERTED_DWORDS:
        raise PreddbgError(f"at most {MAX_INSERTED_DWORDS:,} dwords can be inserted in one place")
    return edits.with_record(insertion)


def _whole_packets(dwords: tuple[int, ...]) -> tuple[int, ...]:
    if not dwords:
        raise PreddbgError("there are no dwords to insert")
    position = 0
    while position < len(dwords):
        header, left = dwords[position], len(dwords) - position
        if packet_type(header) < 2:
            raise PreddbgError(f"dword {position} of the insertion, {header:#010x}, is not a packet header")
        if size_dwords(header) > left:
            raise PreddbgError(
                f"the header {header:#010x} is for {size_dwords(header)} dwords, "
                f"and the insertion has {left} from there on"
            )
        position += size_dwords(header)
    return dwords


def _checked(dwords: Iterable[int]) -> tuple[int, ...]:
    found = tuple(dwords)
    if not all(isinstance(dword, int) and 0 <= dword <= _MAX_DWORD for dword in found):
        raise PreddbgError(f"a dword must be a whole number from 0 to {_MAX_DWORD:#x}")
    return found


def _dwords(trace: Trace, step: int) -> list[int | None]:
    _refuse_filler(trace, checked_step(trace, step))
    if change_of(trace, step) is Change.DISABLED:
        raise PreddbgError(f"the packet at step {step} is disabled. Restore it first")
    return trace.steps.dwords(step)


def _refuse_filler(trace: Trace, step: int) -> None:
    if trace.steps.filler(step):
        raise PreddbgError(f"step {step} is not a packet of the capture")


def _key(trace: Trace, step: int) -> tuple[int, int]:
    return trace.steps.visit(step).submit, trace.steps.address(step)
