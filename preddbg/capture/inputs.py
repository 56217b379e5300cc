"""What PM4 does not hold: sample counts and shader results, as captured or as what-if edits.

Work is named by its submit, the address of its packet and its element in a multi-draw. Where one
packet runs several times in a submit, `run` picks one of them, counted from 0; None means each.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar, get_args

from msgspec import Struct, structs

from preddbg.capture.memory import INSERTED
from preddbg.pm4.chips import Chip

MAX_INSERTED_DWORDS = 1 << 14  # in one place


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


class DwordEdit(Struct, frozen=True, gc=False):
    """One dword of a packet, as the command processor fetches it. The header is dword 0."""

    submit: int
    packet: int
    index: int
    value: int

    @property
    def subject(self) -> Hashable:
        return self.submit, self.packet, self.index

    @property
    def address(self) -> int:
        return self.packet + 4 * self.index


class Disabled(Struct, frozen=True, gc=False):
    """A packet that is fetched as a NOP of the same length."""

    submit: int
    packet: int

    @property
    def subject(self) -> Hashable:
        return self.submit, self.packet


class Insertion(Struct, frozen=True, gc=False):
    """Packets that run just before a captured one, or just after it, and in the same COND_EXEC ranges."""

    submit: int
    packet: int
    dwords: tuple[int, ...]
    is_after: bool = False

    @property
    def subject(self) -> Hashable:
        return self.submit, self.packet, self.is_after

    @property
    def address(self) -> int:
        """What names the first of its packets, for as long as it is beside the same packet."""
        slot = self.packet // 4 % 2**30 * 2 + self.is_after
        return INSERTED + 4 * MAX_INSERTED_DWORDS * slot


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
PacketEdit = DwordEdit | Disabled | Insertion
EditRecord = ChipEdit | SwitchEdit | PacketEdit | DrawInput | ShaderWrite | WordEdit | Arrival
OnPacket = DrawInput | ShaderWrite | Arrival  # those with a `submit`, a `packet` and a `run`
NamesPacket = OnPacket | PacketEdit  # those with a `submit` and a `packet`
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

    @property
    def on_packets(self) -> tuple[PacketEdit, ...]:
        return tuple(record for record in self.records if isinstance(record, PacketEdit))

    def with_added(self, added: Iterable[EditRecord]) -> "Edits":
        """Add records, each in place of any like it. An insertion goes on from one in the same place."""
        records = {(type(record), record.subject): record for record in self.records}
        for new in added:
            old = records.pop((type(new), new.subject), None)
            if isinstance(new, Insertion) and isinstance(old, Insertion):
                records[Insertion, new.subject] = structs.replace(new, dwords=old.dwords + new.dwords)
            else:
                records[type(new), new.subject] = new
        return Edits(tuple(records.values()))

    def with_record(self, *new: EditRecord) -> "Edits":
        """Add records, each in place of any of its kind that has the same subject."""
        subjects = {(type(each), each.subject) for each in new}
        return Edits((*(old for old in self.records if (type(old), old.subject) not in subjects), *new))

    def without(self, *unwanted: EditRecord) -> "Edits":
        dropped = set(unwanted)
        return Edits(tuple(record for record in self.records if record not in dropped))
