"""The application's font: Inter where it is installed, at a size that the user can change."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontDatabase
from PySide6.QtWidgets import QApplication

from preddbg.ui.actions import Action, Menu
from preddbg.ui.files import settings

_LIKED_FAMILY = "Inter"
_LEAST_POINTS, _MOST_POINTS = -2, 8  # beside the system's size


def extra_points() -> int:
    """How much larger than the system's the user wants the text."""
    stored = str(settings().value("text_size", 0))
    return next((each for each in range(_LEAST_POINTS, _MOST_POINTS + 1) if str(each) == stored), 0)


def apply_text_size() -> None:
    """Give the application its font, and scale with it each font that a widget has of its own."""
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    before, font = app.font(), QFontDatabase.systemFont(QFontDatabase.SystemFont.GeneralFont)
    font.setPointSizeF(font.pointSizeF() + extra_points())
    if QFontDatabase.hasFamily(_LIKED_FAMILY):
        font.setFamilies([_LIKED_FAMILY])
        # Shaped, Inter makes a multiplication sign of the x in 0x10.
        font.setStyleStrategy(QFont.StyleStrategy.PreferNoShaping)
    if (font.family(), font.pointSizeF()) == (before.family(), before.pointSizeF()):
        return
    own = [
        (each, QFont(each.font()))
        for each in app.allWidgets()
        if each.testAttribute(Qt.WidgetAttribute.WA_SetFont)
    ]
    app.setFont(font)
    app.setStyleSheet(app.styleSheet())  # styled widgets take the new font only when they are styled again
    for widget, old in own:
        old.setPointSizeF(old.pointSizeF() * font.pointSizeF() / before.pointSizeF())
        widget.setFont(old)


def text_size_rows(changed: Callable[[], None]) -> Iterator[Action]:
    def resize(by_points: int) -> None:
        points = min(max(extra_points() + by_points, _LEAST_POINTS), _MOST_POINTS) if by_points else 0
        settings().setValue("text_size", points)
        apply_text_size()
        changed()

    row = partial(Action, menu=Menu.VIEW, group=85, needs_capture=False)
    yield row("text_larger", "Larger text", callback=partial(resize, 1), key="Ctrl+=")
    yield row("text_smaller", "Smaller text", callback=partial(resize, -1), key="Ctrl+-")
    yield row("text_default", "Default text size", callback=partial(resize, 0), key="Ctrl+0")
