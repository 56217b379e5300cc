"""Tries the cures that findings carry, and keeps those that the model bears out.

A cure is proved by running again with it: its finding has to be gone, and no new error or warning may come.
One that lay past a hang, or past the limit on listed findings, is not new. It was only out of sight.
A script's cure changes its text, which is compiled again, so findings are followed back to the first text.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from functools import cached_property
from typing import NamedTuple

from preddbg.analysis.comparison.changes import Change, Changes, changes
from preddbg.analysis.naming.packet_edits import packet_edit_words
from preddbg.analysis.naming.text import Text
from preddbg.analysis.rules.findings import Finding, Severity, find
from preddbg.analysis.run import Analysis
from preddbg.capture.inputs import Edits, Insertion, PacketEdit
from preddbg.capture.model import Capture
from preddbg.capture.rewrites import Rewrite
from preddbg.capture.saved import Saved
from preddbg.capture.source import Source
from preddbg.debugger.remap import Remap, ScriptRemap
from preddbg.debugger.rerun import lowered_for
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted, with_line_feeds
from preddbg.progress import Progress, part
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNREACHED

# A missing wait can show that the write-back and the PFP sync after it are missing too.
_MOST_ROUNDS = 4
MAX_PROOFS = 200  # for `fix_all`; each proves up to a few hundred cures at once

Key = tuple[str, int, int]  # a finding's id, submit and packet, which no edit moves


class _Rewriting(NamedTuple):
    """Where a change to a script's text moved its packets."""

    forwards: Remap
    backwards: Remap


@dataclass(frozen=True, slots=True)
class Checked:
    """A run with its findings."""

    analysis: Analysis
    findings: Sequence[Finding]
    rewritings: tuple[_Rewriting, ...] = ()  # that led from the first text to this run's

    @property
    def trace(self) -> Trace:
        return self.analysis.trace

    @property
    def edits(self) -> Edits:
        return self.trace.capture.saved.edits

    @property
    def text(self) -> str:
        source = self.trace.capture.source
        return source.text if source else ""

    def key(self, finding: Finding, since: int = 0) -> Key:
        """Name a finding as the run after `since` rewritings would. On a new call, the packet is -1."""
        call = self.analysis.names.call(finding.step)
        submit = self.trace.steps.visit(finding.step).submit
        address = call.address if call else self.trace.steps.address(finding.step)
        for _, backwards in reversed(self.rewritings[since:]):
            earlier = backwards.packet(submit, address)
            if earlier is None:
                return finding.id, submit, -1
            submit, address = backwards.submit(submit, address), earlier
        return finding.id, submit, address


@dataclass(frozen=True)
class Fix:
    """Edits, or a new text of a script, that were proved to clear some findings."""

    before: Checked
    after: Checked
    _changes: Changes

    @cached_property
    def cleared(self) -> list[Finding]:
        """The findings of the run before that are gone."""
        left = set(map(self.after.key, self.after.findings))
        return [each for each in self.before.findings if self.before.key(each) not in left]

    @cached_property
    def flipped(self) -> list[Change]:
        """The work whose verdict changed. Work that a script's fix adds had none."""
        return [each for each in self._changes if each.before is not None or not self.after.rewritings]

    @cached_property
    def diff(self) -> str:
        """What it does to a script's text, as a unified diff. For any other capture it is empty."""
        if self.after.text == self.before.text:
            return ""
        name = self.before.trace.capture.name
        old, new = (
            with_line_feeds(run.text).removesuffix("\n").split("\n") for run in (self.before, self.after)
        )
        return "\n".join(unified_diff(old, new, name, f"{name} (fixed)", n=2, lineterm=""))

    def capture(self, saved: Saved) -> Capture:
        """The fixed capture, with the notes, breakpoints and figures that were saved with the old one."""
        for forwards, _ in self.after.rewritings[len(self.before.rewritings) :]:
            saved = forwards.saved(saved, saved.edits)
        return replace(self.after.trace.capture, saved=replace(saved, edits=self.after.edits))

    @property
    def edits(self) -> list[Text]:
        """What it does to packets, in words, with the step numbers from before."""
        if self.diff:
            return []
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
        share = part(progress, done / _MOST_ROUNDS, (done + 1) / _MOST_ROUNDS)
        cured = _cured(tried, _without_repeats(left), unedited, share)
        if cured is None:
            return None
        tried = cured
    is_cleared = wanted.isdisjoint(map(tried.key, tried.findings))
    return _fix(run, tried, progress) if wanted and is_cleared and not _has_new_fault(run, tried) else None


def fix_all(
    run: Checked,
    ids: Collection[str],
    unedited: Trace | None,
    progress: Progress,
    *,
    muted: Collection[str] = (),
) -> Fix:
    """Apply every cure that can be proved, or only those for the findings with these ids.

    A note is not a fault, so unless its id is given, its cure is taken only if it draws and skips the same
    work.
    """
    fixed = run
    refused: set[Key] = set()
    most_at_once = len(run.findings)
    for _ in range(MAX_PROOFS):
        chosen = [
            each for each in fixed.findings if each.cure and (each.id in ids if ids else each.id not in muted)
        ]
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
    return _fix(run, fixed, progress)


def _fix(before: Checked, after: Checked, progress: Progress) -> Fix:
    return Fix(before, after, changes(before.trace, after.trace, part(progress, 1, 1)))


def _cured(
    run: Checked, findings: Iterable[Finding], unedited: Trace | None, progress: Progress
) -> Checked | None:
    cure = dict.fromkeys(change for each in findings for change in each.cure)
    if run.trace.capture.is_script:
        return _with_rewrites(run, [each for each in cure if isinstance(each, Rewrite)], progress)
    edits = run.edits.with_added(each for each in cure if isinstance(each, PacketEdit))
    return _checked(run.trace.capture, edits, unedited, progress)


def _with_rewrites(run: Checked, rewrites: Sequence[Rewrite], progress: Progress) -> Checked | None:
    from preddbg.d3d11x.rewriting import rewritten  # loads the C++ parser

    old = run.trace.capture
    try:
        changed = rewritten(run.text, rewrites, run.edits.switches, part(progress, 0, 0.1))
        if changed is None:
            return None
        source = Source(changed.text, is_script=True)
        new = lowered_for(run.edits, replace(old, source=source), part(progress, 0.1, 0.6))
    except PreddbgError:  # the new text does not compile
        return None
    forwards = ScriptRemap(old, new, changed.lines)
    backwards = ScriptRemap(new, old, {now: was for was, now in changed.lines.items()})
    checked = _checked(new, forwards.edits(run.edits), None, part(progress, 0.6, 1))
    return replace(checked, rewritings=(*run.rewritings, _Rewriting(forwards, backwards)))


def _checked(capture: Capture, edits: Edits, unedited: Trace | None, progress: Progress) -> Checked:
    analysis = Analysis(emulate(replace(capture, saved=Saved(edits)), part(progress, 0, 0.7), unedited))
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
        runs = before.trace.steps.find(*after.key(finding, len(before.rewritings))[1:])
        if not len(runs) or before.trace.decision(int(runs[0])).verdict is not UNREACHED:
            return True
    return False


def _flips_work(fix: Fix) -> bool:
    old, new = fix.before.trace.work_verdicts, fix.after.trace.work_verdicts
    return any(
        each.before is None
        or each.after is None
        or (old[each.before] in (DRAWN, SKIPPED) and old[each.before] != new[each.after])
        for each in fix.flipped
    )
