"""The main window: menus and toolbar from the table of actions, around the start page or the panels."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from importlib.metadata import metadata
from itertools import groupby

from PySide6.QtCore import QByteArray, QMimeData, Qt, QTimer, Signal
from PySide6.QtGui import (
    QAction,
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QGuiApplication,
    QKeyEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QMainWindow, QMenu, QStackedWidget, QVBoxLayout, QWidget

from preddbg.analysis.causes.explanation import InputKind
from preddbg.analysis.causes.why import explain_work
from preddbg.capture.memory import Moment
from preddbg.debugger.lookup import missing_ibs
from preddbg.formats.samples import samples
from preddbg.ui.actions import Action, Menu
from preddbg.ui.chip_box import ChipBox
from preddbg.ui.commands import debug_rows, edit_rows, file_rows, go_rows, panel_rows
from preddbg.ui.dialogs import AttachDialog, KeySheet, key_name, message_box
from preddbg.ui.figure.opening import figure_rows
from preddbg.ui.files import Files, Frame, and_more, local_paths, settings, shown_name
from preddbg.ui.filter_box import FilterBox
from preddbg.ui.notice import Notice
from preddbg.ui.packet_editing import packet_rows
from preddbg.ui.panels.levels.panel import LevelsPanel
from preddbg.ui.panels.packets.panel import PacketsPanel
from preddbg.ui.record_dialog import RecordDialog
from preddbg.ui.session import Session
from preddbg.ui.start_page import StartPage
from preddbg.ui.status import StatusBar
from preddbg.ui.text_size import apply_text_size, text_size_rows
from preddbg.ui.theme import Mode, apply_theme
from preddbg.ui.toolbar import Toolbar
from preddbg.ui.workspace import Wanted, Workspace


class Window(QMainWindow):
    """Holds the Session and the widgets around it, and makes the menus and toolbar of their actions."""

    closed = Signal()  # with the user's work saved or discarded

    def __init__(self) -> None:
        super().__init__()
        stored = str(settings().value("theme", Mode.SYSTEM.value))
        self._mode = Mode(stored) if stored in list(Mode) else Mode.SYSTEM
        apply_theme(self._mode)
        apply_text_size()
        self.session = session = Session(self)
        session.opened.connect(self._opened)  # before any panel, which may want to come to the front
        self.status = StatusBar(session)
        self.notice = Notice(session)
        self.workspace = Workspace(session)
        self.files = Files(self, session, self.notice)
        self.filter_box = FilterBox(self, session)
        self.filter_box.finished.connect(self.workspace.dock_of(PacketsPanel).take_focus)
        self.chip_box = ChipBox(session)
        self.rows = sorted(self._action_rows(), key=lambda row: row.group)
        self.commands = {row.id: self._command(row) for row in self.rows}
        self.start_page = StartPage(self.commands, self.files.recent, self.files.open)
        self._pages = QStackedWidget()
        self._is_laid_out = False
        self._may_close = False
        self._build_pages()
        self._build_menus()
        self.toolbar = Toolbar(self.commands, self.filter_box, self.chip_box)
        self.addToolBar(self.toolbar)
        session.theme_changed.connect(self.toolbar.restyle)
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._restore_geometry()
        session.opened.connect(self._place_focus)
        session.idled.connect(self._show_start_page, Qt.ConnectionType.QueuedConnection)
        session.refused.connect(self._refuse)
        session.attach_requested.connect(self._ask_to_attach)
        for signal in (
            session.trace_changed,
            session.cursor_moved,
            session.saved_changed,
            session.filter_changed,
        ):
            signal.connect(self.refresh)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self.refresh()

    @cached_property
    def record_dialog(self) -> RecordDialog:
        return RecordDialog(self, self.files.open)

    def panel(self, kind: type[Wanted]) -> Wanted:
        return self.workspace.panel(kind)

    def refresh(self) -> None:
        """Bring the title and the state of each action up to date."""
        is_open = self.session.is_open
        for row in self.rows:
            command = self.commands[row.id]
            command.setEnabled((is_open or not row.needs_capture) and (row.enabled is None or row.enabled()))
            if row.checked:
                command.setChecked(command.isEnabled() and row.checked())
        title = "preddbg"
        if is_open:
            debugger = self.session.debugger
            title = f"{shown_name(debugger)}{'*' if debugger.dirty else ''} — preddbg"
        self.setWindowTitle(title)

    def uses_theme(self, mode: Mode) -> bool:
        return self._mode is mode

    def set_theme(self, mode: Mode) -> None:
        self._mode = mode
        settings().setValue("theme", mode.value)
        self._apply_theme()

    def reset_layout(self) -> None:
        self.workspace.arrange()
        self.workspace.share_space()

    def show_keys(self) -> None:
        sections = [
            (
                menu.replace("&", ""),
                [(row.title, key_name(row.key)) for row in self._rows_of(menu) if row.key],
            )
            for menu in Menu
        ]
        own = [(dock.entry.title, dock.panel.own_keys) for dock in self.workspace.docks]
        KeySheet(self, {"Anywhere": sections, "Inside a panel": own}).show()

    def show_about(self) -> None:
        about = metadata("preddbg")
        message_box(self, f"preddbg {about['Version']}", about["Summary"]).open()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._lay_out()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Escape:
            super().keyPressEvent(event)
        elif self.session.is_busy:
            self.session.cancel()
        else:
            self.notice.hide()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_paths(event.mimeData()) or (event.mimeData().hasText() and event.source() is None):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        # The program that the drop came from waits until this returns, so the work is done later, on a copy.
        data = QMimeData()
        data.setUrls(event.mimeData().urls())
        data.setText(event.mimeData().text())
        QTimer.singleShot(0, self, lambda: self.files.open_data(data))
        event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Saving can take a while, so the window may stay open now and be closed by `_leave` later."""
        if not self._may_close:
            self.files.leave(self._leave)
        if not self._may_close:
            event.ignore()
            return
        self._may_close = False
        self.session.cancel()
        self.closed.emit()
        settings().setValue("geometry", self.saveGeometry())
        self._store_layout()
        event.accept()

    def _action_rows(self) -> Iterator[Action]:
        session = self.session
        yield from file_rows(session, self.files, self.notice)
        yield from figure_rows(self.workspace, Window)
        yield from edit_rows(session, self.files, self.chip_box)
        yield from packet_rows(self, session)
        yield from panel_rows(self.workspace)
        yield from go_rows(self, session, self.filter_box)
        yield from debug_rows(session)
        always = partial(Action, needs_capture=False)
        yield always("record", "Record a program…", Menu.FILE, self._ask_to_record, group=15)
        for mode in Mode:
            choose = partial(self.set_theme, mode)
            is_on = partial(self.uses_theme, mode)
            yield always(
                f"theme_{mode}", f"{mode.capitalize()} theme", Menu.VIEW, choose, group=80, checked=is_on
            )
        yield from text_size_rows(self._apply_theme)
        yield Action("reset_layout", "Reset the layout", Menu.VIEW, self.reset_layout, group=90)
        yield always("quit", "Quit", Menu.FILE, self.close, key="Ctrl+Q", group=99)
        yield always("keys", "Keys", Menu.HELP, self.show_keys, key="F1")
        yield always("about", "About preddbg", Menu.HELP, self.show_about)
        for panel in self.workspace.panels:
            yield from panel.action_rows()

    def _command(self, row: Action) -> QAction:
        command = QAction(row.title, self)
        command.setObjectName(row.id)
        command.setCheckable(row.checked is not None)
        command.setShortcut(row.key)
        command.setToolTip(f"{row.title} ({key_name(row.key)})" if row.key else row.title)
        command.triggered.connect(partial(self._perform, row))
        self.addAction(command)
        return command

    def _perform(self, row: Action, _checked: bool = False) -> None:
        self.session.attempt(row.callback)
        self.refresh()

    def _rows_of(self, menu: Menu) -> list[Action]:
        return [row for row in self.rows if row.menu is menu]

    def _build_pages(self) -> None:
        """The panels go in last, since Qt styles them all again each time that they get a new ancestor."""
        centre = QWidget()
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.notice)
        layout.addWidget(self._pages, 1)
        self.setCentralWidget(centre)
        self._pages.addWidget(self.start_page)
        self._pages.addWidget(self.workspace)

    def _build_menus(self) -> None:
        self.recent_menu, self.sample_menu = QMenu("Open recent", self), QMenu("Open a sample", self)
        self.recent_menu.aboutToShow.connect(self._list_recent)
        self.sample_menu.aboutToShow.connect(self._list_samples)
        for title in Menu:
            menu = self.menuBar().addMenu(title.value)
            menu.aboutToShow.connect(self.refresh)
            for _, rows in groupby(self._rows_of(title), lambda row: row.group):
                menu.addSeparator()
                for row in rows:
                    menu.addAction(self.commands[row.id])
                    if row.id == "open_folder":
                        menu.addMenu(self.recent_menu)
                        menu.addMenu(self.sample_menu)

    def _list_recent(self) -> None:
        self._list_paths(
            self.recent_menu, [(and_more(str(paths[0]), paths), paths) for paths in self.files.recent()]
        )

    def _list_samples(self) -> None:
        self._list_paths(self.sample_menu, [(sample.title, (sample.path,)) for sample in samples()])

    def _list_paths(self, menu: QMenu, entries: Iterable[tuple[str, Frame]]) -> None:
        menu.clear()
        for title, paths in entries:
            menu.addAction(title.replace("&", "&&"), lambda paths=paths: self.files.open(*paths))
        if menu.isEmpty():
            menu.addAction("None yet").setEnabled(False)

    def _restore_geometry(self) -> None:
        stored = settings().value("geometry")
        if not (isinstance(stored, QByteArray) and self.restoreGeometry(stored)):
            room = self.screen().availableSize()
            self.resize(min(room.width(), 1600), min(room.height() - 30, 960))

    def _opened(self) -> None:
        for panel in self.workspace.panels:
            panel.await_trace()
        self._pages.setCurrentWidget(self.workspace)
        self._lay_out()
        self.workspace.dock_of(PacketsPanel).raise_()

    def _show_start_page(self) -> None:
        """It is hidden while the command line's files are opened, and seen only if that fails."""
        if not self.session.is_open and not self.session.is_busy:
            self.start_page.show()

    def _leave(self) -> None:
        self._may_close = True
        self.close()

    def _place_focus(self) -> None:
        """Keep the keyboard out of a script's editor, where Ctrl+Right would not go to the next draw."""
        self.panel(LevelsPanel if self.session.debugger.is_script else PacketsPanel).setFocus()

    def _lay_out(self) -> None:
        """Take the layout for scripts, or the other one. Docks can be sized only once they are on screen."""
        workspace = self.workspace
        if not self.session.is_open or not self.isVisible():
            return
        if workspace.is_for_script != self.session.debugger.is_script:
            self._store_layout()
            self._is_laid_out = False
            workspace.is_for_script = self.session.debugger.is_script
        if not self._is_laid_out:
            self._is_laid_out = True
            workspace.arrange()
            stored = settings().value(self._layout_key)
            if isinstance(stored, QByteArray) and workspace.restoreState(stored, len(workspace.docks)):
                names = str(settings().value(f"{self._layout_key}_sized", ""))
                workspace.heights.sized_by_hand = set(filter(None, names.split("|")))
            else:
                workspace.share_space()

    @property
    def _layout_key(self) -> str:
        return "script_layout" if self.workspace.is_for_script else "layout"

    def _store_layout(self) -> None:
        if self._is_laid_out:
            settings().setValue(self._layout_key, self.workspace.saveState(len(self.workspace.docks)))
            settings().setValue(f"{self._layout_key}_sized", "|".join(self.workspace.heights.sized_by_hand))

    def _apply_theme(self) -> None:
        apply_theme(self._mode)
        self.session.theme_changed.emit()

    def _refuse(self, headline: str, cause: str) -> None:
        message_box(self, headline, cause).open()

    def _ask_to_record(self) -> None:
        self.record_dialog.open()

    def _ask_to_attach(self, location: int | None, moment: Moment | None) -> None:
        session, work = self.session, self.session.debugger.work_index
        is_guess = location is None
        if is_guess and work is not None:
            deciders = explain_work(session.analysis, work).deciders
            wanted = ((each.location, each.moment) for each in deciders if each.kind is InputKind.MEMORY)
            location, moment = next(wanted, (None, None))
        address = "" if location is None else session.names.address(location)
        moment = Moment.BEFORE if location in missing_ibs(session.trace) else moment or Moment.AFTER
        AttachDialog(self, session, address, moment, is_guess=is_guess).open()
