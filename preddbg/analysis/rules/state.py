"""State that a predicate can skip, and that later work uses."""

from typing import NamedTuple

import numpy as np

from preddbg.analysis.naming.text import say
from preddbg.analysis.rules.report import WARNING, Entry, Report
from preddbg.analysis.rules.skippable import horizons, predicate_keys, skippable
from preddbg.analysis.rules.survey import first_after
from preddbg.plain_text import counted
from preddbg.pm4.opcodes import Op
from preddbg.pm4.registers import register_name
from preddbg.trace.columns import ABSENT, NEVER, Column, Mask
from preddbg.trace.sync import any_between

# A piece of state is a register's byte address, or one of these.
_INSTANCES, _INDEX_TYPE = -1, -2
_COMPUTE_REGISTERS = range(0xB800, 0xC000)

_LOADS = (
    Op.CLEAR_STATE,
    Op.LOAD_CONFIG_REG,
    Op.LOAD_CONTEXT_REG,
    Op.LOAD_CONTEXT_REG_INDEX,
    Op.LOAD_SH_REG,
    Op.LOAD_SH_REG_INDEX,
    Op.LOAD_UCONFIG_REG,
    Op.LOAD_UCONFIG_REG_INDEX,
)
_DIRECT_INDEXED = (Op.DRAW_INDEX_2, Op.DRAW_INDEX_OFFSET_2, Op.DRAW_INDEX_IMMD)
_DIRECT = (*_DIRECT_INDEXED, Op.DRAW_INDEX_AUTO, Op.DRAW_INDEX_MULTI_AUTO)
_INDEXED = (*_DIRECT_INDEXED, Op.DRAW_INDEX_INDIRECT, Op.DRAW_INDEX_INDIRECT_MULTI)


class _Settings(NamedTuple):
    """One row for each piece of state that a packet sets, sorted by state and then by step."""

    states: Column
    steps: Column
    values: Column


def check_state(report: Report) -> None:
    writes = report.trace.registers.writes
    gated = skippable(report, (Op.NUM_INSTANCES, Op.INDEX_TYPE, *writes.set_opcodes))
    if not len(gated):
        return
    is_gated = np.zeros(len(report.trace.steps), np.bool_)
    is_gated[gated] = True
    settings = states, steps, _ = _settings(report, report.columns.may_run | is_gated)
    # A setting lasts until the next one of the same state, or until a packet that may set anything.
    ends = np.append(np.where(states[1:] == states[:-1], steps[1:], NEVER), NEVER)[: len(steps)]
    rows = np.flatnonzero(is_gated[steps])
    unplaced = writes.unplaced_steps
    loads = np.union1d(
        report.columns.running(report.columns.packets(*_LOADS)),
        unplaced[(report.columns.may_run | is_gated)[unplaced]],
    )
    rows = rows[~_repeats(report, settings, rows, loads)]
    limits = np.minimum(ends[rows], horizons(report, steps[rows]))
    limits = np.where(states[rows] >= 0, np.minimum(limits, first_after(loads, steps[rows])), limits)
    users = _first_users(report, states[rows], steps[rows])
    rows, users = rows[users < limits], users[users < limits]
    leaking, firsts = np.unique(steps[rows], return_index=True)
    for add, first in zip(report.entries("PRED-ON-STATE", WARNING, leaking), firsts, strict=False):
        _describe(report, add, settings, row=rows.item(first), user=users.item(first))


def _settings(report: Report, is_wanted: Mask) -> _Settings:
    """Gather what the wanted steps set."""
    registers = report.trace.registers.writes.by_set_packets()
    parts = [(registers.addresses, registers.steps, registers.values)]
    for state, opcode in ((_INSTANCES, Op.NUM_INSTANCES), (_INDEX_TYPE, Op.INDEX_TYPE)):
        steps = report.columns.packets(opcode)
        parts.append((np.full(len(steps), state), steps, report.columns.dwords(steps, 1)))
    table = np.hstack(parts)
    states, steps, _ = table = table[:, is_wanted[table[1]]]
    return _Settings(*table[:, np.lexsort((steps, states))])


def _repeats(report: Report, settings: _Settings, rows: Column, loads: Column) -> Mask:
    """Which of these settings give their state the value that it surely has already."""
    states, steps, values = settings
    before = rows - 1
    upsets = np.union1d(
        loads, np.array([*report.trace.memory.suspects.gaps, *report.trace.submit_starts], np.int64)
    )
    was_set = (rows > 0) & (states[before] == states[rows]) & report.columns.certain[steps[before]]
    still_holds = first_after(upsets, steps[before]) > steps[rows]
    return np.asarray(was_set & still_holds & (values[before] == values[rows]) & (values[rows] != ABSENT))


def _first_users(report: Report, states: Column, steps: Column) -> Column:
    """For each setting, the first work outside its predicate that uses such state."""
    survey, keys = report.survey, predicate_keys(report)
    work, is_draw = survey.work_steps, survey.is_draw
    is_compute = (states >= _COMPUTE_REGISTERS.start) & (states < _COMPUTE_REGISTERS.stop)
    uses: list[tuple[Mask, Mask]] = [
        (states == _INSTANCES, report.columns.has_opcode(work, _DIRECT)),
        (states == _INDEX_TYPE, report.columns.has_opcode(work, _INDEXED)),
        (is_compute, ~is_draw),
        ((states >= 0) & ~is_compute, is_draw),
    ]
    users = np.full(len(steps), NEVER)
    for is_such, uses_such in uses:
        candidates = report.columns.running(work[uses_such])
        theirs = np.append(keys[report.columns.decision_indices[candidates]], NEVER)
        changes = np.flatnonzero(theirs[1:] != theirs[:-1]) + 1
        nearest = np.searchsorted(candidates, steps[is_such])
        shares = theirs[nearest] == keys[report.columns.decision_indices[steps[is_such]]]
        users[is_such] = np.append(candidates, NEVER)[
            np.where(shares, first_after(changes, nearest), nearest)
        ]
    return users


def _describe(report: Report, add: Entry, settings: _Settings, *, row: int, user: int) -> None:
    trace, names = report.trace, report.names
    state = settings.states.item(row)
    earlier = settings.steps.item(row - 1) if row and settings.states[row - 1] == state else None
    if earlier is not None and (
        not report.columns.certain[earlier] or any_between(trace.memory.suspects.gaps, earlier, add.step)
    ):
        earlier = None
    old = None if earlier is None else _value(report, settings, row - 1)
    new = _value(report, settings, row) or "the new value"
    name = {_INSTANCES: "instance count", _INDEX_TYPE: "index type"}.get(state)
    old = old or f"an earlier {name or 'value of ' + register_name(state, trace.chip.generation)}"
    predicate = trace.predicate(add.step).step
    if trace.decision(add.step).may_run:
        outcome = say(
            " if the predicate from ", names.step(predicate), f" skips this packet, and {new} if not."
        )
    else:
        outcome = say(
            f"; the packet that sets {new} was skipped by the predicate from ", names.step(predicate), "."
        )
    add(
        names.actor(user),
        f" uses {old}",
        outcome,
        fix="Clear the predicate bit on state packets, or set the state again after the predicated work.",
        cure=report.cures.set_fields(add.step, predicate=0),
        related=[user, predicate, *([] if earlier is None else [earlier])],
    )


def _value(report: Report, settings: _Settings, row: int) -> str | None:
    state, step, value = (column.item(row) for column in settings)
    if value == ABSENT:
        return None
    if state == _INSTANCES:
        return counted(value, "instance")
    if state == _INDEX_TYPE:
        packet = report.names.packet(step)
        return f"{packet.label('index_type')} indices" if packet else None
    return f"{register_name(state, report.trace.chip.generation)} = {value:#x}"
