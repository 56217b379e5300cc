"""Caches of what is worked out from a run. They keep its Trace alive until they are emptied."""

from collections.abc import Callable
from functools import lru_cache
from typing import ParamSpec, TypeVar, cast

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_emptiers: list[Callable[[], None]] = []


def run_cache(size: int) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """An `lru_cache` for a function that takes a Trace or a part of one."""

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        cached = lru_cache(size)(function)
        _emptiers.append(cached.cache_clear)
        return cast(Callable[_Arguments, _Result], cached)

    return decorate


def empty_run_caches() -> None:
    for empty in _emptiers:
        empty()
