"""The cells of a query slot or a predicate word, worded so that nothing unknown or assumed reads as fact."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from preddbg.analysis.causes.evidence import hops
from preddbg.analysis.causes.wording import number
from preddbg.analysis.naming.text import Text, say
from preddbg.analysis.run import Analysis
from preddbg.analysis.slots.focus import Subject
from preddbg.trace.cells import Cell, Pair
from preddbg.trace.counters import CounterDump, DumpKind
from preddbg.trace.decisions import Copy, Origin, Word, Write
from preddbg.trace.engines import Writer
from preddbg.trace.queries import END_OFFSETS_BYTES
from preddbg.trace.verdicts import UNKNOWN

ASSUMED = "assumed"  # in place of a DB's share of a total
_LARGEST_DECIMAL = 2**40


class Holds(Enum):
    """What lies in a cell, which decides its colour."""

    UNKNOWN = auto()
    DATA = auto()  # a value that no dump put there, such as the zeroes before a query
    BEGIN = auto()
    END = auto()
    FOREIGN = auto()  # a counter that belongs to another slot


@dataclass(frozen=True, slots=True)
class CellView:
    """One counter or word, ready to be shown."""

    location: int
    size_bytes: int
    holds: Holds
    text: str  # "120", "?", or for a number that was not captured its writer: "query 27, DB3"
    valid: bool | None = None
    changed: bool = False  # by the packet at the cursor
    edited: bool = False  # a what-if
    brief: str = ""  # only where `text` names a writer: the same in less room


@dataclass(frozen=True, slots=True)
class PairView:
    """One DB, or for stream-out the primitives needed or written."""

    lane: int
    name: str
    enabled: bool
    begin: CellView
    end: CellView
    difference: str  # "100", "assumed", "27 + unknown", "?", or "" while there is nothing to subtract
    amount: int = 0  # the known part, for a bar
    exact: bool = False
    assumed: bool = False


@dataclass(frozen=True, slots=True)
class HopView:
    """A word on its way to the condition that reads it."""

    name: Text
    cells: tuple[CellView, ...]  # the low dword first
    origin: Text  # for a copy, what made it from the hop before


def pair_view(analysis: Analysis, subject: Subject, pair: Pair, cursor: int) -> PairView:
    assert subject.kind is not None
    name = _lane_name(subject.kind, pair.lane)
    cells = []
    foreign = is_foreign(subject.location, subject.kind, pair)
    for cell, half, is_others in zip((pair.begin, pair.end), (Holds.BEGIN, Holds.END), foreign, strict=True):
        text, brief = _counter_words(analysis, cell, pair.counted)
        cells.append(
            CellView(
                cell.location,
                size_bytes=8,
                holds=Holds.FOREIGN if is_others else _holds(cell, half),
                text=text,
                valid=None if cell.doubted else cell.valid,
                changed=_is_by(cell.write, cursor) and (pair.enabled or cell.dump is None),
                edited=cell.origin is Origin.EDITED,
                brief=brief,
            )
        )
    begin, end = cells
    if not pair.enabled:
        return PairView(pair.lane, name, False, begin, end, "disabled")
    if pair.begin.doubted or pair.end.doubted or pair.difference is None:
        lacks = subject.workaround or False in (begin.valid, end.valid)
        return PairView(pair.lane, name, True, begin, end, "" if lacks else "?")
    text = f"{pair.difference:,}".replace("-", "−")
    if pair.shared:
        text = ASSUMED if pair.exact else "?"
    elif not pair.exact:
        text = f"{text} + unknown" if pair.difference else "?"
    row = PairView(pair.lane, name, True, begin, end, text)
    return replace(row, amount=abs(pair.difference), exact=pair.exact, assumed=pair.shared)


def is_foreign(slot: int, kind: DumpKind, pair: Pair) -> tuple[bool, bool]:
    """Whether the begin, and whether the end, was dumped for another slot."""
    begin, end = pair.begin.dump, pair.end.dump
    return (
        begin is not None and (begin.location, begin.kind) != (slot, kind),
        end is not None and (end.location, end.kind) != (slot + END_OFFSETS_BYTES[kind], kind),
    )


def query_name(analysis: Analysis, dump: CounterDump) -> str:
    """As in "query 27", after its slot, or the name of a buffer that holds no other."""
    queries, names = analysis.trace.queries, analysis.names
    if queries.is_dummy(dump.step):
        return "dummy dump"
    slot = queries.slot_at(dump.kind, dump.location)
    number = names.slot_number(slot)
    return names.address(slot) if number is None else f"query {number}"


def _lane_name(kind: DumpKind, lane: int) -> str:
    return f"DB{lane}" if kind is DumpKind.OCCLUSION else ("needed", "written")[lane]


def _is_by(write: Write | None, cursor: int) -> bool:
    return write is not None and write.step == cursor and write.writer is not Writer.CPU


def _holds(cell: Cell, half: Holds) -> Holds:
    if cell.dump is None and cell.count is None:
        return Holds.UNKNOWN
    return half if cell.dump or cell.valid else Holds.DATA


def _counter_words(analysis: Analysis, cell: Cell, counted: bool) -> tuple[str, str]:
    """A cell's `text` and `brief`. A dumped counter is a number only if it was counted exactly from zero."""
    if cell.count is not None and not counted:
        text = f"{cell.count:,}" if cell.count < _LARGEST_DECIMAL else f"{cell.count:#x}"
        return (f"{text}?" if cell.doubted else text), ""
    if cell.dump is None:
        return "?", ""
    totals = cell.dump.totals
    is_shared = cell.dump.kind is DumpKind.OCCLUSION and totals.shared
    if totals.resets and not (totals.unknown or totals.race or is_shared):
        return f"{analysis.trace.slots.count_of(cell):,}", ""
    lane = _lane_name(cell.dump.kind, cell.lane)
    return f"{query_name(analysis, cell.dump)}, {lane}", lane


def hop_views(analysis: Analysis, words: tuple[Word, ...], cursor: int) -> tuple[HopView, ...]:
    """The application's word first, then each copy of it."""
    names, paths, views = analysis.names, [hops(word) for word in words], []
    for depth, low in enumerate(paths[0]):
        upper = [path[depth] for path in paths[1:] if depth < len(path)]
        halves = [low, *(word for word in upper if word.location == low.location + 4)]
        origin = _origin(analysis, low)
        is_lowered = analysis.trace.capture.is_script and depth == 0 and len(paths[0]) > 1
        if halves[1:] and not is_lowered and (other := _origin(analysis, halves[1])) != origin:
            origin = say(origin, "; upper half ", other)
        is_scratch = depth == 0 and len(paths[0]) > 1 and len(halves) == 2 and not upper[0].source
        name = say(
            names.memory(low.location), " (scratch)" if is_scratch and not names.symbol(low.location) else ""
        )
        views.append(HopView(name, tuple(_word_cell(word, cursor) for word in halves), origin))
    return tuple(reversed(views))


def _word_cell(word: Word, cursor: int) -> CellView:
    if word.value is None:
        text = "?" if word.lean is None else f"? (last known {number(word.lean)})"
    else:
        text = number(word.value) + (" (assumed)" if word.origin is Origin.ASSUMED else "")
    if word.race:
        others = sorted("?" if other is None else number(other) for other in word.others)
        text += "".join(f" or {other}" for other in others[:3] if other != text)
    holds = Holds.UNKNOWN if word.value is None else Holds.DATA
    edited = word.origin is Origin.EDITED
    return CellView(word.location, 4, holds, text, changed=_is_by(word.write, cursor), edited=edited)


def _verb(word: Word, write: Write) -> str:
    if isinstance(write.content, CounterDump):
        return "a counter dumped"
    if isinstance(write.content, Copy) and write.content.computed:
        return "computed"
    return "copied" if word.source else "written"


def _origin(analysis: Analysis, word: Word) -> Text:
    write, names = word.write, analysis.names
    if write is None or write.writer is Writer.CPU or word.origin.is_dump:
        # Nothing in a script is captured: what it does not declare comes from the lowering.
        captured = "preset by the lowering" if analysis.trace.capture.is_script else Origin.CAPTURED.value
        words = {Origin.EDITED: "set by a what-if", Origin.CAPTURED: captured}
        text = say(words.get(word.origin, word.origin.value))
    else:
        how = "" if word.origin is Origin.WRITTEN else f" ({word.origin.value})"
        maybe = ", if it ran" if write.decision.verdict is UNKNOWN else ""
        text = say(f"{_verb(word, write)} by ", names.actor(write.step), how, maybe)
    if word.doubted is not None and (suspects := [s[-1] for s in analysis.trace.memory.suspected(word) if s]):
        text = say(text, "; ", names.actor(max(suspects)), " may have changed it")
    if word.race and word.hazard and word.hazard.is_about(write):
        text = say(text, ", with no barrier before the read")
    return text
