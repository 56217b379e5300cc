"""The one way that slow work reports how far it has come, and is cancelled: a callback that may raise."""

from collections.abc import Callable

Progress = Callable[[float], None]  # gets 0 to 1, and may raise to cancel


def unwatched(fraction: float) -> None:
    """Take the progress of work that nobody watches."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """Give one stage its share of the whole."""
    return lambda fraction: progress(start + (end - start) * fraction)
