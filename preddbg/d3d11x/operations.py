"""What each call of a script asks for, with its arguments settled. Nothing here knows PM4."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import TypeAlias

from msgspec import Struct

from preddbg.capture.inputs import StreamOut
from preddbg.capture.source import LabelKind, WorkKind

Words: TypeAlias = tuple[int | None, ...]  # 32 bits each; None is unknown


class QueryType(Struct, frozen=True):
    occlusion: bool = False
    streams: tuple[int, ...] = ()  # for stream-out

    @property
    def can_predicate(self) -> bool:
        return self.occlusion or bool(self.streams)


OCCLUSION = QueryType(occlusion=True)


def numbered_query(number: int) -> QueryType:
    """Look up a D3D11_QUERY. Types that cannot predicate are neither occlusion nor stream-out."""
    if number in (1, 5):
        return OCCLUSION
    if number >= 8:
        return QueryType(streams=((number - 8) // 2,))
    return QueryType(streams={6: (0,), 7: (0, 1, 2, 3)}.get(number, ()))


@dataclass(slots=True, eq=False)
class Resource:
    """A buffer, texture, view or query object. What the script says of it is filled in as it is met."""

    name: str
    size_bytes: int | None = None
    words: Words = ()  # its first contents
    zeroed: bool = False  # past `words`
    query: QueryType | None = None
    hint: bool = False  # created with PREDICATEHINT
    view: "View | None" = None
    references: int = 1
    dispatches_write: bool = True  # False if it was created so that no shader can
    draws_write: bool = False  # True once it is bound for a draw to write


class View(Struct, frozen=True):
    resource: Resource
    offset_bytes: int = 0
    size_bytes: int | None = None  # None: to the end
    exact: bool = True  # its range is known, and each element is one 32-bit word


class Store(Struct, frozen=True):
    """What an `@writes` states."""

    resource: Resource
    offset_bytes: int
    words: Words


class Shade(Struct, frozen=True):
    """A draw or a dispatch."""

    kind: WorkKind
    counts: Words  # vertices and instances, or thread groups; of an indirect call, the arguments' offset
    indexed: bool = False
    arguments: Resource | None = None  # of an indirect call
    samples: tuple[int, ...] = ()  # a total, or one count for each DB
    samples_offset: int = 0  # where the script states them
    streamout: tuple[StreamOut, ...] | None = None
    stores: tuple[Store, ...] | None = None


class Transfer(Struct, frozen=True):
    """Any other write to a resource. With no source, words or fill, what it writes is unknown."""

    kind: WorkKind | None  # None for one that predication does not skip, such as Map
    target: Resource
    offset_bytes: int = 0
    size_bytes: int | None = None  # None: to the end
    source: Resource | None = None
    source_offset_bytes: int = 0
    words: Words = ()
    fill: int | None = None
    through_view: bool = False  # the target is a view that may belong to a buffer
    is_guess: bool = False  # code that is not in the script may write this
    by_cpu: bool = False
    is_unordered: bool = False  # the CPU writes at once, whatever the GPU has still to do: NO_OVERWRITE
    stores: tuple[Store, ...] | None = None


class BufferPredicate(Struct, frozen=True):
    buffer: Resource | None
    offset_bytes: int = 0
    tracked: bool = True


class QueryPredicate(Struct, frozen=True):
    buffer: Resource
    offset_bytes: int
    query: QueryType
    skip_if_visible: bool
    wait: bool
    flags: tuple[str, ...]


class ObjectPredicate(Struct, frozen=True):
    predicate: Resource
    value: bool | None  # None: the one that GetPredication returned with it


class LostPredicate(Struct, frozen=True):
    """The state after an Xbox-only predicate should have been restored, which is not documented."""

    because: str


class GetPredicate(Struct, frozen=True):
    result: Resource


class Counting(Struct, frozen=True):
    """Which of the four counters count, as masks with one bit for each."""

    depth_pass: int = 0xF
    even: int = 0xF
    odd: int = 0xF
    exact: bool = True
    sample_rate: int = 0

    def with_first_counter(self) -> "Counting":
        return Counting(self.depth_pass | 1, self.even | 1, self.odd | 1, self.exact, self.sample_rate)


class WriteQuery(Struct, frozen=True):
    buffer: Resource
    offset_bytes: int
    query: QueryType
    counter: int
    stride_bytes: int | None


class Bracket(Struct, frozen=True):
    """Begin or End."""

    query: Resource
    begins: bool


@dataclass(slots=True, eq=False)
class CommandList:
    name: str


class Finish(Struct, frozen=True):
    result: CommandList
    restore: bool


class Execute(Struct, frozen=True):
    commands: CommandList
    restore: bool


class Signal(Struct, frozen=True):
    """A point in a queue that can be waited for: InsertFence, or the End of an event query."""

    fence: int | Resource


class Wait(Struct, frozen=True):
    """A wait for a fence, for a query's End, or for the last write to a resource."""

    on: int | Resource | None  # None: a fence that the script does not insert
    by_cpu: bool


class PipelinedEvent(Struct, frozen=True):
    value: int


class FlushCaches(Struct, frozen=True):
    resource: Resource | None  # None: all memory


class BindForDraws(Struct, frozen=True):
    """Stream-out targets, or views that a draw's shaders can write."""

    targets: tuple[Resource, ...]
    are_views: bool


class Release(Struct, frozen=True):
    resource: Resource


class Marker(Struct, frozen=True):
    kind: LabelKind
    text: str = ""


class Simple(Enum):
    PREDICATION_OFF = auto()
    RESET_COUNTERS = auto()
    WAIT_UNTIL_IDLE = auto()
    PRESENT = auto()
    NO_PACKETS = auto()
    NOT_MODELLED = auto()


Predicate: TypeAlias = BufferPredicate | QueryPredicate | ObjectPredicate | LostPredicate
Operation: TypeAlias = (
    Shade
    | Transfer
    | Predicate
    | GetPredicate
    | Counting
    | WriteQuery
    | Bracket
    | Finish
    | Execute
    | Signal
    | Wait
    | PipelinedEvent
    | FlushCaches
    | BindForDraws
    | Release
    | Marker
    | Simple
)


def needs_graphics(operation: Operation) -> bool:
    """Whether a compute context cannot do this."""
    if isinstance(operation, Shade):
        return operation.kind is WorkKind.DRAW
    return operation is Simple.RESET_COUNTERS or isinstance(
        operation, QueryPredicate | ObjectPredicate | Counting | WriteQuery | Bracket | Finish | Execute
    )


class ContextKind(StrEnum):
    IMMEDIATE = "immediate"
    DEFERRED = "deferred"
    COMPUTE = "compute"  # it has a queue of its own


@dataclass(slots=True, eq=False)
class Context:
    """The receiver of some calls. Every one of the immediate kind is the same context."""

    name: str
    kind: ContextKind = ContextKind.IMMEDIATE


class Recorded(Struct, eq=False, gc=False):
    """One call, as the CPU makes it."""

    name: str
    text: str
    offset: int
    line: int
    order: int
    context: Context | None  # None: the immediate context
    operation: Operation


@dataclass(slots=True)
class Program:
    calls: list[Recorded] = field(default_factory=list)
    resources: list[Resource] = field(default_factory=list)
    assumes: dict[str, None] = field(default_factory=dict)  # sentences that bear on verdicts, in order
    has_entries: bool = False  # functions are run without the code that calls them
    left_out: list[str] = field(default_factory=list)  # sentences about code that never reaches the GPU
