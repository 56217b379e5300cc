"""Registers at any step, with the packets that wrote them. Each queue has its own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from preddbg.analysis.columns import ABSENT, Steps, Values
from preddbg.analysis.register_writes import ALL_BITS, END_OF_REGISTERS, hidden, spelt_out
from preddbg.capture.model import Queue
from preddbg.pm4.registers import register_name
from preddbg.trace.caches import run_cache
from preddbg.trace.trace import Trace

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


@run_cache(2)
def registers_of(trace: Trace) -> "Registers":
    return Registers(trace)


class Registers:
    """The writes that ran or may have, sorted by slot (the queue and the register) and then by step."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        decisions = np.frombuffer(trace.steps.decision_indices, np.uint32)
        may_run = np.array([decision.may_run for decision in trace.decisions])[decisions]
        certain = np.array([decision.runs_for_certain for decision in trace.decisions])[decisions]
        queues = [list(Queue).index(submit.queue) for submit in trace.capture.submits]
        self._queues = np.array(queues, np.int64)
        self._hidden = []
        for (start, end), listed in hidden(trace).items():
            steps = np.sort(np.array(listed, np.intp))
            steps = steps[may_run[steps]]
            for base in np.unique(self._bases(steps)).tolist():
                self._hidden.append((base + start, base + end, steps[self._bases(steps) == base]))
        table = spelt_out(trace)
        self._skipped = table[:2, ~may_run[table[0]]]
        steps, addresses, values, masks = table[:, may_run[table[0]]]
        keys = (self._bases(steps) + addresses) << _STEP_BITS | steps
        order = np.argsort(keys, kind="stable")
        self._keys, self._written, self._certain = keys[order], values[order], certain[steps[order]]
        self._slots = np.unique(self._keys >> _STEP_BITS)
        self._values = self._written.copy()
        self._resolve(masks[order])

    def at(self, step: int) -> list[RegisterValue]:
        """Every register written so far, by address, after the packet at this step."""
        base = int(self._bases(np.array([step]))[0])
        slots = self._slots[(self._slots >= base) & (self._slots < base + END_OF_REGISTERS)]
        steps = np.full(len(slots), step)
        found = self._latest(slots, steps)
        slots, steps, found = slots[found >= 0], steps[found >= 0], found[found >= 0]
        writers = self._keys[found] & _STEP_MASK
        hiders = self._hider(slots, writers, steps)
        values = np.where(hiders >= 0, ABSENT, self._values[found])
        columns = (  # as in RegisterValue
            _known(values),
            writers.tolist(),
            _known(self._written[found]),
            _known(self._value(slots, writers - 1)),
            self._certain[found].tolist(),
            _known(hiders),
        )
        generation = self._trace.chip.generation
        return [
            RegisterValue(address, register_name(address, generation), *rest)
            for address, *rest in zip((slots - base).tolist(), *columns, strict=True)
        ]

    def values(self, address: int) -> Values:
        """One register after each step, or -1."""
        count = len(self._trace.steps)
        turns: list[ArrayLike] = [
            [0],
            self._trace.submit_starts,
            self.write_steps(address),
            *(steps for *_, steps in self._hidden),
        ]
        steps = np.unique(np.concatenate(turns).astype(np.intp))
        steps = steps[steps < count]
        return np.repeat(self._value(self._bases(steps) + address, steps), np.diff(steps, append=count))

    def write_steps(self, address: int, *, skipped: bool = False) -> Steps:
        """The steps that write a register, or may. With `skipped`, those that would have if they had run."""
        if skipped:
            return np.unique(self._skipped[0, self._skipped[1] == address])
        slots = address + END_OF_REGISTERS * np.arange(len(Queue))
        spans = np.searchsorted(self._keys, np.c_[slots, slots + 1] << _STEP_BITS)
        return np.unique(np.concatenate([self._keys[first:end] for first, end in spans]) & _STEP_MASK)

    def _bases(self, steps: Steps) -> Values:
        return self._queues[self._trace.steps.submit_column[steps]] * END_OF_REGISTERS

    def _latest(self, slots: Values, steps: Steps) -> NDArray[np.intp]:
        """The index of the last write to each slot up to its step, or -1."""
        found = np.searchsorted(self._keys, (slots << _STEP_BITS) + steps, "right") - 1
        return np.where(found >= np.searchsorted(self._keys, slots << _STEP_BITS), found, -1)

    def _hider(self, slots: Values, writers: Steps, steps: Steps) -> Values:
        """The last step after each writer, up to its step, that may have changed the slot unseen, or -1."""
        hiders = np.full(len(slots), ABSENT, np.int64)
        for start, end, hiding in self._hidden:
            position = np.searchsorted(hiding, steps, "right") - 1
            hides = (slots >= start) & (slots < end) & (position >= 0) & (hiding[position] > writers)
            hiders = np.maximum(hiders, np.where(hides, hiding[position], ABSENT))
        return hiders

    def _value(self, slots: Values, steps: Steps) -> Values:
        if not len(self._keys):
            return np.full(len(slots), ABSENT, np.int64)
        found = self._latest(slots, steps)
        seen = (found >= 0) & (self._hider(slots, self._keys[found] & _STEP_MASK, steps) < 0)
        return np.where(seen, self._values[found], ABSENT)

    def _resolve(self, masks: Values) -> None:
        """Work out the writes whose result depends on the value before them."""
        indices = np.flatnonzero((masks != ALL_BITS) | ~self._certain)
        slots, older = self._keys[indices] >> _STEP_BITS, self._keys[indices - 1]
        follows = (indices > 0) & (older >> _STEP_BITS == slots)
        follows &= self._hider(slots, older & _STEP_MASK, self._keys[indices] & _STEP_MASK) < 0
        for index, has_old, mask in zip(
            indices.tolist(), follows.tolist(), masks[indices].tolist(), strict=True
        ):
            old, new = int(self._values[index - 1]) if has_old else ABSENT, int(self._written[index])
            if mask != ALL_BITS:
                self._written[index] = new = ABSENT if min(old, new) < 0 else old & ~mask | new & mask
            self._values[index] = new if self._certain[index] or new == old else ABSENT


def _known(values: Values) -> list[int | None]:
    return [None if value < 0 else value for value in values.tolist()]
