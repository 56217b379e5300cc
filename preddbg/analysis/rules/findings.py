"""Run the fault rules over a trace, and group what they find."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from preddbg.analysis.rules import (
    chips,
    framing,
    gating,
    hangs,
    inputs,
    levels,
    ordering,
    predicate,
    queries,
    scripts,
    skipped_writes,
    state,
    stops,
)
from preddbg.analysis.rules.report import Finding, Report, Severity
from preddbg.analysis.rules.table import RULES, Rule
from preddbg.analysis.run import Analysis
from preddbg.errors import PreddbgError
from preddbg.progress import Progress, unwatched
from preddbg.trace.trace import Trace

__all__ = ["Finding", "Group", "Severity", "find", "grouped", "worst"]

_CHECKS: tuple[Callable[[Report], None], ...] = (
    stops.check_stops,
    predicate.check_layouts,
    predicate.check_fields,
    predicate.check_chains,
    predicate.check_late_writes,
    gating.check_unset,
    gating.check_ungated,
    gating.check_syncs,
    skipped_writes.check_writes,
    state.check_state,
    queries.check_alignment,
    queries.check_overlaps,
    queries.check_readiness,
    queries.check_pending,
    queries.check_counting,
    queries.check_snapshots,
    hangs.check_query_ends,
    hangs.check_waits,
    hangs.check_dead_blocks,
    ordering.check_reads,
    ordering.check_timestamps,
    chips.check_forms,
    chips.check_engines,
    chips.check_calls,
    chips.check_type0,
    levels.check_queues,
    levels.check_nesting,
    levels.check_targets,
    levels.check_mappings,
    framing.check_framing,
    framing.check_blind_spots,
    framing.check_limits,
    inputs.check_inputs,
    scripts.check_calls,
    scripts.check_ranges,
    scripts.check_releases,
    scripts.check_presents,
    scripts.check_fences,
    scripts.check_resets,
)


def find(analysis: Analysis, progress: Progress = unwatched) -> tuple[Finding, ...]:
    """Return the findings in step order."""
    report = Report(analysis)
    if report.survey.predicates:  # listed apart, since with the first rule that reads them it takes too long
        progress(0)
    for done, check in enumerate(_CHECKS, 1):
        check(report)
        progress(done / len(_CHECKS))
    return report.findings()


@dataclass(frozen=True, slots=True)
class Group:
    """The repeats of one rule at one severity."""

    rule: Rule
    severity: Severity
    findings: tuple[Finding, ...]

    @property
    def total(self) -> int:
        """With those that were counted and not listed."""
        return sum(1 + finding.more for finding in self.findings)


def grouped(findings: Iterable[Finding]) -> tuple[Group, ...]:
    """Group by rule: errors first, then warnings, then notes, each in the order first met."""
    repeats: defaultdict[tuple[str, Severity], list[Finding]] = defaultdict(list)
    for finding in findings:
        repeats[finding.id, finding.severity].append(finding)
    groups = (Group(RULES[id], severity, tuple(found)) for (id, severity), found in repeats.items())
    return tuple(sorted(groups, key=lambda group: group.severity.rank))


def worst(repeats: Iterable[Finding]) -> Finding:
    """The one that speaks for findings that share a row: the first of those that do the most harm."""
    return min(repeats, key=lambda finding: (finding.severity.rank, finding.is_harmless))


def finding_named(trace: Trace, findings: Sequence[Finding], finding_id: str) -> Finding:
    """The finding that speaks for those with this id."""
    if alike := [each for each in findings if each.id == finding_id.strip().upper()]:
        return worst(alike)
    ids = ", ".join(dict.fromkeys(each.id for each in findings)) or "none"
    raise PreddbgError(f"has no finding {finding_id!r:.40}. It has {ids}", file=trace.capture.name)
