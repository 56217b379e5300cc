"""Tries the cures that findings carry, and keeps those that the model bears out.

A cure is proved by running again with it: its finding has to be gone, and no new error or warning may come.
One that lay past a hang, or past the limit on listed findings, is not new. It was only out of sight.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from preddbg.analysis.comparison.changes import Changes, changes
from preddbg.analysis.naming.packet_edits import packet_edit_words
from preddbg.analysis.naming.text import Text
from preddbg.analysis.rules.findings import Finding, Severity, find
from preddbg.analysis.run import Analysis
from preddbg.capture.inputs import Edits, Insertion
from preddbg.capture.saved import Saved
from preddbg.emulator.run import emulate
from preddbg.plain_text import counted
from preddbg.progress import Progress, part
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNREACHED

# A missing wait can show that the write-back and the PFP sync after it are missing too.
_MOST_ROUNDS = 4
MAX_PROOFS = 200  # for `fix_all`; each proves up to a few hundred cures at once

Key = tuple[str, int, int]  # a finding's id, submit and packet, which no edit moves


@dataclass(frozen=True, slots=True)
class Checked:
    """A run with its findings."""

    analysis: Analysis
    findings: Sequence[Finding]

    @property
    def trace(self) -> Trace:
        return self.analysis.trace

    @property
    def edits(self) -> Edits:
        return self.trace.capture.saved.edits

    def key(self, finding: Finding) -> Key:
        steps = self.trace.steps
        return finding.id, steps.visit(finding.step).submit, steps.address(finding.step)


@dataclass(frozen=True, slots=True)
class Fix:
    """Edits that were proved to clear some findings."""

    before: Checked
    after: Checked

    @property
    def cleared(self) -> list[Finding]:
        """The findings of the run before that are gone."""
        left = set(map(self.after.key, self.after.findings))
        return [each for each in self.before.findings if self.before.key(each) not in left]

    @property
    def flipped(self) -> Changes:
        return changes(self.before.trace, self.after.trace)

    @property
    def edits(self) -> list[Text]:
        """What it does, in words, with the step numbers from before."""
        names, old = self.before.analysis.names, set(self.before.edits)
        added = (each for each in self.after.edits.on_packets if each not in old)
        return [packet_edit_words(names, self.before.trace, each) for each in added]

    @property
    def proved(self) -> str:
        ids = ", ".join(dict.fromkeys(each.id for each in self.cleared))
        gone = (
            f"{ids} is gone"
            if len(self.cleared) == 1
            else f"{counted(len(self.cleared), 'finding')} are gone ({ids})"
        )
        count = len(self.flipped)
        flips = f"{counted(count, 'verdict')} changed" if count else "no verdict changed"
        return f"Proved in the model: {gone}, no new error or warning came, and {flips}."


def prove(
    run: Checked, findings: Iterable[Finding], unedited: Trace | None, progress: Progress
) -> Fix | None:
    """Try these findings' cures together. `unedited` saves a run: see `emulate`."""
    wanted = set(map(run.key, findings))
    tried = run
    for done in range(_MOST_ROUNDS):
        left = [each for each in tried.findings if tried.key(each) in wanted]
        if not left or not all(each.cure for each in left):
            break
        edits = tried.edits.with_added(
            dict.fromkeys(edit for each in _without_repeats(left) for edit in each.cure)
        )
        tried = _checked(run, edits, unedited, part(progress, done / _MOST_ROUNDS, (done + 1) / _MOST_ROUNDS))
    is_cleared = wanted.isdisjoint(map(tried.key, tried.findings))
    return Fix(run, tried) if wanted and is_cleared and not _has_new_fault(run, tried) else None


def fix_all(run: Checked, ids: Collection[str], unedited: Trace | None, progress: Progress) -> Fix:
    """Apply every cure that can be proved, or only those for the findings with these ids.

    A note is not a fault, so unless its id is given, its cure is taken only if it draws and skips the same
    work.
    """
    fixed = run
    refused: set[Key] = set()
    most_at_once = len(run.findings)
    for _ in range(MAX_PROOFS):
        chosen = [each for each in fixed.findings if each.cure and (not ids or each.id in ids)]
        chosen = [each for each in chosen if fixed.key(each) not in refused]
        faults = [each for each in chosen if each.severity is not Severity.NOTE]
        batch = (faults or chosen)[:most_at_once]
        if not batch:
            break
        fix = prove(fixed, batch, unedited, progress)
        if fix and (ids or faults or not _flips_work(fix)):
            fixed = fix.after
            most_at_once = 2 * len(batch)
        elif len(batch) > 1:
            most_at_once = len(batch) // 2
        else:
            refused.add(fixed.key(batch[0]))
    return Fix(run, fixed)


def _checked(run: Checked, edits: Edits, unedited: Trace | None, progress: Progress) -> Checked:
    capture = replace(run.trace.capture, saved=Saved(edits))
    analysis = Analysis(emulate(capture, part(progress, 0, 0.7), unedited))
    return Checked(analysis, find(analysis, part(progress, 0.7, 1)))


def _without_repeats(findings: Sequence[Finding]) -> Iterable[Finding]:
    """Of those that would insert the same packets for the same cause, the first may do for all."""
    firsts: dict[object, Finding] = {}
    for each in findings:
        inserted = tuple(edit.dwords if isinstance(edit, Insertion) else edit for edit in each.cure)
        firsts.setdefault((inserted, each.related[:1] or each.step), each)
    return firsts.values()


def _has_new_fault(before: Checked, after: Checked) -> bool:
    known = {before.key(each) for each in before.findings if each.severity is not Severity.NOTE}
    unlisted = {each.id for each in before.findings if each.more}
    for finding in after.findings:
        if finding.severity is Severity.NOTE or after.key(finding) in known or finding.id in unlisted:
            continue
        runs = before.trace.steps.find(*after.key(finding)[1:])
        if not len(runs) or before.trace.decision(int(runs[0])).verdict is not UNREACHED:
            return True
    return False


def _flips_work(fix: Fix) -> bool:
    old, new = fix.before.trace.work_verdicts, fix.after.trace.work_verdicts
    return len(old) != len(new) or bool(((old != new) & ((old == DRAWN) | (old == SKIPPED))).any())
