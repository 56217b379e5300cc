"""The cells of a query slot or a predicate word, worded so that nothing unknown or assumed reads as fact."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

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
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import UNKNOWN

ASSUMED = "≈"  # before a DB's assumed share of a total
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
    text: str  # "120", "n + 27", "?"
    valid: bool | None = None
    changed: bool = False  # by the packet at the cursor
    edited: bool = False  # a what-if
    letter: str = ""  # in `text`, it stands for a running total that the capture lacks
    assumed: bool = False  # `text` holds a DB's assumed share of a total


@dataclass(frozen=True, slots=True)
class PairView:
    """One DB, or for stream-out the primitives needed or written."""

    lane: int
    name: str
    enabled: bool
    begin: CellView
    end: CellView
    difference: str  # "100", "≈27", "27 + unknown", "?", or "" while there is nothing to subtract
    amount: int = 0  # the known part, for a bar
    exact: bool = False
    assumed: bool = False


@dataclass(frozen=True, slots=True)
class HopView:
    """A word on its way to the condition that reads it."""

    name: Text
    cells: tuple[CellView, ...]  # the low dword first
    origin: Text  # for a copy, what made it from the hop before


def pair_view(trace: Trace, subject: Subject, pair: Pair, cursor: int) -> PairView:
    is_occlusion = subject.kind is DumpKind.OCCLUSION
    name = f"DB{pair.lane}" if is_occlusion else ("needed", "written")[pair.lane]
    begin_shown, end_shown = _counters(trace, pair)
    begin, end = (
        CellView(
            cell.location,
            size_bytes=8,
            holds=_holds(subject, cell, half),
            text=shown.text,
            valid=None if cell.doubted else cell.valid,
            changed=_is_by(cell.write, cursor) and (pair.enabled or cell.dump is None),
            edited=cell.origin is Origin.EDITED,
            letter=shown.letter,
            assumed=shown.assumed,
        )
        for cell, half, shown in ((pair.begin, Holds.BEGIN, begin_shown), (pair.end, Holds.END, end_shown))
    )
    if not pair.enabled:
        return PairView(pair.lane, name, False, begin, end, "disabled")
    if pair.begin.doubted or pair.end.doubted or pair.difference is None:
        lacks = subject.workaround or False in (begin.valid, end.valid)
        return PairView(pair.lane, name, True, begin, end, "" if lacks else "?")
    known = (ASSUMED if pair.shared else "") + f"{pair.difference:,}".replace("-", "−")
    inexact = f"{known} + unknown" if pair.difference else "?"
    row = PairView(pair.lane, name, True, begin, end, known if pair.exact else inexact)
    return replace(row, amount=abs(pair.difference), exact=pair.exact, assumed=pair.shared)


def _is_by(write: Write | None, cursor: int) -> bool:
    return write is not None and write.step == cursor and write.writer is not Writer.CPU


def _holds(subject: Subject, cell: Cell, half: Holds) -> Holds:
    if cell.dump is None and cell.count is None:
        return Holds.UNKNOWN
    if cell.dump is None:
        return half if cell.valid else Holds.DATA
    assert subject.kind is not None
    start = subject.location + (END_OFFSETS_BYTES[subject.kind] if half is Holds.END else 0)
    return half if (cell.dump.location, cell.dump.kind) == (start, subject.kind) else Holds.FOREIGN


class _Shown(NamedTuple):
    """How a counter is written in its cell. The fields are as in CellView."""

    text: str
    letter: str = ""
    assumed: bool = False


def _counters(trace: Trace, pair: Pair) -> tuple[_Shown, _Shown]:
    """Where the number in memory is not known, the begin is "n", and the end is n plus what was counted."""
    begin = _number(trace, pair.begin, pair.counted) or _Shown("n", letter="n")
    if end := _number(trace, pair.end, pair.counted):
        return begin, end
    if not pair.counted or pair.difference is None:
        return begin, _Shown("m", letter="m")
    text = begin.text
    sign = "−" if pair.difference < 0 else "+"
    if pair.difference or pair.shared:
        text += f" {sign} {ASSUMED if pair.shared else ''}{abs(pair.difference):,}"
    if not pair.exact:
        text += f" {sign} ?"
    return begin, _Shown(text, begin.letter, assumed=begin.assumed or pair.shared)


def _number(trace: Trace, cell: Cell, counted: bool) -> _Shown | None:
    """None for a dumped counter whose starting value is not known."""
    if cell.count is not None and not counted:
        text = f"{cell.count:,}" if cell.count < _LARGEST_DECIMAL else f"{cell.count:#x}"
        return _Shown(f"{text}?" if cell.doubted else text)
    if cell.dump is None:
        return _Shown("?")
    totals = cell.dump.totals
    if not totals.resets or totals.unknown or totals.race:
        return None
    text = f"{ASSUMED if totals.shared else ''}{trace.slots.count_of(cell):,}"
    return _Shown(text, assumed=bool(totals.shared))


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
