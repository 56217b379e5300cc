"""What PM4 does not hold: sample counts and shader results, as captured or as what-if edits.

Work is named by its submit, the address of its packet and its element in a multi-draw. Where one
packet runs several times in a submit, `run` picks one of them, counted from 0; None means each.
"""

from dataclasses import dataclass

from msgspec import Struct

from preddbg.pm4.chips import Chip


class StreamOut(Struct, frozen=True, gc=False):
    stream: int
    written: int  # primitives
    needed: int


class DrawInput(Struct, frozen=True, gc=False):
    """What a draw adds to the counters if it runs."""

    submit: int
    packet: int
    element: int = 0
    run: int | None = None
    samples: int | None = None  # the total over all DBs
    samples_per_db: tuple[int, ...] | None = None  # by DB number; where given, `samples` is its sum
    streamout: tuple[StreamOut, ...] | None = None  # streams left out get nothing; None is not stated


class ShaderWrite(Struct, frozen=True, gc=False):
    """A store that a piece of work makes if it runs. Work with any such entry stores nothing else."""

    submit: int
    packet: int
    address: int
    size_bytes: int  # 0 states that the work stores nothing
    value: int | None  # little-endian over all the bytes; None if unknown
    run: int | None = None


class WordEdit(Struct, frozen=True, gc=False):
    """The word that reads find at an address unless a packet has written it. No shader changes it."""

    address: int
    value: int


class Arrival(Struct, frozen=True, gc=False):
    """Whether the result had landed when a no-wait SET_PREDICATION read it."""

    submit: int
    packet: int
    arrived: bool
    run: int | None = None


@dataclass(frozen=True, slots=True)
class Inputs:
    complete: bool = False  # work with no entry adds nothing and stores nothing
    draws: tuple[DrawInput, ...] = ()
    shader_writes: tuple[ShaderWrite, ...] = ()


@dataclass(frozen=True, slots=True)
class Edits:
    """What-ifs, laid over the inputs. A later entry wins, and a DrawInput overrides only what it states."""

    draws: tuple[DrawInput, ...] = ()
    shader_writes: tuple[ShaderWrite, ...] = ()
    words: tuple[WordEdit, ...] = ()
    arrivals: tuple[Arrival, ...] = ()
    chip: Chip | None = None

    def __bool__(self) -> bool:
        return bool(self.draws or self.shader_writes or self.words or self.arrivals or self.chip)
