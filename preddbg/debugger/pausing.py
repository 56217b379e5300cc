"""Turn a call that reports progress into one that pauses there, so that it can run in slices."""

from collections.abc import Callable, Generator
from typing import TypeVar, cast

from greenlet import getcurrent, greenlet

from preddbg.progress import Progress

Result = TypeVar("Result")


def pausing(work: Callable[[Progress], Result]) -> Generator[float, None, Result]:
    """Yield each fraction that `work` reports, and return its result. Dropping the generator cancels it."""
    worker = greenlet(work)

    def pause(fraction: float) -> None:
        cast(greenlet, getcurrent().parent).switch(fraction)

    try:
        value = worker.switch(pause)
        while not worker.dead:
            yield value
            worker.parent = getcurrent()
            value = worker.switch()
    finally:
        if not worker.dead:
            worker.parent = getcurrent()
            worker.throw()
    return cast(Result, value)
