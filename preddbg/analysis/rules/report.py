"""What a rule finds, and the report that it adds to."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from preddbg.analysis.naming.text import Piece, Text, say
from preddbg.analysis.rules.cures import Cure, Cures
from preddbg.analysis.rules.source_cures import SourceCures
from preddbg.analysis.rules.survey import Survey
from preddbg.analysis.run import Analysis
from preddbg.trace.columns import Column

MAX_LISTED = 200  # for each rule and severity; the rest are only counted


class Severity(StrEnum):
    """The worst comes first."""

    ERROR = "error"  # provable from the capture and a known chip
    WARNING = "warning"  # probably wrong
    NOTE = "note"  # explains, and is not counted as a fault

    @property
    def rank(self) -> int:
        """A sort key: the worst is the lowest."""
        return list(Severity).index(self)


ERROR, WARNING, NOTE = Severity


@dataclass(frozen=True, slots=True)
class Finding:
    """One fault at one step, as one rule found it."""

    id: str
    severity: Severity
    step: int
    message: Text  # what is wrong
    fix: Text  # what to change
    related: tuple[int, ...] = ()  # the other steps that it is about
    more: int = 0  # on the last of its id and severity: how many more were found and not listed
    more_steps: Sequence[int] = field(default=(), compare=False, repr=False, kw_only=True)  # and where
    is_harmless: bool = False  # it changes no verdict, so another repeat should speak for a merged row
    cure: Cure = ()  # the fix as edits or changes to the source, if it is mechanical. It is not yet proved


@dataclass(frozen=True, slots=True)
class Entry:
    """A finding that has a place in the report, and needs its words."""

    listed: list[Finding]
    id: str
    severity: Severity
    step: int
    iteration: str  # of the loops that a script made the step's call in

    def __call__(
        self,
        *message: Piece,
        fix: Piece,
        related: Iterable[int] = (),
        is_harmless: bool = False,
        cure: Cure = (),
    ) -> None:
        others = tuple(dict.fromkeys(step for step in related if step != self.step and step >= 0))
        text = say(*message)
        if self.iteration and f"({self.iteration})" not in str(text):
            text = say(text, f" It happens at {self.iteration}.")
        finding = Finding(self.id, self.severity, self.step, text.capitalised(), say(fix), others)
        self.listed.append(replace(finding, is_harmless=is_harmless, cure=cure))


class Report:
    """What the rules read, and the findings that they have added so far."""

    def __init__(self, analysis: Analysis) -> None:
        trace = analysis.trace
        self.analysis = analysis
        self.trace = trace
        self.names = analysis.names
        self.columns = trace.columns
        self.queries = trace.queries
        self.survey = Survey(trace)
        self.cures = Cures(trace)
        self.source_cures = SourceCures(analysis)
        self.is_script = trace.capture.is_script
        self._listed: defaultdict[tuple[str, Severity], list[Finding]] = defaultdict(list)
        self._unlisted: defaultdict[tuple[str, Severity], array[int]] = defaultdict(lambda: array("q"))

    def entry(self, id: str, severity: Severity, step: int) -> Entry | None:
        """Count a finding. Past the limit there is no Entry, so that no time goes on its words."""
        listed = self._listed[id, severity]
        if len(listed) < MAX_LISTED:
            return Entry(listed, id, severity, step=int(step), iteration=self.names.iteration(int(step)))
        self._unlisted[id, severity].append(step)
        return None

    def entries(self, id: str, severity: Severity, steps: Column) -> Iterator[Entry]:
        """Count a finding at each of these steps, and yield an Entry for those within the limit."""
        for done, step in enumerate(steps):
            entry = self.entry(id, severity, step)
            if entry is None:
                self._unlisted[id, severity].frombytes(np.asarray(steps[done + 1 :], np.int64).tobytes())
                return
            yield entry

    def on_this_chip(self, severity: Severity) -> Severity:
        """What depends on the generation is only a note while that is a guess."""
        return NOTE if self.trace.chip.generation_guessed else severity

    def findings(self) -> tuple[Finding, ...]:
        found = []
        for kind, listed in self._listed.items():
            *earlier, last = sorted(listed, key=lambda finding: finding.step)
            found += [
                *earlier,
                replace(last, more=len(self._unlisted[kind]), more_steps=self._unlisted[kind]),
            ]
        return tuple(sorted(found, key=lambda finding: finding.step))
