"""What a read could find when its submit runs side by side with another queue's."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

from preddbg.trace.decisions import Write
from preddbg.trace.engines import ME, Reader, Writer
from preddbg.trace.history import History
from preddbg.trace.sync import any_between

_MOST_WRITES = 48  # to one word, that are weighed against each other


def is_before(history: History, first_step: int, second_step: int) -> bool:
    """Whether one packet is issued before another however the queues are interleaved."""
    if not history.turns.are_side_by_side(first_step, second_step):
        return first_step < second_step
    return history.turns.handover_between(first_step, second_step) is not None


def has_landed(history: History, write: Write, location: int, step: int, reader: Reader = ME) -> bool:
    """Whether a write is surely issued before a step, and if it is another queue's, has landed by then."""
    if write.writer is Writer.CPU or not history.turns.are_side_by_side(write.step, step):
        return write.next_step <= step
    handover = history.turns.handover_between(write.step, step)
    if handover is None:
        return False
    sync, signal = history.sync, history.journal.written_at(handover.write_step)
    if reader.on_pfp and not any_between(sync.pfp_syncs, handover.wait_step, step):
        return False
    if signal is None or write.step == signal.step or signal.writer is Writer.END_OF_PIPE:
        return True
    return not sync.missing_between(write, signal, location)


def possible_writes(history: History, location: int, step: int, reader: Reader = ME) -> list[Write | None]:
    """The writes that a read at this step may find. None is what the word held before them all."""
    writes = list(islice(_writes_back_from(history, location, step), _MOST_WRITES))
    landed = [
        write
        for write in writes
        if write.decision.runs_for_certain and has_landed(history, write, location, step, reader)
    ]

    def is_possible(write: Write) -> bool:
        if write.next_step > step and (write.writer is Writer.CPU or is_before(history, step, write.step)):
            return False
        return not any(
            write.tick < other.tick
            and (other.writer is Writer.CPU or has_landed(history, write, location, other.step))
            for other in landed
        )

    found: list[Write | None] = [write for write in writes if is_possible(write)]
    return found if landed else [*found, None]


def _writes_back_from(history: History, location: int, step: int) -> Iterator[Write]:
    """The writes to a dword, the last first, from the end of all that runs side by side with this step."""
    turns, journal = history.turns, history.journal
    others = turns.overlaps.get(turns.submit_at(step), ())
    end = max([step, *(turns.submit_ends.get(other, len(history.steps)) for other in others)])
    index = journal.count_before(2 * end + 1)
    while (index := journal.latest(location, index)) >= 0:
        yield journal.writes[index]


def unordered_dispatch(history: History, step: int) -> int | None:
    """A later dispatch with unstated writes that runs side by side, and so may really come first."""
    turns, dispatches = history.turns, history.suspects.dispatches
    for other in turns.overlaps.get(turns.submit_at(step), ()):
        first = bisect_left(dispatches, max(turns.submit_starts[other], step))
        end = bisect_left(dispatches, turns.submit_ends.get(other, len(history.steps)))
        for dispatch in dispatches[first:end]:
            if turns.submit_at(dispatch) == other:
                if not is_before(history, step, dispatch):
                    return dispatch
                break
    return None
