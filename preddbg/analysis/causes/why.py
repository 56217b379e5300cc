"""Says why: for a piece of work, for any packet, for the predicate's state and for a word in memory."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.chain import ChainBuilder
from preddbg.analysis.causes.deciders import deciders_of, sources_of
from preddbg.analysis.causes.evidence import hops, words_of
from preddbg.analysis.causes.explanation import Explanation, Reason, Role
from preddbg.analysis.causes.sentence import Sentences
from preddbg.analysis.causes.wording import Outcomes
from preddbg.analysis.naming.names import names_of
from preddbg.analysis.naming.text import Piece, Text, joined, listing, say
from preddbg.capture.model import Level
from preddbg.capture.source import WorkKind
from preddbg.plain_text import printable
from preddbg.trace.caches import run_cache
from preddbg.trace.decisions import ALWAYS, Cause, Decision
from preddbg.trace.locations import after
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN, UNREACHED, Assumption

_DRAW_OUTCOMES, _PACKET_OUTCOMES = Outcomes("drawn"), Outcomes("run")
_OFF = (Cause.ALWAYS, Cause.CLEARED, Cause.NEVER_SET)
_MAX_ALSO_SKIPPED = 40


def sentence_for(trace: Trace, index: int) -> Text:
    """Give the verdict and its reason in one line, as in "Skipped: the query ..."."""
    decision, outcomes = trace.work_decision(index), _outcomes(trace, index)
    clause = _clause(trace, trace.work.steps[index], decision, outcomes)
    return say(_headline(decision, outcomes), ": ", clause, ".")


def reason_for(trace: Trace, index: int) -> Text:
    """Give the reason alone, as a sentence."""
    clause = _clause(trace, trace.work.steps[index], trace.work_decision(index), _outcomes(trace, index))
    return say(clause, ".").capitalised()


def verdict_words(decision: Decision) -> str:
    """Word a verdict briefly, with its lean, or with both outcomes of its race."""
    if decision.verdict is UNKNOWN:
        return "unknown" if decision.lean is None else f"unknown, leans {decision.lean.label}"
    if decision.race is None:
        return decision.verdict.label
    return "drawn or skipped" if decision.verdict is DRAWN else "skipped or drawn"


def explain_work(trace: Trace, index: int) -> Explanation:
    """Explain a piece of work, by its index from 0."""
    subject = names_of(trace).work(index).words.capitalize()
    return _explain(
        trace, subject, trace.work.steps[index], trace.work_decision(index), _outcomes(trace, index)
    )


def explain_step(trace: Trace, step: int) -> Explanation:
    """Explain whether the packet at a step runs."""
    if work := trace.work.at(step):
        return explain_work(trace, work[0])
    return _explain(trace, names_of(trace).packet_name(step), step, trace.decision(step), _PACKET_OUTCOMES)


def explain_predicate(trace: Trace, step: int) -> Explanation:
    """Explain the predication state after a step: what would become of a predicated draw."""
    hang = trace.hang
    state = hang if hang is not None and hang.step <= step else trace.predicate(step)
    if state.cause in _OFF:
        since = say("It was turned off at ", names_of(trace).step(state.step), ".")
        never = "No call has set a predicate" if trace.capture.calls else "No SET_PREDICATION has run"
        sentence = since if state.cause is Cause.CLEARED else say(never, " so far.")
        return Explanation("Predication is off", DRAWN, None, None, sentence, ())
    titles = {
        DRAWN: "Predicated draws run",
        SKIPPED: "Predicated draws are skipped",
        UNKNOWN: "The predicate is unknown",
        UNREACHED: "The GPU hangs",
    }
    title = (
        "The predicate is a race" if state.race and state.verdict is not UNKNOWN else titles[state.verdict]
    )
    explanation = replace(_explain(trace, "", None, state, _DRAW_OUTCOMES), title=title)
    if state is hang:
        return replace(explanation, sentence=say(Sentences(trace).hang(state), ".").capitalised())
    if state.cause is Cause.UNSEEN:
        cause = wording.unseen(trace, state.step) if state.step >= 0 else "work before this capture"
        return replace(explanation, sentence=say(cause, " may have set it.").capitalised(), chain=())
    return explanation


def explain_memory(trace: Trace, location: int, step: int) -> tuple[Reason, ...]:
    """Say who wrote a dword, as it stands after a step."""
    builder = ChainBuilder(trace)
    builder.word(trace.memory.read(location & ~3, after(step)), 0)
    return tuple(builder.reasons)


def assumptions(trace: Trace, decision: Decision) -> tuple[str, ...]:
    """List what a verdict takes for granted."""
    found = (
        [assumption.value for assumption in Assumption if assumption in decision.assumes]
        if decision.assumes
        else []
    )
    capture = trace.capture
    if decision.cause not in _OFF and (capture.assumes or capture.calls):
        calls = (names_of(trace).call(each.step) for each in decision.conditions() if each.step >= 0)
        found += [sentence for call in calls if call for sentence in call.assumes] + list(capture.assumes)
    return tuple(dict.fromkeys(map(printable, found)))


def _outcomes(trace: Trace, index: int) -> Outcomes:
    return _DRAW_OUTCOMES if trace.work.kind(index) is WorkKind.DRAW else _PACKET_OUTCOMES


def _headline(decision: Decision, outcomes: Outcomes) -> str:
    if decision.verdict in (UNKNOWN, UNREACHED):
        return decision.verdict.label.capitalize()
    word = (
        "Runs"
        if decision.verdict is DRAWN and outcomes is _PACKET_OUTCOMES
        else decision.verdict.label.capitalize()
    )
    return word + (" in order" if decision.race else "")


def _title(subject: str, decision: Decision, outcomes: Outcomes) -> str:
    if decision.verdict is UNREACHED:
        return f"{subject} is never reached"
    if decision.verdict is UNKNOWN:
        lean = "" if decision.lean is None else f", leaning {outcomes.of(decision.lean is DRAWN)}"
        return f"{subject} is unknown{lean}"
    runs = decision.verdict is DRAWN
    if decision.race:
        return f"{subject} races: {outcomes.of(runs)} or {outcomes.of(not runs)}"
    return f"{subject} runs" if runs and outcomes is _PACKET_OUTCOMES else f"{subject} is {outcomes.of(runs)}"


def _clause(trace: Trace, step: int | None, decision: Decision, outcomes: Outcomes) -> Text:
    if decision is not ALWAYS or step is None:
        return _because(trace, decision, outcomes)
    state, names = trace.predicate(step), names_of(trace)
    if names.call(step) and state.cause in _OFF:
        return say("predication is off")
    if state.cause is Cause.CARRIED:
        state = state.parts[0]
    if state.verdict is SKIPPED:
        return say(
            "its predicate bit is clear, so it runs although the predicate set at ",
            names.step(state.step),
            " says to skip",
        )
    return say("its predicate bit is clear, so it always runs")


@run_cache(16)  # neighbouring draws share a decision
def _because(trace: Trace, decision: Decision, outcomes: Outcomes) -> Text:
    return Sentences(trace).because(decision, outcomes)


def _explain(
    trace: Trace, subject: str, step: int | None, decision: Decision, outcomes: Outcomes
) -> Explanation:
    builder = ChainBuilder(trace)
    builder.decision(decision, 0)
    if step is not None:
        _add_late_writes(trace, builder, decision, step)
        _add_also_skipped(trace, builder, decision, step)
        _add_call_stack(trace, builder, step)
    sentence = say(_clause(trace, step, decision, outcomes), ".").capitalised()
    return Explanation(
        _title(subject, decision, outcomes),
        decision.verdict,
        decision.lean,
        decision.race,
        sentence,
        assumptions(trace, decision),
        tuple(builder.reasons),
        deciders_of(trace, decision),
        sources_of(decision),
    )


def _add_late_writes(trace: Trace, builder: ChainBuilder, decision: Decision, step: int) -> None:
    names, journal = names_of(trace), trace.memory.journal
    for condition in decision.conditions():
        for word in hops(words_of(condition)[0]) if words_of(condition) else ():
            index = journal.latest(word.location, journal.count_before(2 * step))
            if index >= 0 and (write := journal.writes[index]).tick > word.tick and write.tick & 1:
                held = "" if word.value is None else f" was {wording.number(word.value)} when it"
                text = say(
                    names.memory(word.location),
                    held,
                    " was read; the later write by ",
                    names.actor(write.step),
                    " does not count",
                )
                builder.add(Role.NOTE, text, (write.step,), 0, word.location)


def _add_also_skipped(trace: Trace, builder: ChainBuilder, decision: Decision, step: int) -> None:
    """A predicate often takes with it a copy or a flush that nobody meant it to."""
    if decision.verdict is not SKIPPED or decision.cause is not Cause.PREDICATE:
        return
    following = bisect_right(trace.predicate_steps, step)
    end = trace.predicate_steps[following] if following < len(trace.predicate_steps) else len(trace.steps)
    indices = np.frombuffer(trace.steps.decision_indices, np.uint32)[decision.step : end]
    skipped = np.flatnonzero(indices == decision.index) + decision.step
    others, total = skipped[skipped != step][:_MAX_ALSO_SKIPPED].tolist(), len(skipped) - 1
    pieces: list[Piece] = [names_of(trace).actor(each) for each in others]
    if total > len(pieces):
        pieces.append(f"{total - len(pieces):,} more")
    if pieces:
        builder.add(Role.NOTE, say("The same predicate also skips ", listing(pieces)), (), 0)


def _add_call_stack(trace: Trace, builder: ChainBuilder, step: int) -> None:
    names, stack = names_of(trace), trace.steps.stack(step)
    if stack[-1].level is Level.IB2:
        calls = [
            say(f"{visit.level.name} ", names.visit(visit), " from ", names.step(visit.entry_step))
            for visit in stack
            if visit.entry_step is not None
        ]
        builder.add(Role.NOTE, say("It lies in ", joined(reversed(calls), ", inside ")), (), 0)
