"""Run slow work a slice at a time, for an application that has events to handle in between."""

from collections.abc import Callable, Iterator
from typing import TypeVar, cast

from greenlet import getcurrent, greenlet

from preddbg.progress import Progress

Result = TypeVar("Result")


def in_slices(work: Callable[[Progress], Result], finish: Callable[[Result], object]) -> Iterator[float]:
    """Pause `work` each time that it reports progress, and yield the fraction. Then `finish` gets its result.

    Dropping the iterator cancels the work. `work` must not call into Qt, even through a listener: it runs
    in a greenlet, which moves aside the C stack that Qt holds pointers into. `finish` runs outside it.
    """
    worker = greenlet(work)

    def pause(fraction: float) -> None:
        cast(greenlet, worker.parent).switch(fraction)

    try:
        done = 0.0
        value = worker.switch(pause)
        while not worker.dead:
            done = max(done, value)
            yield done
            worker.parent = getcurrent()
            value = worker.switch()
    finally:
        if not worker.dead:
            worker.parent = getcurrent()
            worker.throw()
    finish(cast(Result, value))
