"""A condition in three-valued logic, with a lean and a race."""

from __future__ import annotations

from msgspec import Struct

from preddbg.trace.verdicts import Race


class Truth(Struct, frozen=True, gc=False):
    """A condition in the in-order run. None is unknown."""

    value: bool | None
    lean: bool | None = None  # the value, or what it is if the suspected writers left memory alone
    race: Race | None = None  # set if hardware could find the opposite

    def __or__(self, other: Truth) -> Truth:
        settled = (self.value and self.race is None) or (other.value and other.race is None)
        race = None if settled else self.race or other.race
        return Truth(_either(self.value, other.value), _either(self.lean, other.lean), race)


def _either(left: bool | None, right: bool | None) -> bool | None:
    if left or right:
        return True
    return None if left is None or right is None else False


TRUE = Truth(True, True)
FALSE = Truth(False, False)
UNSURE = Truth(None)
