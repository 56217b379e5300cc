"""The row of the one table from which the menus, the toolbar and the key sheet are built."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum


class Menu(StrEnum):
    FILE = "&File"
    EDIT = "&Edit"
    VIEW = "&View"
    GO = "&Go"
    DEBUG = "&Debug"
    HELP = "&Help"


@dataclass(frozen=True, slots=True)
class Action:
    """`commands.py` holds most rows, and a panel adds its own through `Panel.action_rows`."""

    id: str
    title: str
    menu: Menu
    callback: Callable[[], object]
    key: str = ""  # as in "Ctrl+Shift+F11"
    group: int = 50  # menus are sorted by this, with a line between groups
    needs_capture: bool = True
    enabled: Callable[[], bool] | None = None  # asked again whenever the session changes
    checked: Callable[[], bool] | None = None
