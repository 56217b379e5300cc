"""Says in words what a packet edit does."""

from collections.abc import Iterator, Sequence

from preddbg.analysis.naming.names import Names
from preddbg.analysis.naming.text import Text, say
from preddbg.capture.inputs import Disabled, DwordEdit, Insertion, PacketEdit
from preddbg.pm4.chips import Generation
from preddbg.pm4.decode import Packet, decode
from preddbg.pm4.describe import describe
from preddbg.pm4.header import size_dwords
from preddbg.trace.steps import UNKNOWN_DWORD, Change
from preddbg.trace.trace import Trace

_MOST_FIELDS = 3


def packet_edit_words(names: Names, trace: Trace, edit: PacketEdit) -> Text:
    """Describe an edit by a run that has it, or by one that is yet to get it."""
    runs, generation = trace.steps.find(edit.submit, edit.packet), trace.chip.generation
    if not len(runs):
        return say(f"An edit of the packet at {names.address(edit.packet)}, which does not run")
    step = int(runs[0])
    captured = captured_dwords(trace, step)
    match edit:
        case Insertion():
            inserted = ", ".join(map(_inserted_name, decoded_packets(edit.dwords, generation)))
            return say(f"Insert {inserted} {'after' if edit.is_after else 'before'} ", names.actor(step))
        case Disabled():
            return say(f"Disable the {decode(captured, generation).name} at ", names.step(step))
        case DwordEdit():
            return say("Set ", _changes(captured, edit, generation), " in ", names.actor(step))


def captured_dwords(trace: Trace, step: int) -> list[int | None]:
    """A packet as it is without the what-ifs. An inserted one has no dwords."""
    edited = trace.steps.edited.get(step)
    if edited is None:
        return trace.steps.dwords(step)
    return [None if dword == UNKNOWN_DWORD else dword for dword in edited.captured]


def change_of(trace: Trace, step: int) -> Change | None:
    edited = trace.steps.edited.get(step)
    return edited.change if edited else None


def shown_name(names: Names, trace: Trace, step: int) -> str:
    """A packet's name in a list, where a disabled one is not just another NOP."""
    if change_of(trace, step) is Change.DISABLED:
        return decode(captured_dwords(trace, step), trace.chip.generation).name
    return names.packet_name(step)


def shown_summary(names: Names, trace: Trace, step: int) -> str:
    """What a packet does, or for a disabled one what it would do."""
    if change_of(trace, step) is Change.DISABLED:
        return describe(decode(captured_dwords(trace, step), trace.chip.generation), names.address)
    return names.summary(step)


def edited_words(names: Names, trace: Trace, step: int) -> Text:
    """Say what the what-ifs did to the packet at a step, which has to be an edited one."""
    change, generation = trace.steps.edited[step].change, trace.chip.generation
    subject = say(shown_name(names, trace, step), " at ", names.step(step))
    if change is not Change.CHANGED:
        return say(subject, f" is {change.value} by a what-if")
    old = {field.name: field for field in decode(captured_dwords(trace, step), generation).fields}
    new = decode(trace.steps.dwords(step), generation).fields
    pairs = [
        (old[each.name], each) for each in new if each.name in old and old[each.name].value != each.value
    ]
    words = [f"{now.name} is {now.text}, and was {was.text}" for was, now in pairs[:_MOST_FIELDS]]
    return say(subject, " is edited by a what-if", ": " if words else "", "; ".join(words))


def decoded_packets(dwords: Sequence[int], generation: Generation) -> Iterator[Packet]:
    position = 0
    while position < len(dwords):
        packet = decode(dwords[position : position + size_dwords(dwords[position])], generation)
        yield packet
        position += packet.size_dwords


def _changes(captured: list[int | None], edit: DwordEdit, generation: Generation) -> str:
    changed = [*captured[: edit.index], edit.value, *captured[edit.index + 1 :]]
    before = {field.name: field.value for field in decode(captured, generation).fields}
    fields = [field for field in decode(changed, generation).fields if before.get(field.name) != field.value]
    if not 0 < len(fields) <= 2:
        return f"dword {edit.index} to {edit.value:#010x}"
    return " and ".join(f"{field.name} to {field.text}" for field in fields)


def _inserted_name(packet: Packet) -> str:
    return packet.label("event") if packet.name == "EVENT_WRITE" else packet.name
