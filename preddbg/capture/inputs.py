"""What PM4 does not hold: sample counts and shader results, as captured or as what-if edits.

Work is named by its submit, the address of its packet and its element in a multi-draw. Where one
packet runs several times in a submit, `run` picks one of them, counted from 0; None means each.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar, get_args

from msgspec import Struct

from preddbg.pm4.chips import Chip


class StreamOut(Struct, frozen=True, gc=False):
    """What a draw adds to the counters of one stream."""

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

    @property
    def subject(self) -> Hashable:
        return self.submit, self.packet, self.run, self.element


class ShaderWrite(Struct, frozen=True, gc=False):
    """A store that a piece of work makes if it runs. Work with any such entry stores nothing else."""

    submit: int
    packet: int
    address: int
    size_bytes: int  # 0 states that the work stores nothing
    value: int | None  # little-endian over all the bytes; None if unknown
    run: int | None = None

    @property
    def subject(self) -> Hashable:
        return self.submit, self.packet, self.run, self.address, self.size_bytes


class WordEdit(Struct, frozen=True, gc=False):
    """The word that reads find at an address unless a packet has written it. No shader changes it."""

    address: int
    value: int

    @property
    def subject(self) -> Hashable:
        return self.address


class Arrival(Struct, frozen=True, gc=False):
    """Whether the result had landed when a no-wait SET_PREDICATION read it."""

    submit: int
    packet: int
    arrived: bool
    run: int | None = None

    @property
    def subject(self) -> Hashable:
        return self.submit, self.packet, self.run


class ChipEdit(Struct, frozen=True, gc=False):
    """The chip to run on, in place of the capture's own."""

    chip: Chip

    @property
    def subject(self) -> Hashable:
        return ()


class SwitchEdit(Struct, frozen=True, gc=False):
    """The value of one of a script's switches, which is run again with it."""

    name: str
    value: str

    @property
    def subject(self) -> Hashable:
        return self.name


@dataclass(frozen=True, slots=True)
class Inputs:
    """What the capture itself states about its work."""

    complete: bool = False  # work with no entry adds nothing and stores nothing
    draws: tuple[DrawInput, ...] = ()
    shader_writes: tuple[ShaderWrite, ...] = ()
    is_distrusted: bool = False  # the file says that they are complete, but it has a slip

    def distrusted(self) -> "Inputs":
        """The same inputs, no longer taken to be complete. They are still saved as they were stated."""
        return replace(self, complete=False, is_distrusted=True) if self.complete else self


# The kinds of edit, in the order in which they are listed. Each has a `subject`: what it gives a value to.
EditRecord = ChipEdit | SwitchEdit | DrawInput | ShaderWrite | WordEdit | Arrival
OnPacket = DrawInput | ShaderWrite | Arrival  # those with a `submit`, a `packet` and a `run`
InMemory = ShaderWrite | WordEdit  # those with an `address`

_KINDS = get_args(EditRecord)
Kind = TypeVar("Kind", bound=EditRecord)


@dataclass(frozen=True, slots=True)
class Edits:
    """What-ifs, laid over the inputs. A later record wins, and a DrawInput overrides only what it states."""

    records: tuple[EditRecord, ...] = ()

    def __post_init__(self) -> None:
        # A file lists each kind apart, so only the order within a kind can last.
        by_kind = sorted(self.records, key=lambda record: _KINDS.index(type(record)))
        object.__setattr__(self, "records", tuple(by_kind))

    def __iter__(self) -> Iterator[EditRecord]:
        return iter(self.records)

    def __len__(self) -> int:
        return len(self.records)

    def of(self, kind: type[Kind]) -> tuple[Kind, ...]:
        return tuple(record for record in self.records if isinstance(record, kind))

    @property
    def chip(self) -> Chip | None:
        return next((record.chip for record in reversed(self.of(ChipEdit))), None)

    @property
    def switches(self) -> dict[str, str]:
        return {record.name: record.value for record in self.of(SwitchEdit)}

    @property
    def on_lowering(self) -> "Edits":
        """Those that a script's packets depend on."""
        return Edits((*self.of(ChipEdit), *self.of(SwitchEdit)))

    def with_record(self, *new: EditRecord) -> "Edits":
        """Add records, each in place of any of its kind that has the same subject."""
        subjects = {(type(each), each.subject) for each in new}
        return Edits((*(old for old in self.records if (type(old), old.subject) not in subjects), *new))

    def without(self, *unwanted: EditRecord) -> "Edits":
        return Edits(tuple(record for record in self.records if record not in unwanted))
