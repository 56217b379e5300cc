"""How a word of memory looks in the grid, and what is said of it underneath."""

from preddbg.analysis.naming.text import Text, say
from preddbg.analysis.run import Analysis
from preddbg.capture.inputs import Disabled, DwordEdit
from preddbg.trace.counters import DumpKind
from preddbg.trace.decisions import Counter, Origin, Word
from preddbg.trace.engines import Writer
from preddbg.trace.trace import Trace
from preddbg.ui.cell_table import Cell
from preddbg.ui.theme import RACE_SHAPE, colours


def word_cell(analysis: Analysis, word: Word, step: int, *, watched: bool) -> Cell:
    c, write = colours(), word.write
    text = "????????" if word.lean is None else f"{word.lean:08x}" + "?" * (word.value is None)
    colour = c.muted if word.lean is None else c.unknown if word.value is None else c.text
    wash = None
    if word.counter:
        side = _side(analysis.trace, word.counter)
        colour = wash = c.begin if _is_begin(analysis.trace, word.counter) else c.end
        if word.lean is None:
            text = "valid" if word.counter.offset_bytes & 4 else f"{_lane(word.counter)} {side}".strip()
    if word.origin is Origin.EDITED:
        text, colour, wash = f"{text}✎", c.edit, c.edit
    elif word.race:
        text, colour = text + RACE_SHAPE, c.race
    is_changed = write is not None and write.step == step and write.writer is not Writer.CPU
    return Cell(
        text + "•" * watched,
        colour,
        mono=True,
        bold=is_changed,
        wash=c.changed if is_changed else wash,
        tip=lambda: word_state(analysis, word),
    )


def edited_cell(edit: DwordEdit | Disabled, word: Word) -> Cell:
    """Memory keeps the captured packet, so this shows what the command processor fetches in its place."""
    captured = "not captured" if word.lean is None else f"captured as {word.lean:08x}"
    text = f"{edit.value:08x}✎" if isinstance(edit, DwordEdit) else "disabled✎"
    tip = f"A what-if edits this packet in submit {edit.submit}. The dword was {captured}"
    return Cell(text, colours().edit, mono=True, wash=colours().edit, tip=lambda: tip)


def word_state(analysis: Analysis, word: Word) -> Text:
    """As in "pVisible+4 = 1 (declared)"."""
    place = analysis.names.address(word.location)
    race = ". A race can leave another value here" if word.race else ""
    if word.counter and word.value is None:
        half = "upper half" if word.counter.offset_bytes & 4 else "lower half"
        name = " ".join(filter(None, (_lane(word.counter), _side(analysis.trace, word.counter))))
        return say(place, f": {half} of the {name} counter, whose number is not known", race)
    if word.lean is None:
        dumped = analysis.trace.memory.snapshots.after_run(word.location)
        later = "" if dumped is None else f". The dump made after the run has {dumped:#x}"
        return say(place, " is unknown at this step", later, race)
    number = str(word.lean) if word.lean < 10 else f"{word.lean:#x} = {word.lean:,}"
    if word.value is None:
        return say(place, f" is in doubt, and leans to {number}", race)
    return say(place, f" = {number} ({word.origin.value})", race)


def _side(trace: Trace, counter: Counter) -> str:
    return "begin" if _is_begin(trace, counter) else "end"


def _is_begin(trace: Trace, counter: Counter) -> bool:
    return counter.dump.step == trace.queries.query_of(counter.dump).begin_step


def _lane(counter: Counter) -> str:
    dump = counter.dump
    return f"DB{counter.offset_bytes // dump.stride_bytes}" if dump.kind is DumpKind.OCCLUSION else ""
