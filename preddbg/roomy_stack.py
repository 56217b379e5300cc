"""Spare a long computation the cost of growing Python's stack again and again.

CPython keeps its frames in blocks of 16 KB, and gives a block back to the system as soon as its last frame
returns. A hot loop whose calls happen to cross the end of a block then maps and unmaps one for each call,
which makes a script take half as long again. A frame that asks for much room gets a block of twice that,
and all that it calls fits in the rest.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

_ROOM_SLOTS = 1 << 15
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def with_roomy_stack(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return function(*args, **kwargs)

    call.__code__ = call.__code__.replace(co_stacksize=_ROOM_SLOTS)
    return wraps(function)(call)
