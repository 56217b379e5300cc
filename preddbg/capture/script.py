"""How a script ran: what it left open, what was taken for granted, and where the CPU was at each call.

A call is named by its `Call.order`. Nothing is kept for each call but the index of its Site. Calls share
sites, and a variable keeps only its changes, so 100,000 calls stay small.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

ON = "on"
OFF = "off"
UNSET = "unknown"  # the default of a switch that no guess would be fair to
DEFAULT_SWITCH = "Switches at their defaults"  # the topics of the premises that switches make
GIVEN_SWITCH = "Switches as set"
SWITCH_TOPICS = (DEFAULT_SWITCH, GIVEN_SWITCH)
_MOST_SUBJECTS = 12  # in one sentence


class SwitchKind(StrEnum):
    FLAG = "flag"  # on or off
    NUMBER = "number"
    CHOICE = "choice"  # one of `choices`
    ENTRY = "entry"  # one of `choices`, or several with commas between


class Effect(StrEnum):
    """What a call does whose code the script does not hold."""

    NOTHING = "nothing"
    DRAW = "draw"
    DISPATCH = "dispatch"
    CALLBACK = "callback"  # it runs the function that it is given, at once
    ANYTHING = "anything"


@dataclass(frozen=True, slots=True)
class Switch:
    """Something that the script leaves open and the user can set. Values are text, as `--set` takes them."""

    name: str
    kind: SwitchKind
    line: int  # where it first matters
    default: str
    choices: tuple[str, ...] = ()
    given: str | None = None  # by the user

    @property
    def value(self) -> str:
        return self.default if self.given is None else self.given


@dataclass(frozen=True, slots=True)
class Premise:
    """One thing that was taken for granted, such as "Taken not to be null" of `m_context`."""

    topic: str
    subject: str
    line: int
    from_order: int | None = None  # each call from here on rests on it. None: only those whose Site names it


@dataclass(frozen=True, slots=True)
class History:
    """The values that a variable had, each with the first call that saw it. "?" is an unknown value."""

    name: str
    orders: tuple[int, ...]
    values: tuple[int | str, ...]

    def at(self, order: int) -> int | str:
        return self.values[bisect_right(self.orders, order) - 1]


@dataclass(frozen=True, slots=True)
class Loop:
    line: int
    turn: int  # the History that counts its turns from 0
    counter: int | None = None  # the History of its own variable


@dataclass(frozen=True, slots=True)
class Site:
    """A place in a running function. Its numbers index the tables of the Script."""

    function: str  # empty outside any function
    line: int
    caller: int | None = None
    variables: tuple[int, ...] = ()
    loops: tuple[Loop, ...] = ()  # outermost first
    premises: tuple[int, ...] = ()


class StackFrame(NamedTuple):
    function: str
    line: int
    variables: dict[str, int | str]


class Iteration(NamedTuple):
    line: int  # of the loop
    turn: int  # from 0
    name: str  # of the loop's variable, or "turn" if it has none
    value: int | str

    def __str__(self) -> str:
        return f"{self.name} = {self.value}"


@dataclass(frozen=True, slots=True)
class Script:
    """What running a script found out, besides its calls. It is empty for any other capture."""

    switches: tuple[Switch, ...] = ()
    entry: Switch | None = None  # the functions to run, if the script has no loose calls
    unknown_calls: tuple[Switch, ...] = ()  # each chooses an Effect
    premises: tuple[Premise, ...] = ()
    call_sites: tuple[int, ...] = ()  # by order
    deferred_orders: tuple[int, ...] = ()  # the calls that are recorded into command lists
    sites: tuple[Site, ...] = ()
    histories: tuple[History, ...] = ()

    @property
    def settable(self) -> tuple[Switch, ...]:
        entry = (self.entry,) if self.entry else ()
        return (*entry, *self.switches, *self.unknown_calls)

    @property
    def notable(self) -> tuple[Switch, ...]:
        """Those worth showing: all but the harmless calls, and an entry that has no alternative."""
        return tuple(
            each
            for each in self.settable
            if each.given is not None or (each.default != Effect.NOTHING and len(each.choices) != 1)
        )

    def stack(self, order: int) -> list[StackFrame]:
        """The functions that were running at a call, innermost first."""
        return [
            StackFrame(site.function, site.line, self._values(site, order)) for site in self._sites(order)
        ]

    def variable(self, order: int, name: str) -> int | str | None:
        """The value of the innermost variable of this name at a call, in any function that is running."""
        for site in self._sites(order):
            for index in site.variables:
                if self.histories[index].name == name:
                    return self.histories[index].at(order)
        return None

    def iterations(self, order: int) -> list[Iteration]:
        """The turns of the loops that a call is in, outermost first."""
        found = []
        for site in reversed(list(self._sites(order))):
            for loop in site.loops:
                turns = self.histories[loop.turn]
                counter = turns if loop.counter is None else self.histories[loop.counter]
                found.append(Iteration(loop.line, int(turns.at(order)), counter.name, counter.at(order)))
        return found

    def rests_on(self, order: int) -> list[Premise]:
        """What a call's verdict takes for granted. One in a command list may run after any other."""
        is_deferred = bisect_left(self.deferred_orders, order) < bisect_right(self.deferred_orders, order)
        latest_order = len(self.call_sites) if is_deferred else order
        named = {index for site in self._sites(order) for index in site.premises}
        found = {
            each
            for index, each in enumerate(self.premises)
            if index in named or (each.from_order is not None and each.from_order <= latest_order)
        }
        # Other topics come whole, so that neighbouring verdicts share their sentences.
        topics = {each.topic for each in found}.difference(SWITCH_TOPICS)
        return [each for each in self.premises if each.topic in topics or each in found]

    def _sites(self, order: int) -> Iterator[Site]:
        index = self.call_sites[order] if 0 <= order < len(self.call_sites) else None
        while index is not None:
            yield self.sites[index]
            index = self.sites[index].caller

    def _values(self, site: Site, order: int) -> dict[str, int | str]:
        return {self.histories[index].name: self.histories[index].at(order) for index in site.variables}


def sentences(premises: Iterable[Premise]) -> list[str]:
    """Word premises as one sentence for each topic. Of many subjects, the latest are named."""
    by_topic: dict[str, dict[str, None]] = {}
    for each in premises:
        by_topic.setdefault(each.topic, {})[each.subject] = None
    worded = []
    for topic, subjects in by_topic.items():
        more = len(subjects) - _MOST_SUBJECTS
        rest = f" and {more} more" if more > 0 else ""
        worded.append(f"{topic}: {', '.join(list(subjects)[-_MOST_SUBJECTS:])}{rest}.")
    return worded
