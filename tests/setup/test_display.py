import sys

import pytest

from preddbg.cli.display import require_display
from preddbg.errors import PreddbgError


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_the_subcommands_are_offered(monkeypatch):
    for name in ("DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-0")
    require_display()
    monkeypatch.delenv("WAYLAND_DISPLAY")
    with pytest.raises(PreddbgError, match=r"no display.*preddbg draws"):
        require_display()
