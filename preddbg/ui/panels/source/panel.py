"""The Source panel: chooses the view that suits the capture, and ties its lines to the cursor."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer
from PySide6.QtGui import QCursor, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QMainWindow,
    QMenu,
    QPushButton,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from preddbg.analysis.naming.lines import LineWork
from preddbg.capture.script import Switch
from preddbg.capture.source import Source
from preddbg.d3d11x.stated_switches import given_settings
from preddbg.ui.actions import Action, Menu
from preddbg.ui.linked_text import plain_label
from preddbg.ui.panels.panel import Panel
from preddbg.ui.panels.source.draft import Draft, example_script
from preddbg.ui.panels.source.dump_view import DumpView
from preddbg.ui.panels.source.editor import Editor
from preddbg.ui.panels.source.find import FindBar
from preddbg.ui.panels.source.inline import chips_by_line
from preddbg.ui.panels.source.marks import Marks
from preddbg.ui.panels.source.menu import line_menu
from preddbg.ui.panels.source.scope import Scope
from preddbg.ui.panels.source.stale import ProblemBar
from preddbg.ui.panels.source.switches import SwitchStrip, choices_of, fill_menu
from preddbg.ui.session import Session
from preddbg.ui.theme import ui_font


class SourcePanel(Panel):
    own_keys = (
        ("Breakpoint on the caret's line", "F9"),
        ("Go to the switch of an underlined name", "Ctrl+click"),
        ("Find in the text", "Ctrl+F, F3, Shift+F3"),
        ("Indent or unindent lines", "Tab, Shift+Tab"),
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.editor, self.dump = Editor(), DumpView()
        self.draft = Draft(session, self.editor)
        window = session.parent()
        assert isinstance(window, QMainWindow)
        self._window = window
        self.problem_bar = ProblemBar(window)
        self.find_bar = FindBar(self._seek)
        self.scope = Scope(session)
        self.write_button = QToolButton()
        self.write_button.setText("Write into the script")
        self.write_button.setToolTip("Keep the switches that you have set, as `// @set` lines in the text.")
        self.write_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.strip = SwitchStrip(session, [self.write_button, self.scope.button])
        self.new_button = QPushButton("New script")
        self.no_source = self._no_source_page()
        self._pages = QStackedWidget()
        self._dump_source: Source | None = None
        self._work: LineWork | None = None
        self._marks: Marks | None = None
        self._caret_is_due = self._is_choosing = False
        self._margins_are_due = False  # to be fitted to a new run
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.strip)
        layout.addWidget(self.find_bar)
        layout.addWidget(self._pages, 1)
        layout.addWidget(self.problem_bar)
        self._pages.addWidget(self.no_source)
        for view in (self.editor, self.dump):
            self._pages.addWidget(view)
            view.installEventFilter(self)
            view.line_chosen.connect(self._choose)
            view.margins.gutter.clicked.connect(self._toggle_breakpoint)
            view.margins.verdicts.clicked.connect(self._next_run)
            view.margins.verdicts.count_clicked.connect(self._next_work)
            view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
            view.customContextMenuRequested.connect(self._show_menu)
        self.editor.chip_clicked.connect(self._offer_choices)
        self.editor.switch_clicked.connect(self.strip.focus_on)
        self.scope.changed.connect(self._show_marks)
        self.find_bar.installEventFilter(self)
        self.find_bar.closed.connect(self.setFocus)
        self.write_button.clicked.connect(self.draft.write_switches)
        self.new_button.clicked.connect(self.new_script)
        self.problem_bar.place_requested.connect(self._go_to_problem)
        self.draft.changed.connect(self._draft_changed)
        session.opened.connect(self._opened)
        session.findings_changed.connect(self._on_saved)
        session.line_requested.connect(self._show_line)

    @property
    def view(self) -> Editor | DumpView:
        return self.editor if self.session.debugger.is_script else self.dump

    def action_rows(self) -> Sequence[Action]:
        return (
            Action(
                "new_script", "New script", Menu.FILE, self.new_script, "Ctrl+N", group=5, needs_capture=False
            ),
        )

    def new_script(self) -> None:
        def start_typing() -> None:
            self.reveal()
            self.editor.selectAll()
            self.editor.setFocus()

        self.session.open(lambda _: example_script(), then=start_typing)

    def trace_changed(self) -> None:
        source = self.session.trace.capture.source
        dump_source = None if self.session.debugger.is_script else source
        if dump_source is not self._dump_source:
            self._dump_source, self._caret_is_due = dump_source, True
            self.dump.set_text(dump_source.text if dump_source else "")
        self._margins_are_due = True
        self._work = LineWork(self.session.trace) if source else None
        self._pages.setCurrentWidget(self.view if source else self.no_source)
        self.setFocusProxy(self.view if source else self.new_button)
        self.strip.setVisible(self.session.debugger.is_script)
        self.write_button.setVisible(bool(given_settings(self.session.trace.capture.script)))
        self.strip.show_script(self.session.trace.capture.script)
        self.saved_changed()

    def saved_changed(self) -> None:
        typed = None if self.draft.has_run else self.editor.text
        self._marks = Marks(self.session, self._work, typed) if self._work else None
        self._show_marks()

    def cursor_moved(self) -> None:
        self._show_marks()
        if self._caret_is_due and self._marks:
            line = self._marks.current_line()
            if line and line != self.view.caret_line:
                self.view.go_to(line)
        self._caret_is_due = False

    def theme_changed(self) -> None:
        self.editor.highlighter.rehighlight()
        self.problem_bar.restyle()
        self.problem_bar.show_problem(self.draft.problem)
        self.strip.show_script(self.session.trace.capture.script)
        self.saved_changed()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Take F9 and the keys that find from the window, since here they mean the text."""
        kind = event.type()
        if kind not in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress):
            return False
        assert isinstance(event, QKeyEvent)
        action = self._own_action(QKeySequence(event.keyCombination()).toString())
        if action:
            event.accept()
            if kind == QEvent.Type.KeyPress:
                action()
        return action is not None

    def _own_action(self, key: str) -> Callable[[], object] | None:
        if key == "F9":
            return lambda: self._toggle_breakpoint(self.view.caret_line)
        if key == "Ctrl+F":
            return self.find_bar.open
        if key in ("F3", "Shift+F3") and self.find_bar.isVisible():
            return lambda: self.find_bar.go(1 if key == "F3" else -1)
        return None

    def _seek(self, words: str, direction: int) -> bool:
        found = self.view.seek(words, direction)
        self.session.said.emit("" if found else f"The text does not hold “{words}”", not found)
        return found

    def drop_trace(self) -> None:
        self._work = self._marks = None
        for view in (self.editor, self.dump):
            view.margins.show(None)

    def _on_trace(self) -> None:
        self.drop_trace()
        self.draft.follow_trace()
        super()._on_trace()

    def _on_cursor(self) -> None:
        """A step takes the caret with it. A new run does not come here, and leaves the caret alone."""
        self._caret_is_due = not self._is_choosing
        super()._on_cursor()

    def _opened(self) -> None:
        self.find_bar.hide()
        self._caret_is_due = not self.session.debugger.is_script
        if self.session.debugger.is_script:
            self.reveal_requested.emit()
            # The first capture restores the saved layout after this.
            QTimer.singleShot(0, self, self._come_forward)

    def _come_forward(self) -> None:
        self.reveal_requested.emit()
        if not self.draft.has_run:
            self.draft.run(then=self._go_to_problem)

    def _draft_changed(self) -> None:
        self.problem_bar.show_problem(self.draft.problem)
        self._on_saved()
        self.editor.margins.fit_numbers(self.editor.line_count)

    def _show_marks(self) -> None:
        if not self._marks:
            return
        marks, problem = self._marks, self.draft.problem
        # The place of an error is out of date from the next key on.
        errors = (problem, *problem.more) if problem and not self.draft.is_pending else ()
        self.view.margins.show(marks, problem is not None, {each.line or 0 for each in errors})
        if self._margins_are_due:
            self._margins_are_due = False
            marks.add_up(None)
            self.view.margins.fit(self.view.line_count)
        marks.add_up(self.scope.steps())
        if self.view is self.dump:
            self.dump.mark(marks.current_line())
            return
        chips = chips_by_line(self.session).items()
        self.editor.chips = {shown: each for line, each in chips if (shown := marks.shown_line(line))}
        call = self.session.names.call(self.session.cursor)
        callers = self.session.trace.capture.script.stack(call.order)[1:] if call else []
        self.editor.mark(
            marks.current_line(), filter(None, (marks.shown_line(each.line) for each in callers)), errors
        )

    def _show_menu(self, position: QPoint) -> None:
        view = self.view
        lines = (line for line, top, height in view.visible_lines() if top <= position.y() < top + height)
        line = next(lines, view.caret_line)
        if not self._marks:
            return
        menu = line_menu(self._window, self.session, self._marks, line)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if view is self.editor:
            editing = self.editor.createStandardContextMenu()
            editing.setParent(menu, editing.windowFlags())
            editing.setTitle("Edit")
            menu.addSeparator()
            menu.addMenu(editing)
        menu.popup(view.viewport().mapToGlobal(position))

    def _offer_choices(self, switch: Switch) -> None:
        if not choices_of(switch):
            self.strip.focus_on(switch.name)
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        fill_menu(menu, self.session, switch)
        menu.popup(QCursor.pos())

    def _next_work(self, line: int, shape: str) -> None:
        if self._marks:
            self._marks.select_next_work(line, shape)

    def _choose(self, line: int) -> None:
        if self._marks:
            self._is_choosing = True
            self._marks.select(line)
            self._is_choosing = False

    def _next_run(self, line: int) -> None:
        if self._marks:
            self._marks.select_next_run(line)

    def _toggle_breakpoint(self, line: int) -> None:
        def toggle() -> None:
            if self._marks:
                self.session.attempt(partial(self._marks.toggle_breakpoint, line))

        if self.draft.is_pending:
            self.draft.run(then=toggle)
        else:
            toggle()

    def _show_line(self, line: int) -> None:
        self.reveal()
        if self._marks and (shown := self._marks.shown_line(line)):
            self.view.go_to(shown)

    def _go_to_problem(self, index: int = 0) -> None:
        if first := self.draft.problem:
            problem = (first, *first.more)[index]
            self.reveal()
            self.editor.setFocus()
            if problem.line:
                self.editor.go_to(problem.line, problem.column or 1)

    def _no_source_page(self) -> QWidget:
        title = plain_label("This capture has no source text")
        title.setFont(ui_font(bold=True))
        hint = plain_label("Scripts and text dumps are shown here, linked to their packets.", muted=True)
        hint.setWordWrap(True)
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.addStretch()
        for label in (title, hint):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            layout.addWidget(label)
        layout.addWidget(self.new_button, 0, Qt.AlignmentFlag.AlignCenter)
        layout.addStretch()
        return page
