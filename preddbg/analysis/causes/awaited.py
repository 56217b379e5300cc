"""Who was to write the memory that a wait asks for, and what to change if nobody does."""

from typing import NamedTuple

from preddbg.analysis.causes.evidence import deciding
from preddbg.analysis.naming.text import Piece, Text, joined, say
from preddbg.analysis.run import Analysis
from preddbg.capture.model import Queue
from preddbg.trace.decisions import Cause, Write
from preddbg.trace.engines import POLL, Writer
from preddbg.trace.locations import during
from preddbg.trace.trace import Trace
from preddbg.trace.waits import Wait

_SEARCHED = 500  # writes looked through for one that was skipped


class Culprit(NamedTuple):
    """Why a wait does not get its value."""

    cause: Text  # whole sentences
    fix: Text
    steps: tuple[int, ...] = ()
    skipped: Write | None = None  # the write that would have ended it


def on_its_queue(analysis: Analysis, step: int, seen_from_step: int) -> Text:
    """Name a packet, with its queue if that is not the one that it is seen from."""
    trace, actor = analysis.trace, analysis.names.actor(step)
    if trace.turns.queue_at(step) == trace.turns.queue_at(seen_from_step):
        return say(actor)
    submit = trace.capture.submits[trace.turns.submit_at(step)]
    queue = "the compute queue" if submit.queue is Queue.COMPUTE else "the graphics queue"
    return say(actor, " on ", f"compute queue {submit.ring}" if submit.ring else queue)


def culprit(analysis: Analysis, step: int, location: int) -> Culprit:
    """Explain why the dword at a location is not what the wait at this step needs."""
    trace, names = analysis.trace, analysis.names
    write = trace.memory.read(location, during(step), POLL).write
    last = write if write and write.writer is not Writer.CPU else None
    if (wait := trace.waits.get(step)) and wait.rescuer and last:
        return _order(analysis, step, wait.rescuer, last)
    before = say("It was last written by ", on_its_queue(analysis, last.step, step), ". ") if last else say()
    steps = (last.step,) if last else ()
    if skipped := trace.memory.journal.skipped_at(location, write, during(step), _SEARCHED):
        found = _skipped(analysis, step, skipped[-1])
    elif step in trace.hangs and (held := _unreached_write(trace, location)):
        found = _held_up(analysis, step, held)
    elif last:
        fix = say(
            "Make ", names.actor(last.step), " write the awaited value, or wait for the value that it writes."
        )
        return Culprit(
            say("It was last written by ", on_its_queue(analysis, last.step, step), "."), fix, steps
        )
    else:
        fix = say("Write the awaited value before the wait. If the CPU writes it, this is no fault.")
        return Culprit(say("Nothing in this capture writes it."), fix)
    return found._replace(cause=say(before, found.cause), steps=(*steps, *found.steps))


def _order(analysis: Analysis, step: int, rescuer: Write, last: Write) -> Culprit:
    passing, failing = on_its_queue(analysis, rescuer.step, step), on_its_queue(analysis, last.step, step)
    cause = say(
        passing, " writes a value that passes, and nothing orders it against the write by ", failing, "."
    )
    fix = say(
        "Make the write by ", failing, " first, and see that it has landed before ", passing, " is sent."
    )
    return Culprit(cause.capitalised(), fix, (rescuer.step, last.step))


def _skipped(analysis: Analysis, step: int, write: Write) -> Culprit:
    names, writer = analysis.names, analysis.names.actor(write.step)
    condition = deciding(write.decision)[0]
    while condition.cause is Cause.CARRIED:
        condition = condition.parts[0]
    by = names.actor(max(condition.step, 0))
    if condition.cause in (Cause.PREDICATE, Cause.EITHER):
        fix = say("Clear the predicate bit of ", writer, ": the wait needs it whether or not the draws run.")
    elif condition.cause in (Cause.COND_EXEC, Cause.PRED_EXEC):
        fix = say("End the range of ", by, " before ", writer, ", or put the wait inside it too.")
    else:
        fix = say("Move ", writer, " out of the IB that ", by, " leads to, or move the wait into it.")
    cause = say(
        on_its_queue(analysis, write.step, step), " would have written it, and was skipped by ", by, "."
    )
    return Culprit(cause.capitalised(), fix, (write.step, condition.step), skipped=write)


def _unreached_write(trace: Trace, location: int) -> Write | None:
    return next((write for write in trace.memory.journal.unreached if write.covers(location)), None)


def _held_up(analysis: Analysis, step: int, write: Write) -> Culprit:
    """The write lies behind a hang: this one, one that waits for this one, or one with its own cause."""
    trace, names = analysis.trace, analysis.names
    writer = on_its_queue(analysis, write.step, step)
    if stop := trace.stops_by_decision.get(write.decision.index):
        cause = say(writer, " writes it, but that queue stopped first, at ", names.step(stop.step), ".")
        return Culprit(cause.capitalised(), say("Find out why that queue stopped."), (write.step, stop.step))
    hang = trace.hang_by(write.step)
    if hang is None or hang.step == step:
        cause = say(writer, " writes it, but comes after this wait.")
        return Culprit(cause.capitalised(), say("Move ", writer, " ahead of the wait."), (write.step,))
    if cycle := _cycle(trace, step):
        links: list[Piece] = [
            say(
                on_its_queue(analysis, needed.step, step),
                ", which is behind ",
                "this wait" if behind == step else say("the wait at ", names.step(behind)),
            )
            for needed, behind in cycle
        ]
        cause = say("It is a deadlock: this needs ", joined(links, ", which needs "), ".")
        steps = tuple(each for needed, behind in cycle for each in (needed.step, behind))
        return Culprit(cause, say("Move one of these writes ahead of its own queue's wait."), steps)
    cause = say(writer, " writes it, but that queue hangs first, at ", names.step(hang.step), ".")
    return Culprit(
        cause.capitalised(), say("Mend the hang at ", names.step(hang.step), "."), (write.step, hang.step)
    )


def _cycle(trace: Trace, step: int) -> list[tuple[Write, int]]:
    """Each write that a hung wait needs, with the wait that it is behind, if that leads back to this one."""
    cycle: list[tuple[Write, int]] = []
    wait: Wait | None = trace.waits.get(step)
    while wait and len(cycle) < len(trace.hangs):
        needed = _unreached_write(trace, wait.test.words[0].location)
        if needed is None or (hang := trace.hang_by(needed.step)) is None:
            break
        cycle.append((needed, hang.step))
        if hang.step == step:
            return cycle
        wait = trace.waits.get(hang.step)
    return []
