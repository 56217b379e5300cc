"""A script's variables and loop turns, step by step."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from preddbg.capture.script import Iteration, Script
from preddbg.trace.trace import Trace

NO_NUMBER = np.iinfo(np.int64).min
_LARGEST = 1 << 62

Numbers = NDArray[np.int64]
# The way to a place in the script: the line of each call, and minus that of each loop, outermost first.
_Path = tuple[int, ...]


def call_indices(trace: Trace) -> NDArray[np.intp]:
    """For each step, the index of the script's call that made it, or -1."""
    calls, addresses = trace.capture.calls, trace.steps.address_column
    if not calls:
        return np.full(len(addresses), -1)
    starts, ends = np.array([(call.address, call.address + 4 * call.size_dwords) for call in calls]).T
    order = np.argsort(starts)
    found = order[np.searchsorted(starts[order], addresses, "right") - 1]
    return np.where((starts[found] <= addresses) & (addresses < ends[found]), found, -1)


class ScriptColumns:
    """Where the CPU was when it made each step's call. Each column is worked out when it is first needed."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._script = trace.capture.script
        self._loops: dict[_Path, LoopSteps] = {}

    @cached_property
    def variable_names(self) -> list[str]:
        shown = {index for site in self._script.sites for index in site.variables}
        return list(dict.fromkeys(self._script.histories[index].name for index in sorted(shown)))

    def variable(self, name: str) -> Numbers:
        """The innermost variable of this name at each step, or NO_NUMBER where it is none or no number."""
        script = self._script
        histories: list[int] = []  # by site. A caller comes before the sites that it calls
        for site in script.sites:
            outer = -1 if site.caller is None else histories[site.caller]
            histories.append(
                next((each for each in site.variables if script.histories[each].name == name), outer)
            )
        return _values(script, np.array([*histories, -1])[self._sites], self._orders)

    def loop_at(self, step: int) -> "LoopSteps | None":
        """All the steps of the innermost loop that this step's call was made in."""
        site = int(self._sites[step])
        path = self._paths[site][0] if site >= 0 else ()
        while path and path[-1] > 0:
            path = path[:-1]
        if path and path not in self._loops:
            self._loops[path] = self._gather(path)
        return self._loops.get(path)

    def frame_at(self, step: int) -> range:
        """The steps from after one Present to the next."""
        trace = self._trace
        starts = [
            0,
            *(
                start
                for start, before in zip(trace.submit_starts[1:], trace.capture.submits, strict=False)
                if before.drains
            ),
        ]
        index = bisect_right(starts, step)
        return range(starts[index - 1], [*starts, len(trace.steps)][index])

    def _gather(self, path: _Path) -> "LoopSteps":
        depth = sum(line < 0 for line in path)
        outside = [-1 for _ in range(depth)]
        by_site = [turns[:depth] if own[: len(path)] == path else outside for own, turns in self._paths]
        histories = np.array([*by_site, outside])[self._sites]
        steps = np.flatnonzero(histories[:, 0] >= 0)
        orders = self._orders[steps]
        turns = np.column_stack([_values(self._script, each, orders) for each in histories[steps].T])
        return LoopSteps(self._trace, steps, turns, orders=orders, lines=self._lines[steps])

    @cached_property
    def _paths(self) -> list[tuple[_Path, list[int]]]:
        """For each site, its path and the History of the turns of each loop on it."""
        paths: list[tuple[_Path, list[int]]] = []
        for site in self._script.sites:
            path, turns = ((), []) if site.caller is None else paths[site.caller]
            path = (*path, *(-loop.line for loop in site.loops), site.line)
            paths.append((path, [*turns, *(loop.turn for loop in site.loops)]))
        return paths

    @cached_property
    def _calls(self) -> NDArray[np.intp]:
        return call_indices(self._trace)

    @cached_property
    def _orders(self) -> Numbers:
        return np.array([*(call.order for call in self._trace.capture.calls), -1])[self._calls]

    @cached_property
    def _lines(self) -> Numbers:
        return np.array([*(call.line for call in self._trace.capture.calls), -1])[self._calls]

    @cached_property
    def _sites(self) -> Numbers:
        sites = np.array([*self._script.call_sites, -1])
        return sites[np.minimum(self._orders, len(sites) - 1)]


def _values(script: Script, histories: Numbers, orders: Numbers) -> Numbers:
    """Look each order up in its own History, where -1 is none."""
    values = np.full(len(orders), NO_NUMBER)
    rows = np.argsort(histories, kind="stable")
    for group in np.split(rows, np.flatnonzero(np.diff(histories[rows])) + 1) if len(rows) else ():
        if histories[group[0]] >= 0:
            history = script.histories[histories[group[0]]]
            numbers = [min(each, _LARGEST) if isinstance(each, int) else NO_NUMBER for each in history.values]
            values[group] = np.array(numbers)[np.searchsorted(history.orders, orders[group], "right") - 1]
    return values


class LoopSteps:
    """The steps of one loop in all its runs. A depth picks it or one round it, from 0 for the outermost."""

    def __init__(
        self, trace: Trace, steps: Numbers, turns: Numbers, *, orders: Numbers, lines: Numbers
    ) -> None:
        self._trace = trace
        self._steps = steps
        self._turns = turns  # a row for each step, and a column for each depth
        self._orders = orders
        self._lines = lines

    def iterations(self, step: int) -> list[Iteration]:
        return self._trace.capture.script.iterations(int(self._orders[self._row(step)]))[
            : self._turns.shape[1]
        ]

    def choices(self, step: int, depth: int) -> Numbers:
        """The turns in which a loop makes any call, while those round it stay as they are at this step."""
        return np.unique(self._turns[self._sharing(step, range(depth)), depth])

    def value_in(self, step: int, depth: int, turn: int) -> int | str:
        """A loop's variable in one of the `choices`."""
        row = (self._sharing(step, range(depth)) & (self._turns[:, depth] == turn)).argmax()
        return self._trace.capture.script.iterations(int(self._orders[row]))[depth].value

    def turn_with(self, step: int, depth: int, value: str) -> int | None:
        """The first of the `choices` in which a loop's variable reads so."""
        rows = np.flatnonzero(self._sharing(step, range(depth)))
        _, firsts = np.unique(self._turns[rows, depth], return_index=True)
        iterations = map(self._trace.capture.script.iterations, self._orders[rows[firsts]].tolist())
        return next((each[depth].turn for each in iterations if str(each[depth].value) == value), None)

    def turns_of(self, step: int, depth: int, others: Sequence[int]) -> Numbers:
        """The turns that other steps lie in, for those that lie among the `choices`."""
        return self._turns[self._sharing(step, range(depth)) & np.isin(self._steps, others), depth]

    def steps_of_turn(self, step: int) -> range:
        steps = self._steps[self._sharing(step, range(self._turns.shape[1]))]
        return range(steps[0], steps[-1] + 1)

    def step_in(self, step: int, depth: int, turn: int) -> int:
        """The step most like this one in another of the `choices`: on its line, in the same inner turns."""
        row, headers = self._row(step), self._trace.steps.header_column
        rows = np.flatnonzero(self._sharing(step, range(depth)) & (self._turns[:, depth] == turn))
        steps = self._steps[rows]
        is_work = np.isin(steps, self._trace.work.step_column)
        differences = (
            self._lines[rows] != self._lines[row],
            *np.abs(self._turns[rows] - self._turns[row]).T,
            headers[steps] >> 1 != headers[step] >> 1,  # but for the predicate bit
            ~is_work,
        )
        return int(steps[np.lexsort(differences[::-1])[0]])

    def work(self, step: int, depth: int) -> tuple[NDArray[np.intp], Numbers]:
        """The work that stands for each turn of a loop, and the turn of each piece.

        That is the work on this step's line. For a line that makes none, it is all the work in the turn.
        """
        work_steps = self._trace.work.step_column
        is_work = np.isin(self._steps, work_steps)
        on_line = is_work & (self._lines == self._lines[self._row(step)])
        if on_line.any():
            others = [each for each in range(self._turns.shape[1]) if each != depth]
            chosen = on_line & self._sharing(step, others)
        else:
            chosen = is_work & self._sharing(step, range(depth))
        return np.searchsorted(work_steps, self._steps[chosen]), self._turns[chosen, depth]

    def _row(self, step: int) -> int:
        return int(np.searchsorted(self._steps, step))

    def _sharing(self, step: int, depths: Sequence[int]) -> NDArray[np.bool_]:
        """Which rows are in the same turns as this step, at these depths."""
        columns = self._turns[:, list(depths)]
        return np.asarray((columns == columns[self._row(step)]).all(axis=1))
