"""Explains a wait as a predicate is explained: what it asks for, what memory holds, and who writes that."""

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.awaited import culprit, on_its_queue
from preddbg.analysis.causes.chain import ChainBuilder
from preddbg.analysis.causes.edited import with_edits
from preddbg.analysis.causes.explanation import Decider, Explanation, InputKind, Role, Source
from preddbg.analysis.naming.text import Text, say
from preddbg.analysis.run import Analysis
from preddbg.pm4.opcodes import Op
from preddbg.trace.decisions import Word
from preddbg.trace.engines import Writer
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, UNKNOWN, UNREACHED, Assumption
from preddbg.trace.waits import Wait, WaitOutcome

_TITLES = {
    WaitOutcome.PASSES: ("The wait ends", DRAWN),
    WaitOutcome.FLIP: ("The wait ends at the flip", DRAWN),
    WaitOutcome.UNKNOWN: ("The wait is taken to end", UNKNOWN),
    WaitOutcome.MAY_FAIL: ("The wait may hang", UNKNOWN),
    WaitOutcome.FAILS: ("The GPU hangs", UNREACHED),
}
_FAILING = (WaitOutcome.FAILS, WaitOutcome.MAY_FAIL)


def is_wait(trace: Trace, step: int) -> bool:
    """Whether the packet at a step is a WAIT_REG_MEM that runs, or may."""
    return (
        trace.steps.opcode_column[step] in (Op.WAIT_REG_MEM, Op.WAIT_REG_MEM64)
        and trace.decision(step).may_run
    )


def explain_wait(analysis: Analysis, step: int) -> Explanation:
    trace, names = analysis.trace, analysis.names
    wait = trace.waits.get(step)
    if wait is None:
        sentence = say(names.summary(step), ". The capture does not show what that holds.").capitalised()
        return Explanation(
            "The wait is taken to end", UNKNOWN, lean=None, race=None, sentence=sentence, assumes=()
        )
    title, verdict = _TITLES[wait.outcome]
    if wait.outcome is WaitOutcome.FAILS and step not in trace.hangs:
        title, verdict = "The wait hangs if it runs", UNKNOWN
    words = wait.test.words
    assumes = (
        trace.hangs[step].assumes
        if step in trace.hangs
        else frozenset().union(*(word.assumes for word in words))
    )
    asks = say("It waits for ", names.memory(words[0].location), f" to be {wording.comparison(wait.test)}")
    return Explanation(
        title,
        verdict,
        lean=None,
        race=None,
        sentence=say(asks, _what_it_finds(analysis, step, wait)),
        assumes=tuple(each.value for each in Assumption if each in assumes),
        chain=with_edits(analysis, _chain(analysis, step, wait).reasons, step),
        deciders=_deciders(analysis, words[0]),
        sources=(Source(step, words[0].location, None, len(words)),),
    )


def _what_it_finds(analysis: Analysis, step: int, wait: Wait) -> Text:
    word, value = wait.test.words[0], wording.value_of(wait.test.words)
    writer = word.write if word.write and word.write.writer is not Writer.CPU else None
    if wait.outcome is WaitOutcome.FLIP:
        return say(". That is a flip label, which the display clears once the buffer has left the screen.")
    if wait.outcome in _FAILING:
        held = "" if value is None else f"; it is {wording.number(value)}"
        return say(held, ". ", culprit(analysis, step, word.location).cause)
    if value is not None and writer:
        return say(
            ", and ", on_its_queue(analysis, writer.step, step), f" writes {wording.number(value)} there."
        )
    if value is not None:
        return say(f", and it is {wording.number(value)}, which no packet wrote.")
    if writer:
        return say(
            ". ",
            on_its_queue(analysis, writer.step, step).capitalised(),
            " writes it, but its value is not known.",
        )
    later = analysis.trace.memory.journal.first_from(word.location, word.tick)
    if later and later.writer is not Writer.CPU:
        only = say("Only ", on_its_queue(analysis, later.step, step), " writes it, after this wait")
        return say(". Its value is not known. ", only, ", so something outside the capture has to end it.")
    return say(". Its value is not known, and no packet in this capture writes it.")


def _chain(analysis: Analysis, step: int, wait: Wait) -> ChainBuilder:
    builder, word = ChainBuilder(analysis), wait.test.words[0]
    builder.reads(wait.test, 0)
    if wait.outcome in _FAILING:
        found = culprit(analysis, step, word.location)
        builder.add(Role.FIX, found.fix, found.steps, 0, word.location)
    return builder


def _deciders(analysis: Analysis, word: Word) -> tuple[Decider, ...]:
    if word.write and word.write.writer is not Writer.CPU:
        return ()
    label = f"Word at {analysis.names.address(word.location)}"
    return (Decider(InputKind.WORD, label, location=word.location, size_bytes=4, value=word.value),)
