"""Icons, from the Codicons that QtAwesome brings."""

from functools import cache
from pathlib import Path

import qtawesome
from PySide6.QtGui import QColor, QIcon

from preddbg.ui.theme import colours

_FULL_SIZE = 8 / 7  # QtAwesome leaves a margin, which Codicons have already


def icon(name: str, colour: QColor | None = None, *, muted: bool = False) -> QIcon:
    """A Codicon in the present theme's colours. Ask again after the theme changes."""
    c = colours()
    colour = colour or (c.muted if muted else c.text)
    # Drawn as text, a glyph would take on the application's font settings, and with Inter's it vanishes.
    faint = c.tint(c.muted, 0.45)
    return QIcon(
        _codicons().icon(
            f"msc.{name}", color=colour, color_disabled=faint, scale_factor=_FULL_SIZE, draw="glyphrun"
        )
    )


@cache
def _codicons() -> qtawesome.IconicFont:
    """`qtawesome.icon` would load a dozen fonts, and on Windows install them for the user."""
    folder = Path(qtawesome.__file__).with_name("fonts")
    font, names = (next(folder.glob(f"codicon*.{ending}")).name for ending in ("ttf", "json"))
    return qtawesome.IconicFont(("msc", font, names, str(folder)))
