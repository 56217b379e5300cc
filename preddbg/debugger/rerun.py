"""Run a capture again after a change, and carry the user's work over to the new run.

A Debugger holds two runs: the *edited* one, which it shows, and the *unedited* one, which tells what the
what-ifs flipped. With no what-ifs they are one run. A change is made in two steps. One of the `with_`
functions does the slow work and changes nothing, so it can fail or be cancelled. `apply` then takes its
result at once.

What-ifs, breakpoints and notes name packets by address, and two things move packets: a new text or file,
and a what-if of the chip or a switch, which lowers a script again. A `Remap` says where each packet went.

Take a script with the what-if "draw 1 passes 0 samples", and type a new call above that draw. `with_input`
gets the newly compiled capture, and runs it as the unedited run. Its Remap finds that the draw's line, and
so its packet, has moved down. The what-if gets the new address, and the capture runs again with it. `apply`
moves the cursor, breakpoints and notes by the same Remap, so those made during the run are moved too.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from operator import attrgetter

from preddbg.analysis.comparison.changes import Changes, changes
from preddbg.analysis.frames import frame_starts
from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.opening import summary_of
from preddbg.analysis.totals import totals, work_sizes, work_vertices
from preddbg.capture.inputs import Edits, SwitchEdit
from preddbg.capture.model import Capture
from preddbg.capture.saved import Saved
from preddbg.d3d11x.script import compile_script
from preddbg.debugger.places import Cursor, Places
from preddbg.debugger.remap import DumpRemap, Remap, ScriptRemap
from preddbg.debugger.state import State
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.pm4.registers import register_at
from preddbg.progress import Progress, part
from preddbg.trace.trace import Trace

_STEPS_AT_A_TIME = 20_000
_FIRST_COLUMNS = (
    "step_verdicts",
    "work_verdicts",
    "work_races",
    "decision_causes",
    "steps.opcode_column",
    "steps.level_column",
)


@dataclass(frozen=True, slots=True)
class Rerun:
    """A finished change, which `apply` makes."""

    edited: Analysis
    unedited: Trace
    flipped: Changes
    remap: Remap  # from the run that is shown to `edited`


def with_edits(state: State, edits: Edits, progress: Progress, *, rekey: bool = False) -> Rerun:
    """Run the same input with other what-ifs.

    `rekey` says that they name the packets that are shown now. Without it they name the packets of their
    own chip and switches, as those in the undo history do.
    """
    shown = state.trace.capture
    start = 0.5 if state.unedited is None else 0
    unedited = unedited_run(state, part(progress, 0, start))
    if edits.on_lowering == state.saved.edits.on_lowering:
        capture = shown
    elif not edits.on_lowering:
        capture = unedited.capture
    else:
        capture = lowered_for(edits, shown, part(progress, start, start))
    remap = _script_remap(shown, capture)
    edited = _run_edited(capture, remap.edits(edits) if rekey else edits, unedited, part(progress, start, 1))
    return _finished(edited, unedited, remap, progress)


def with_input(state: State, capture: Capture, progress: Progress) -> Rerun:
    """Run a new text or file. The present what-ifs follow their packets into it."""
    edits = state.saved.edits
    middle = 0.5 if edits else 1
    unedited = _run(capture, Edits(), part(progress, 0, middle))
    if edits.on_lowering:
        capture = lowered_for(edits, capture, part(progress, middle, middle))
    remap = _remap(state.trace, capture, unedited, part(progress, middle, middle))
    edited = _run_edited(capture, remap.edits(edits), unedited, part(progress, middle, 1))
    return _finished(edited, unedited, remap, progress)


def with_saved(state: State, capture: Capture, progress: Progress) -> Rerun:
    """Run a capture that holds what-ifs of its own, as a .pdcap does. They replace the present ones."""
    edits = capture.saved.edits
    middle = 0.5 if edits else 1
    unedited = _run_unedited(capture, part(progress, 0, middle))
    edited = _run_edited(capture, edits, unedited, part(progress, middle, 1))
    remap = _remap(state.trace, capture, unedited, part(progress, 1, 1))
    return _finished(edited, unedited, remap, progress)


def with_switches(capture: Capture, records: Sequence[SwitchEdit], progress: Progress) -> Capture:
    """Set switches on a capture that no Debugger holds yet. What is saved with it follows its packets."""
    edits = reduce(Edits.with_record, records, capture.saved.edits)
    lowered = lowered_for(edits, capture, progress)
    remap = _script_remap(capture, lowered)
    return replace(lowered, saved=remap.saved(capture.saved, remap.edits(edits)))


def apply(state: State, rerun: Rerun) -> None:
    """Show the new run. The caller tells the listeners, once its own part of the change is made too."""
    keeps_steps = type(rerun.remap) is Remap and _have_same_steps(state.trace, rerun.edited.trace)

    def follow(cursor: Cursor, places: Places) -> Cursor:
        if keeps_steps or not len(state.trace.steps):
            return cursor
        return rerun.remap.cursor(cursor, state.places, places)

    saved = rerun.remap.saved(state.saved, rerun.edited.trace.capture.saved.edits)
    state.swap(rerun.edited, rerun.unedited, saved, follow)
    state.flipped = rerun.flipped


def unedited_run(state: State, progress: Progress) -> Trace:
    """The run with no what-ifs. For a capture that was opened with some, it is made on first use."""
    if state.unedited is None:
        state.unedited = _run_unedited(state.capture, progress)
    return state.unedited


def carried_over(new: Capture, old: Capture) -> Capture:
    """Give a new reading or lowering of a capture the memory that the user attached to the old one."""
    remap = _script_remap(old, new)
    moved = [(region, remap.memory(region.address)) for region in old.attached]
    kept = [replace(region, address=address) for region, address in moved if address is not None]
    return replace(new, attached=tuple(dict.fromkeys((*new.attached, *kept))))


def prepare(analysis: Analysis, progress: Progress) -> None:
    """Work out what the first view of a run needs, a piece at a time, so that showing it makes no stall."""
    trace = analysis.trace
    _fill_columns(trace, part(progress, 0, 0.2))
    register_at(0, trace.chip.generation)  # reads the table of registers
    for step in range(_STEPS_AT_A_TIME, len(trace.steps), _STEPS_AT_A_TIME):
        progress(0.2 + 0.7 * step / len(trace.steps))
        trace.barren.at(step)
    views: tuple[Callable[[Analysis], object], ...] = (
        work_vertices,
        work_sizes,
        totals,
        attrgetter("trace.steps.submit_column"),
        attrgetter("trace.steps.address_column"),
        frame_starts,
        attrgetter("markers"),
        lambda run: summary_of(run, None),
    )
    for done, view in enumerate(views):
        progress(0.9 + 0.1 * done / len(views))
        view(analysis)
    progress(1)


def _fill_columns(trace: Trace, progress: Progress) -> None:
    for done, column in enumerate(_FIRST_COLUMNS):
        progress(done / len(_FIRST_COLUMNS))
        attrgetter(column)(trace)
    progress(1)


def _run(capture: Capture, edits: Edits, progress: Progress, unedited: Trace | None = None) -> Trace:
    trace = emulate(replace(capture, saved=Saved(edits)), part(progress, 0, 0.98), unedited)
    _fill_columns(trace, part(progress, 0.98, 1))
    return trace


def _run_edited(capture: Capture, edits: Edits, unedited: Trace, progress: Progress) -> Trace:
    if not edits:
        return unedited
    return _run(capture, edits, progress, None if edits.on_lowering else unedited)


def _run_unedited(capture: Capture, progress: Progress) -> Trace:
    """Run a capture without its what-ifs. Under some, a script holds other packets than its own."""
    if capture.saved.edits.on_lowering:
        with suppress(PreddbgError):  # a saved script that no longer compiles still has its packets
            capture = lowered_for(Edits(), capture, part(progress, 0, 0))
    return _run(capture, Edits(), progress)


def lowered_for(edits: Edits, capture: Capture, progress: Progress) -> Capture:
    """Lower a script with the edits' chip and switches. It keeps its own chip, for undoing to go back to."""
    if not capture.source or not capture.is_script:
        return capture
    chip = edits.chip or capture.chip
    lowered = compile_script(capture.source.text, capture.name, chip, progress, switches=edits.switches)
    return carried_over(replace(lowered, chip=capture.chip, foreign=capture.foreign), capture)


def _finished(edited: Trace, unedited: Trace, remap: Remap, progress: Progress) -> Rerun:
    progress(1)
    analysis = Analysis(edited)
    prepare(analysis, part(progress, 1, 1))
    flipped = changes(unedited, edited, part(progress, 1, 1))
    progress(1)  # so that `apply` and the listeners get a slice of their own
    return Rerun(edited=analysis, unedited=unedited, flipped=flipped, remap=remap)


def _remap(shown: Trace, capture: Capture, unedited: Trace, progress: Progress) -> Remap:
    if capture.submits is shown.capture.submits:
        return Remap()
    if capture.is_script and shown.capture.is_script:
        return ScriptRemap(shown.capture, capture)
    return DumpRemap(shown, unedited, progress)


def _script_remap(old: Capture, new: Capture) -> Remap:
    if new is not old and old.is_script and new.is_script:
        return ScriptRemap(old, new)
    return Remap()


def _have_same_steps(old: Trace, new: Trace) -> bool:
    old_visits, new_visits = ([visit.location for visit in each.steps.visits] for each in (old, new))
    return old.steps.headers == new.steps.headers and old_visits == new_visits
