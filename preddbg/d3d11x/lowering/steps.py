"""A script's calls in the order in which the GPU meets them, with what depends on that order."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum, auto

from msgspec import Struct

from preddbg.d3d11x.operations import (
    CommandList,
    Context,
    Counting,
    Execute,
    Operation,
    Predicate,
    Recorded,
    Resource,
)


class Stage(IntEnum):
    """Where a write that may be unfinished comes from."""

    COMPUTE = auto()
    PIXEL = auto()
    COUNTERS = auto()
    COPY = auto()


@dataclass(frozen=True, slots=True)
class Conflict:
    """A write that nothing orders against a step's read. It becomes a Rival once it has addresses."""

    submit: int  # of the read
    resource: Resource
    offset_bytes: int
    size_bytes: int
    writer: "Step"
    value: int | None
    is_stated: bool
    writer_submit: int | None


class Step(Struct, eq=False):
    """One call in one stream of packets. A command list's steps run each time that it is executed."""

    call: Recorded
    operation: Operation
    predicated: bool = False
    restored: Predicate | None = None  # what ExecuteCommandList leaves set
    waits: frozenset[Stage] = frozenset()  # what hazard tracking waits for, in any run of this step
    counting: Counting | None = None  # what DB_COUNT_CONTROL becomes
    is_fenced: bool = False  # it ends with a fence, since something waits for it
    awaited: "Step | None" = None  # the fenced step that a Wait ends on
    conflicts: list[Conflict] = []
    after_gpu: bool = False  # a release that comes after the CPU has seen every read finish


@dataclass(slots=True)
class Batch:
    """Steps that one queue gets as one submit."""

    queue: Context | None  # a compute context, or None for the graphics queue
    steps: list[Step] = field(default_factory=list)
    drains: bool = False  # it ends a frame, so its results land before the queue goes on


@dataclass(slots=True)
class Timeline:
    """The submits in the order in which the CPU makes their calls, which meets every fence."""

    batches: list[Batch]
    lists: dict[CommandList, list[Step]]  # those that are executed

    def executed(self) -> Iterator[tuple[int, Context | None, Step]]:
        """Yield each run of a step, after the number of its submit and its queue."""
        for submit, batch in enumerate(self.batches):
            for step in batch.steps:
                yield submit, batch.queue, step
                if isinstance(step.operation, Execute):
                    for inner in self.lists[step.operation.commands]:
                        yield submit, batch.queue, inner
