"""Memory that was dumped at the end of one submit."""

from dataclasses import replace

import pytest

from preddbg import Debugger
from preddbg.capture.inputs import Disabled, Edits, WordEdit
from preddbg.capture.memory import Moment
from preddbg.capture.model import Capture
from preddbg.capture.saved import Saved
from preddbg.emulator.run import emulate
from preddbg.trace.verdicts import Assumption
from tests import streams as s
from tests.streams import BOOL64, IF_P, IF_Q, SCRATCH, VALID, P, Q, dispatch, draw, draw_if, words

COMPUTED = [dispatch(), s.CS_FLUSH, s.PFP_SYNC]
READ = [IF_P, draw_if()]
CALLED = s.IB2 + 0x1000


def at_end(region):
    return replace(region, moment=Moment.AFTER_SUBMIT)


def frame(*submits, edits=()):
    """Each submit is a stream followed by its memory."""
    listed = (
        s.submit(stream, *memory, address=s.IB + 0x1000 * at) for at, (stream, *memory) in enumerate(submits)
    )
    return Capture(s.GFX9, tuple(listed), "test", saved=Saved(Edits(edits)))


def draws(capture):
    trace = emulate(capture)
    return [each for index, each in enumerate(s.outcomes(trace)) if trace.work.kind(index) == "draw"]


def slot(samples):
    return s.counters(Q, VALID + 7, VALID + 7 + samples, *[VALID] * 6)


def test_each_submit_is_decided_by_its_own_dump():
    stream = [*COMPUTED, *READ, s.write(SCRATCH, 0)]
    capture = frame(
        ([*s.query(draw()), IF_Q, draw_if()], at_end(slot(3))),
        ([*s.query(draw()), IF_Q, draw_if()], at_end(slot(0))),
        (stream, at_end(words(P, 1))),
    )
    assert draws(capture) == ["drawn", "drawn", "drawn", "skipped", "drawn"]


def test_a_dump_does_not_speak_for_a_read_before_the_last_write_or_in_an_earlier_submit():
    assert draws(frame(([*READ, s.write(P, 1)], at_end(words(P, 1))))) == ["unknown"]
    assert draws(frame((READ,), (COMPUTED, at_end(words(P, 1))))) == ["unknown"]


def test_a_dump_is_the_starting_point_for_later_submits():
    first = COMPUTED, words(P, 0), at_end(words(P, 1))
    assert draws(frame(first, (READ,))) == ["drawn"]
    assert draws(frame(first, (READ, words(P, 0)))) == ["skipped"]
    assert draws(frame(first, ([*COMPUTED, *READ],))) == ["unknown?drawn"]
    assert draws(frame(first, (READ, words(P, None)))) == ["unknown"]
    assert draws(frame(first, (READ,), edits=(WordEdit(P, 0),))) == ["skipped"]


def test_a_dump_wins_over_contents_that_something_unseen_changed():
    assert draws(frame(([s.PFP_SYNC], words(P, 0), at_end(words(P, 1))), (READ,))) == ["drawn"]


def test_a_dump_that_contradicts_a_write_ends_its_race():
    first = [s.write(P, 0, pfp=False)], words(P, 2), at_end(words(P, 1))
    word = emulate(frame(first, (READ,))).work_decision(0)
    assert s.outcome(word) == "drawn"


SUSPECTS = {
    "dispatch": [dispatch()],
    "draw": [draw()],
    "unknown packet": [s.packet(0xEE, 0)],
    "missing IB": [s.call(s.IB2, [draw()])],
    "dispatch in an IB": [s.call(CALLED, [dispatch()])],
}


def if_scratch(packets):
    return [s.cond_exec(SCRATCH, s.size_of(packets)), *packets]


def before_and_after_flipping_scratch(stream, *memory, captured=1):
    submit, flip = (stream, words(SCRATCH, captured), *memory), WordEdit(SCRATCH, 1 - captured)
    return [Debugger(frame(submit, edits=edits)).draws()[-1] for edits in ((), (flip,))]


@pytest.mark.parametrize("captured", [0, 1])
@pytest.mark.parametrize("name", SUSPECTS)
def test_a_what_if_that_adds_or_takes_away_a_possible_writer_outdates_the_dump(name, captured):
    stream = [*if_scratch(SUSPECTS[name]), s.PS_FLUSH, s.CS_FLUSH, s.PFP_SYNC, *READ]
    memory = s.placed(CALLED, [dispatch()]), at_end(words(P, 1))
    plain, edited = before_and_after_flipping_scratch(stream, *memory, captured=captured)
    assert (plain.verdict.label, edited.verdict.label) == ("drawn", "unknown")
    assert "the what-ifs may have changed" in edited.why


def test_a_what_if_that_skips_the_second_use_of_a_slot_outdates_its_dump():
    stream = [*s.query(draw()), *if_scratch(s.query(draw())), IF_Q, draw_if()]
    rows = before_and_after_flipping_scratch(stream, s.zeros(Q), at_end(slot(3)))
    assert [row.verdict.label for row in rows] == ["drawn", "unknown"]


def test_a_disabled_dispatch_outdates_the_dump():
    capture = frame(([*COMPUTED, *READ], at_end(words(P, 1))), edits=(Disabled(0, s.IB),))
    assert draws(capture) == ["unknown"]


def test_taking_away_a_draw_that_nothing_waits_for_leaves_the_dump_in_force():
    rows = before_and_after_flipping_scratch([*if_scratch([draw()]), *READ], at_end(words(P, 1)))
    assert [row.verdict.label for row in rows] == ["drawn", "drawn"]


@pytest.mark.parametrize(
    "inside",
    [
        if_scratch([draw()]),
        if_scratch([s.call(s.IB2, [draw()])]),
        if_scratch([s.call(CALLED, [draw()])]),
        if_scratch([s.packet(0xEE, 0)]),
        [s.multi_draw(4, SCRATCH)],
    ],
    ids=["draw", "missing IB", "draw in an IB", "unknown packet", "draw count"],
)
@pytest.mark.parametrize("captured", [0, 1])
def test_a_what_if_that_changes_the_draws_in_a_query_outdates_its_dump(inside, captured):
    stream = [s.COUNT_ON, *s.query(*inside, draw()), IF_Q, draw_if()]
    rows = before_and_after_flipping_scratch(
        stream, s.placed(CALLED, [draw()]), at_end(slot(3)), captured=captured
    )
    assert [row.verdict.label for row in rows] == ["drawn", "unknown"]


def test_what_ifs_that_empty_a_query_of_dumps_outdate_its_slot():
    stream = [s.cond_exec(SCRATCH, 11), *s.query(draw()), IF_Q, draw_if()]
    submit = stream, words(SCRATCH, 1), at_end(slot(3))
    assert draws(frame(submit)) == ["drawn", "drawn"]
    assert draws(frame(submit, edits=(WordEdit(SCRATCH, 0),))) == ["skipped", "unknown"]
    untouched = [IF_Q, draw_if()], at_end(slot(3))
    assert draws(frame(untouched, edits=(WordEdit(SCRATCH, 0),))) == ["drawn"]


def test_a_query_is_followed_to_its_draws_in_an_earlier_submit():
    debugger = Debugger(frame((s.query(draw()), at_end(slot(0))), ([IF_Q, draw_if()],)))
    assert debugger.draw(2).verdict.label == "skipped"
    steps = {step for reason in debugger.explain(2).chain for step in reason.steps}
    assert debugger.draw(1).step in steps


def test_equal_before_and_after_is_only_a_lean_between_dispatches():
    debugger = Debugger(frame(([*COMPUTED, *READ, dispatch()], words(P, 1), at_end(words(P, 1)))))
    row = debugger.draw(2)
    assert (row.verdict.label, row.lean.label) == ("unknown", "drawn")
    assert "1 before this submit and 1 after" in row.why


def test_the_scratch_of_a_driver_shows_what_was_read():
    stream = [*COMPUTED, s.copy(P, SCRATCH), s.PFP_SYNC, s.predicate(BOOL64, SCRATCH), draw_if(), dispatch()]
    trace = emulate(frame((stream, at_end(words(P, 1)), at_end(words(SCRATCH, 0, 0)))))
    assert s.outcomes(trace)[1] == "skipped"
    assert Assumption.SCRATCH_IS_PRIVATE in trace.work_decision(1).assumes


def test_a_dumped_counter_is_never_zero():
    landed = [s.dump(Q), s.release(s.FENCE, 1), s.wait(s.FENCE, 1)]
    assert s.last([*landed, s.predicate(BOOL64, Q), draw_if()]) == "drawn"
    assert s.last([*landed, s.predicate(s.BOOL32, Q), draw_if()]) == "unknown"


def test_a_partly_known_sum_of_samples_is_not_zero():
    def outcome(samples, *memory):
        add = s.packet(0x1F, *s.split(Q), *s.split(P))
        return s.last([*s.query(draw(samples), draw()), s.write(P, 0, 0), add, s.PFP_SYNC, *READ], *memory)

    assert (outcome(4), outcome(0)) == ("drawn", "unknown")


def test_an_inner_query_proves_the_outer_one():
    def outcome(samples, *, is_inside=True):
        inner = s.query(draw())
        outer = s.query(draw(), *inner, slot=Q + 64) if is_inside else [*inner, *s.query(draw(), slot=Q + 64)]
        dump = replace(slot(samples), moment=Moment.AFTER)
        return s.last([*outer, s.predicate(s.ZPASS, Q + 64), draw_if()], dump)

    assert (outcome(2), outcome(0), outcome(2, is_inside=False)) == ("drawn", "unknown", "unknown")


def test_valid_counters_in_a_later_submits_memory_are_the_querys():
    def outcome(listed, *between, chip=s.GFX9):
        return draws(
            replace(
                frame(([*s.query(draw()), IF_Q, draw_if(), *between],), ([s.PFP_SYNC], listed)), chip=chip
            )
        )[1]

    assert (outcome(slot(3)), outcome(slot(0))) == ("drawn", "skipped")
    assert outcome(s.zeros(Q)) == outcome(slot(3), s.dump(Q + 8)) == "unknown"
    marks = s.counters(Q, *[VALID] * 8)
    assert outcome(marks, chip=replace(s.GFX9, db_mask=1)) == "unknown"


def test_a_word_in_a_later_submits_memory_may_be_the_cpus():
    assert draws(frame(([*COMPUTED, *READ],), ([s.PFP_SYNC], words(P, 1), words(P, 1, after=True)))) == [
        "unknown"
    ]
