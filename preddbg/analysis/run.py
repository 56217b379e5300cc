"""One run of a capture, with all that has been worked out from it."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from preddbg.analysis.naming.markers import Markers
from preddbg.analysis.naming.names import Names
from preddbg.analysis.naming.turns import ScriptColumns
from preddbg.trace.stops import Stop
from preddbg.trace.trace import Trace


class Analysis:
    """A Trace, with its names, its markers and the views of it that are worth keeping.

    The Debugger owns one for each run. Nothing that is kept here may refer back to the Analysis, so that
    dropping it frees the trace at once, with no wait for the garbage collector.
    """

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.views: defaultdict[Hashable, dict[Hashable, Any]] = defaultdict(dict)  # filled by `kept`

    @property
    def stop(self) -> Stop | None:
        """Where the capture shows that the GPU stopped. If several queues did, `trace.stops` has them all."""
        return next(iter(self.trace.stops), None)

    @cached_property
    def names(self) -> Names:
        return Names(self.trace)

    @cached_property
    def markers(self) -> Markers:
        return Markers(self.trace)

    @cached_property
    def script(self) -> ScriptColumns:
        return ScriptColumns(self.trace)


_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_View = Callable[Concatenate[Analysis, _Arguments], _Result]


def kept(most: int) -> Callable[[_View[_Arguments, _Result]], _View[_Arguments, _Result]]:
    """Keep a function's latest results in the Analysis that is its first argument."""

    def decorate(function: _View[_Arguments, _Result]) -> _View[_Arguments, _Result]:
        @wraps(function)
        def keeping(analysis: Analysis, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
            results = analysis.views[function]
            key = (*args, *kwargs.items())
            if key not in results:
                results[key] = function(analysis, *args, **kwargs)
                if len(results) > most:
                    del results[next(iter(results))]
            return cast(_Result, results[key])

        return keeping

    return decorate
