"""The figure editor: its controls, saving, and the question before an edited figure is lost."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QFileDialog,
    QMessageBox,
    QScrollArea,
    QToolBar,
    QVBoxLayout,
    QWidget,
)

from preddbg.capture.figure import LEAST_WIDTH_PIXELS, MOST_WIDTH_PIXELS, Figure, Part, Theme
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted, printable
from preddbg.ui.dialogs import key_name, message_box
from preddbg.ui.figure import export
from preddbg.ui.figure.draft import Draft
from preddbg.ui.figure.material import Material
from preddbg.ui.figure.scene import Scene
from preddbg.ui.figure.view import FigureView, Tool
from preddbg.ui.files import settings
from preddbg.ui.linked_text import plain_label
from preddbg.ui.theme import colours

_Answer = QMessageBox.StandardButton
_WIDTH_STEP_PIXELS = 100
_LEAST_ZOOM = 0.6
_FILTERS = {f"{suffix[1:].upper()} (*{suffix})": suffix for suffix in export.SUFFIXES}
_PARTS = {
    Part.LEVELS: "Levels",
    Part.PACKETS: "Packets",
    Part.MEMORY: "DB memory",
    Part.PREDICATION: "Predication",
    Part.WINDOW: "Whole window",
}
_BY_KEYS = "Or by keys: Tab and the arrows move the cross, and Enter"
_TOOLS = {
    Tool.SELECT: ("V", "Enter saves and Ctrl+C copies. Click a mark or press Tab to change it."),
    Tool.CALLOUT: (
        "C",
        f"Click a packet, cell or span, or drag from it to the label's place. {_BY_KEYS} picks.",
    ),
    Tool.ARROW: ("A", f"Drag from the tail to the tip. {_BY_KEYS} sets each end."),
    Tool.BOX: ("B", f"Drag a box, or click a packet, cell or span. {_BY_KEYS} sets each corner."),
    Tool.HIGHLIGHT: ("H", f"Drag, or click a packet, cell or span. {_BY_KEYS} sets each corner."),
    Tool.TEXT: ("T", f"Click where the text goes. {_BY_KEYS} picks."),
    Tool.CROP: ("X", f"Drag over what to keep, or click to keep it all. {_BY_KEYS} sets each corner."),
}
_TYPING = "Enter takes the text, Shift+Enter starts a new line, and Esc leaves it as it was."
_SELECTED = "Drag it or its handles. Arrows move it, and with Shift its end. Enter edits, Delete removes."


class Editor(QDialog):
    kept = Signal(object, object)  # the Figure that is replaced or None, and the new one
    drafted = Signal(object)  # the Figure while it has changes that are not kept, or else None

    def __init__(self, parent: QWidget, material: Material, figure: Figure, *, is_kept: bool = False) -> None:
        draft = Draft(material, figure)
        super().__init__(parent)
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setModal(True)
        self.draft, self.view = draft, FigureView(draft)
        self.scale = 2
        self._opened, self._kept = figure, figure if is_kept else None
        self.commands: dict[str, QAction] = {}
        self._refreshers: list[Callable[[], None]] = []
        self.message = plain_label()
        self.message.setWordWrap(True)
        self._scroll = QScrollArea()
        self._scroll.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self._scroll.setWidget(self.view)
        self._scroll.setFocusProxy(self.view)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 6)
        layout.setSpacing(3)
        for widget in (self._main_bar(), self._content_bar(), self._scroll, self.message):
            layout.addWidget(widget, widget is self._scroll)
        draft.changed.connect(self._refresh)
        self.view.tool_changed.connect(self._refresh)
        self.view.complained.connect(partial(self._say, is_complaint=True))
        self.view.typing_began.connect(partial(self._say, _TYPING))
        self.view.looked_at.connect(self._scroll_to)
        room, size = self.screen().availableSize(), draft.scene.whole.size().toSize()
        self.resize(min(size.width() + 30, room.width() - 20), min(size.height() + 110, room.height() - 50))
        self._refresh()
        self.view.setFocus()

    @property
    def is_edited(self) -> bool:
        return self.draft.figure != (self._kept or self._opened)

    def save_image(self) -> None:
        story = self.draft.scene.sheet.story
        folder = Path(str(settings().value("figure_folder", "")))
        dialog = QFileDialog(self, "Save the figure", str(folder))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters(list(_FILTERS))
        dialog.setDefaultSuffix(export.SUFFIXES[0])
        dialog.filterSelected.connect(lambda name: dialog.setDefaultSuffix(_FILTERS[name]))
        what = (
            f"step-{story.subject.step}" if story.subject.work is None else f"draw-{story.subject.work + 1}"
        )
        stem = PureWindowsPath(printable(self.draft.material.name)).stem.replace(".", "-") or "figure"
        dialog.selectFile(f"{stem}-{what}.png")
        chosen = dialog.selectedFiles() if dialog.exec() else []
        dialog.deleteLater()
        if chosen:
            path = Path(chosen[0])
            export.save(self._finished(), path, self.scale)
            settings().setValue("figure_folder", str(path.parent))
            self._say(f"Saved {path.name}")

    def copy(self) -> None:
        image = export.image_of(self._finished(), self.scale)
        QApplication.clipboard().setImage(image)
        self._say(f"Copied, {image.width():,} × {image.height():,} pixels")

    def keep(self) -> None:
        self.kept.emit(self._kept, self.draft.figure)
        self._kept = self.draft.figure
        self._refresh()
        self._say("Kept. It is saved with the capture, and Shift+F12 opens it again.")

    def reject(self) -> None:
        if not self.view.finish_text():
            return
        if self.is_edited:
            box = message_box(
                self, "Keep this figure in the capture?", "Otherwise your changes cannot be edited again."
            )
            box.setStandardButtons(_Answer.Save | _Answer.Discard | _Answer.Cancel)
            box.button(_Answer.Save).setText("&Keep")
            box.button(_Answer.Discard).setText("&Discard")
            box.setDefaultButton(_Answer.Save)
            answer = box.exec()
            if answer == _Answer.Save:
                self.keep()
            elif answer != _Answer.Discard:
                return
        self.drafted.emit(None)
        super().reject()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.commands["save"].trigger()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _finished(self) -> Scene:
        """The whole window is a bitmap, which is made anew for another scale."""
        return Scene(self.draft.material, self.draft.figure, self.draft.scene.sheet, self.scale)

    def _add(
        self,
        bar: QToolBar,
        name: str,
        title: str,
        key: str,
        callback: Callable[[], object],
        *,
        checked: Callable[[], bool] | None = None,
        enabled: Callable[[], object] = lambda: True,
    ) -> None:
        command = self.commands[name] = bar.addAction(title)
        command.setShortcut(QKeySequence(key))
        command.setIconText(f"{title}  {key}" if len(key) == 1 and key.isalpha() else title)
        command.setToolTip(f"{title} ({key_name(key)})")
        command.setCheckable(checked is not None)
        command.triggered.connect(partial(self._perform, callback))
        bar.widgetForAction(command).setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.addAction(command)  # its key works even if the bar is too narrow to show it

        def refresh() -> None:
            command.setEnabled(bool(enabled()))
            command.setChecked(bool(checked and checked()))

        self._refreshers.append(refresh)

    def _main_bar(self) -> QToolBar:
        bar, draft, view = QToolBar(), self.draft, self.view
        add = partial(self._add, bar)
        add("save", "Save…", "Ctrl+S", self.save_image)
        add("copy", "Copy", "Ctrl+C", self.copy)
        add("keep", "Keep in the capture", "Ctrl+K", self.keep, enabled=lambda: draft.figure != self._kept)
        bar.addSeparator()
        for tool, (key, _) in _TOOLS.items():
            add(tool, tool.capitalize(), key, partial(view.choose, tool), checked=partial(self._uses, tool))
        bar.addSeparator()
        add("delete", "Delete", "Del", draft.delete, enabled=lambda: draft.selection)
        add("undo", "Undo", "Ctrl+Z", draft.undo, enabled=lambda: draft.behind)
        add("redo", "Redo", "Ctrl+Y", draft.redo, enabled=lambda: draft.ahead)
        add("restore", "Restore callouts", "Ctrl+R", draft.restore_callouts)
        self.commands["redo"].setShortcuts([QKeySequence("Ctrl+Y"), QKeySequence("Ctrl+Shift+Z")])
        return bar

    def _content_bar(self) -> QToolBar:
        bar, draft = QToolBar(), self.draft
        add = partial(self._add, bar)
        for number, (part, title) in enumerate(_PARTS.items(), 1):
            add(part, title, str(number), partial(draft.toggle, part), checked=partial(self._shows, part))
        bar.addSeparator()
        add("dark", "Dark", "D", self._switch_theme, checked=lambda: draft.figure.theme is Theme.DARK)
        add("narrower", "Narrower", "N", partial(self._widen, -_WIDTH_STEP_PIXELS))
        add("wider", "Wider", "W", partial(self._widen, _WIDTH_STEP_PIXELS))
        bar.addSeparator()
        for scale in (1, 2, 3):
            choose, is_on = partial(self._set_scale, scale), partial(self._has_scale, scale)
            add(f"scale_{scale}", f"PNG {scale}×", f"Ctrl+{scale}", choose, checked=is_on)
        return bar

    def _uses(self, tool: Tool) -> bool:
        return self.view.tool is tool

    def _shows(self, part: Part) -> bool:
        parts = self.draft.figure.parts
        return part in parts and (part is Part.WINDOW or Part.WINDOW not in parts)

    def _has_scale(self, scale: int) -> bool:
        return self.scale == scale

    def _set_scale(self, scale: int) -> None:
        self.scale = scale

    def _switch_theme(self) -> None:
        figure = self.draft.figure
        self.draft.commit(replace(figure, theme=Theme.LIGHT if figure.theme is Theme.DARK else Theme.DARK))

    def _widen(self, pixels: int) -> None:
        width = min(max(self.draft.figure.width_pixels + pixels, LEAST_WIDTH_PIXELS), MOST_WIDTH_PIXELS)
        self.draft.commit(replace(self.draft.figure, width_pixels=width))

    def _perform(self, callback: Callable[[], object], _checked: bool = False) -> None:
        try:
            if self.view.finish_text():
                self.view.drop_drag()
                callback()
        except PreddbgError as error:
            self._say(f"Nothing was saved, and the figure is still here. {error}", is_complaint=True)
        for refresh in self._refreshers:
            refresh()

    def _refresh(self) -> None:
        draft, scene = self.draft, self.draft.scene
        for refresh in self._refreshers:
            refresh()
        self.setWindowTitle(f"{printable(scene.sheet.story.title)}{'*' * self.is_edited} — preddbg figure")
        self.drafted.emit(draft.figure if self.is_edited else None)
        hint = _SELECTED if draft.selection and self.view.tool is Tool.SELECT else _TOOLS[self.view.tool][1]
        if hidden := len(scene.figure.marks) - len(scene.placed):
            hint += f" Hidden, with nothing here to point at: {counted(hidden, 'mark')}."
        if scene.figure.crop and scene.crop == scene.whole:
            hint += " The crop does not apply to these panels."
        self._say(hint)
        self._fit()

    def _say(self, text: str, is_complaint: bool = False) -> None:
        self.message.setText(printable(text))
        self.message.setStyleSheet(f"color: {colours().error.name()}" if is_complaint else "")

    def _fit(self) -> None:
        """Show the whole figure, unless its text would be too small to read."""
        if not self.view.is_busy:
            whole, room = self.draft.scene.whole, self._scroll.size()
            tall = max((room.height() - 2) / whole.height(), _LEAST_ZOOM)
            self.view.set_zoom(max(min((room.width() - 14) / whole.width(), tall, 1), 0.2))

    def _scroll_to(self, point: QPointF) -> None:
        self._scroll.ensureVisible(round(point.x()), round(point.y()))
