"""What-ifs as people type them: the text for a Decider's value, and the edit that a text asks for."""

from preddbg.analysis.causes.explanation import Decider, InputKind
from preddbg.analysis.naming.text import say
from preddbg.capture.inputs import Arrival, DrawInput, EditRecord, OnPacket, ShaderWrite, WordEdit
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.edits import streams_of
from preddbg.debugger.what_if import Edit
from preddbg.errors import PreddbgError
from preddbg.numerals import parse_counts, parse_number
from preddbg.trace.locations import address_of
from preddbg.trace.trace import Trace


def text_of(trace: Trace, decider: Decider) -> str:
    """The value as it stands, in a form that `enter` reads. Empty if it is not known."""
    if decider.value is None:
        return ""
    if decider.kind is InputKind.STREAMOUT:
        streams = streams_of(trace, decider.work or 0)
        written = sum(each.written for each in streams if each.stream == decider.stream)
        return f"{written}/{written + decider.value}"
    if decider.kind is InputKind.SAMPLES:
        return str(decider.value)
    return str(decider.value) if decider.value < 0x10000 else f"{decider.value:#x}"


def enter(debugger: Debugger, decider: Decider, text: str) -> None:
    """Make the edit that a text asks for. An empty text takes the edit back."""
    what_if, number, text = debugger.what_if, (decider.work or 0) + 1, text.strip()
    if not text:
        if entry := edit_of(debugger.trace, decider):
            what_if.remove(Edit(say(), entry))
    elif decider.kind is InputKind.STREAMOUT:
        written, slash, needed = text.partition("/")
        if not slash:
            raise PreddbgError("give the primitives as written/needed, such as 80/100")
        what_if.streamout(number, parse_number(written), parse_number(needed), decider.stream)
    elif decider.kind is InputKind.SAMPLES:
        what_if.samples(number, parse_counts(text, debugger.trace.chip.db_count))
    else:
        what_if.decide(decider, parse_number(text))


def edit_of(trace: Trace, decider: Decider) -> EditRecord | None:
    """The what-if that gives a decider its value, if one does."""
    edits, address = trace.capture.saved.edits, address_of(decider.location or 0)
    found: list[OnPacket] = []
    match decider.kind:
        case InputKind.WORD:
            return next((each for each in reversed(edits.of(WordEdit)) if each.address == address), None)
        case InputKind.SAMPLES | InputKind.STREAMOUT:
            element, samples = trace.work.elements[decider.work or 0], decider.kind is InputKind.SAMPLES
            found += [
                each
                for each in edits.of(DrawInput)
                if each.element == element and (each.samples if samples else each.streamout) is not None
            ]
        case InputKind.SHADER_WRITE:
            found += [each for each in edits.of(ShaderWrite) if each.address == address]
        case InputKind.ARRIVAL:
            found += edits.of(Arrival)
    step = (decider.step or 0) if decider.work is None else trace.work.steps[decider.work]
    packet = trace.steps.visit(step).submit, trace.steps.address(step)
    here = (each for each in reversed(found) if (each.submit, each.packet) == packet)
    return next((each for each in here if each.run in (None, trace.run_of(step))), None)
