"""What-if edits: each runs the capture again, and can be undone. Work is named by its number, from 1."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import assert_never

import msgspec

from preddbg.analysis.causes.explanation import Decider, InputKind
from preddbg.analysis.comparison.changes import Changes, changes
from preddbg.analysis.naming.text import Piece, Text, say
from preddbg.capture.inputs import (
    Arrival,
    ChipEdit,
    DrawInput,
    EditRecord,
    Edits,
    OnPacket,
    ShaderWrite,
    StreamOut,
    WordEdit,
)
from preddbg.capture.memory import ADDRESS_MASK
from preddbg.capture.source import WorkKind
from preddbg.debugger import rerun
from preddbg.debugger.lookup import address_named, checked_step, work_index
from preddbg.debugger.state import Event, State, Task
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted, printable
from preddbg.pm4.chip_table import chip_title, find_chip
from preddbg.pm4.chips import Chip
from preddbg.pm4.header import opcode_of
from preddbg.pm4.opcodes import Op
from preddbg.trace.locations import address_of
from preddbg.trace.trace import Trace

MAX_COUNT = (1 << 48) - 1
MAX_WORD = 0xFFFF_FFFF


@dataclass(frozen=True, slots=True)
class Edit:
    """One line of the list of edits."""

    text: Text
    entry: EditRecord

    def __str__(self) -> str:
        return str(self.text)


class WhatIf:
    """The edits of one Debugger, with their undo history. Every value is checked here."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._undo: list[Edits] = []
        self._redo: list[Edits] = []

    def samples(self, number: int, count: int | Sequence[int]) -> None:
        """Say how many samples of a draw pass: in total, or for each DB."""
        entry, chip = self._draw(number), self._state.trace.chip
        per_db = tuple(count) if isinstance(count, Sequence) else None
        if per_db is not None:
            if len(per_db) != chip.db_count:
                raise PreddbgError(f"{chip.name} has {chip.db_count} DBs, so give {chip.db_count} counts")
            for db, each in enumerate(per_db):
                if _checked(each, "a sample count") and db not in chip.enabled_dbs:
                    raise PreddbgError(f"DB {db} is disabled, so its count must be 0")
        total = _checked(sum(count) if isinstance(count, Sequence) else count, "a sample count")
        self._put(msgspec.structs.replace(entry, samples=total, samples_per_db=per_db))

    def streamout(self, number: int, written: int, needed: int, stream: int = 0) -> None:
        """Say how many primitives a draw wrote to a stream, and how many it needed room for."""
        entry = self._draw(number)
        new = StreamOut(_checked(stream, "a stream", 3), *(_checked(n, "a count") for n in (written, needed)))
        if written > needed:
            raise PreddbgError("a draw cannot write more primitives than it needs room for")
        others = [each for each in self._streams(number - 1) if each.stream != stream]
        streams = tuple(sorted([*others, new], key=lambda each: each.stream))
        self._put(msgspec.structs.replace(entry, streamout=streams))

    def word(self, address: int | str, value: int) -> None:
        """Set the 32-bit word that reads find at an address unless a packet has written it."""
        self._put(WordEdit(self._aligned(address), _checked(value, "a word", MAX_WORD)))

    def shader_write(self, number: int, address: int | str, value: int) -> None:
        """Say that a dispatch or draw stores a 32-bit word, if it runs."""
        trace = self._state.trace
        submit, packet, run = trace.input_key(trace.work.steps[work_index(trace, number)])
        word = _checked(value, "a word", MAX_WORD)
        self._put(ShaderWrite(submit, packet, self._aligned(address), size_bytes=4, value=word, run=run))

    def arrival(self, step: int, arrived: bool) -> None:
        """Say whether the result had landed when the no-wait SET_PREDICATION at a step read it."""
        trace = self._state.trace
        if opcode_of(trace.steps.headers[checked_step(trace, step)]) != Op.SET_PREDICATION:
            raise PreddbgError(f"step {step} is not a SET_PREDICATION")
        submit, packet, run = trace.input_key(step)
        self._put(Arrival(submit, packet, arrived=arrived, run=run))

    def chip(self, chip: Chip | str) -> None:
        """Run on another chip. A script is lowered again for it."""
        chip = find_chip(chip) if isinstance(chip, str) else chip
        edits = self.edits.without(*self.edits.of(ChipEdit))
        if chip.enabled_dbs != self._state.trace.chip.enabled_dbs:
            edits = Edits(tuple(map(_for_any_dbs, edits)))
        self.set(edits if chip == self._state.trace.capture.chip else edits.with_record(ChipEdit(chip)))

    def decide(self, decider: Decider, value: int) -> None:
        """Give a value to something that an explanation says the verdict turns on."""
        index, address = decider.work or 0, address_of(decider.location or 0)
        match decider.kind:
            case InputKind.SAMPLES:
                self.samples(index + 1, value)
            case InputKind.STREAMOUT:
                written = sum(each.written for each in self._streams(index) if each.stream == decider.stream)
                self.streamout(index + 1, written, written + _checked(value, "a count"), decider.stream)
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
        if self._state.unedited is None:
            for _ in rerun.unedited_run(self._state):
                pass
        assert self._state.unedited is not None
        return self._state.unedited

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
        def task() -> Task:
            before = self.edits
            yield from rerun.with_edits(self._state, edits, rekey=rekey)
            then()
            onto.append(before)
            self._state.notify(Event.TRACE)

        self._state.start(task())

    def _draw(self, number: int) -> DrawInput:
        """The edit that a draw has so far, which may be empty."""
        trace = self._state.trace
        index = work_index(trace, number)
        if trace.work.kind(index) is not WorkKind.DRAW:
            raise PreddbgError(
                f"{self._state.analysis.names.work(index).words} is not a draw, so it adds to no counter"
            )
        submit, packet, run = trace.input_key(trace.work.steps[index])
        blank = DrawInput(submit, packet, trace.work.elements[index], run)
        earlier = (each for each in reversed(self.edits.of(DrawInput)) if each.subject == blank.subject)
        return next(earlier, blank)

    def _put(self, record: EditRecord) -> None:
        self.set(self.edits.with_record(record))

    def _streams(self, index: int) -> tuple[StreamOut, ...]:
        stated = self._state.trace.work.inputs.get(index)
        return (stated.streamout or ()) if stated else ()

    def _aligned(self, address: int | str) -> int:
        found = address_named(self._state.trace, address) & ADDRESS_MASK
        if found % 4:
            raise PreddbgError(f"the address {found:#x} is not a multiple of 4")
        return found


def _for_any_dbs(record: EditRecord) -> EditRecord:
    """Keep only the total of counts by DB, which fit no chip with other DBs."""
    if isinstance(record, DrawInput) and record.samples_per_db is not None:
        return msgspec.structs.replace(record, samples=sum(record.samples_per_db), samples_per_db=None)
    return record


def _checked(value: int, what: str, most: int = MAX_COUNT) -> int:
    if not 0 <= value <= most:
        raise PreddbgError(f"{what} must be from 0 to {most:,}")
    return int(value)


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
