"""The Capture: what every input becomes, and all that the emulator reads."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

from preddbg.capture.clues import Clue
from preddbg.capture.foreign import Foreign
from preddbg.capture.inputs import Inputs
from preddbg.capture.memory import Region
from preddbg.capture.saved import Saved
from preddbg.capture.script import Script
from preddbg.capture.source import Call, Label, Source, Symbol, WorkKind
from preddbg.pm4.chips import Chip


class Level(IntEnum):
    RING = 0
    IB1 = 1
    IB2 = 2

    @property
    def label(self) -> str:
        return self.name.lower()


class Queue(StrEnum):
    GFX = "gfx"
    COMPUTE = "compute"
    CONSTANT = "constant"  # the constant engine's stream


@dataclass(frozen=True, slots=True)
class Buffer:
    """Packets that a submit runs. Their dwords lie in memory. Below the ring it gets an implied call."""

    address: int
    size_dwords: int
    level: Level = Level.IB1
    vmid: int = 0
    flags: int = 0  # AMDGPU_IB_FLAG_*
    name: str = ""
    level_known: bool = True  # a lone buffer may be at any level
    size_stated: bool = True  # False for a paste, whose end may cut a packet with no fault in the stream
    after_gap: bool = False  # an unknown number of dwords is missing just before it


@dataclass(frozen=True, slots=True)
class Submit:
    """Buffers that run in order. If it `drains`, their results land before the next on its queue starts."""

    buffers: tuple[Buffer, ...]
    memory: tuple[Region, ...] = ()  # a later region lies over an earlier one
    queue: Queue = Queue.GFX
    queue_known: bool = True
    fragment: bool = False  # its start is not shown, so packets that we cannot see came just before it
    mapped: tuple[tuple[int, int], ...] | None = None  # the full buffer list: (address, size in bytes)
    unfinished: bool = False  # it was sent to the GPU, and was not seen to finish
    ring: int = 0  # tells apart the queues of one kind, such as a console's compute queues
    drains: bool = True  # False for a script's submit that ends only to give another queue its turn


@dataclass(frozen=True, slots=True)
class Ring:
    """A real ring. Memory holds it twice in a row, so a ring-level Buffer can run across the wrap."""

    address: int
    size_dwords: int
    read_pointer: int | None = None  # dword indices
    write_pointer: int | None = None


@dataclass(frozen=True, slots=True)
class PacketAddress:
    submit: int
    address: int


@dataclass(frozen=True, slots=True)
class RegisterHint:
    """The first register of a SET_*_REG whose offset dword is unknown but which the dump names."""

    submit: int
    packet: int
    register: int  # byte address


@dataclass(frozen=True, slots=True)
class Report:
    """Short sentences from the reader, shown after opening."""

    read: tuple[str, ...] = ()
    guessed: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Capture:
    chip: Chip
    submits: tuple[Submit, ...]
    name: str = ""  # the file's name, never its folder
    format: str = "capture"  # the reader's name, as `--format` takes it
    about: str = ""
    driver: str = ""
    inputs: Inputs = field(default_factory=Inputs)
    attached: tuple[Region, ...] = ()  # by the user; starting contents lie over the first submit's memory
    ring: Ring | None = None
    stopped_at: PacketAddress | None = None  # the last packet that the GPU is known to have reached
    clues: tuple[Clue, ...] = ()  # to where it stopped; if there are any, they speak for `stopped_at`
    page_fault: int | None = None  # the address of the page
    overwritten: tuple[PacketAddress, ...] = ()  # where an IB was cleared or reused before it was dumped
    source: Source | None = None
    calls: tuple[Call, ...] = ()
    script: Script = field(default_factory=Script)
    symbols: tuple[Symbol, ...] = ()
    labels: tuple[Label, ...] = ()
    register_hints: tuple[RegisterHint, ...] = ()
    omissions: tuple[PacketAddress, ...] = ()  # where unknown dwords start that hold no SET_PREDICATION
    assumes: tuple[str, ...] = ()  # sentences for every conditional verdict
    report: Report = field(default_factory=Report)
    saved: Saved = field(default_factory=Saved)
    foreign: Foreign = field(default_factory=Foreign)

    @property
    def memory_notes(self) -> tuple[str, ...]:
        """How each attached file was read."""
        return tuple(region.note for region in self.attached if region.note)

    @property
    def is_script(self) -> bool:
        return self.source is not None and self.source.is_script

    def out_of_reach(self, kind: WorkKind) -> list[range]:
        """The addresses that no draw, or no dispatch, writes unless it is stated to."""

        def can_write(symbol: Symbol) -> bool:
            if kind is WorkKind.DISPATCH:
                return symbol.dispatches_write
            return not self.is_script if symbol.draws_write is None else symbol.draws_write

        return [
            range(each.address, each.address + each.extent_bytes)
            for each in self.symbols
            if not can_write(each)
        ]
