"""Report how far a script has come. Every long loop here calls `pulse`, which may raise to cancel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import TypeVar

_Item = TypeVar("_Item")
_INTERVAL_SECONDS = 0.005


@dataclass(slots=True)
class _Watch:
    report: Callable[[float], None]
    done: float = 0.0
    due: float = 0.0


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watched(report: Callable[[float], None] | None) -> Iterator[None]:
    token = _watch.set(_Watch(report) if report else None)
    try:
        yield
    finally:
        _watch.reset(token)
    if report:
        report(1.0)


def pulse(done: float = 0.0) -> None:
    """Show a sign of life, and the share of the whole that is done if that is known."""
    if watch := _watch.get():
        watch.done = max(watch.done, done)
        if (now := monotonic()) >= watch.due:
            watch.due = now + _INTERVAL_SECONDS
            watch.report(watch.done)


def paced(items: Iterable[_Item]) -> Iterator[_Item]:
    for count, item in enumerate(items):
        if count % 64 == 63:
            pulse()
        yield item


def stage(items: Sequence[_Item], start: float, end: float) -> Iterator[_Item]:
    """Go through items whose work is the share of the whole from `start` to `end`."""
    for count, item in enumerate(items):
        pulse(start + (end - start) * count / len(items))
        yield item
