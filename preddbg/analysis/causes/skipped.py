"""The writes that would have changed a word if they had not been skipped, as links of a chain."""

from collections.abc import Iterator
from dataclasses import dataclass

from preddbg.analysis.causes.explanation import Reason, Role
from preddbg.analysis.causes.sentence import Sentences
from preddbg.analysis.causes.wording import Outcomes, would_have_written
from preddbg.analysis.naming.text import say
from preddbg.analysis.run import Analysis
from preddbg.trace.decisions import Decision, Write

_MAX_LISTED = 3


@dataclass(frozen=True, slots=True)
class Deeper:
    """Stands in a chain for the reasons behind another decision, which the chain's builder fills in."""

    decision: Decision
    depth: int


Links = Iterator[Reason | Deeper]


def skipped_writes(analysis: Analysis, location: int, *, since: Write | None, tick: int, depth: int) -> Links:
    """Yield the last few skipped writes to a dword between a write and a tick, each with its cause."""
    for write in analysis.trace.memory.journal.skipped_at(location, since, tick)[-_MAX_LISTED:]:
        reason = Sentences(analysis).because(write.decision, Outcomes("run"))
        text = say(would_have_written(analysis.names, write, location), ": ", reason)
        yield Reason(Role.NOT_WRITTEN, text, (write.step,), location, depth)
        yield Deeper(write.decision, depth + 1)
