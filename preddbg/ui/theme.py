"""Colours by meaning, the shape and word of each verdict, fonts and the application's style."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from preddbg.trace.verdicts import Race, Verdict


class Mode(StrEnum):
    SYSTEM = "system"
    LIGHT = "light"
    DARK = "dark"


@dataclass(frozen=True, slots=True)
class Palette:
    """Each colour from `text` on can be read as text on `panel`."""

    window: QColor  # between the panels
    panel: QColor
    raised: QColor  # buttons and hovered rows
    border: QColor
    selection: QColor  # behind the row at the cursor
    text: QColor
    muted: QColor
    link: QColor
    drawn: QColor
    skipped: QColor
    unknown: QColor
    unreached: QColor
    race: QColor
    begin: QColor  # a query's begin counters
    end: QColor
    ring: QColor
    ib1: QColor
    ib2: QColor
    edit: QColor  # what-ifs, and the draws that they flipped
    changed: QColor  # by the packet at the cursor
    breakpoint: QColor
    error: QColor
    warning: QColor
    note: QColor

    def level(self, level: int) -> QColor:
        return (self.ring, self.ib1, self.ib2)[level]

    def severity(self, name: str) -> QColor:
        return {"error": self.error, "warning": self.warning, "note": self.note}[name]

    def tint(self, colour: QColor, strength: float = 0.2) -> QColor:
        """An opaque wash of a colour, to lie behind text."""
        pairs = zip(_channels(colour), _channels(self.panel), strict=True)
        return QColor(*(round(over * strength + under * (1 - strength)) for over, under in pairs))


def _channels(colour: QColor) -> tuple[int, int, int]:
    return colour.red(), colour.green(), colour.blue()


_LIGHT_AND_DARK = {
    "window": ("#e9ebef", "#16181d"),
    "panel": ("#ffffff", "#1e2128"),
    "raised": ("#f1f3f6", "#292d36"),
    "border": ("#d0d5dd", "#343945"),
    "selection": ("#dde8fb", "#313a50"),
    "text": ("#1b1f27", "#e4e7ec"),
    "muted": ("#5d6675", "#949cab"),
    "link": ("#1559c7", "#82b4ff"),
    "drawn": ("#08774d", "#3dd39b"),
    "skipped": ("#bb3e0c", "#ff8a5c"),
    "unknown": ("#836400", "#e9c846"),
    "unreached": ("#667085", "#8d95a5"),
    "race": ("#bd1d7c", "#ff7ac6"),
    "begin": ("#1565c0", "#5aa9f5"),
    "end": ("#8438b8", "#c792ea"),
    "ring": ("#626b7c", "#969eae"),
    "ib1": ("#3f5fbd", "#7b9be6"),
    "ib2": ("#0b7586", "#56b6c9"),
    "edit": ("#00767d", "#3fdde0"),
    "changed": ("#a35200", "#ffb454"),
    "breakpoint": ("#d92045", "#ff5570"),
    "error": ("#c81e35", "#ff6b7a"),
    "warning": ("#8f5f00", "#f0b849"),
    "note": ("#2f66b3", "#8ab4f0"),
}
LIGHT, DARK = (
    Palette(**{name: QColor(pair[side]) for name, pair in _LIGHT_AND_DARK.items()}) for side in (0, 1)
)
_current = DARK

SEVERITY_SHAPES = {"error": "■", "warning": "▲", "note": "◆"}
RACE_SHAPE = "⇄"
RACE_WORDS = {Race.NO_WAIT: "no wait", Race.NO_BARRIER: "no barrier", Race.STALE: "stale result"}
_SHAPES = {Verdict.DRAWN: "●", Verdict.SKIPPED: "✕", Verdict.UNKNOWN: "?", Verdict.UNREACHED: "⊘"}


def colours() -> Palette:
    """The palette in use. Ask again after the theme changes."""
    return _current


@contextmanager
def painting_in(palette: Palette) -> Iterator[None]:
    """Have `colours` give another palette for a while, as for a figure. No widget is restyled."""
    global _current
    before, _current = _current, palette
    try:
        yield
    finally:
        _current = before


@dataclass(frozen=True, slots=True)
class Look:
    shape: str
    word: str
    colour: QColor

    def __str__(self) -> str:
        return f"{self.shape} {self.word}"


def stop_look() -> Look:
    """For the place where the GPU stopped."""
    return Look("■", "stopped", colours().error)


def verdict_look(
    verdict: Verdict, lean: Verdict | None = None, race: Race | None = None, *, is_work: bool = True
) -> Look:
    """How to show a verdict. A race gives both outcomes, the in-order one first, and an unknown its lean."""
    words = {each: each.label for each in Verdict} | ({} if is_work else {Verdict.DRAWN: "runs"})
    if race is not None and verdict in (Verdict.DRAWN, Verdict.SKIPPED):
        other = Verdict.SKIPPED if verdict is Verdict.DRAWN else Verdict.DRAWN
        return Look(RACE_SHAPE, f"{words[verdict]} or {words[other]}", _current.race)
    word = words[verdict] if lean is None else f"leans {words[lean]}"
    colour = (_current.drawn, _current.skipped, _current.unknown, _current.unreached)[verdict]
    return Look(_SHAPES[verdict], word + (f" {RACE_SHAPE}" if race else ""), colour)


def ui_font(scale: float = 1.0, *, bold: bool = False) -> QFont:
    font = QApplication.font()
    font.setPointSizeF(font.pointSizeF() * scale)
    font.setBold(bold)
    return font


def mono_font(scale: float = 1.0, *, bold: bool = False) -> QFont:
    font = ui_font(scale, bold=bold)
    font.setFamily(_mono_family())
    font.setStyleHint(QFont.StyleHint.Monospace)
    return font


@cache
def _mono_family() -> str:
    liked = ("Cascadia Mono", "Consolas", "Menlo", "DejaVu Sans Mono")
    fallback = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
    return next(filter(QFontDatabase.hasFamily, liked), fallback)


def apply_theme(mode: Mode) -> None:
    """Style the whole application. A label with the property `muted` set to True is dimmed."""
    global _current
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    system_is_light = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Light
    _current = LIGHT if mode is Mode.LIGHT or (mode is Mode.SYSTEM and system_is_light) else DARK
    sheet = _STYLE_SHEET.format_map({name: getattr(_current, name).name() for name in _LIGHT_AND_DARK})
    if sheet != app.styleSheet():
        if not app.styleSheet():
            app.setStyle("Fusion")
        app.setPalette(_qt_palette(_current))
        app.setStyleSheet(sheet)


def _qt_palette(c: Palette) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(c.raised, c.panel)
    for colour, roles in (
        (c.panel, (role.Window, role.Base)),
        (c.raised, (role.Button, role.AlternateBase, role.ToolTipBase)),
        (c.text, (role.WindowText, role.Text, role.ButtonText, role.HighlightedText, role.ToolTipText)),
        (c.muted, (role.PlaceholderText,)),
        (c.selection, (role.Highlight,)),
        (c.border, (role.Mid,)),
        (c.link, (role.Link, role.LinkVisited, role.Accent)),
    ):
        for each in roles:
            palette.setColor(each, colour)
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, c.tint(c.muted, 0.6))
    return palette


_STYLE_SHEET = """
QMainWindow, QMenuBar, QToolBar, QStatusBar {{ background: {window}; border: none; }}
QMainWindow::separator {{ background: {window}; width: 5px; height: 5px; }}
QMainWindow::separator:hover {{ background: {link}; }}
QStatusBar::item {{ border: none; }}
#notice {{ background: {selection}; border-radius: 4px; margin: 0 5px 5px 5px; }}
#problem {{ background: {panel}; color: {error}; border: 1px solid {error}; padding: 5px; }}
#output {{ background: {window}; border: 1px solid {border}; border-radius: 4px; }}
#choices {{ background: {raised}; border: 1px solid {border}; padding: 3px; }}
QDockWidget {{ border: 1px solid {muted}; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QRadioButton::indicator {{ width: 10px; height: 10px; border: 2px solid {muted}; border-radius: 7px; }}
QCheckBox::indicator {{ width: 10px; height: 10px; border: 2px solid {muted}; border-radius: 2px; }}
QRadioButton::indicator:checked, QCheckBox::indicator:checked {{ background: {link}; border-color: {link}; }}
QLabel[muted="true"] {{ color: {muted}; }}
QMenuBar::item {{ padding: 3px 9px; background: transparent; }}
QMenuBar::item:selected, QMenu::item:selected {{ background: {selection}; }}
QMenu {{ background: {panel}; border: 1px solid {border}; padding: 4px; }}
QMenu::item {{ padding: 4px 18px 4px 12px; }}
QMenu::item:disabled {{ color: {unreached}; }}
QMenu::separator {{ height: 1px; background: {border}; margin: 4px 6px; }}
QToolTip {{ background: {raised}; color: {text}; border: 1px solid {border}; padding: 4px; }}
QToolBar {{ spacing: 0; padding: 1px 5px 4px 5px; }}
QToolBar::separator {{ background: {border}; width: 1px; margin: 6px 5px; }}
QToolBar QToolButton {{ padding: 3px; }}
QToolBar QLineEdit {{ margin-right: 5px; }}
QToolButton {{ border: none; border-radius: 4px; padding: 3px 5px; }}
QToolButton:hover, QToolButton:focus, QToolButton:checked {{ background: {selection}; }}
#segments {{ border: 1px solid {border}; border-radius: 4px; background: {panel}; }}
#segments QToolButton {{ color: {muted}; padding: 0 2px; border: 1px solid transparent; }}
#segments QToolButton:checked {{ color: {text}; border-color: {link}; }}
QPushButton {{ background: {raised}; border: 1px solid {border}; border-radius: 4px; padding: 4px 12px; }}
QPushButton::menu-indicator {{ subcontrol-position: right center; right: 6px; }}
#notice QPushButton, #notice QToolButton {{ padding: 1px 8px; }}
QPushButton:hover, QPushButton:checked {{ background: {selection}; }}
QPushButton:focus, QPushButton:default, QLineEdit:focus {{ border-color: {link}; }}
QLineEdit {{ background: {panel}; border: 1px solid {border}; border-radius: 4px; padding: 3px 6px; }}
QLineEdit[invalid="true"] {{ border-color: {error}; }}
QTabBar {{ background: {panel}; qproperty-drawBase: 0; }}
QTabBar::tab {{ color: {muted}; padding: 5px 10px; border-bottom: 2px solid transparent; }}
QTabBar::tab:hover {{ color: {text}; }}
QTabBar::tab:selected {{ color: {text}; border-bottom-color: {link}; }}
QTableView, QTreeView, QListView, QPlainTextEdit, QTextEdit, QScrollArea {{ border: none; }}
QHeaderView {{ background: {panel}; }}
QHeaderView::section {{ background: {panel}; color: {muted}; border: none; padding: 3px 4px; }}
QProgressBar {{ background: {border}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {link}; border-radius: 3px; }}
QScrollBar {{ background: {panel}; border: none; }}
QScrollBar:vertical {{ width: 11px; }}
QScrollBar:horizontal {{ height: 11px; }}
QScrollBar::handle {{ background: {border}; border-radius: 3px; margin: 2px; }}
QScrollBar::handle:vertical {{ min-height: 28px; }}
QScrollBar::handle:horizontal {{ min-width: 28px; }}
QScrollBar::handle:hover {{ background: {muted}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
"""
