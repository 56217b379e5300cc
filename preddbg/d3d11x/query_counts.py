"""What GetData finds in an occlusion query, as far as the calls alone can tell.

The script branches on the result before any packet exists, so the emulator cannot be asked. Any doubt, such
as a draw that a predicate may skip, leaves only a lower bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from preddbg.capture.script import Effect
from preddbg.capture.source import WorkKind
from preddbg.d3d11x.operations import (
    Bracket,
    BufferPredicate,
    Context,
    Execute,
    Finish,
    Predicate,
    Program,
    Recorded,
    Resource,
    Shade,
    Simple,
)
from preddbg.d3d11x.recognition import Recognition
from preddbg.d3d11x.unknown_calls import UnknownCall


@dataclass(slots=True)
class Count:
    """The samples that a query surely holds, and whether it holds no more."""

    context: Context | None
    samples: int = 0
    is_exact: bool = True


class QueryCounts:
    """Follows a program that is still being recorded. It catches up only when it is asked."""

    def __init__(
        self, program: Program, recognition: Recognition, unknown_calls: Sequence[UnknownCall]
    ) -> None:
        self._program = program
        self._recognition = recognition
        self._unknown_calls = unknown_calls
        self._followed = 0
        self._followed_unknown = 0
        self._predicated: set[Context | None] = set()  # None: some context, by unknown code
        self._open: dict[Resource, Count] = {}
        self._begun: set[Resource] = set()
        self._ended: dict[Resource, Count] = {}

    def of(self, query: Resource) -> Count | None:
        """The count between the query's last Begin and End."""
        unknown = {each.recorded: each for each in self._unknown_calls[self._followed_unknown :]}
        for call in self._program.calls[self._followed :]:
            if call in unknown and unknown[call].given in (None, Effect.ANYTHING):
                self._follow_unknown(unknown[call])
            else:
                self._follow(call)
        self._followed = len(self._program.calls)
        self._followed_unknown = len(self._unknown_calls)
        return self._ended.get(query)

    def is_measured(self, query: Resource) -> bool:
        """Whether a query has had a Begin, which an event has not."""
        return query in self._begun

    def _follow(self, call: Recorded) -> None:
        match operation := call.operation:
            case Bracket(query, begins=True):
                self._open[query] = Count(call.context)
                self._begun.add(query)
                self._ended.pop(query, None)
            case Bracket(query) if query in self._open:
                self._ended[query] = self._open.pop(query)
            case Bracket(query):  # an event, whose result is TRUE
                self._ended[query] = Count(None, samples=1, is_exact=False)
            case BufferPredicate(buffer=None) | Simple.PREDICATION_OFF | Finish(restore=False):
                self._predicated -= {call.context, None}
            case Shade(WorkKind.DRAW, samples=samples, streamout=None) if samples and not self._predicated:
                for count in self._open.values():
                    count.samples += sum(samples) if count.context is call.context else 0
                    count.is_exact &= count.context is call.context
            case Shade(WorkKind.DRAW) | Execute():
                self._lose_count()
            case Simple.RESET_COUNTERS:
                self._open = {query: Count(None, is_exact=False) for query in self._open}
            case _ if isinstance(operation, Predicate):
                self._predicated.add(call.context)

    def _follow_unknown(self, call: UnknownCall) -> None:
        self._lose_count()
        has_context = any(
            self._recognition.is_context(cell) for cell in (call.receiver, *call.passed) if cell
        )
        if has_context or call.is_doubtful or call.given or call.callback_contexts:
            self._predicated.add(None)

    def _lose_count(self) -> None:
        for count in self._open.values():
            count.is_exact = False
