"""Runs a capture again after a change, in slices. The state changes only once every run has ended."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter

from preddbg.analysis.comparison.changes import changes
from preddbg.capture.inputs import Edits
from preddbg.capture.model import Capture
from preddbg.capture.saved import Saved
from preddbg.d3d11x.script import compile_script
from preddbg.debugger.moves import DumpMoves, Moves, ScriptMoves
from preddbg.debugger.pausing import pausing
from preddbg.debugger.places import Cursor, Places
from preddbg.debugger.state import State, Task
from preddbg.emulator.run import Run
from preddbg.errors import PreddbgError
from preddbg.pm4.chips import Chip
from preddbg.pm4.registers import register_at
from preddbg.trace.trace import Trace

Running = Generator[float, None, Trace]


def running(capture: Capture, edits: Edits, start: float = 0, end: float = 1) -> Running:
    run = Run(replace(capture, saved=Saved(edits)))
    done = 0.0
    for fraction in run:
        done = max(done, fraction)
        yield start + (end - start) * done
    yield from indexing(run.trace, end)
    return run.trace


def indexing(trace: Trace, fraction: float) -> Task:
    """Fill the columns that every view starts from one at a time, and not all in one stall."""
    for column in (
        "step_verdicts",
        "work_verdicts",
        "work_races",
        "decision_causes",
        "steps.opcode_column",
        "steps.level_column",
    ):
        attrgetter(column)(trace)
        yield fraction
    register_at(0, trace.chip.generation)  # reads the table of registers
    yield fraction


def compiling(text: str, name: str, chip: Chip | None) -> Generator[float, None, Capture]:
    return pausing(partial(compile_script, text, name, chip))


def for_chip(capture: Capture, chip: Chip) -> Generator[float, None, Capture]:
    """Lower a script for a chip. The capture keeps its own chip, which undoing the edit goes back to."""
    if not capture.source or not capture.source.is_script:
        return capture
    compiled = yield from compiling(capture.source.text, capture.name, chip)
    return with_attached(replace(compiled, chip=capture.chip, foreign=capture.foreign), capture)


def with_attached(new: Capture, old: Capture) -> Capture:
    """Carry attached memory over to a new reading of a capture."""
    moves = _script_moves(old, new)
    moved = [(region, moves.memory(region.address)) for region in old.attached]
    kept = [replace(region, address=address) for region, address in moved if address is not None]
    return replace(new, attached=tuple(dict.fromkeys((*new.attached, *kept))))


def unedited_run(state: State, end: float = 1) -> Running:
    if state.unedited is None:
        base = state.trace.capture
        if state.saved.edits.chip:
            with suppress(PreddbgError):  # a saved script that no longer compiles still has its packets
                base = yield from for_chip(base, base.chip)
        state.unedited = yield from running(base, Edits(), 0, end)
    return state.unedited


def with_edits(state: State, edits: Edits, *, rekey: bool = False) -> Task:
    """`rekey` says that the edits name the packets of the present chip, and not those of their own."""
    old, start = state.trace.capture, 0.5 if state.unedited is None else 0
    unedited = yield from unedited_run(state, start)
    capture = old
    if edits.chip != state.saved.edits.chip:
        capture = (yield from for_chip(old, edits.chip)) if edits.chip else unedited.capture
    moves = Moves() if capture is old else _script_moves(old, capture)
    edits = moves.edits(edits) if rekey else edits
    trace = (yield from running(capture, edits, start)) if edits else unedited
    yield from _swap(state, trace, unedited, moves, edits)


def with_capture(state: State, base: Capture, edits: Edits | None = None) -> Task:
    """Take a new unedited capture. Without `edits` of its own, the present ones follow their packets."""
    old, wanted = state.trace, state.saved.edits if edits is None else edits
    if edits and edits.chip:
        capture, base = base, (yield from for_chip(base, base.chip))
    else:
        capture = (yield from for_chip(base, wanted.chip)) if wanted.chip else base
    unedited = yield from running(base, Edits(), 0, 0.5 if wanted else 1)
    if capture.submits is old.capture.submits:
        moves = Moves()
    elif capture.is_script and old.capture.is_script:
        moves = ScriptMoves(old.capture, capture)
    else:
        moves = DumpMoves(old, unedited)
    edits = moves.edits(wanted) if edits is None else edits
    trace = (yield from running(capture, edits, 0.5)) if edits else unedited
    yield from _swap(state, trace, unedited, moves, edits)


def _script_moves(old: Capture, new: Capture) -> Moves:
    return ScriptMoves(old, new) if old.is_script and new.is_script else Moves()


def _swap(state: State, trace: Trace, unedited: Trace, moves: Moves, edits: Edits) -> Task:
    flipped = changes(unedited, trace)
    yield 1
    old, new = state.trace.steps, trace.steps
    same_steps = (
        type(moves) is Moves
        and old.headers == new.headers
        and [visit.location for visit in old.visits] == [visit.location for visit in new.visits]
    )

    def follow(cursor: Cursor, places: Places) -> Cursor:
        return cursor if same_steps or not len(old) else moves.cursor(cursor, state.places, places)

    state.swap(trace, unedited, moves.saved(state.saved, edits), follow)
    state.flipped = flipped
