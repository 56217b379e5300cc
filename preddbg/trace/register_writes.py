"""Every write to a register in a run, whether or not it ran.

SET_*_REG packets are most of a stream, so the emulator passes over them and they are read here in bulk. The
emulator logs every other kind of write.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from preddbg.capture.model import Capture
from preddbg.errors import PreddbgError
from preddbg.pm4.enums import CONFIG_BASE, CONTEXT_BASE, SH_BASE, UCONFIG_BASE
from preddbg.pm4.fields import Tail
from preddbg.pm4.forms import Form, form_of
from preddbg.pm4.opcodes import Op
from preddbg.trace.columns import ABSENT, Column, Columns, distinct
from preddbg.trace.logs import ALL_BITS, MAX_REGISTER_WRITES, RegisterLog
from preddbg.trace.steps import Filler, Steps

END_OF_REGISTERS = 1 << 21

_EVERY_REGISTER = range(END_OF_REGISTERS)
_SPACES = {  # byte addresses
    "CONFIG": range(CONFIG_BASE, SH_BASE),
    "SH": range(SH_BASE, SH_BASE + 0x1000),
    "CONTEXT": range(CONTEXT_BASE, UCONFIG_BASE),
    "UCONFIG": range(UCONFIG_BASE, UCONFIG_BASE + 0x10000),
}
_PUSH_STATE = 1  # CLEAR_STATE's one command that changes no register
_SET_TAILS = (Tail.REGISTERS, Tail.PAIRS, Tail.PACKED_PAIRS)


class Writes(NamedTuple):
    """One row for each register that a packet writes."""

    steps: Column
    addresses: Column
    values: Column  # ABSENT if unknown
    masks: Column  # the bits that change
    decision_indices: Column  # whether it happens. For COND_WRITE that is not the packet's own decision


class _Runs(NamedTuple):
    """One row for each run of consecutive registers that a packet writes."""

    steps: Column
    addresses: Column  # of the first register; ABSENT if unknown
    counts: Column
    value_indices: Column  # of the first value, in the packet or in the log

    def expanded(self, only_address: int | None) -> tuple[Column, Column]:
        """For each register written, its row here and its place in that run."""
        is_known = self.addresses != ABSENT
        if only_address is None:
            return _repeated(self.counts * is_known)
        offsets_bytes = only_address - self.addresses
        rows = np.flatnonzero(is_known & (offsets_bytes >= 0) & (offsets_bytes < 4 * self.counts))
        return rows, offsets_bytes[rows] // 4


class RegisterWrites:
    """Gathers the writes, and the steps that may change registers in ways that the capture does not show."""

    def __init__(self, log: RegisterLog, *, steps: Steps, columns: Columns, capture: Capture) -> None:
        self._log = log
        self._steps = steps
        self._columns = columns
        self._hints = {(hint.submit, hint.packet): hint.register for hint in capture.register_hints}

    def by_any_packet(self, only_address: int | None = None) -> Writes:
        """Raise PreddbgError if the run has too many."""
        if self._set_runs.counts.sum() + len(self._log.values) > MAX_REGISTER_WRITES:
            raise PreddbgError(
                f"registers are not followed in a run that writes more than {MAX_REGISTER_WRITES:,}"
            )
        parts = self.by_set_packets(only_address), self._logged(only_address)
        return Writes(*map(np.concatenate, zip(*parts, strict=True)))

    def by_set_packets(self, only_address: int | None = None) -> Writes:
        runs = self._set_runs
        rows, places = runs.expanded(only_address)
        steps = runs.steps[rows]
        return Writes(
            steps,
            addresses=runs.addresses[rows] + 4 * places,
            values=self._columns.dwords(steps, runs.value_indices[rows] + places),
            masks=np.full(len(steps), ALL_BITS),
            decision_indices=self._columns.decision_indices[steps].astype(np.int64),
        )

    @cached_property
    def set_opcodes(self) -> dict[int, Form]:
        """The opcodes of the SET_*_REG packets, with their forms."""
        generation = self._columns.generation
        forms = {opcode: form_of(name, generation) for name, opcode in self._columns.opcodes.items()}
        return {opcode: form for opcode, form in forms.items() if form.layout.tail in _SET_TAILS}

    @cached_property
    def hidden(self) -> dict[range, Column]:
        """By range of registers, the steps that may give them values that the capture does not show."""
        found: defaultdict[range, list[int]] = defaultdict(list)
        is_unseen = np.isin(self._steps.header_column, (Filler.GAP, Filler.MISSING_IB))
        found[_EVERY_REGISTER] += np.flatnonzero(is_unseen).tolist()
        clears = self._with_opcode(Op.CLEAR_STATE)
        found[_SPACES["CONTEXT"]] += clears[self._columns.field(clears, "command") != _PUSH_STATE].tolist()
        for registers, step in self._loads():
            found[registers].append(step)
        unplaced = self.unplaced_steps
        for opcode, form in self.set_opcodes.items():
            found[_space_of(form)] += unplaced[self._columns.has_opcode(unplaced, [opcode])].tolist()
        running = {each: self._columns.running(distinct(np.array(found[each], np.int64))) for each in found}
        return {registers: steps for registers, steps in running.items() if len(steps)}

    @property
    def unplaced_steps(self) -> Column:
        """The SET_*_REG packets that write a register whose address is not known."""
        return self._set_runs.steps[np.flatnonzero(self._set_runs.addresses == ABSENT)]

    def _logged(self, only_address: int | None) -> Writes:
        steps, addresses, counts, masks, decisions = np.frombuffer(self._log.runs, np.int64).reshape(-1, 5).T
        runs = _Runs(steps, addresses, counts, value_indices=np.cumsum(counts) - counts)
        rows, places = runs.expanded(only_address)
        return Writes(
            steps[rows],
            addresses=addresses[rows] + 4 * places,
            values=np.frombuffer(self._log.values, np.int64)[runs.value_indices[rows] + places],
            masks=masks[rows],
            decision_indices=decisions[rows],
        )

    @cached_property
    def _set_runs(self) -> _Runs:
        parts = []
        for opcode, form in self.set_opcodes.items():
            read = self._consecutive if form.layout.tail is Tail.REGISTERS else self._pairs
            parts.append(read(self._with_opcode(opcode), form))
        return _Runs(*map(np.concatenate, zip(*parts, strict=True)))

    def _with_opcode(self, opcode: int) -> Column:
        return np.flatnonzero(self._steps.opcode_column == opcode)

    def _consecutive(self, steps: Column, form: Form) -> _Runs:
        offsets = self._columns.dwords(steps, form.register.dwords[0])
        addresses = np.where(
            offsets == ABSENT, ABSENT, form.register.read({form.register.dwords[0]: offsets})
        )
        # A text dump may name a packet's first register where it leaves out the dword.
        for row in np.flatnonzero(addresses == ABSENT).tolist() if self._hints else ():
            step = int(steps[row])
            addresses[row] = self._hints.get(
                (self._steps.visit(step).submit, self._steps.address(step)), ABSENT
            )
        first = form.layout.size_dwords
        return _Runs(steps, addresses, self._columns.sizes_dwords(steps) - first, np.full(len(steps), first))

    def _pairs(self, packets: Column, form: Form) -> _Runs:
        """The tail is groups: a dword of 16-bit offsets, then a value for each. A value is a run of one."""
        first = form.layout.size_dwords
        group_dwords = 3 if form.layout.tail is Tail.PACKED_PAIRS else 2
        rows, places = _repeated(np.maximum(self._columns.sizes_dwords(packets) - first, 0))
        is_value = places % group_dwords > 0
        steps, places = packets[rows[is_value]], places[is_value]
        in_group = places % group_dwords
        offsets = self._columns.dwords(steps, first + places - in_group)
        addresses = form.layout.base + 4 * (offsets >> 16 * (in_group - 1) & 0xFFFF)
        counts = np.ones(len(steps), np.int64)
        return _Runs(steps, np.where(offsets == ABSENT, ABSENT, addresses), counts, first + places)

    def _loads(self) -> Iterator[tuple[range, int]]:
        form = form_of("LOAD_CONTEXT_REG_INDEX", self._columns.generation)  # every space's load has its shape
        for space_name, space in _SPACES.items():
            for name in (f"LOAD_{space_name}_REG", f"LOAD_{space_name}_REG_INDEX"):
                opcode = self._columns.opcodes.get(name)
                for step in [] if opcode is None else self._with_opcode(opcode).tolist():
                    for registers in _loaded(form, self._steps.dwords(step), space):
                        yield registers, step


def _repeated(counts: Column) -> tuple[Column, Column]:
    """Repeat each row `counts` times. Give the row of each repeat, and its number within that row."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]


def _space_of(form: Form) -> range:
    base = form.layout.base or form.layout.fields[0].base
    return next(space for space in _SPACES.values() if space.start == base)


def _loaded(form: Form, dwords: Sequence[int | None], space: range) -> Iterator[range]:
    packet = [dword or 0 for dword in dwords]
    if len(packet) < form.layout.size_dwords:
        return
    if None in dwords[form.register.dwords[0] :] or form.data_format.read(packet):
        yield space  # the offsets are unknown, or lie in memory
        return
    for register, count in form.register_ranges(packet):
        start = space.start + register - CONTEXT_BASE
        yield range(start, start + 4 * count)
