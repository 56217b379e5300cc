"""The result of shrinking. Neither of its forms is handed over before it has been opened and run again."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from preddbg.analysis.causes.why import sentence_for
from preddbg.analysis.rules.findings import Finding
from preddbg.analysis.run import Analysis
from preddbg.capture.model import Capture
from preddbg.debugger.as_text import run_as_text
from preddbg.debugger.disk import SUFFIX, check_destination, check_takes_annotated_hex, refuse_inputs
from preddbg.debugger.places import Cursor, Places
from preddbg.debugger.shrinking.goals import FindingGoal, Goal, WorkGoal
from preddbg.debugger.shrinking.search import Search, Shown, shown_in
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from preddbg.formats.atomic import write_atomically
from preddbg.formats.load import read_text
from preddbg.formats.native.reader import read_members
from preddbg.formats.native.writer import members_of, write_pdcap
from preddbg.plain_text import counted
from preddbg.progress import Progress, part, unwatched

TEXT_SUFFIXES = (".hex", ".txt")


class Reproducer:
    """The few packets that still show one verdict or finding, as a capture and as text."""

    def __init__(self, goal: Goal, shown: Shown, *, notes: list[str], inputs: Collection[Path]) -> None:
        self._goal = goal
        self._shown = shown
        self._inputs = inputs
        self.notes = tuple(notes)  # sentences on where it falls short

    @property
    def capture(self) -> Capture:
        return self._shown.analysis.trace.capture

    @property
    def packet_count(self) -> int:
        return self._shown.analysis.trace.packet_count

    @property
    def size_bytes(self) -> int:
        """Of its packets and its memory."""
        return sum(len(region.data) for submit in self.capture.submits for region in submit.memory)

    @property
    def number(self) -> int | None:
        """The chosen work's number in the result, or None for a finding."""
        answer = self._shown.answer
        return None if isinstance(answer, Finding) else answer + 1

    @property
    def shows(self) -> str:
        """The verdict or the finding, in the result's own steps and numbers."""
        analysis, answer = self._shown.analysis, self._shown.answer
        if isinstance(answer, Finding):
            return f"{answer.id} at step {answer.step}: {answer.message}"
        return f"{analysis.names.work(answer).words.capitalize()}. {sentence_for(analysis, answer)}"

    @cached_property
    def text(self) -> str:
        """Annotated hex, to paste into a bug report."""
        text = run_as_text(self._shown.analysis, [self.shows, *self.notes])
        reopened = Analysis(emulate(read_text(text, "reproducer")))
        # Text leaves out addresses that are not known, so the packet is found by its step.
        if self._goal.shown_by(reopened, _step_of(self._shown), strict=self._shown.is_strict) is None:
            raise PreddbgError(f"the reproducer loses its answer as text. Save it as a {SUFFIX} file")
        return text

    def save(self, path: Path | str) -> None:
        """Write a .pdcap, or text if the name ends in .hex or .txt. It replaces only a file of that kind."""
        path = Path(path)
        check_output(path, self._inputs)
        if path.suffix.lower() in TEXT_SUFFIXES:
            write_atomically(path, self.text.encode())
        else:
            write_pdcap(self.capture, path)


def check_output(path: Path, inputs: Collection[Path]) -> None:
    """Raise unless a reproducer may be saved under this name."""
    refuse_inputs(path, inputs)
    if path.suffix.lower() in TEXT_SUFFIXES:
        check_takes_annotated_hex(path)
    elif path.suffix.lower() == SUFFIX:
        check_destination(path)
    else:
        raise PreddbgError(
            f"a reproducer's name ends in {SUFFIX}, {' or '.join(TEXT_SUFFIXES)}", file=str(path)
        )


def shrink(
    analysis: Analysis, subject: int | Finding, inputs: Collection[Path] = (), progress: Progress = unwatched
) -> Reproducer:
    """Shrink to a piece of work, by its index, or to a finding. `inputs` are never saved over."""
    goal = FindingGoal(analysis, subject) if isinstance(subject, Finding) else WorkGoal(analysis, subject)
    search = Search(analysis, goal, part(progress, 0, 0.98))
    found = search.run()
    shown = found and _reopened(found, goal)
    if not shown:
        raise PreddbgError(_why_not(analysis, goal), file=analysis.trace.capture.name)
    notes = []
    if not shown.is_strict and isinstance(goal, WorkGoal):
        notes.append("The verdict and its kind of cause are the same, but not all that lies behind them.")
    if isinstance(shown.answer, int) and shown.answer < len(shown.analysis.trace.work) - 1:
        later = counted(len(shown.analysis.trace.work) - 1 - shown.answer, "later piece")
        notes.append(f"The chosen work is not the last, since its verdict depends on {later} of work.")
    if search.gave_up:
        notes.append("The search met its limit, so more could perhaps be cut.")
    progress(1)
    return Reproducer(goal, shown, notes=notes, inputs=inputs)


def _reopened(shown: Shown, goal: Goal) -> Shown | None:
    """Store the capture as a .pdcap does, with the cursor on the goal, and run what is read back."""
    trace = shown.analysis.trace
    cursor = Places(trace).place(Cursor(_step_of(shown), goal.element or 0))
    capture = replace(trace.capture, saved=replace(trace.capture.saved, cursor=cursor))
    members = {name: bytes(data) for name, data in members_of(capture).items()}
    stored = read_members(members, capture.name)
    return shown_in(stored, goal, shown.place, strict=shown.is_strict, progress=unwatched)


def _step_of(shown: Shown) -> int:
    answer = shown.answer
    return answer.step if isinstance(answer, Finding) else shown.analysis.trace.work.steps[answer]


def _why_not(analysis: Analysis, goal: Goal) -> str:
    if isinstance(goal, WorkGoal):
        return (
            f"{goal.subject} cannot be shrunk: its verdict does not stay the same once the packets are moved"
        )
    about = "the script's calls" if analysis.trace.capture.is_script else "the file, or where the packets lie"
    return f"{goal.subject} cannot be shrunk: it is about {about}, and the packets alone do not show it"
