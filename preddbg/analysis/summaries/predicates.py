"""Every predicate of a run, with the work that it governs, what that saves and what it costs.

A continued chain is one predicate, named by its first packet. CLEAR is none. The table is columns, so that a
hundred thousand rows sort at once; `predicate_view` words one row.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, cast

import numpy as np

from preddbg.analysis.run import Analysis, kept
from preddbg.analysis.summaries.slot_uses import slot_uses
from preddbg.analysis.totals import work_sizes
from preddbg.capture.source import WorkKind
from preddbg.pm4.enums import Event
from preddbg.pm4.opcodes import Op
from preddbg.trace.columns import ABSENT, Column, Mask
from preddbg.trace.decisions import Cause, Decision, Predicate
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN
from preddbg.trace.work import KINDS

_PREDICATE = Cause.PREDICATE  # looking a member up on its class shows in the profile
_SYNCS = (Op.PFP_SYNC_ME, Op.ACQUIRE_MEM, Op.SURFACE_SYNC, Op.WAIT_REG_MEM, Op.WAIT_REG_MEM64)
_SHADER_WAITS = (Event.CS_PARTIAL_FLUSH, Event.VS_PARTIAL_FLUSH, Event.PS_PARTIAL_FLUSH)


class Show(StrEnum):
    """A choice of rows. All but the last two are of predicates alone."""

    ALL = "all"
    SKIPS = "skips"
    NEVER_SKIPS = "never-skips"
    UNKNOWN = "unknown"
    RACES = "races"
    UNREAD = "unread"  # queries that no predicate reads
    REUSED = "reused"  # predicates and unread queries whose slot holds more than one query in the run


@dataclass(frozen=True, slots=True)
class PredicateTable:
    """The predicates in run order, and after them the queries that no predicate reads."""

    predicate_count: int
    governs_only_draws: bool
    steps: Column  # of the first SET_PREDICATION, or of a query's begin
    end_steps: Column  # the first step after the row's work, or after a query's end
    decision_indices: Column  # of the last link, which gives the result; ABSENT for a query
    link_counts: Column
    locations: Column
    values: Column  # to sort by: the samples that are known, or for a word 1 if it is not zero
    waits: Mask
    syncs: Column  # waits and cache flushes between the work before it and its first packet
    slot_uses: Column  # how many queries of the run use its slot
    verdicts: Column  # of a packet with the predicate bit; ABSENT for a query
    races: Mask
    governed: Column
    skipped: Column  # by this predicate, in order
    raced: Column  # the part of `skipped` that a race can let run
    vertices_saved: Column  # these three leave out `raced`
    groups_saved: Column
    saved_of_unknown_size: Column

    def rows(self, show: Show) -> Column:
        """The rows that a choice shows, in run order."""
        is_predicate, is_sure = self.verdicts != ABSENT, ~self.races
        masks = {
            Show.ALL: is_predicate,
            Show.SKIPS: (self.verdicts == SKIPPED) & is_sure,
            Show.NEVER_SKIPS: (self.verdicts == DRAWN) & is_sure,
            Show.UNKNOWN: self.verdicts == UNKNOWN,
            Show.RACES: self.races,
            Show.UNREAD: ~is_predicate,
            Show.REUSED: self.slot_uses > 1,
        }
        rows = np.flatnonzero(masks[show])
        return rows[np.argsort(self.steps[rows], kind="stable")]


class Owners(NamedTuple):
    """For each decision, the predicate behind it."""

    rows: Column  # in the table; ABSENT if there is none
    skips: Mask  # whether it is that predicate that skips it, and not some other condition
    chains: list[list[Decision]]  # the links of each row


@kept(1)
def owners(analysis: Analysis) -> Owners:
    """Under two predicates, work belongs to the outer if that skips it, and otherwise to the inner."""
    decisions = analysis.trace.decisions
    rows, skips = [ABSENT] * len(decisions), [False] * len(decisions)
    chains: list[list[Decision]] = []
    for decision in decisions:
        parts, evidence = decision.parts, decision.evidence
        if evidence is None and not parts:
            continue
        index, cause = decision.index, decision.cause
        if cause is _PREDICATE and isinstance(evidence, Predicate):
            row = rows[evidence.previous.index] if evidence.previous else ABSENT
            if row == ABSENT:
                row = len(chains)
                chains.append([])
            chains[row].append(decision)
            rows[index], skips[index] = row, decision.verdict is SKIPPED
        elif cause is Cause.BOTH:
            outer, inner = (part.index for part in parts)
            part = outer if skips[outer] or rows[inner] == ABSENT else inner
            rows[index], skips[index] = rows[part], skips[part]
        elif cause is Cause.EITHER:
            _, new, old = (rows[part.index] for part in parts)
            rows[index], skips[index] = (old if new == ABSENT else new), decision.verdict is SKIPPED
        elif cause is Cause.NOT:
            rows[index], skips[index] = rows[parts[0].index], decision.verdict is SKIPPED
        elif cause in (Cause.CALL, Cause.CARRIED):
            rows[index], skips[index] = rows[parts[0].index], skips[parts[0].index]
    row_column = np.array(rows, np.int64)
    return Owners(row_column, np.array(skips, np.bool_) & (row_column != ABSENT), chains)


def governing_step(analysis: Analysis, index: int) -> int | None:
    """The step that names the predicate of a piece of work, if it has one."""
    found = owners(analysis)
    row = found.rows[analysis.trace.work.decision_indices[index]]
    return None if row == ABSENT else found.chains[row][0].step


def row_at(analysis: Analysis, step: int) -> int | None:
    """The predicate that governs the packet at a step, or else the one in force there."""
    trace, rows = analysis.trace, owners(analysis).rows
    in_force, own = (rows.item(each.index) for each in (trace.predicate(step), trace.decision(step)))
    row = in_force if own == ABSENT or trace.predicate(step).step == step else own
    return None if row == ABSENT else row


def link_of(decision: Decision) -> Predicate:
    assert isinstance(decision.evidence, Predicate)
    return decision.evidence


@kept(1)
def predicate_table(analysis: Analysis) -> PredicateTable:
    trace, uses = analysis.trace, slot_uses(analysis)
    chains = owners(analysis).chains
    links = cast("list[Predicate]", [decision.evidence for chain in chains for decision in chain])
    link_counts = np.array([len(chain) for chain in chains], np.int64)
    firsts = np.cumsum(link_counts) - link_counts

    def over_links(reduce: np.ufunc, values: list[int] | Column) -> Column:
        return np.asarray(reduce.reduceat(np.array(values, np.int64), firsts))

    def padded(column: Column, fill: int = 0) -> Column:
        return np.pad(column, (0, len(uses.unread_steps)), constant_values=fill)

    link_steps = np.array([link.step for link in links], np.int64)
    link_locations = np.array([link.location for link in links], np.int64)
    steps, last_steps = link_steps[firsts], link_steps[firsts + link_counts - 1]
    lasts = np.array([chain[-1].index for chain in chains], np.int64)
    is_governed = owners(analysis).rows[np.frombuffer(trace.work.decision_indices, np.uint32)] != ABSENT
    sums = _work_sums(analysis, len(chains))
    return PredicateTable(
        predicate_count=len(chains),
        governs_only_draws=bool((trace.work.kind_column[is_governed] == KINDS.index(WorkKind.DRAW)).all()),
        steps=np.append(steps, uses.unread_steps),
        end_steps=np.append(np.maximum(last_steps, sums.last_steps) + 1, uses.unread_end_steps + 1),
        decision_indices=padded(lasts, ABSENT),
        link_counts=padded(link_counts),
        locations=np.append(link_locations[firsts], uses.unread_locations),
        values=padded(over_links(np.add, [_weight(link) for link in links])),
        waits=padded(over_links(np.maximum, [link.waits for link in links])) > 0,
        syncs=padded(_syncs_before(trace, steps, last_steps)),
        slot_uses=np.append(
            over_links(np.maximum, uses.counts(link_locations)), uses.counts(uses.unread_locations)
        ),
        verdicts=padded(trace.decision_verdicts[lasts].astype(np.int64), ABSENT),
        races=padded(trace.decision_races[lasts].astype(np.int64)) > 0,
        governed=padded(sums.governed),
        skipped=padded(sums.skipped),
        raced=padded(sums.raced),
        vertices_saved=padded(sums.vertices),
        groups_saved=padded(sums.groups),
        saved_of_unknown_size=padded(sums.of_unknown_size),
    )


def _weight(link: Predicate) -> int:
    return min(abs(link.query.known), 1 << 40) if link.query else bool(link.condition.value)


class _WorkSums(NamedTuple):
    """For each predicate, sums over the work that it governs."""

    last_steps: Column
    governed: Column
    skipped: Column
    raced: Column
    vertices: Column
    groups: Column
    of_unknown_size: Column


def _work_sums(analysis: Analysis, row_count: int) -> _WorkSums:
    trace, found, sizes = analysis.trace, owners(analysis), work_sizes(analysis)
    decided = np.frombuffer(trace.work.decision_indices, np.uint32)
    rows = found.rows[decided]
    is_skipped = found.skips[decided] & (trace.work_verdicts == SKIPPED)
    is_saved = is_skipped & ~trace.work_races

    def total(is_wanted: Mask, values: Column | int = 1, reduce: np.ufunc = np.add) -> Column:
        sums = np.zeros(row_count, np.int64)
        reduce.at(sums, rows[is_wanted], np.broadcast_to(values, rows.shape)[is_wanted])
        return sums

    return _WorkSums(
        last_steps=total(rows != ABSENT, trace.work.step_column.astype(np.int64), np.maximum),
        governed=total(rows != ABSENT),
        skipped=total(is_skipped),
        raced=total(is_skipped & trace.work_races),
        vertices=total(is_saved, sizes.vertices),
        groups=total(is_saved, sizes.groups),
        of_unknown_size=total(is_saved & sizes.is_unknown),
    )


def _syncs_before(trace: Trace, steps: Column, last_steps: Column) -> Column:
    """Count back from each predicate to the work, the predicate or the start of a submit before it."""
    columns = trace.columns
    events = columns.packets(Op.EVENT_WRITE)
    events = events[np.isin(columns.field(events, "event"), _SHADER_WAITS)]
    # A stable sort merges parts that are in order already, and so is the quicker one here.
    syncs = columns.running(np.sort(np.append(columns.packets(*_SYNCS), events), kind="stable"))
    ends = np.concatenate([[-1], trace.work.step_column, last_steps, np.array(trace.submit_starts) - 1])
    bounds = np.sort(ends, kind="stable")
    return np.asarray(
        np.searchsorted(syncs, steps) - np.searchsorted(syncs, bounds[np.searchsorted(bounds, steps) - 1])
    )
