"""What another program put in a capture file. It is never interpreted, and saving writes it back."""

from collections.abc import Hashable
from dataclasses import dataclass

from msgspec import Struct


class ForeignKey(Struct, frozen=True):
    """A key of capture.json that the format does not have."""

    owner: tuple[Hashable, ...]  # the way to the object that holds it: keys, and what each list entry names
    name: str
    json: bytes  # its value, as it was written


@dataclass(frozen=True, slots=True)
class NearMiss:
    """A foreign key that was probably meant as one of the format's."""

    path: str  # of the first that is like this: "inputs.draws[3].sample"
    meant: str
    count: int = 1


@dataclass(frozen=True, slots=True)
class Foreign:
    """The keys and files of a capture that preddbg does not know."""

    keys: tuple[ForeignKey, ...] = ()
    near_misses: tuple[NearMiss, ...] = ()
    files: tuple[tuple[str, bytes], ...] = ()  # by name
    left_behind: tuple[str, ...] = ()  # files of the zip that cannot be carried, such as encrypted ones
