"""What-if edits: each runs the capture again, and can be undone. Work is named by its number, from 1."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import assert_never

import msgspec

from preddbg.analysis.causes.explanation import Decider, InputKind
from preddbg.analysis.comparison.changes import Changes, changes
from preddbg.analysis.naming.packet_edits import packet_edit_words
from preddbg.analysis.naming.text import Piece, Text, say
from preddbg.capture.inputs import (
    Arrival,
    ChipEdit,
    Disabled,
    DrawInput,
    DwordEdit,
    EditRecord,
    Edits,
    Insertion,
    OnPacket,
    ShaderWrite,
    StreamOut,
    SwitchEdit,
    WordEdit,
)
from preddbg.d3d11x.settings import switch_named
from preddbg.debugger import packet_edits, rerun
from preddbg.debugger.edits import (
    arrival_edit,
    samples_edit,
    shader_write_edit,
    streamout_edit,
    streams_of,
    switch_edit,
    word_edit,
)
from preddbg.debugger.state import Event, State
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted, printable
from preddbg.pm4.chip_table import chip_title, find_chip, named_over
from preddbg.pm4.chips import Chip
from preddbg.progress import unwatched
from preddbg.trace.locations import address_of
from preddbg.trace.trace import Trace


@dataclass(frozen=True, slots=True)
class Edit:
    """One line of the list of edits."""

    text: Text
    entry: EditRecord

    def __str__(self) -> str:
        return str(self.text)


class WhatIf:
    """The edits of one Debugger, with their undo history."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._undo: list[Edits] = []
        self._redo: list[Edits] = []

    def samples(self, number: int, count: int | Sequence[int]) -> None:
        """Say how many samples of a draw pass: in total, or for each DB."""
        self._put(samples_edit(self._state.trace, number, count))

    def streamout(self, number: int, written: int, needed: int, stream: int = 0) -> None:
        """Say how many primitives a draw wrote to a stream, and how many it needed room for."""
        self._put(streamout_edit(self._state.trace, number, StreamOut(stream, written, needed)))

    def word(self, address: int | str, value: int) -> None:
        """Set the 32-bit word that reads find at an address unless a packet has written it.

        In a buffer of packets, that edits the packet in every submit.
        """
        word = word_edit(self._state.trace.capture, address, value)
        hidden_by = (each for each in self.edits.of(DwordEdit) if each.address == word.address)
        self.set(self.edits.without(*hidden_by).with_record(word))

    def shader_write(self, number: int, address: int | str, value: int) -> None:
        """Say that a dispatch or draw stores a 32-bit word, if it runs."""
        trace = self._state.trace
        self._put(shader_write_edit(trace, number, word_edit(trace.capture, address, value)))

    def arrival(self, step: int, arrived: bool) -> None:
        """Say whether the result had landed when the no-wait SET_PREDICATION at a step read it."""
        self._put(arrival_edit(self._state.trace, step, arrived))

    def chip(self, chip: Chip | str) -> None:
        """Run on another chip. A script is lowered again for it."""
        chip = find_chip(chip) if isinstance(chip, str) else chip
        own = self._state.trace.capture.chip
        chip = own if chip == own else named_over(chip, own)
        edits = self.edits.without(*self.edits.of(ChipEdit))
        if chip.enabled_dbs != self._state.trace.chip.enabled_dbs:
            edits = Edits(tuple(map(_for_any_dbs, edits)))
        self.set(edits if chip == own else edits.with_record(ChipEdit(chip)))

    def switch(self, name: str, value: str | int | None) -> None:
        """Set one of a script's switches, its entry functions, or what an unknown call does.

        `Debugger.script.settable` lists them. None goes back to the default.
        """
        if value is not None:
            self._put(switch_edit(self._state.trace.capture, name, value))
            return
        if name not in self.edits.switches:
            name = switch_named(self._state.trace.capture.script.settable, name).name
        self.set(self.edits.without(*(each for each in self.edits.of(SwitchEdit) if each.name == name)))

    def dword(self, step: int, index: int, value: int) -> None:
        """Change one dword of the packet at a step. The header is dword 0."""
        self.set(packet_edits.with_dword(self._state.trace, step, index, value))

    def field(self, step: int, name: str, value: int) -> None:
        """Change a field of the packet at a step, by the name that its decoded form gives it."""
        self.set(packet_edits.with_field_set(self._state.trace, step, name, value))

    def toggle_predicate(self, step: int) -> None:
        """Set or clear the header bit that makes a packet obey the predicate."""
        self.set(packet_edits.with_predicate_toggled(self._state.trace, step))

    def disable(self, step: int) -> None:
        """Run a NOP in place of the packet at a step."""
        self.set(packet_edits.with_disabled(self._state.trace, step))

    def insert(self, step: int, dwords: Iterable[int], *, after: bool = False) -> None:
        """Insert whole packets before the one at a step, or after it. `pm4.encode.encode` builds one."""
        self.set(packet_edits.with_inserted(self._state.trace, step, dwords, is_after=after))

    def restore(self, step: int) -> None:
        """Make the packet at a step as it was captured, or take it out if it was inserted."""
        self.set(packet_edits.with_restored(self._state.trace, step))

    def decide(self, decider: Decider, value: int) -> None:
        """Give a value to something that an explanation says the verdict turns on."""
        index, address = decider.work or 0, address_of(decider.location or 0)
        match decider.kind:
            case InputKind.SAMPLES:
                self.samples(index + 1, value)
            case InputKind.STREAMOUT:
                streams = streams_of(self._state.trace, index)
                written = sum(each.written for each in streams if each.stream == decider.stream)
                self.streamout(index + 1, written, written + value, decider.stream)
            case InputKind.WORD:
                self.word(address, value)
            case InputKind.SHADER_WRITE:
                self.shader_write(index + 1, address, value)
            case InputKind.ARRIVAL:
                self.arrival(decider.step or 0, bool(value))
            case InputKind.MEMORY:
                raise PreddbgError(f"{decider.label} takes a memory dump, not a number")

    @property
    def edits(self) -> Edits:
        return self._state.saved.edits

    def set(self, edits: Edits) -> None:
        """Replace all the edits, as one change to undo."""
        if edits != self.edits:
            self._run(edits, self._redo.clear, self._undo, rekey=True)

    def remove(self, edit: Edit) -> None:
        self.set(self.edits.without(edit.entry))

    def reset(self) -> None:
        self.set(Edits())

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    def undo(self) -> None:
        if self._undo:
            self._run(self._undo[-1], self._undo.pop, self._redo)

    def redo(self) -> None:
        if self._redo:
            self._run(self._redo[-1], self._redo.pop, self._undo)

    def forget_history(self) -> None:
        """Drop undo and redo, whose edits name the packets of an older text."""
        self._undo.clear()
        self._redo.clear()

    @property
    def unedited(self) -> Trace:
        """The run with no edits."""
        return rerun.unedited_run(self._state, unwatched)

    @property
    def flipped(self) -> Changes:
        """The work whose outcome differs from the unedited run's."""
        if self._state.flipped is None:
            self._state.flipped = changes(self.unedited, self._state.trace)
        return self._state.flipped

    def __len__(self) -> int:
        return len(self.edits)

    def __iter__(self) -> Iterator[Edit]:
        """Each edit, in words."""
        return (Edit(self._words(record), record) for record in self.edits)

    def _words(self, record: EditRecord) -> Text:
        names = self._state.analysis.names
        match record:
            case ChipEdit():
                return say(f"The chip is {printable(chip_title(record.chip))}")
            case SwitchEdit():
                return say(printable(f"The switch {record.name} is {record.value}"))
            case DwordEdit() | Disabled() | Insertion():
                return packet_edit_words(self._state.analysis.names, self._state.trace, record)
            case DrawInput():
                return say(self._actor(record), " ", _counts(record)).capitalised()
            case ShaderWrite():
                value = "an unknown value" if record.value is None else _number(record.value)
                stored = say(value, " to ", names.memory(record.address)) if record.size_bytes else "nothing"
                return say(self._actor(record), " writes ", stored).capitalised()
            case WordEdit():
                return say(names.memory(record.address), f" holds {_number(record.value)}")
            case Arrival():
                state = "had arrived" if record.arrived else "was still pending"
                return say(f"The result {state} for ", self._actor(record))
        assert_never(record)

    def _actor(self, entry: OnPacket) -> Piece:
        trace = self._state.trace
        runs = trace.steps.find(entry.submit, entry.packet)[entry.run or 0 :]
        if not len(runs):
            return "a packet that does not run"
        names, work = self._state.analysis.names, trace.work.at(int(runs[0]))
        element = entry.element if isinstance(entry, DrawInput) else 0
        return names.work(work[element]) if element < len(work) else names.actor(int(runs[0]))

    def _run(self, edits: Edits, then: Callable[[], object], onto: list[Edits], rekey: bool = False) -> None:
        def finish(result: rerun.Rerun) -> None:
            onto.append(self.edits)
            then()
            rerun.apply(self._state, result)
            self._state.notify(Event.TRACE)

        self._state.start(
            lambda progress: rerun.with_edits(self._state, edits, progress, rekey=rekey), finish
        )

    def _put(self, record: EditRecord) -> None:
        self.set(self.edits.with_record(record))


def _for_any_dbs(record: EditRecord) -> EditRecord:
    """Keep only the total of counts by DB, which fit no chip with other DBs."""
    if isinstance(record, DrawInput) and record.samples_per_db is not None:
        return msgspec.structs.replace(record, samples=sum(record.samples_per_db), samples_per_db=None)
    return record


def _number(value: int) -> str:
    return str(value) if value < 0x10000 else f"{value:#x}"


def _counts(draw: DrawInput) -> str:
    parts = []
    if draw.samples_per_db is not None:
        per_db = ", ".join(map(str, draw.samples_per_db))
        parts.append(f"passes {counted(sum(draw.samples_per_db), 'sample')} ({per_db} by DB)")
    elif draw.samples is not None:
        parts.append(f"passes {counted(draw.samples, 'sample')}")
    parts += [
        f"writes {each.written:,} of {counted(each.needed, 'primitive')} to stream {each.stream}"
        for each in draw.streamout or ()
    ]
    return " and ".join(parts) or "adds nothing"
