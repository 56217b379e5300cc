"""What one pass learns too late for its own waits, and so hands to the next."""

from dataclasses import dataclass

from preddbg.trace.engines import Writer
from preddbg.trace.stops import Stop
from preddbg.trace.trace import Trace
from preddbg.trace.waits import WaitOutcome, is_flipped


@dataclass(frozen=True, slots=True)
class Hints:
    # Submits, each with a word that another queue writes for it.
    handovers: frozenset[tuple[int, int]] = frozenset()
    flip_labels: frozenset[int] = frozenset()  # locations
    stops: tuple[Stop, ...] = ()
    # Queues, each with the step that the real GPU is known to have got to.
    passed: tuple[tuple[int, int], ...] = ()


def hints_from(trace: Trace, known: Hints) -> Hints:
    """Look for what would have ended the waits that a pass took to end, or took to hang."""
    journal, turns = trace.memory.journal, trace.turns
    handovers = set(known.handovers)
    for step, wait in trace.waits.items() if turns.queue_count > 1 else ():
        location = wait.test.words[0].location
        later = (
            journal.first_from(location, wait.test.words[0].tick)
            if wait.outcome is WaitOutcome.UNKNOWN
            else None
        )
        if later and later.writer is not Writer.CPU and turns.queue_at(later.step) != turns.queue_at(step):
            handovers.add((turns.submit_at(step), location))
    awaited = {trace.waits[step].test.words[0].location for step in trace.hangs if step in trace.waits}
    labels = {
        write.location
        for write in journal.unreached
        if write.location in awaited and is_flipped(trace.steps, write)
    }
    return Hints(frozenset(handovers), known.flip_labels | labels)
