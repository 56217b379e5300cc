"""Sentences and advice blame the right packet, and offer only what can help."""

import pytest

from preddbg.analysis.causes.explanation import InputKind, Role
from preddbg.analysis.causes.why import explain_predicate, explain_work, sentence_for
from preddbg.analysis.run import Analysis
from preddbg.capture.memory import Moment
from preddbg.emulator.run import emulate
from preddbg.formats.load import read_text
from tests import streams as s
from tests.command_line import preddbg
from tests.findings import check, faults, words_of
from tests.streams import IB2, IF_P, IF_Q, SCRATCH, VALID, P, Q, dispatch, draw, draw_if, query, words

IF_P64 = s.predicate(s.BOOL64, P)
NO_WAIT = s.predicate(s.ZPASS, Q, wait=False)
SUM_Q = s.packet(0x1F, *s.split(Q), *s.split(P))


def sentence(stream, *memory):
    trace = s.run(stream, *memory)
    return str(sentence_for(Analysis(trace), len(trace.work) - 1))


def explanation(stream, *memory):
    trace = s.run(stream, *memory)
    return explain_work(Analysis(trace), len(trace.work) - 1)


@pytest.mark.parametrize(
    ("stream", "memory", "expected"),
    [
        ([IF_P64], [], "; the 8 bytes at 0x100002000 were not captured."),
        ([*query(draw()), SUM_Q, s.PFP_SYNC, IF_P64], [words(P, 0, 0)], "; OCCLUSION_QUERY at step 4 wrote"),
        ([dispatch(), IF_P64], [words(P, 0)], "; dispatch 1 may have changed 0x100002000"),
        ([*query(draw()), IF_Q], [s.counters(Q, VALID, VALID, after=True)], "only part of the slot"),
        ([*query(draw()), IF_Q], [s.counters(Q, *[VALID + 5, VALID] * 4, after=True)], "below its begin"),
        (
            [*query(draw(0)), s.dump(Q), draw(5), IF_Q],
            [],
            "begin (step 4) that is newer than its end (step 3)",
        ),
        ([s.cond_exec(P, 3), s.COUNT_OFF, *query(draw(4)), IF_Q], [], "step 2 leaves open what it counts"),
        ([s.CLEAR, s.cond_exec(P, 4), IF_Q], [], "step 3 may not have run, and then it is drawn; if it did,"),
    ],
)
def test_the_sentence_names_the_true_cause(stream, memory, expected):
    assert expected in sentence([*stream, draw_if()], *memory)


def test_a_dump_after_the_run_is_not_said_to_be_missing_or_earlier():
    trace = s.run([IF_Q, draw_if(), *query()], s.counters(Q, *[VALID] * 8, after=True))
    assert "is written again later" in str(sentence_for(Analysis(trace), 0))
    trace = s.run([IF_P, draw_if(), dispatch()], words(P, 0, after=True))
    assert "it held 0 after the run" in str(sentence_for(Analysis(trace), 0))


def test_the_arms_of_a_conditional_ib():
    stream = [s.branch(P, 1, (IB2, 3), (IB2 + 12, 3))]
    trace = s.run(stream, words(P, 1, 0), s.placed(IB2, [draw(), draw()]))
    passed, failed = (str(sentence_for(Analysis(trace), index)) for index in range(2))
    assert passed.startswith("Drawn: the jump at step 1 that leads here is taken: the value")
    assert failed.startswith("Skipped: the jump at step 1 that leads away from here is taken: the value")


def test_the_dump_on_offer_is_one_that_can_decide(tmp_path):
    def offers(stream):
        deciders = explanation(stream).deciders
        return [
            (each.location, each.size_bytes, each.moment)
            for each in deciders
            if each.kind is InputKind.MEMORY
        ]

    assert offers([IF_P64, draw_if()]) == [(P, 8, Moment.AFTER)]
    assert offers([IF_P, draw_if(), s.write(P, 0)]) == [(P, 4, Moment.BEFORE)]
    assert offers([*query(draw()), IF_Q, draw_if(), *query()]) == []
    path = tmp_path / "ib.txt"
    path.write_text(" ".join(f"{dword:08x}" for dword in [*IF_P, *draw_if(), *s.write(P, 0)]))
    assert "--memory-before 0x100002000=FILE" in preddbg("why", path, 1).out


@pytest.mark.parametrize(("samples", "is_race"), [(0, True), (5, False)])
def test_only_a_real_race_is_called_one_or_told_to_wait(samples, is_race):
    stream = [s.COUNT_ON, *query(draw(samples)), NO_WAIT, draw_if()]
    assert (Role.RACE in [reason.role for reason in explanation(stream).chain]) is is_race
    assert ("make the predicate wait" in words_of(check(stream), "QUERY-PENDING")) is is_race


def test_a_pending_link_is_judged_by_its_whole_chain():
    queries = [*query(draw(0)), *query(draw(5), slot=SCRATCH)]
    stream = [*queries, NO_WAIT, s.predicate(s.ZPASS, SCRATCH, wait=False, more=True), draw_if()]
    assert words_of(check(stream), "QUERY-PENDING").count("drawn either way") == 2


def test_no_advice_to_wait_for_a_result_that_never_comes():
    advice = words_of(check([s.dump(Q), NO_WAIT, draw_if()], s.zeros(Q)), "QUERY-PENDING")
    assert "end the query" in advice
    assert "make the predicate wait" not in advice


@pytest.mark.parametrize(
    "setter", [lambda value: s.packet(0x2F, value), lambda value: s.packet(0x69, 9, 7, value)]
)
def test_skipping_state_matters_only_if_it_changes_the_value(setter):
    def found(value):
        return faults([setter(1), IF_P, s.predicated(setter(value)), s.CLEAR, draw()], words(P, 0))

    assert (found(1), found(2)) == ([], ["warning PRED-ON-STATE 3"])


def test_a_script_hears_of_calls_and_not_of_packets():
    trace = emulate(read_text("pCtx->Draw(3, 0);\n", "frame.cpp"))
    assert str(explain_predicate(Analysis(trace), 1).sentence) == "No call has set a predicate so far."
