"""The Findings panel: what the rules found, grouped by rule, with what to change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication, QMenu, QVBoxLayout

from preddbg.analysis.naming.text import Link, Piece, Target, joined
from preddbg.analysis.rules.findings import Finding, Group, Severity, grouped, worst
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted, printable
from preddbg.ui.actions import Action, Menu
from preddbg.ui.linked_text import link_of, plain_label, plain_tip, to_html
from preddbg.ui.panels.findings_list import RichList
from preddbg.ui.panels.fix_report import FixReport, diff_html
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.predication.fixes import findings_behind
from preddbg.ui.reproducer import SHRINK, shrink_and_show
from preddbg.ui.session import Session
from preddbg.ui.theme import SEVERITY_SHAPES, colours

_FIRST_PLACES = 10  # of each group, until more are asked for
_MUTE = "mute"


@dataclass(frozen=True, slots=True)
class Row:
    """A group's heading, the findings at one of its places, or the count of those that are left out."""

    group: Group
    findings: tuple[Finding, ...] = ()
    left_out: int = 0

    @property
    def is_heading(self) -> bool:
        return not self.findings and not self.left_out


class FindingsPanel(Panel):
    own_keys = (
        ("Go there, or fold a group", "Enter"),
        ("Try the fix", "T"),
        ("Mute or unmute a rule", "M"),
        ("Copy as text", "Ctrl+C"),
        (SHRINK, "R"),
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.rows: list[Row] = []
        self._unfolded: set[str] = set()
        self._in_full: set[str] = set()
        self._shown: object = None
        self.list = RichList()
        self.list.setAccessibleName("Findings")
        self.empty = plain_label(muted=True)
        self.empty.setWordWrap(True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.report = FixReport(session)
        layout.addWidget(self.report, 4)
        layout.addWidget(self.list, 1)
        layout.addWidget(self.empty, 1)
        self.list.chosen.connect(self._choose)
        self.list.key_actions = {
            "T": self._fix_current,
            "M": self._mute_current,
            "R": self._shrink_current,
            "Ctrl+C": self._copy_current,
        }
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list.customContextMenuRequested.connect(self._show_menu)
        session.finding_requested.connect(self._open)
        session.fix_requested.connect(self.report.try_fix)
        session.offers.changed.connect(self._offers_changed)
        self.report.applied.connect(self.reveal)
        session.opened.connect(self._opened)
        session.findings_changed.connect(self._on_saved)

    @property
    def current_findings(self) -> tuple[Finding, ...]:
        """Those of the chosen row, or of the whole group whose heading is chosen."""
        return (self._current().findings or self._current().group.findings) if self.rows else ()

    def action_rows(self) -> Sequence[Action]:
        row = partial(Action, menu=Menu.GO, group=40)
        return (
            row("next_finding", "Next finding", callback=partial(self._step, False), key="F4"),
            row("previous_finding", "Previous finding", callback=partial(self._step, True), key="Shift+F4"),
            Action("try_fix", "Try the fix", Menu.EDIT, self._fix_at_cursor, "Ctrl+T", group=16),
            Action("fix_all", "Fix all", Menu.EDIT, self.report.fix_all, "Ctrl+Shift+T", group=16),
            row("copy_findings", "Copy the findings", menu=Menu.EDIT, callback=self._copy_all),
        )

    def drop_trace(self) -> None:
        self._shown = None

    def saved_changed(self) -> None:
        session = self.session
        shown = session.findings_ready, session.debugger.saved.muted
        if shown != self._shown:
            self._shown = shown
            self._fill()

    def cursor_moved(self) -> None:
        here = [at for at, row in enumerate(self.rows) if self.session.cursor in _steps(self._held_by(row))]
        if here and self.list.currentRow() not in here:
            self.list.setCurrentRow(here[0])

    def theme_changed(self) -> None:
        self._fill()

    def _on_saved(self) -> None:
        """The tab's count is kept up to date while the panel is hidden."""
        faults = [each for each in self.session.unmuted_findings if each.severity is not Severity.NOTE]
        self.badge_changed.emit(f"{sum(1 + each.more for each in faults):,}" if faults else "")
        super()._on_saved()

    def _offers_changed(self) -> None:
        self._shown = None
        self._mark_due(self.saved_changed)

    def _opened(self) -> None:
        self._unfolded.clear()
        self._in_full.clear()
        self.list.clear()

    def _fill(self) -> None:
        groups = sorted(grouped(self.session.findings), key=self._is_muted)
        self.rows = [row for group in groups for row in self._rows_of(group)]
        self.list.setVisible(bool(self.rows))
        self.empty.setVisible(not self.rows)
        done = "✓ No findings\nNone of the rules found a fault in what this capture holds."
        self.empty.setText(done if self.session.findings_ready else "Checking…")
        self.list.set_rows(
            [
                (self._html(row), self._text(row), plain_tip(row.group.rule.meaning) * row.is_heading)
                for row in self.rows
            ]
        )

    def _held_by(self, row: Row) -> tuple[Finding, ...]:
        """A folded group's heading stands for all its findings."""
        return row.group.findings if row.is_heading and not self._is_open(row.group) else row.findings

    def _open(self, finding: Finding) -> None:
        """Unfold a finding's group as far as it takes, and select its row."""
        self.reveal()
        for groups in (self._unfolded, self._in_full):
            if not any(finding in row.findings for row in self.rows):
                groups.add(finding.id)
                self._fill()
        self.list.setCurrentRow(next((at for at, row in enumerate(self.rows) if finding in row.findings), -1))

    def _is_muted(self, group: Group) -> bool:
        return group.rule.id in self.session.debugger.saved.muted

    def _is_open(self, group: Group) -> bool:
        return not self._is_muted(group) and group.rule.id in self._unfolded

    def _rows_of(self, group: Group) -> Iterator[Row]:
        yield Row(group)
        if self._is_open(group):
            yield from self._places(group, None if group.rule.id in self._in_full else _FIRST_PLACES)

    def _places(self, group: Group, most: int | None = None) -> list[Row]:
        """A loop in a script gives one line many findings, which share a row."""
        places: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in group.findings:
            places[self.session.names.place(finding.step)].append(finding)
        worst_first = sorted(places.values(), key=lambda repeats: worst(repeats).is_harmless)
        rows = [Row(group, tuple(found)) for found in worst_first[:most]]
        left_out = group.total - sum(len(row.findings) for row in rows)
        return [*rows, Row(group, left_out=left_out)] if left_out else rows

    def _place(self, row: Row) -> Piece:
        names, step = self.session.names, worst(row.findings).step
        line = None if names.call(step) else names.line(step)
        place = [
            Link(names.place(step), Target.STEP, step),
            Link(f"line {line}", Target.LINE, line) if line else "",
            f"{len(row.findings):,} times" if row.findings[1:] else "",
        ]
        return joined(place, " · ").capitalised()

    def _can_list_more(self, row: Row) -> bool:
        return row.left_out > row.group.total - len(row.group.findings)

    def _text(self, row: Row) -> str:
        group = row.group
        if row.findings:
            finding = worst(row.findings)
            return printable(f"  {self._place(row)}: {finding.message} Fix: {finding.fix}")
        if row.left_out:
            return f"  And {row.left_out:,} more."
        return f"{group.severity} {group.rule.id}: {group.rule.title}{_count(group)}"

    def _html(self, row: Row) -> str:
        c, group = colours(), row.group
        if row.findings:
            finding = worst(row.findings)
            message = to_html(self._place(row), ": ", finding.message)
            return f'<div style="margin-left: 16px">{message}<br>{self._fix_html(finding)}</div>'
        if row.left_out:
            more = _coloured(f"Show {row.left_out:,} more", c.link)
            rest = _coloured(f"{counted(row.left_out, 'more is', 'more are')} not listed.", c.muted)
            return f'<div style="margin-left: 16px">{more if self._can_list_more(row) else rest}</div>'
        is_muted = self._is_muted(group)
        name = f"<b>{SEVERITY_SHAPES[group.severity]}&nbsp;{group.severity}&nbsp; {group.rule.id}</b>"
        heading = (
            _coloured(name, c.muted if is_muted else c.severity(group.severity))
            + "&nbsp; "
            + _coloured(to_html(group.rule.title, _count(group)), c.muted if is_muted else c.text)
            + ("" if self._is_open(group) else _coloured(to_html(self._whereabouts(group)), c.muted))
        )
        arrow = _coloured("▾" if self._is_open(group) else "▸", c.muted)
        mute = _coloured("Unmute" if is_muted else "Mute", c.link)
        return (
            f'<table width="100%" cellspacing="0"><tr><td width="16">{arrow}</td><td>{heading}</td>'
            f'<td align="right"><a href="{_MUTE}" style="text-decoration: none">&nbsp;{mute}</a></td></table>'
        )

    def _fix_html(self, finding: Finding) -> str:
        advice = _coloured(to_html(finding.fix), colours().muted)
        offer, link = self.session.offers.of(finding), self.session.fix_link(finding)
        if offer is None or link is None:
            return advice
        edits = _coloured(to_html(offer.edits), colours().edit)
        return f"<b>{to_html(link)}</b>&nbsp; {advice} {edits}{diff_html(offer.diff)}"

    def _fix_current(self) -> None:
        self.report.try_fix(
            worst([each for each in self.current_findings if each.cure] or self.current_findings)
        )

    def _fix_at_cursor(self) -> None:
        """Of the finding on this packet, or else of one that its explanation leads to."""
        session = self.session
        found = findings_behind(session, session.debugger.explain())
        if not found:
            raise PreddbgError("No finding here has a mechanical fix. F4 goes to the next finding.")
        self.report.try_fix(found[0])

    def _whereabouts(self, group: Group) -> str:
        place = self.session.names.place(group.findings[0].step)
        is_alone = all(self.session.names.place(each.step) == place for each in group.findings)
        return f" · {place}" if is_alone else f" · from {place}"

    def _choose(self, index: int, href: str) -> None:
        row = self.rows[index]
        if href == _MUTE or self._is_muted(row.group):
            self._toggle_mute(row.group)
        elif href:
            self.session.follow(link_of(href))
        elif row.findings:
            is_harmless = worst(row.findings).is_harmless
            steps = _steps([each for each in row.findings if each.is_harmless == is_harmless])
            self.session.debugger.go_to_step(next((at for at in steps if at > self.session.cursor), steps[0]))
        else:
            if row.left_out:
                self._in_full.add(row.group.rule.id)
            else:
                self._unfolded ^= {row.group.rule.id}
            self._fill()

    def _toggle_mute(self, group: Group) -> None:
        self.session.debugger.mute(group.rule.id, not self._is_muted(group))
        self.list.setCurrentRow(self.rows.index(Row(group)))

    def _current(self) -> Row:
        return self.rows[max(self.list.currentRow(), 0)]

    def _mute_current(self) -> None:
        self._toggle_mute(self._current().group)

    def _step(self, backwards: bool) -> None:
        findings, cursor = self.session.unmuted_findings, self.session.cursor
        if not findings:
            self.session.say("No findings")
            return
        ahead = [each for each in findings if (each.step < cursor if backwards else each.step > cursor)]
        found = (ahead or findings)[-1 if backwards else 0]
        self._open(found)
        self.session.debugger.go_to_step(found.step)

    def _copy(self, rows: Sequence[Row]) -> None:
        QApplication.clipboard().setText("\n".join(map(self._text, rows)) or "No findings")
        self.session.say("Copied")

    def _copy_current(self) -> None:
        row = self._current()
        self._copy([Row(row.group), *([row] if row.findings else self._places(row.group))])

    def _copy_all(self) -> None:
        groups = grouped(self.session.unmuted_findings)
        self._copy([row for group in groups for row in (Row(group), *self._places(group))])

    def _shrink_current(self) -> None:
        if findings := self.current_findings:
            shrink_and_show(self, self.session, worst(findings))

    def _show_menu(self, position: QPoint) -> None:
        group = self._current().group
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if self.session.offers.of(worst(self.current_findings)):
            menu.addAction("Try the fix", self._fix_current)
        menu.addAction("Fix all", self.report.fix_all)
        menu.addAction(f"{'Unmute' if self._is_muted(group) else 'Mute'} {group.rule.id}", self._mute_current)
        menu.addAction(SHRINK, self._shrink_current)
        menu.addAction("Copy", self._copy_current)
        menu.addAction("Copy all", self._copy_all)
        menu.popup(self.list.viewport().mapToGlobal(position))


def _steps(findings: Sequence[Finding]) -> list[int]:
    return [finding.step for finding in findings]


def _count(group: Group) -> str:
    return f" ({group.total:,})" if group.total > 1 else ""


def _coloured(html: str, colour: QColor) -> str:
    return f'<span style="color: {colour.name()}">{html}</span>'
