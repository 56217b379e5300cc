"""Words where the GPU stopped, and the evidence for it."""

from collections.abc import Iterator, Sequence

import numpy as np

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.explanation import Reason, Role
from preddbg.analysis.naming.text import Link, Piece, Target, Text, listing, say
from preddbg.analysis.run import Analysis, kept
from preddbg.capture.clues import ClueKind
from preddbg.capture.model import Level, Queue
from preddbg.plain_text import counted, printable
from preddbg.trace.stop.clues import trace_point_at
from preddbg.trace.stop.faults import PAGE_BYTES, steps_naming
from preddbg.trace.stop.fences import WAIT_OPS
from preddbg.trace.stops import Mark, Says, Sign, Stop
from preddbg.trace.verdicts import UNREACHED

_MOST_NAMED = 4


def headline(analysis: Analysis, stop: Stop) -> Text:
    """As in "The GPU stopped at draw 2, between trace points 2 and 3", with its full stop."""
    return say(where_it_stopped(analysis, stop), ".").capitalised()


def where_it_stopped(analysis: Analysis, stop: Stop) -> Text:
    trace = analysis.trace
    who = "the GPU"
    if trace.turns.queue_count > 1:
        is_compute = trace.capture.submits[stop.submit].queue is Queue.COMPUTE
        who = "the compute queue" if is_compute else "the graphics queue"
    place, bounds = _place(analysis, stop), _bounds(analysis, stop)
    return say(who, " stopped ", place, ", " if place and bounds else "", bounds)


def is_placed(analysis: Analysis, stop: Stop) -> bool:
    """Whether the stop is at one packet, since nothing else in the window can have held the GPU up."""
    has_unseen = any(analysis.trace.steps.filler(step) is not None for step in stop.obstacles)
    is_alone = _is_narrow(stop) and not has_unseen and len(stop.suspects or stop.obstacles) == 1
    return is_alone or stop.step == stop.hang_step


def _is_narrow(stop: Stop) -> bool:
    return stop.missed is not None and stop.missed.source in (ClueKind.TRACE_MISSED, *Sign)


def _place(analysis: Analysis, stop: Stop) -> Text:
    trace = analysis.trace
    if is_placed(analysis, stop):
        wait = Link(f"the wait at {analysis.names.place(stop.step)}", Target.STEP, stop.step)
        is_wait = trace.steps.opcode_column[stop.step] in WAIT_OPS
        return say("at ", wait if is_wait else analysis.names.actor(stop.step))
    if stop.missed is None or trace.steps.visit(_within(analysis, stop.missed.step)).submit != stop.submit:
        return say(f"in submit {stop.submit} or later") if len(trace.capture.submits) > 1 else say()
    return say() if _is_narrow(stop) else say(f"in {_submit(analysis, stop.step)}")


def _bounds(analysis: Analysis, stop: Stop) -> Text:
    passed, missed = stop.passed, stop.missed
    has_passed_a_point = passed is not None and passed.source is ClueKind.TRACE_REACHED
    if missed and missed.source is ClueKind.TRACE_MISSED:
        if passed and has_passed_a_point:
            first, second = _point(analysis, passed, "trace points"), _point(analysis, missed, "")
            return say("between ", first, " and ", second)
        return say("before ", _point(analysis, missed))
    if passed and has_passed_a_point:
        return say("after ", _point(analysis, passed))
    if missed and missed.location is not None:
        fence = Link(f"fence {wording.number(missed.written)}", Target.STEP, missed.step)
        return say("before it wrote ", fence)
    if missed and missed.source is Sign.STOPPED_AT:
        return say("as the capture states" if _place(analysis, stop) else "where the capture states")
    return say() if _place(analysis, stop) else say("at a place that the dump does not give")


def _point(analysis: Analysis, mark: Mark, noun: str = "trace point") -> Link:
    step = _within(analysis, mark.step)
    number = trace_point_at(analysis.trace, step)
    return Link(f"{noun} {'?' if number is None else number}".strip(), Target.STEP, step)


def _submit(analysis: Analysis, step: int) -> str:
    return f"submit {analysis.trace.steps.visit(_within(analysis, step)).submit}"


def _within(analysis: Analysis, step: int) -> int:
    """Marks were placed in a run that went on past the stop, and a loop can have made that longer."""
    return min(step, len(analysis.trace.steps) - 1)


def suspects(analysis: Analysis, stop: Stop) -> Text:
    """A sentence that names all that may have held the GPU up."""
    trace, names = analysis.trace, analysis.names
    unseen = [step for step in stop.obstacles if trace.steps.filler(step) is not None]
    waits = [step for step in stop.obstacles if trace.steps.filler(step) is None]
    pieces = _work(analysis, stop.suspects)
    pieces += [say("the packets that are missing at ", names.step(step)) for step in unseen[:1]]
    pieces += [names.actor(step) for step in waits] if len(waits) < 3 else [counted(len(waits), "wait")]
    if len(stop.suspects) + len(waits) == 1 and not unseen:
        return say("The only suspect is ", pieces[0], ".")
    if pieces:
        return say("The suspects are ", listing(pieces), ".")
    return say("The capture shows no draw, dispatch or wait that can have held it up.")


def losses(analysis: Analysis, stop: Stop) -> Text:
    """A sentence that names the work that never ran, if there is any."""
    lost = unreached_work(analysis, stop)
    return say("The GPU never got to ", listing(_work(analysis, lost)), ".") if lost else say()


def unreached_work(analysis: Analysis, stop: Stop) -> list[int]:
    """The indices of the work on the stop's queue that never ran."""
    trace = analysis.trace
    queues = np.array(trace.turns.queues)[trace.steps.submit_column[trace.work.step_column]]
    return [
        int(index) for index in np.flatnonzero((queues == stop.queue) & (trace.work_verdicts == UNREACHED))
    ]


def _work(analysis: Analysis, indices: Sequence[int]) -> list[Piece]:
    return wording.any_work(analysis, np.array(indices, np.intp))


@kept(4)
def evidence(analysis: Analysis, stop: Stop) -> tuple[Reason, ...]:
    """What starts and ends the window, whatever else agrees or disagrees, and any page fault."""
    return tuple(_reasons(analysis, stop))


def _reasons(analysis: Analysis, stop: Stop) -> Iterator[Reason]:
    told: set[str] = set()
    bounds = ((Role.DONE, stop.passed), (Role.NOT_DONE, stop.missed))
    for role, mark in (*bounds, *((Role.EVIDENCE, mark) for mark in stop.marks)):
        if mark and (text := _statement(analysis, stop, mark)) and str(text) not in told:
            told.add(str(text))
            steps = () if role is Role.EVIDENCE else (_within(analysis, mark.step),)
            yield Reason(role, text.capitalised(), steps, mark.location)
    for mark in stop.overruled[:_MOST_NAMED]:
        if (text := _statement(analysis, stop, mark)) and str(text) not in told:
            yield Reason(Role.DISAGREES, say(text.capitalised(), ". The other evidence is believed"))
    if stop.passed_hang_step is not None:
        actor = analysis.names.actor(stop.passed_hang_step)
        text = say("By this capture ", actor, " could never end, but the GPU got past it")
        yield Reason(Role.DISAGREES, text, (stop.passed_hang_step,))
    yield from _page_fault(analysis, stop)


def _statement(analysis: Analysis, stop: Stop, mark: Mark) -> Text:
    """What one mark says, or nothing if another of the same clue says it better."""
    names, step = analysis.names, _within(analysis, mark.step)
    submit = Link(_submit(analysis, step), Target.STEP, step)
    match mark.source, mark.is_pass:
        case ClueKind.TRACE_REACHED, _:
            return say(_point(analysis, mark), " is the last that the CP reached")
        case ClueKind.TRACE_MISSED, _:
            return say(_point(analysis, mark), " was not reached")
        case ClueKind.HANG_REPORT, _:
            return say("the dump is the report of a hang")
        case Sign.FENCE, True:
            value = wording.number(mark.written)
            return say(names.actor(step), f" wrote {value}, which the dump holds at ", _word(analysis, mark))
        case Sign.FENCE, False:
            held = f", but the dump still holds {wording.number(mark.dumped)}"
            written = f" writes {wording.number(mark.written)} to "
            return say(names.actor(step), written, _word(analysis, mark), held)
        case Sign.STOPPED_AT, False:
            return say("the capture names ", names.actor(step), " as the last packet that the GPU reached")
        case ClueKind.READ_POINTER, _ if analysis.trace.steps.visit(step).submit < stop.submit:
            return say("the kernel's Rptr names ", submit, ", but is stale: it lags behind the CP")
        case ClueKind.READ_POINTER, _:
            return say("the kernel's Rptr shows that the CP had read as far as ", submit)
        case ClueKind.RING_REGISTER, True:
            return say("CP_RB_RPTR shows that the CP had read as far as ", submit)
        case ClueKind.RING_REGISTER, False if mark is stop.missed:
            return say("CP_RB_RPTR shows that the CP had not read beyond ", submit)
        case ClueKind.IB_REGISTERS, True:
            return say("the CP_IB1 registers name an IB of ", submit)
        case ClueKind.IB_REGISTERS, False if mark.step == mark.boundary:
            return say("CP_IB1_BUFSZ shows that the CP had not yet fetched ", names.actor(step))
        case ClueKind.IB_REGISTERS, False:
            return say("CP_IB1_BUFSZ shows that the CP had not fetched the whole of that IB")
    if mark.source not in _BLAME:
        return say()
    if mark.says is Says.NOT_DONE:
        before, after = _BLAME[mark.source]
        return say(before, submit, after)
    return say("all before ", submit, " had finished") if stop.last_done is not None else say()


# What stands before and after the submit's name.
_BLAME: dict[ClueKind | Sign, tuple[str, str]] = {
    ClueKind.FENCE_TIMEOUT: (
        "the kernel's log says that the fence of ",
        " was the first not to be signalled",
    ),
    ClueKind.LISTED_IBS: ("the kernel lists the IBs of ", " as those of the job that timed out"),
    ClueKind.RESET: ("the kernel gave up on ", ", as it does when it resets the GPU"),
    ClueKind.OVERDUE: ("the recorder saw ", " run for over 500 ms, and never saw it finish"),
}


def _word(analysis: Analysis, mark: Mark) -> Link:
    return analysis.names.memory(mark.location or 0)


def _page_fault(analysis: Analysis, stop: Stop) -> Iterator[Reason]:
    trace, names = analysis.trace, analysis.names
    if trace.capture.page_fault is None:
        return
    page = trace.capture.page_fault & -PAGE_BYTES
    naming = steps_naming(trace, page)
    # The last before the stop is the likeliest to have been in force.
    nearest = sorted(naming, key=lambda step: (step >= stop.window.stop, abs(step - stop.step)))[:_MOST_NAMED]
    pieces: list[Piece] = [names.actor(step) for step in nearest]
    pieces += [f"{len(naming) - len(nearest):,} more"] if len(naming) > len(nearest) else []
    named = say("It is named by ", listing(pieces)) if pieces else say("No packet names it, but a shader may")
    text = say(
        "The GPU faulted on the page at ", names.memory(page), _buffer_at(analysis, stop, page), ". ", named
    )
    yield Reason(Role.PAGE_FAULT, text, tuple(nearest[:1]), page)


def _buffer_at(analysis: Analysis, stop: Stop, page: int) -> Text:
    trace, names = analysis.trace, analysis.names
    if symbol := names.symbol(page):
        return say(", in ", printable(symbol.name))
    for visit in trace.steps.visits:
        if visit.level is not Level.RING and -4 * visit.size_dwords < visit.address - page < PAGE_BYTES:
            return say(", which holds the IB at ", Link(names.visit(visit), Target.STEP, visit.first_step))
    mapped = trace.capture.submits[stop.submit].mapped
    if not mapped:
        return say()
    before = [(start, size) for start, size in mapped if start < page + PAGE_BYTES]
    if not before:
        return say(", which is in no listed buffer")
    start, size = max(before, key=sum)
    buffer = say(f"the buffer of {counted(size, 'byte')} at ", names.memory(start))
    if page < start + size:
        return say(", in ", buffer)
    return say(f", which is in no listed buffer, and {counted(page - start - size, 'byte')} past ", buffer)


def suspicion(analysis: Analysis, index: int) -> Text:
    """A sentence for work that is among the suspects of a stop, with a space before it. Else nothing."""
    for stop in analysis.trace.stops:
        if stop.suspects_work(index):
            others = len(stop.suspects) - 1
            which = f"one of {others + 1:,} suspects" if others else "a suspect"
            return say(f" It is {which} for the hang, and may not have finished.")
    return say()


def part_in_stop(analysis: Analysis, step: int) -> str:
    """A word or two for a packet at which the GPU stopped, or may have. Else nothing."""
    for stop in analysis.trace.stops:
        if step == stop.step and is_placed(analysis, stop):
            return "Stopped here"
        is_suspect = step in stop.obstacles or any(map(stop.suspects_work, analysis.trace.work.at(step)))
        if is_suspect:
            return "Suspect"
        if step == stop.step:
            return "First suspect" if step in stop.window else "Not done"
    return ""
