"""What the margins show for each line, and what a line selects."""

from bisect import bisect_right
from collections import Counter
from functools import cached_property

from preddbg.analysis.causes.why import sentence_for
from preddbg.analysis.comparison.matching import match_lines
from preddbg.analysis.naming.lines import LineWork
from preddbg.analysis.naming.text import Piece, say
from preddbg.analysis.rules.findings import Finding
from preddbg.capture.saved import Breakpoint, Trigger
from preddbg.debugger.lookup import first_line_of_call, steps_on_line
from preddbg.errors import PreddbgError
from preddbg.ui.session import Session
from preddbg.ui.theme import SEVERITY_SHAPES, Look, colours, verdict_look

_MOST_IN_A_TIP = 3
_SHORT_WORDS = {"skipped or drawn": "skip/draw", "drawn or skipped": "draw/skip"}


class Marks:
    """For one run. Lines are those on screen, which differ from the run's while typed text has not run."""

    def __init__(self, session: Session, work: LineWork, typed: str | None) -> None:
        self._session = session
        self._analysis = session.analysis
        self._typed = typed
        self.work = work
        self._steps: range | None = None
        self._verdicts: dict[int, list[Look]] = {}  # by line: the margin asks at each blink of the caret

    def add_up(self, steps: range | None) -> None:
        """Have the verdicts count only these steps, or with None all."""
        if steps != self._steps:
            self._steps = steps
            self._verdicts = {}

    def shown_line(self, line: int | None) -> int | None:
        """Where a line of the run is now."""
        return line if self._typed is None or line is None else self._moved.get(line)

    def current_line(self) -> int | None:
        return self.shown_line(self._session.names.line(self._session.cursor))

    def verdicts(self, line: int) -> list[Look]:
        """One verdict in words, or the count of each kind in a mix."""
        if line not in self._verdicts:
            self._verdicts[line] = self._looks(line)
        return self._verdicts[line]

    def _looks(self, line: int) -> list[Look]:
        ran = self._run_line(line)
        outcomes = self.work.outcomes(ran, self._steps) if ran else Counter()
        looks = [(verdict_look(each.verdict, each.lean, each.race), n) for each, n in outcomes.items()]
        if len({str(look) for look, _ in looks}) == 1:
            look, total = looks[0][0], outcomes.total()
            word = _SHORT_WORDS.get(look.word, look.word)
            return [Look(look.shape, f"{total:,} {word}" if total > 1 else word, look.colour)]
        counts: Counter[str] = Counter()
        for look, count in looks:
            counts[look.shape] += count
        hues = {look.shape: look.colour for look, _ in looks}
        # Without the commas, "2 ✕ 2" reads as a product.
        commas = [","] * (len(counts) - 1) + [""]
        pairs = zip(counts.items(), commas, strict=False)
        return [Look(shape, f"{count:,}{comma}", hues[shape]) for (shape, count), comma in pairs]

    def finding(self, line: int) -> Look | None:
        """The mark of the worst finding on a line."""
        for worst in self._findings.get(line, [])[:1]:
            return Look(SEVERITY_SHAPES[worst.severity], worst.id, colours().severity(worst.severity))
        return None

    def breakpoints(self, line: int) -> list[Breakpoint]:
        """Those on the line itself, and those on its packets."""
        return self._breakpoints.get(line, [])

    def verdict_tip(self, line: int) -> list[Piece]:
        ran = self._run_line(line)
        indices = self.work.indices(ran, self._steps).tolist() if ran else []
        tip: list[Piece] = [
            say(self._session.names.work(index), " · ", sentence_for(self._analysis, index)).capitalised()
            for index in indices[:_MOST_IN_A_TIP]
        ]
        if len(indices) > _MOST_IN_A_TIP:
            tip.append(f"And {len(indices) - _MOST_IN_A_TIP:,} more.")
        return [*tip, "Click a count to go to the next such run."] if len(indices) > 1 else tip

    def finding_tip(self, line: int) -> list[Piece]:
        first_of_each = {each.id: each for each in reversed(self._findings.get(line, []))}
        return [say(f"{each.id}: ", each.message, " ", each.fix) for each in first_of_each.values()]

    def select(self, line: int) -> None:
        """Put the cursor on the nearest run of a line, if it has packets."""
        ran = self._call_line(line)
        if (
            ran
            and self.shown_line(ran) != self.current_line()
            and len(steps := steps_on_line(self._analysis, ran))
        ):
            nearest = steps[abs(steps - self._session.cursor).argmin()]
            self._session.debugger.go_to_step(int(nearest), jump=False)

    def select_next_run(self, line: int) -> None:
        ran = self._call_line(line)
        if ran and len(steps_on_line(self._analysis, ran)):
            self._session.debugger.go_to_line(ran)

    def select_next_work(self, line: int, shape: str) -> None:
        """Put the cursor on a line's next work that has this verdict's shape, round the end."""
        ran, trace = self._run_line(line), self._analysis.trace
        indices = self.work.indices(ran, self._steps).tolist() if ran else []
        later = bisect_right(indices, self._session.cursor, key=lambda index: trace.work.steps[index])
        for index in (*indices[later:], *indices[:later]):
            decision = trace.work_decision(index)
            if verdict_look(decision.verdict, decision.lean, decision.race).shape == shape:
                self._session.debugger.go_to_draw(index + 1)
                return

    def has_packets(self, line: int) -> bool:
        ran = self._call_line(line)
        return bool(ran and len(steps_on_line(self._analysis, ran)))

    def run_to(self, line: int) -> None:
        """Run on to a line, unless a breakpoint comes first."""
        steps = steps_on_line(self._analysis, self._call_line(line) or 0)
        ahead = steps[steps > self._session.cursor]
        if not len(ahead):
            raise PreddbgError(f"Line {line} does not run again.")
        self._session.say(self._session.debugger.run_to(int(ahead[0])).reason)

    def toggle_breakpoint(self, line: int) -> None:
        breakpoints, ran = self._session.debugger.breakpoints, self._call_line(line)
        if present := self.breakpoints(line) or self.breakpoints(self.shown_line(ran) or line):
            for point in present:
                breakpoints.remove(point)
        elif ran and len(steps_on_line(self._analysis, ran)):
            breakpoints.toggle_line(ran)
        else:
            raise PreddbgError(f"No packet comes from line {line}, so a breakpoint there would never be hit.")

    def _call_line(self, line: int) -> int | None:
        ran = self._run_line(line)
        return ran and first_line_of_call(self._analysis.trace, ran)

    def _run_line(self, line: int) -> int | None:
        return line if self._typed is None else self._moved_from.get(line)

    @cached_property
    def _moved(self) -> dict[int, int]:
        source = self._analysis.trace.capture.source
        return match_lines(source.text if source else "", self._typed or "")

    @cached_property
    def _moved_from(self) -> dict[int, int]:
        return {new: old for old, new in self._moved.items()}

    @cached_property
    def _findings(self) -> dict[int | None, list[Finding]]:
        found: dict[int | None, list[Finding]] = {}
        for each in sorted(self._session.unmuted_findings, key=lambda f: f.severity.rank):
            found.setdefault(self.shown_line(self._session.names.line(each.step)), []).append(each)
        return found

    @cached_property
    def _breakpoints(self) -> dict[int | None, list[Breakpoint]]:
        found: dict[int | None, list[Breakpoint]] = {}
        places = self._session.debugger.places
        for point in self._session.debugger.breakpoints:
            if point.trigger is Trigger.LINE:
                found.setdefault(self.shown_line(point.line), []).append(point)
            elif point.place and (cursor := places.cursor(point.place)):
                found.setdefault(self.shown_line(self._session.names.line(cursor.step)), []).append(point)
        return found
