"""Packets that a predicate can skip, and the work that does not share their fate."""

from collections.abc import Iterable

import numpy as np

from preddbg.analysis.rules.report import Report
from preddbg.analysis.rules.survey import first_after
from preddbg.trace.columns import Column
from preddbg.trace.decisions import Cause, Decision, Predicate

UNPREDICATED = 0
_SET = (Cause.PREDICATE, Cause.CARRIED, Cause.EITHER)


def skippable(report: Report, opcodes: Iterable[int]) -> Column:
    """The steps with these opcodes whose own bit puts them under a false or unknown predicate that we saw."""
    survey, decisions = report.survey, report.trace.decisions
    steps = survey.predicated_steps[report.columns.has_opcode(survey.predicated_steps, opcodes)]
    indices, places = np.unique(report.columns.decision_indices[steps], return_inverse=True)
    return steps[np.array([_can_skip(decisions[index]) for index in indices.tolist()], np.bool_)[places]]


def _can_skip(decision: Decision) -> bool:
    own = decision.parts[1] if decision.cause is Cause.BOTH else decision
    return own.cause in _SET and not own.runs_for_certain


def predicate_keys(report: Report) -> Column:
    """For each decision, a number for the innermost predicate behind it. One that is sent again keeps it."""
    numbers: dict[tuple[int, int, bool], int] = {}
    keys: list[int] = []
    for decision in report.trace.decisions:
        asked, key = decision.evidence, UNPREDICATED
        if isinstance(asked, Predicate):
            key = numbers.setdefault((asked.location, asked.op, asked.action), len(numbers) + 1)
        elif decision.cause is Cause.UNSEEN:
            key = -1
        for part in decision.parts:
            key = keys[part.index] or key
        keys.append(key)
    return np.array(keys, np.int64)


def horizons(report: Report, steps: Column) -> Column:
    """For each step, the first that its submit does not hold or that lies past a gap."""
    return first_after(np.array(report.trace.memory.sync.settled, np.int64), steps - 1) + 1
