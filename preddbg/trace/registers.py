"""Registers at any step, with the packets that wrote them. Each queue has its own."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from preddbg.capture.model import Capture, Queue
from preddbg.pm4.registers import RegisterField, register_name
from preddbg.trace.columns import ABSENT, Column, Columns, distinct
from preddbg.trace.logs import ALL_BITS
from preddbg.trace.register_writes import END_OF_REGISTERS, RegisterWrites, Writes
from preddbg.trace.turns import Turns

_STEP_BITS = 32
_STEP_MASK = (1 << _STEP_BITS) - 1


class RegisterValue(NamedTuple):
    address: int  # in bytes
    name: str
    value: int | None  # None if unknown
    writer: int  # the step of the last packet that wrote it, or may have
    written: int | None  # the value if that packet ran, and nothing unseen came after it
    previous: int | None  # the value just before that packet
    certain: bool  # False if that packet may not have run
    hidden_by: int | None  # a later step that may have changed it unseen: a load, a clear or a gap


class Registers:
    """Answers questions about registers. One that is about a single register reads only its writes."""

    def __init__(self, writes: RegisterWrites, *, columns: Columns, capture: Capture, turns: Turns) -> None:
        self.writes = writes
        self._columns = columns
        queues = [list(Queue).index(capture.submits[submit].queue) for submit in turns.submits]
        self._banks = _Banks(np.array(turns.starts, np.int64), np.array(queues, np.int64) * END_OF_REGISTERS)

    def at(self, step: int) -> list[RegisterValue]:
        """Every register written so far, by address, after the packet at this step."""
        history = self._whole_history
        bank = int(self._banks.of(np.array([step]))[0])
        ids = history.ids[(history.ids >= bank) & (history.ids < bank + END_OF_REGISTERS)]
        ids = ids[history.latest(ids, np.full(len(ids), step)) >= 0]
        steps = np.full(len(ids), step)
        rows = history.latest(ids, steps)
        writers = history.writer(rows)
        columns = (  # in the order of RegisterValue's fields
            _known(history.value(ids, steps)),
            writers.tolist(),
            _known(history.written[rows]),
            _known(history.value(ids, writers - 1)),
            history.certain[rows].tolist(),
            _known(history.hider(ids, writers, steps)),
        )
        return [
            RegisterValue(address, register_name(address, self._columns.generation), *rest)
            for address, *rest in zip((ids - bank).tolist(), *columns, strict=True)
        ]

    def values(self, address: int, field: RegisterField | None = None) -> Column:
        """The value of a register, or of one of its fields, after each step. ABSENT where it is unknown."""
        writes = self.writes.by_any_packet(address)
        hidden = {registers: steps for registers, steps in self.writes.hidden.items() if address in registers}
        history = _History(writes, hidden, self._columns, self._banks)
        step_count = len(self._columns.decision_indices)
        changes = distinct(np.concatenate([[0], self._banks.first_steps, writes.steps, *hidden.values()]))
        changes = changes[changes < step_count]
        values = history.value(self._banks.of(changes) + address, changes)
        if field:
            values = np.array([ABSENT if each == ABSENT else field.extract(each) for each in values.tolist()])
        return np.repeat(values, np.diff(changes, append=step_count))

    def write_steps(self, address: int, *, skipped_too: bool = False) -> Column:
        """The steps that write a register, or may."""
        writes = self.writes.by_any_packet(address)
        return distinct(writes.steps[self._columns.decision_may_run[writes.decision_indices] | skipped_too])

    @cached_property
    def _whole_history(self) -> "_History":
        return _History(self.writes.by_any_packet(), self.writes.hidden, self._columns, self._banks)


class _Banks(NamedTuple):
    """Each queue has a bank of registers. A register's id is the start of its bank plus its address."""

    first_steps: Column  # of each turn
    starts: Column  # of the bank that each submit uses

    def of(self, steps: Column) -> Column:
        return self.starts[np.searchsorted(self.first_steps, steps, "right") - 1]


class _History:
    """The writes that ran or may have, one to a row, sorted by register id and then by step."""

    def __init__(self, writes: Writes, hidden: dict[range, Column], columns: Columns, banks: _Banks) -> None:
        self._hidden = [
            (bank + registers.start, bank + registers.stop, steps[banks.of(steps) == bank])
            for registers, steps in hidden.items()
            for bank in distinct(banks.of(steps)).tolist()
        ]
        rows = np.flatnonzero(
            columns.decision_may_run[writes.decision_indices] & (writes.addresses < END_OF_REGISTERS)
        )
        keys = (banks.of(writes.steps[rows]) + writes.addresses[rows]) << _STEP_BITS | writes.steps[rows]
        order = np.argsort(keys, kind="stable")
        rows = rows[order]
        self._keys = keys[order]
        self.ids = distinct(self._keys >> _STEP_BITS)
        self.certain = columns.decision_runs_for_certain[writes.decision_indices[rows]]
        self.written = writes.values[rows]  # the register's value if the write happens
        self._values = self.written.copy()  # its value whether or not the write happens
        self._resolve(writes.masks[rows])

    def latest(self, ids: Column, steps: Column) -> Column:
        """The row of the last write to each register up to its step, or -1."""
        rows = np.searchsorted(self._keys, (ids << _STEP_BITS) + steps, "right") - 1
        return np.where(rows >= np.searchsorted(self._keys, ids << _STEP_BITS), rows, -1)

    def writer(self, rows: Column) -> Column:
        return self._keys[rows] & _STEP_MASK

    def hider(self, ids: Column, writers: Column, steps: Column) -> Column:
        """The last step after each writer, up to its step, that may have changed the register unseen."""
        hiders = np.full(len(ids), ABSENT, np.int64)
        for first_id, end_id, hiding in self._hidden:
            position = np.searchsorted(hiding, steps, "right") - 1
            hides = (ids >= first_id) & (ids < end_id) & (position >= 0) & (hiding[position] > writers)
            hiders = np.maximum(hiders, np.where(hides, hiding[position], ABSENT))
        return hiders

    def value(self, ids: Column, steps: Column) -> Column:
        if not len(self._keys):
            return np.full(len(ids), ABSENT, np.int64)
        rows = self.latest(ids, steps)
        is_seen = (rows >= 0) & (self.hider(ids, self.writer(rows), steps) == ABSENT)
        return np.where(is_seen, self._values[rows], ABSENT)

    def _resolve(self, masks: Column) -> None:
        """Work out the writes whose result depends on the value before them: masked and uncertain ones."""
        rows = np.flatnonzero((masks != ALL_BITS) | ~self.certain)
        ids = self._keys[rows] >> _STEP_BITS
        has_old = (rows > 0) & (self._keys[rows - 1] >> _STEP_BITS == ids)
        has_old &= self.hider(ids, self.writer(rows - 1), self.writer(rows)) == ABSENT
        for row, follows, mask in zip(rows.tolist(), has_old.tolist(), masks[rows].tolist(), strict=True):
            old = int(self._values[row - 1]) if follows else ABSENT
            new = int(self.written[row])
            if mask != ALL_BITS:
                new = ABSENT if ABSENT in (old, new) else old & ~mask | new & mask
                self.written[row] = new
            self._values[row] = new if self.certain[row] or new == old else ABSENT


def _known(values: Column) -> list[int | None]:
    return [None if value == ABSENT else value for value in values.tolist()]
