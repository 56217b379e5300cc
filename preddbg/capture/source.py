"""What ties packets to the user's own words: source text, API calls, buffer names and labels."""

from dataclasses import dataclass
from enum import StrEnum

from msgspec import Struct

from preddbg.plain_text import with_line_feeds


class WorkKind(StrEnum):
    DRAW = "draw"
    DISPATCH = "dispatch"
    COPY = "copy"
    UPDATE = "update"
    CLEAR = "clear"
    GENERATE = "generate"
    RESOLVE = "resolve"


@dataclass(frozen=True, slots=True)
class Source:
    """The text that a capture was read from, which Region.lines points into. Of a log, only the dump."""

    text: str
    is_script: bool = False
    draft: str | None = None  # a later text of the script that has not run, as when it has an error

    @property
    def code(self) -> str:
        """The text with line feeds alone. A script's `text` keeps the line ends that it was written with."""
        return with_line_feeds(self.text)


@dataclass(frozen=True, slots=True)
class Symbol:
    """A name for a range of memory, such as a script's buffer or command list."""

    name: str
    address: int
    extent_bytes: int  # the addresses that are shown under this name
    size_bytes: int | None = None  # the size that the user declared
    # Whether work whose writes are not stated can write here. `Capture.out_of_reach` reads these.
    dispatches_write: bool = True
    draws_write: bool | None = None  # None: any draw can, except in a script


class Access(StrEnum):
    PREDICATE = "predicate"
    QUERY = "query"
    READ = "read"
    WRITE = "write"
    RELEASE = "release"


@dataclass(frozen=True, slots=True)
class BufferUse:
    name: str  # a Symbol's
    access: Access
    offset_bytes: int = 0
    size_bytes: int | None = None


@dataclass(frozen=True, slots=True)
class Rival:
    """A write, by another queue or by the CPU, that no fence orders against a packet's read."""

    submit: int  # of the read
    packet: int
    address: int  # of the range that is read
    size_bytes: int
    writer: int  # the address of the Call that writes
    value: int | None = None  # the word that it writes, if that is known
    is_stated: bool = True  # False for work that may write here only because its writes are not stated
    writer_submit: int | None = None  # set if it is listed before the read, yet may land after it


class Call(Struct, frozen=True, gc=False):
    """One API call of a script, and the run of packets that it became."""

    address: int  # of its NOP marker
    size_dwords: int
    line: int
    name: str  # "SetPredicationFromQuery"
    text: str  # the whole call on one line, as the user wrote it
    order: int = 0  # its place among all calls as the CPU makes them, deferred contexts included
    kind: WorkKind | None = None  # set if the call is predicable work
    work_address: int | None = None  # the one packet that stands for that work
    buffers: tuple[BufferUse, ...] = ()
    flags: tuple[str, ...] = ()  # in short form, for explanations: "SKIP_IF_VISIBLE"
    modelled: bool = True
    assumes: tuple[str, ...] = ()  # sentences for each verdict that a predicate set by this call governs
    unknown_because: str = ""  # why the predicate that this call sets cannot be known, as a clause
    ring_because: str = ""  # why its command list is called from the ring: "uses SetPredicationBuffer"
    inserted_waits: int = 0  # by hazard tracking
    inserted_flushes: int = 0
    submit: int = 0  # the first that runs it
    rivals: tuple[Rival, ...] = ()
    after_gpu: bool = False  # the CPU has seen the GPU finish each earlier read of what this releases


class LabelKind(StrEnum):
    PUSH = "push"
    POP = "pop"
    SET = "set"
    BAD_ADDRESS = "bad_address"  # the driver marked an address in this packet invalid or freed


@dataclass(frozen=True, slots=True)
class Label:
    """Text on a packet that is not in its dwords: a script's marker or a driver's annotation."""

    submit: int
    address: int
    kind: LabelKind
    text: str = ""
