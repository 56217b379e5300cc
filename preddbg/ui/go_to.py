"""Go to a step, draw, line or address that the user types."""

import re
from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from preddbg.debugger.debugger import Debugger
from preddbg.errors import PreddbgError
from preddbg.numerals import parse_number
from preddbg.ui.dialogs import LineDialog

_HINT = "A step (120), a draw (draw 3 or d3), a line (line 14) or an address (0x1000, pQuery+8)"
_NUMBERED = re.compile(r"(|s|step|d|draw|dispatch|l|line)\s*#?(\d[\d,]{0,14})", re.IGNORECASE)


def ask_where(parent: QWidget, debugger: Debugger) -> None:
    LineDialog(parent, "Go to", _HINT, lambda text: _go(debugger, text.strip())).open()


def _go(debugger: Debugger, text: str) -> None:
    if not text:
        raise PreddbgError("type where to go")
    if numbered := _NUMBERED.fullmatch(text):
        ways: dict[str, Callable[[int], None]] = {"d": debugger.go_to_draw, "l": debugger.go_to_line}
        ways.get(numbered[1][:1].lower(), debugger.go_to_step)(parse_number(numbered[2]))
    else:
        debugger.go_to_address(text)
