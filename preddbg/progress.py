"""The one way that slow work reports how far it has come, and is cancelled: a callback that may raise."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Progress = Callable[[float], None]  # gets 0 to 1, and may raise to cancel

_Item = TypeVar("_Item")
_ITEMS_PER_REPORT = 64


def unwatched(fraction: float) -> None:
    """Take the progress of work that nobody watches."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """Give one stage its share of the whole."""
    return lambda fraction: progress(start + (end - start) * fraction)


def tracked(items: Collection[_Item], progress: Progress) -> Iterator[_Item]:
    """Go through many small items, and report now and then what share of them is done."""
    for count, item in enumerate(items):
        if count % _ITEMS_PER_REPORT == 0:
            progress(count / len(items))
        yield item
