"""Check for a display before Qt starts, since Qt aborts the process when it finds none."""

import os
import sys

from preddbg.errors import PreddbgError

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def require_display() -> None:
    if sys.platform not in ("win32", "darwin") and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        raise PreddbgError(
            "there is no display for the window. The subcommands need none: "
            "try `preddbg samples`, `preddbg draws FILE` or `preddbg --help`."
        )
