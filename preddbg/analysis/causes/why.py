"""Says why: for a piece of work, for any packet, for the predicate's state and for a word in memory."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np

from preddbg.analysis.causes import wording
from preddbg.analysis.causes.chain import ChainBuilder
from preddbg.analysis.causes.deciders import deciders_of, sources_of
from preddbg.analysis.causes.edited import with_edits
from preddbg.analysis.causes.evidence import hops, words_of
from preddbg.analysis.causes.explanation import Decider, Explanation, Reason, Role
from preddbg.analysis.causes.sentence import Sentences
from preddbg.analysis.causes.stop import (
    evidence,
    headline,
    is_placed,
    losses,
    suspects,
    suspicion,
    where_it_stopped,
)
from preddbg.analysis.causes.waits import explain_wait, is_wait
from preddbg.analysis.causes.wording import Outcomes
from preddbg.analysis.naming.text import Text, joined, listing, say
from preddbg.analysis.run import Analysis, kept
from preddbg.analysis.totals import savings_of
from preddbg.capture.model import Level
from preddbg.capture.script import sentences
from preddbg.capture.source import WorkKind
from preddbg.plain_text import counted, printable
from preddbg.trace.decisions import ALWAYS, Cause, Decision
from preddbg.trace.engines import Writer
from preddbg.trace.locations import after
from preddbg.trace.stops import Says, Stop
from preddbg.trace.trace import Trace
from preddbg.trace.verdicts import DRAWN, SKIPPED, UNKNOWN, UNREACHED, Assumption

_DRAW_OUTCOMES, _PACKET_OUTCOMES = Outcomes("drawn"), Outcomes("run")
_MAX_ALSO_SKIPPED = 6  # packets that are not work
_MOST_STEPS_SHORT = 16  # from the last work in a range to work that it may have been meant to hold


def sentence_for(analysis: Analysis, index: int) -> Text:
    """Give the verdict and its reason in one line, as in "Skipped: the query ..."."""
    trace = analysis.trace
    decision, outcomes = trace.work_decision(index), _outcomes(trace, index)
    clause = _clause(analysis, trace.work.steps[index], decision, outcomes)
    in_turn = analysis.names.in_turn(trace.work.steps[index])
    return say(
        _headline(decision, outcomes),
        "" if in_turn in str(clause) else in_turn,
        ": ",
        clause,
        ".",
        suspicion(analysis, index),
    )


def reason_for(analysis: Analysis, index: int) -> Text:
    """Give the reason alone, as a sentence."""
    trace = analysis.trace
    clause = _clause(analysis, trace.work.steps[index], trace.work_decision(index), _outcomes(trace, index))
    return say(clause, ".", suspicion(analysis, index)).capitalised()


def verdict_words(decision: Decision) -> str:
    """Word a verdict briefly, with its lean, or with both outcomes of its race."""
    if decision.verdict is UNKNOWN:
        return "unknown" if decision.lean is None else f"unknown, leans {decision.lean.label}"
    if decision.race is None:
        return decision.verdict.label
    return "drawn or skipped" if decision.verdict is DRAWN else "skipped or drawn"


def explain_work(analysis: Analysis, index: int) -> Explanation:
    """Explain a piece of work, by its index from 0."""
    trace = analysis.trace
    subject = analysis.names.work(index).words.capitalize() + analysis.names.in_turn(trace.work.steps[index])
    explanation = _explain(
        analysis, subject, trace.work.steps[index], trace.work_decision(index), _outcomes(trace, index)
    )
    for stop in (each for each in trace.stops if each.suspects_work(index)):
        stopped = Reason(Role.HANG, where_it_stopped(analysis, stop).capitalised())
        return replace(
            explanation,
            sentence=say(explanation.sentence, suspicion(analysis, index)),
            chain=(*explanation.chain, stopped, *evidence(analysis, stop)),
        )
    return explanation


def explain_stop(analysis: Analysis, stop: Stop) -> Explanation:
    """Explain where the GPU stopped. If that is at a packet which never ends, explain that too."""
    assumes = set(stop.assumes)
    if stop.passed and stop.passed.says is Says.REACHED and stop.last_done is not None:
        assumes.add(Assumption.EARLIER_WORK_FINISHED)
    explanation = Explanation(
        str(headline(analysis, stop)),
        UNREACHED,
        lean=None,
        race=None,
        sentence=joined([suspects(analysis, stop), losses(analysis, stop)], " "),
        assumes=tuple(each.value for each in Assumption if each in assumes),
        chain=evidence(analysis, stop),
    )
    if stop.step != stop.hang_step and not is_wait(analysis.trace, stop.step):
        return explanation
    explain = explain_step if is_wait(analysis.trace, stop.step) else explain_predicate
    cause = explain(analysis, stop.step)
    others = say() if is_placed(analysis, stop) else suspects(analysis, stop)
    return replace(
        cause,
        title=explanation.title,
        verdict=UNREACHED,
        sentence=joined([others, cause.sentence, losses(analysis, stop)], " "),
        assumes=tuple(dict.fromkeys((*explanation.assumes, *cause.assumes))),
        chain=(*cause.chain, *explanation.chain),
    )


def explain_step(analysis: Analysis, step: int) -> Explanation:
    """Explain whether the packet at a step runs, or for a wait whether it ends."""
    if work := analysis.trace.work.at(step):
        return explain_work(analysis, work[0])
    if is_wait(analysis.trace, step):
        return explain_wait(analysis, step)
    return _explain(
        analysis, analysis.names.packet_name(step), step, analysis.trace.decision(step), _PACKET_OUTCOMES
    )


def explain_predicate(analysis: Analysis, step: int) -> Explanation:
    """Explain the predication state after a step: what would become of a predicated draw."""
    trace = analysis.trace
    if stop := trace.stops_by_decision.get(trace.decision(step).index):
        return explain_stop(analysis, stop)
    hang = trace.hang_by(step)
    state = hang or trace.predicate(step)
    if state.is_off:
        since = say("It was turned off at ", analysis.names.step(state.step), ".")
        never = "No call has set a predicate" if trace.capture.is_script else "No SET_PREDICATION has run"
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
    explanation = replace(_explain(analysis, "", None, state, _DRAW_OUTCOMES), title=title)
    if state is hang:
        return replace(explanation, sentence=say(Sentences(analysis).hang(state), ".").capitalised())
    if state.cause is Cause.UNSEEN:
        cause = wording.unseen(analysis, state.step) if state.step >= 0 else "work before this capture"
        return replace(explanation, sentence=say(cause, " may have set it.").capitalised(), chain=())
    return explanation


def explain_memory(analysis: Analysis, location: int, step: int) -> tuple[Reason, ...]:
    """Say who wrote a dword, as it stands after a step."""
    builder = ChainBuilder(analysis)
    builder.word(analysis.trace.memory.read(location & ~3, after(step)), 0)
    return tuple(builder.reasons)


def assumptions(analysis: Analysis, decision: Decision, step: int | None) -> tuple[str, ...]:
    """List what the verdict for the packet at a step takes for granted."""
    assumes = decision.assumes
    if step is not None and any(visit.may_be_generated for visit in analysis.trace.steps.stack(step)):
        assumes |= {Assumption.DISPATCHES_LEAVE_IBS}
    if not decision.is_off and analysis.trace.turns.queue_count > 1 and not analysis.trace.capture.is_script:
        assumes |= {Assumption.QUEUES_IN_LISTED_ORDER}
    found = [assumption.value for assumption in Assumption if assumption in assumes] if assumes else []
    capture = analysis.trace.capture
    if not decision.is_off and (capture.assumes or capture.is_script):
        setters = (each.parts[0] if each.cause is Cause.CARRIED else each for each in decision.conditions())
        calls = (analysis.names.call(each.step) for each in setters if each.step >= 0)
        found += [sentence for call in calls if call for sentence in call.assumes] + list(capture.assumes)
    if capture.script.premises and (
        own := analysis.names.call(max(decision.step, 0) if step is None else step)
    ):
        found += sentences(capture.script.rests_on(own.order))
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


def _clause(analysis: Analysis, step: int | None, decision: Decision, outcomes: Outcomes) -> Text:
    if decision is not ALWAYS or step is None:
        return _because(analysis, decision, outcomes)
    state, names = analysis.trace.predicate(step), analysis.names
    if names.call(step) and state.is_off:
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


@kept(16)  # neighbouring draws share a decision
def _because(analysis: Analysis, decision: Decision, outcomes: Outcomes) -> Text:
    return Sentences(analysis).because(decision, outcomes)


@kept(16)
def _causes(analysis: Analysis, decision: Decision) -> tuple[tuple[Reason, ...], tuple[Decider, ...]]:
    builder = ChainBuilder(analysis)
    builder.decision(decision, 0)
    return tuple(builder.reasons), deciders_of(analysis, decision)


def _explain(
    analysis: Analysis, subject: str, step: int | None, decision: Decision, outcomes: Outcomes
) -> Explanation:
    reasons, deciders = _causes(analysis, decision)
    builder = ChainBuilder(analysis)
    builder.reasons += reasons
    if step is not None:
        _add_late_writes(analysis, builder, decision, step)
        _add_also_skipped(analysis, builder, decision, step)
        _add_range_that_ends_short(analysis, builder, step)
        _add_call_stack(analysis, builder, step)
    sentence = say(_clause(analysis, step, decision, outcomes), ".").capitalised()
    return Explanation(
        _title(subject, decision, outcomes),
        decision.verdict,
        decision.lean,
        decision.race,
        sentence,
        assumptions(analysis, decision, step),
        with_edits(analysis, builder.reasons, step),
        deciders,
        sources_of(decision),
    )


def _add_late_writes(analysis: Analysis, builder: ChainBuilder, decision: Decision, step: int) -> None:
    names, journal = analysis.names, analysis.trace.memory.journal
    for condition in decision.conditions():
        for word in hops(words_of(condition)[0]) if words_of(condition) else ():
            index = journal.latest(word.location, journal.count_before(2 * step))
            if (
                index >= 0
                and (write := journal.writes[index]).tick > word.tick
                and write.writer is not Writer.CPU
            ):
                held = "" if word.value is None else f" was {wording.number(word.value)} when it"
                text = say(
                    names.memory(word.location),
                    held,
                    " was read; the later write by ",
                    names.actor(write.step),
                    " does not count",
                )
                builder.add(Role.NOTE, text, (write.step,), 0, word.location)


def _add_also_skipped(analysis: Analysis, builder: ChainBuilder, decision: Decision, step: int) -> None:
    """A predicate often takes with it a copy or a flush that nobody meant it to."""
    trace = analysis.trace
    if decision.verdict is not SKIPPED or decision.cause is not Cause.PREDICATE:
        return
    following = bisect_right(trace.predicate_steps, step)
    end = trace.predicate_steps[following] if following < len(trace.predicate_steps) else len(trace.steps)
    indices = trace.columns.decision_indices[decision.step : end]
    skipped = np.flatnonzero(indices == decision.index) + decision.step
    span = np.arange(trace.work.at(decision.step).start, trace.work.at(end - 1).stop)
    work = span[np.isin(trace.work.step_column[span], skipped)]
    packets = skipped[~np.isin(skipped, trace.work.step_column[work])]
    if len(work) + len(packets) < 2:
        return
    pieces = wording.any_work(analysis, work)
    pieces += [analysis.names.actor(each) for each in packets[:_MAX_ALSO_SKIPPED].tolist()]
    if len(packets) > _MAX_ALSO_SKIPPED:
        pieces.append(counted(len(packets) - _MAX_ALSO_SKIPPED, "more packet"))
    saved = "" if decision.race else str(savings_of(analysis, work))
    text = say("The same predicate skips ", listing(pieces), f", which saves {saved}" if saved else "")
    builder.add(Role.GOVERNS, text, (), 0)


def _add_range_that_ends_short(analysis: Analysis, builder: ChainBuilder, step: int) -> None:
    """A COND_EXEC count that forgets a packet leaves the last work of a group outside its range."""
    trace, names = analysis.trace, analysis.names
    earlier = trace.work.at(step).start - 1
    if earlier < 0 or not trace.work.at(step) or trace.work.kind(earlier) is not trace.work.kind(earlier + 1):
        return
    inside = trace.work.steps[earlier]
    if step - inside > _MOST_STEPS_SHORT or trace.steps.visit(inside) is not trace.steps.visit(step):
        return
    own = list(trace.decision(step).conditions())
    if any(each.cause is Cause.COND_EXEC and each.step > inside for each in own):
        return  # it has a range of its own
    for condition in trace.decision(inside).conditions():
        if condition.cause is Cause.COND_EXEC and not condition.runs_for_certain and condition not in own:
            end = next(
                each for each in range(inside, step + 1) if condition not in trace.decision(each).conditions()
            )
            outside = (
                each for each in range(end, step + 1) if trace.steps.visit(each) is trace.steps.visit(step)
            )
            missing_dwords = sum(
                trace.steps.size_dwords(each) for each in outside if not trace.steps.is_inserted(each)
            )
            if not missing_dwords:
                return
            text = say(
                "The range of ",
                names.actor(condition.step),
                " holds ",
                names.work(earlier),
                " and ends just short of this. To hold it too, the count would need ",
                counted(missing_dwords, "more dword"),
            )
            builder.add(Role.NOTE, text, (condition.step,), 0)


def _add_call_stack(analysis: Analysis, builder: ChainBuilder, step: int) -> None:
    names, stack = analysis.names, analysis.trace.steps.stack(step)
    if stack[-1].level is Level.IB2:
        calls = [
            say(f"{visit.level.name} ", names.visit(visit), " from ", names.step(visit.entry_step))
            for visit in stack
            if visit.entry_step is not None
        ]
        builder.add(Role.NOTE, say("It lies in ", joined(reversed(calls), ", inside ")), (), 0)
