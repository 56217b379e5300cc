"""Says in words what a packet edit does."""

from collections.abc import Iterator, Sequence

from preddbg.analysis.naming.names import Names
from preddbg.analysis.naming.text import Text, say
from preddbg.capture.inputs import Disabled, DwordEdit, Insertion, PacketEdit
from preddbg.pm4.chips import Generation
from preddbg.pm4.decode import decode
from preddbg.pm4.header import size_dwords
from preddbg.trace.steps import UNKNOWN_DWORD
from preddbg.trace.trace import Trace


def packet_edit_words(names: Names, trace: Trace, edit: PacketEdit) -> Text:
    """Describe an edit by a run that has it, or by one that is yet to get it."""
    runs, generation = trace.steps.find(edit.submit, edit.packet), trace.chip.generation
    if not len(runs):
        return say(f"An edit of the packet at {names.address(edit.packet)}, which does not run")
    step = int(runs[0])
    captured = captured_dwords(trace, step)
    match edit:
        case Insertion():
            inserted = ", ".join(_packet_names(edit.dwords, generation))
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


def _changes(captured: list[int | None], edit: DwordEdit, generation: Generation) -> str:
    changed = [*captured[: edit.index], edit.value, *captured[edit.index + 1 :]]
    before = {field.name: field.value for field in decode(captured, generation).fields}
    fields = [field for field in decode(changed, generation).fields if before.get(field.name) != field.value]
    if not 0 < len(fields) <= 2:
        return f"dword {edit.index} to {edit.value:#010x}"
    return " and ".join(f"{field.name} to {field.text}" for field in fields)


def _packet_names(dwords: Sequence[int], generation: Generation) -> Iterator[str]:
    position = 0
    while position < len(dwords):
        packet = decode(dwords[position : position + size_dwords(dwords[position])], generation)
        yield packet.label("event") if packet.name == "EVENT_WRITE" else packet.name
        position += packet.size_dwords
