"""Opening the editor from the window: on a new figure, or on one that the capture holds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QListWidget, QPushButton

from preddbg.analysis.summaries.story import subject_at
from preddbg.capture.figure import Figure, Theme
from preddbg.debugger.debugger import Debugger
from preddbg.errors import PreddbgError
from preddbg.plain_text import printable
from preddbg.ui.actions import Action, Menu
from preddbg.ui.dialogs import FormDialog, message_box
from preddbg.ui.figure.editor import Editor
from preddbg.ui.figure.material import Material, NewWindow
from preddbg.ui.panels.findings import FindingsPanel
from preddbg.ui.theme import LIGHT, colours
from preddbg.ui.workspace import Workspace


def figure_rows(workspace: Workspace, new_window: NewWindow) -> Iterator[Action]:
    session = workspace.session

    def material() -> Material:
        if session.is_busy:
            raise PreddbgError("The capture is running again. Wait for it, or press Escape.")
        return Material(session.debugger, new_window)

    yield Action(
        "screenshot",
        "Screenshot…",
        Menu.FILE,
        lambda: _new_figure(workspace, material()),
        key="F12",
        group=40,
    )
    yield Action(
        "figures",
        "Saved figures…",
        Menu.FILE,
        lambda: SavedFigures(workspace, material()).open(),
        key="Shift+F12",
        group=40,
        enabled=lambda: bool(session.debugger.saved.figures),
    )


def _new_figure(workspace: Workspace, material: Material) -> None:
    """Of the work at the cursor, or of the finding there if it was reached through the Findings panel."""
    debugger = workspace.session.debugger
    panel = workspace.panel(FindingsPanel)
    in_findings = panel.isAncestorOf(QApplication.focusWidget() or workspace)
    picked = panel.current_findings if in_findings else ()
    if picked and all(each.step != debugger.step for each in picked):
        debugger.go_to_step(picked[0].step)
    subject = subject_at(
        debugger.step, debugger.work_index, picked or material.findings, finding_first=in_findings
    )
    figure = material.automatic(subject, Theme.LIGHT if colours() is LIGHT else Theme.DARK)
    tabs = tuple(dock.entry.title for dock in workspace.docks if not dock.visibleRegion().isEmpty())
    _edit(workspace, material, replace(figure, tabs=tabs), is_kept=False)


class SavedFigures(FormDialog):
    def __init__(self, workspace: Workspace, material: Material) -> None:
        self._workspace = workspace
        self._material = material
        super().__init__(workspace.window(), "Saved figures", "Open")
        self.list, remove = QListWidget(), QPushButton("Remove")
        self._list_figures(len(self._figures))
        self.list.itemDoubleClicked.connect(self._submit)
        remove.setAutoDefault(False)
        QShortcut(QKeySequence("Del"), self).activated.connect(self._remove)
        remove.clicked.connect(self._remove)
        self.form.addRow(self.list)
        self.buttons.addButton(remove, self.buttons.ButtonRole.ResetRole)
        self.list.setFocus()

    @property
    def _figures(self) -> tuple[Figure, ...]:
        return self._workspace.session.debugger.saved.figures

    def apply(self) -> None:
        figure = self._figures[self.list.currentRow()]
        self._material.story(figure)
        self.accept()
        _edit(self._workspace, self._material, figure, is_kept=True)

    def _list_figures(self, row: int) -> None:
        """They are numbered as `shot --figure` takes them."""
        self.list.clear()
        self.list.addItems([f"{number}. {self._name(each)}" for number, each in enumerate(self._figures, 1)])
        self.list.setCurrentRow(min(row, self.list.count() - 1))

    def _name(self, figure: Figure) -> str:
        try:
            story = self._material.story(figure)
        except PreddbgError:
            return "A figure of a packet that this run does not reach"
        words = next((f" · {mark.text[:60]}" for mark in figure.marks if mark.text), "")
        return printable(f"{story.title} (step {story.subject.step}){words}")

    def _remove(self) -> None:
        figure = self._figures[self.list.currentRow()]
        box = message_box(self, "Remove this figure?", self._name(figure))
        box.setStandardButtons(box.StandardButton.Yes | box.StandardButton.Cancel)
        if box.exec() == box.StandardButton.Yes:
            _keep(self._workspace.session.debugger, figure, None)
            self._list_figures(self.list.currentRow())
            if not self._figures:
                self.reject()


def _edit(workspace: Workspace, material: Material, figure: Figure, *, is_kept: bool) -> None:
    editor = Editor(workspace.window(), material, figure, is_kept=is_kept)
    editor.kept.connect(partial(_keep, workspace.session.debugger))
    editor.drafted.connect(workspace.session.set_figure_in_editor)
    editor.show()


def _keep(debugger: Debugger, old: Figure | None, new: Figure | None) -> None:
    figures = list(debugger.saved.figures)
    at = figures.index(old) if old in figures else len(figures)
    figures[at : at + 1] = [new] if new else []
    debugger.keep(replace(debugger.saved, figures=tuple(figures)))
