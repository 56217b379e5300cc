"""A debugger for GPU predication on AMD GCN."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from preddbg.capture.saved import Trigger
    from preddbg.debugger.debugger import Debugger
    from preddbg.errors import ConflictError, PreddbgError
    from preddbg.trace.verdicts import Verdict

__all__ = ["ConflictError", "Debugger", "PreddbgError", "Trigger", "Verdict"]

_MODULES = {
    "ConflictError": "errors",
    "Debugger": "debugger.debugger",
    "PreddbgError": "errors",
    "Trigger": "capture.saved",
    "Verdict": "trace.verdicts",
}


def __getattr__(name: str) -> object:
    """Import the API on first use, to keep it off the command line's start-up path."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
