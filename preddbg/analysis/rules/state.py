"""State that a predicate can skip, and that later work uses."""

import numpy as np

from preddbg.analysis.naming.text import say
from preddbg.analysis.rules.report import WARNING, Entry, Report
from preddbg.analysis.rules.skippable import horizons, predicate_keys, skippable
from preddbg.analysis.rules.survey import NEVER, Column, Mask, first_after
from preddbg.plain_text import counted
from preddbg.pm4.enums import REGISTER_BASES
from preddbg.pm4.opcodes import Op
from preddbg.pm4.registers import register_name
from preddbg.trace.steps import UNKNOWN_DWORD
from preddbg.trace.sync import any_between

# A piece of state is a register's byte address, or one of these.
_INSTANCES, _INDEX_TYPE = -1, -2
_COMPUTE_REGISTERS = range(0xB800, 0xC000)

_PAIRS = (
    Op.SET_CONTEXT_REG_PAIRS,
    Op.SET_CONTEXT_REG_PAIRS_PACKED,
    Op.SET_SH_REG_PAIRS,
    Op.SET_SH_REG_PAIRS_PACKED,
    Op.SET_SH_REG_PAIRS_PACKED_N,
)
_SETTERS = (Op.NUM_INSTANCES, Op.INDEX_TYPE, *REGISTER_BASES, *_PAIRS)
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


def check_state(report: Report) -> None:
    survey = report.survey
    gated = skippable(report, _SETTERS)
    if not len(gated):
        return
    is_gated = np.zeros(len(report.trace.steps), np.bool_)
    is_gated[gated] = True
    setters = survey.packets(*_SETTERS)
    setters = setters[survey.may_run[setters] | is_gated[setters]]
    states, steps, indices, unread = _settings(report, setters)
    # A setting lasts until the next one of the same state, or until a packet that may set anything.
    ends = np.append(np.where(states[1:] == states[:-1], steps[1:], NEVER), NEVER)[: len(steps)]
    rows = np.flatnonzero(is_gated[steps])
    loads = np.union1d(survey.running(survey.packets(*_LOADS)), unread)
    rows = rows[~_repeats(report, states, steps, indices, rows, loads)]
    limits = np.minimum(ends[rows], horizons(report, steps[rows]))
    limits = np.where(states[rows] >= 0, np.minimum(limits, first_after(loads, steps[rows])), limits)
    users = _first_users(report, states[rows], steps[rows])
    rows, users = rows[users < limits], users[users < limits]
    leaking, firsts = np.unique(steps[rows], return_index=True)
    for add, first in zip(report.entries("PRED-ON-STATE", WARNING, leaking), firsts, strict=False):
        row = rows[first]
        earlier = steps.item(row - 1) if row and states[row - 1] == states[row] else None
        _describe(report, add, states.item(row), earlier, users.item(first))


def _settings(report: Report, setters: Column) -> tuple[Column, Column, Column, Column]:
    """For each setting, by state and step: those two, and its value's index in the packet, or 0.

    Then the steps whose register is not known.
    """
    survey = report.survey
    bases = np.zeros(256, np.int64)
    bases[list(REGISTER_BASES)] = list(REGISTER_BASES.values())
    runs = setters[survey.has_opcode(setters, REGISTER_BASES)]
    offsets = survey.dwords(runs, 1)
    known = offsets != UNKNOWN_DWORD
    unread, runs = runs[~known], runs[known]
    counts = survey.sizes_dwords(runs) - 2
    firsts = bases[report.trace.steps.opcode_column[runs]] + 4 * (offsets[known] & 0xFFFF)
    places = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    states, steps = [np.repeat(firsts, counts) + 4 * places], [np.repeat(runs, counts)]
    indices = [places + 2]
    for state, opcode in ((_INSTANCES, Op.NUM_INSTANCES), (_INDEX_TYPE, Op.INDEX_TYPE)):
        steps.append(setters[survey.has_opcode(setters, [opcode])])
        states.append(np.full(len(steps[-1]), state))
        indices.append(np.full(len(steps[-1]), 1))
    for step in setters[survey.has_opcode(setters, _PAIRS)].tolist():
        packet = report.names.packet(step)
        states.append(
            np.array([write.address for write in packet.register_writes] if packet else [], np.int64)
        )
        steps.append(np.full(len(states[-1]), step))
        indices.append(np.full(len(states[-1]), 0))
    state_column, step_column = np.concatenate(states), np.concatenate(steps)
    order = np.lexsort((step_column, state_column))
    return state_column[order], step_column[order], np.concatenate(indices)[order], unread


def _repeats(
    report: Report, states: Column, steps: Column, indices: Column, rows: Column, loads: Column
) -> Mask:
    """Which of these settings give their state the value that it surely has already."""
    survey, trace, before = report.survey, report.trace, rows - 1
    is_certain = np.array([decision.runs_for_certain for decision in trace.decisions], np.bool_)
    upsets = np.union1d(loads, np.array([*trace.memory.gaps, *trace.submit_starts], np.int64))
    old, new = (survey.dwords(steps[each], indices[each]) for each in (before, rows))
    comparable = (rows > 0) & (states[before] == states[rows]) & (indices[before] > 0) & (indices[rows] > 0)
    holds = is_certain[survey.decision_column[steps[before]]] & (
        first_after(upsets, steps[before]) > steps[rows]
    )
    repeats: Mask = comparable & holds & (old == new) & (new != UNKNOWN_DWORD)
    return repeats


def _first_users(report: Report, states: Column, steps: Column) -> Column:
    """For each setting, the first work outside its predicate that uses such state."""
    survey, keys = report.survey, predicate_keys(report)
    work, is_draw = survey.work_steps, survey.is_draw
    is_compute = (states >= _COMPUTE_REGISTERS.start) & (states < _COMPUTE_REGISTERS.stop)
    uses: list[tuple[Mask, Mask]] = [
        (states == _INSTANCES, survey.has_opcode(work, _DIRECT)),
        (states == _INDEX_TYPE, survey.has_opcode(work, _INDEXED)),
        (is_compute, ~is_draw),
        ((states >= 0) & ~is_compute, is_draw),
    ]
    users = np.full(len(steps), NEVER)
    for is_such, uses_such in uses:
        candidates = survey.running(work[uses_such])
        theirs = np.append(keys[survey.decision_column[candidates]], NEVER)
        changes = np.flatnonzero(theirs[1:] != theirs[:-1]) + 1
        nearest = np.searchsorted(candidates, steps[is_such])
        shares = theirs[nearest] == keys[survey.decision_column[steps[is_such]]]
        users[is_such] = np.append(candidates, NEVER)[
            np.where(shares, first_after(changes, nearest), nearest)
        ]
    return users


def _describe(report: Report, add: Entry, state: int, earlier: int | None, user: int) -> None:
    trace, names = report.trace, report.names
    if earlier is not None and (
        not trace.decision(earlier).runs_for_certain or any_between(trace.memory.gaps, earlier, add.step)
    ):
        earlier = None
    old = None if earlier is None else _value(report, state, earlier)
    new = _value(report, state, add.step) or "the new value"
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
        related=[user, predicate, *([] if earlier is None else [earlier])],
    )


def _value(report: Report, state: int, step: int) -> str | None:
    packet = report.names.packet(step)
    if packet is None:
        return None
    if state == _INSTANCES:
        count = packet.get("count")
        return None if count is None else counted(count, "instance")
    if state == _INDEX_TYPE:
        return None if packet.get("index_type") is None else f"{packet.label('index_type')} indices"
    value = next((write.value for write in packet.register_writes if write.address == state), None)
    return None if value is None else f"{register_name(state, packet.generation)} = {value:#x}"
