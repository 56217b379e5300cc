"""The filter language of the packet list, search, breakpoints and --where. docs/filters.md describes it."""

from preddbg.analysis.filter.completion import Completion, complete
from preddbg.analysis.filter.evaluate import match
from preddbg.analysis.filter.syntax import FilterError

__all__ = ["Completion", "FilterError", "complete", "match"]
