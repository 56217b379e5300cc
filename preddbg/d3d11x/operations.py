"""What each call of a script asks for, with its arguments settled. Nothing here knows PM4."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import TypeAlias

from preddbg.capture.inputs import StreamOut
from preddbg.capture.source import LabelKind, WorkKind

Words: TypeAlias = tuple[int | None, ...]  # 32 bits each; None is unknown


@dataclass(frozen=True, slots=True)
class QueryType:
    occlusion: bool = False
    streams: tuple[int, ...] = ()  # for stream-out

    @staticmethod
    def numbered(number: int) -> "QueryType":
        """Look up a D3D11_QUERY. Types that cannot predicate are neither occlusion nor stream-out."""
        if number >= 8:
            return QueryType(streams=((number - 8) // 2,))
        return QueryType(number in (1, 5), {6: (0,), 7: (0, 1, 2, 3)}.get(number, ()))

    @property
    def can_predicate(self) -> bool:
        return self.occlusion or bool(self.streams)


OCCLUSION = QueryType(occlusion=True)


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


@dataclass(frozen=True, slots=True)
class View:
    resource: Resource
    offset_bytes: int = 0
    size_bytes: int | None = None  # None: to the end
    exact: bool = True  # its range is known, and each element is one 32-bit word


@dataclass(frozen=True, slots=True)
class Store:
    """What an `@writes` states."""

    resource: Resource
    offset_bytes: int
    words: Words


@dataclass(frozen=True, slots=True)
class Shade:
    """A draw or a dispatch."""

    kind: WorkKind
    counts: Words  # vertices and instances, or thread groups; of an indirect call, the arguments' offset
    indexed: bool = False
    arguments: Resource | None = None  # of an indirect call
    samples: tuple[int, ...] = ()  # a total, or one count for each DB
    samples_offset: int = 0  # where the script states them
    streamout: tuple[StreamOut, ...] | None = None
    stores: tuple[Store, ...] | None = None


@dataclass(frozen=True, slots=True)
class Transfer:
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


@dataclass(frozen=True, slots=True)
class BufferPredicate:
    buffer: Resource | None
    offset_bytes: int = 0
    tracked: bool = True


@dataclass(frozen=True, slots=True)
class QueryPredicate:
    buffer: Resource
    offset_bytes: int
    query: QueryType
    skip_if_visible: bool
    wait: bool
    flags: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ObjectPredicate:
    predicate: Resource
    value: bool | None  # None: the one that GetPredication returned with it


@dataclass(frozen=True, slots=True)
class LostPredicate:
    """The state after an Xbox-only predicate should have been restored, which is not documented."""

    because: str


@dataclass(frozen=True, slots=True)
class GetPredicate:
    result: Resource


@dataclass(frozen=True, slots=True)
class Counting:
    """Which of the four counters count, as masks with one bit for each."""

    depth_pass: int = 0xF
    even: int = 0xF
    odd: int = 0xF
    exact: bool = True
    sample_rate: int = 0

    def with_first_counter(self) -> "Counting":
        return Counting(self.depth_pass | 1, self.even | 1, self.odd | 1, self.exact, self.sample_rate)


@dataclass(frozen=True, slots=True)
class WriteQuery:
    buffer: Resource
    offset_bytes: int
    query: QueryType
    counter: int
    stride_bytes: int | None


@dataclass(frozen=True, slots=True)
class Bracket:
    """Begin or End."""

    query: Resource
    begins: bool


@dataclass(slots=True, eq=False)
class CommandList:
    name: str


@dataclass(frozen=True, slots=True)
class Finish:
    result: CommandList
    restore: bool


@dataclass(frozen=True, slots=True)
class Execute:
    commands: CommandList
    restore: bool


@dataclass(frozen=True, slots=True)
class Signal:
    """A point in a queue that can be waited for: InsertFence, or the End of an event query."""

    fence: int | Resource


@dataclass(frozen=True, slots=True)
class Wait:
    """A wait for a fence, for a query's End, or for the last write to a resource."""

    on: int | Resource | None  # None: a fence that the script does not insert
    by_cpu: bool


@dataclass(frozen=True, slots=True)
class PipelinedEvent:
    value: int


@dataclass(frozen=True, slots=True)
class FlushCaches:
    resource: Resource | None  # None: all memory


@dataclass(frozen=True, slots=True)
class BindForDraws:
    """Stream-out targets, or views that a draw's shaders can write."""

    targets: tuple[Resource, ...]
    are_views: bool


@dataclass(frozen=True, slots=True)
class Release:
    resource: Resource


@dataclass(frozen=True, slots=True)
class Marker:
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


@dataclass(slots=True, eq=False)
class Recorded:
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
