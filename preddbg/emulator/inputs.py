"""Finds the inputs and what-ifs that are stated for a packet."""

import dataclasses
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from preddbg.capture.inputs import Arrival, DrawInput, OnPacket, ShaderWrite
from preddbg.capture.model import Capture
from preddbg.capture.source import Rival

# Each entry is paired with whether it is a what-if.
Entry = tuple[DrawInput | ShaderWrite | Arrival, bool]


@dataclass(slots=True)
class Statements:
    """All that is stated for one run of one packet."""

    draws: dict[int, DrawInput] = field(default_factory=dict)  # by element
    writes: list[tuple[ShaderWrite, bool]] = field(default_factory=list)
    edited_elements: set[int] = field(default_factory=set)
    arrived: bool | None = None


class SubmitInputs(NamedTuple):
    """One submit's entries, by their packets' addresses."""

    simple: dict[int, DrawInput]  # nearly all are one draw's counts, which need no merging
    packets: dict[int, dict[int | None, list[Entry]]]  # the rest, by run as well
    runs: Counter[int]  # how often each of those has run so far


class Stated:
    """Hands out a capture's inputs and what-ifs, for the submit that is running."""

    def __init__(self, capture: Capture) -> None:
        inputs, edits = capture.inputs, capture.saved.edits
        self._draws: defaultdict[int, list[DrawInput]] = defaultdict(list)
        for submit, draws in groupby(inputs.draws, attrgetter("submit")):
            self._draws[submit].extend(draws)
        self._others: defaultdict[int, list[Entry]] = defaultdict(list)
        self._add(inputs.shader_writes, edited=False)
        self._add(tuple(each for each in edits if isinstance(each, OnPacket)), edited=True)
        self.simple, self.packets, self._runs = SubmitInputs({}, {}, Counter())
        self.kinds = {call.work_address: call.kind for call in capture.calls if call.kind}
        self.rivals: defaultdict[tuple[int, int], list[Rival]] = defaultdict(list)  # by submit and packet
        edited = {write.address for write in edits.of(ShaderWrite)}
        for rival in (rival for call in capture.calls for rival in call.rivals):
            # A what-if may have changed the value that the lowering found.
            now = dataclasses.replace(rival, value=None) if rival.address in edited else rival
            self.rivals[rival.submit, rival.packet].append(now)
        self.omissions = {(omission.submit, omission.address) for omission in capture.omissions}
        self.register_hints = {(hint.submit, hint.packet): hint.register for hint in capture.register_hints}

    def _add(self, entries: tuple[DrawInput | ShaderWrite | Arrival, ...], edited: bool) -> None:
        for entry in entries:
            self._others[entry.submit].append((entry, edited))

    def of_submit(self, submit: int) -> SubmitInputs:
        """Call once for each submit."""
        draws, others = self._draws.pop(submit, []), self._others.pop(submit, [])
        found = SubmitInputs({draw.packet: draw for draw in draws}, {}, Counter())
        mixed = {entry.packet for entry, _ in others}
        mixed.update([draw.packet for draw in draws if draw.element or draw.run is not None])
        if len(found.simple) < len(draws):
            mixed.update(draw.packet for draw in draws if found.simple[draw.packet] is not draw)
        for entry in [*((draw, False) for draw in (draws if mixed else ()) if draw.packet in mixed), *others]:
            found.simple.pop(entry[0].packet, None)
            found.packets.setdefault(entry[0].packet, {}).setdefault(entry[0].run, []).append(entry)
        return found

    def use(self, inputs: SubmitInputs) -> None:
        self.simple, self.packets, self._runs = inputs

    def take(self, address: int) -> Statements | None:
        """Call once for each run of a packet that is not in `simple`, skipped or not."""
        by_run = self.packets.get(address)
        if by_run is None:
            return None
        entries = by_run.get(None, [])
        if len(by_run) > 1 or not entries:
            entries = sorted(entries + by_run.get(self._runs[address], []), key=lambda entry: entry[1])
            self._runs[address] += 1
        found = Statements()
        for entry, edited in entries:
            if isinstance(entry, DrawInput):
                found.draws[entry.element] = _over(found.draws.get(entry.element), entry)
                if edited:
                    found.edited_elements.add(entry.element)
            elif isinstance(entry, ShaderWrite):
                found.writes.append((entry, edited))
                if edited:
                    found.edited_elements.add(0)
            else:
                found.arrived = entry.arrived
        return found


def _over(old: DrawInput | None, new: DrawInput) -> DrawInput:
    if old is None:
        return new
    if new.samples is None and new.samples_per_db is None:
        new = replace(new, samples=old.samples, samples_per_db=old.samples_per_db)
    return new if new.streamout is not None else replace(new, streamout=old.streamout)
