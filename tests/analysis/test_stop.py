"""Where the GPU stopped, by each kind of evidence and by several together."""

from dataclasses import replace
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg import Debugger
from preddbg.analysis.summaries.story import most_telling, story_of
from preddbg.capture.clues import Clue, ClueKind
from preddbg.capture.memory import Moment
from preddbg.capture.model import Capture, PacketAddress, Queue
from preddbg.pm4.chip_table import find_chip
from preddbg.trace.stops import Says
from tests import streams as s
from tests.streams import FENCE, IB, P, draw, packet, release, wait, words, write

CHIP = find_chip("navi21")


def point(number):
    return packet(0x10, 0xCAFE0000 | number)


def address_in(stream, index):
    return IB + 4 * s.size_of(stream[:index])


def debug(stream, *memory, **changes):
    return Debugger(replace(s.capture(stream, *memory, chip=CHIP), **changes))


def verdicts(debugger):
    return [each.verdict.label for each in debugger.draws()]


def alarms(debugger):
    return [f"{each.severity} {each.id}" for each in debugger.findings() if each.severity != "note"]


def chain(debugger):
    return " ".join(f"{each.role.value}: {each.text}." for each in debugger.stopped.explanation.chain)


def dumped(address, value):
    return words(address, value, after=True)


def several(*submits, **changes):
    """Each submit is a stream and its options."""
    made = (
        s.submit(stream, address=IB + 0x1000 * at, **options) for at, (stream, options) in enumerate(submits)
    )
    return Debugger(Capture(s.GFX9, tuple(made), **changes))


TRACED = [point(1), draw(), point(2), draw(), point(3), draw(), point(4), draw()]


def between(stream, reached, missed):
    return (
        Clue(ClueKind.TRACE_REACHED, 0, address_in(stream, reached)),
        Clue(ClueKind.TRACE_MISSED, 0, address_in(stream, missed)),
    )


def test_trace_points_name_the_draw_between_them():
    debugger = debug(TRACED, clues=between(TRACED, 2, 4))
    stopped = debugger.stopped
    assert stopped.why.startswith("The GPU stopped at draw 2, between trace points 2 and 3.")
    assert (stopped.last_done, stopped.step, stopped.first_not_done, stopped.suspects) == (3, 4, 5, (2,))
    assert verdicts(debugger) == ["drawn", "drawn", "unreached", "unreached"]
    assert (debugger.step, alarms(debugger)) == (4, ["error GPU-STOPPED"])
    assert ["suspect" in each.why for each in debugger.draws()] == [False, True, False, False]
    assert "trace points 2 and 3" in debugger.draw(4).why


def test_a_skipped_draw_is_no_suspect():
    stream = [s.IF_P, point(1), s.draw_if(), draw(), point(2)]
    debugger = debug(stream, words(P, 0), clues=between(stream, 1, 4))
    assert (verdicts(debugger), debugger.stopped.suspects) == (["skipped", "drawn"], (2,))


def test_nothing_beyond_the_stop_writes_memory():
    stream = [point(1), draw(), point(2), write(P, 5)]
    debugger = debug(stream, words(P, 1), clues=between(stream, 0, 2))
    debugger.run()
    assert debugger.read(P) == 1


def test_a_wait_that_cannot_end_is_the_place():
    stream = [point(1), draw(), wait(FENCE, 1), draw(), point(2)]
    debugger = debug(stream, words(FENCE, 0), clues=between(stream, 0, 4))
    assert (debugger.stopped.step, verdicts(debugger)) == (3, ["drawn", "unreached"])
    assert "Nothing in this capture writes it" in debugger.stopped.why


def test_a_wait_that_the_gpu_got_past_did_not_hang():
    stream = [wait(FENCE, 1), draw(), point(1), draw(), point(2), draw()]
    debugger = debug(stream, words(FENCE, 0), clues=between(stream, 2, 4))
    assert (verdicts(debugger), debugger.stopped.suspects) == (["drawn", "drawn", "unreached"], (2,))
    assert "Disagrees" in chain(debugger) and "error WAIT-NEVER" not in alarms(debugger)


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (2, ["drawn", "drawn", "unreached", "unreached"]),
        (1, ["drawn", "unreached", "unreached", "unreached"]),
    ],
)
def test_stopped_at_alone_is_a_trace_point_or_the_last_packet_reached(index, expected):
    assert verdicts(debug(TRACED, stopped_at=PacketAddress(0, address_in(TRACED, index)))) == expected


def test_the_last_trace_point_of_a_stream_is_no_sign_of_a_hang():
    debugger = debug(TRACED, stopped_at=PacketAddress(0, address_in(TRACED, 6)))
    assert (debugger.stopped, debugger.step) == (None, 7)


FENCED = [draw(), release(FENCE, 7), draw(), release(FENCE, 8), draw(), release(FENCE, 9)]


@pytest.mark.parametrize(
    ("value", "suspects"), [(6, (1,)), (7, (2,)), (8, (3,)), (9, None), (10, None), (0, None), (0xDEAD, None)]
)
def test_a_dumped_fence_tells_how_far_the_work_got(value, suspects):
    debugger = debug(FENCED, dumped(FENCE, value))
    assert (debugger.stopped and debugger.stopped.suspects) == suspects
    reached = suspects[0] if suspects else 3
    assert verdicts(debugger) == ["drawn"] * reached + ["unreached"] * (3 - reached)
    assert alarms(debugger) == (["warning GPU-STOPPED"] if suspects else [])


@pytest.mark.parametrize(
    ("stream", "memory"),
    [
        ([release(FENCE, 7), s.dispatch(), draw()], [dumped(FENCE, 6)]),  # a shader may have changed it
        ([s.IF_P, s.predicated(release(FENCE, 7)), draw()], [dumped(FENCE, 6)]),  # it may not have run
        ([release(FENCE, 7), release(P, 3), draw()], [dumped(FENCE, 6), dumped(P, 3)]),  # a later one landed
        ([release(FENCE, 7), wait(FENCE, 7), write(P, 3)], [dumped(FENCE, 6), dumped(P, 3)]),
        ([write(P, 1), write(P, 2), s.IF_P, draw()], [dumped(P, 1)]),  # a predicate word
        ([release(FENCE, 1), draw()], [words(FENCE, 0), dumped(FENCE, 0)]),  # the CPU may have cleared it
        ([release(FENCE, 7), draw()], [replace(words(FENCE, 6), moment=Moment.AFTER_SUBMIT)]),
    ],
)
def test_a_word_that_something_else_explains_is_no_stop(stream, memory):
    assert debug(stream, *memory).stopped is None


def test_a_later_submits_memory_explains_a_fence():
    first = s.submit([release(FENCE, 7), draw()], dumped(FENCE, 6))
    second = s.submit([draw()], words(FENCE, 6), address=IB + 0x1000)
    assert Debugger(Capture(s.GFX9, (first, second))).stopped is None


def test_an_awaited_label_that_is_still_zero_was_not_written():
    debugger = debug([draw(), release(FENCE, 1), wait(FENCE, 1), draw()], dumped(FENCE, 0))
    assert (verdicts(debugger), alarms(debugger)) == (["drawn", "unreached"], ["warning GPU-STOPPED"])


def test_markers_show_that_the_cp_ran_on_past_a_missing_fence():
    stream = [
        write(P, 1),
        draw(),
        release(FENCE, 7),
        write(P, 2),
        draw(),
        write(P, 3),
        draw(),
        write(P, 4),
        draw(),
    ]
    debugger = debug(stream, dumped(FENCE, 6), dumped(P, 3))
    assert debugger.stopped.suspects == (1,)
    assert verdicts(debugger)[:2] == ["drawn", "drawn"] and verdicts(debugger)[3] == "unreached"
    assert verdicts(debugger)[2] == "drawn"  # nothing shows that the CP did not launch it


def test_a_what_if_does_not_invent_a_missing_fence():
    debugger = debug([s.IF_P, s.predicated(release(FENCE, 7)), draw()], words(P, 0), dumped(FENCE, 6))
    debugger.what_if.word(P, 1)
    assert debugger.stopped is None


def test_trace_points_beat_memory_and_the_disagreement_is_told():
    stream = [draw(), write(P, 1), write(P, 2), point(1), draw(), point(2)]
    debugger = debug(stream, dumped(P, 1), clues=between(stream, 3, 5))
    assert debugger.stopped.suspects == (2,)
    assert "Disagrees: WRITE_DATA at step 3" in chain(debugger)


@given(st.lists(st.sampled_from(["draw", "fence", "marker"]), min_size=1, max_size=12), st.data())
def test_whatever_memory_a_stop_leaves_no_work_that_began_is_unreached(kinds, data):
    """A toy GPU whose CP runs ahead of its work. The draw at `stuck` never finishes."""
    draws = [index for index, kind in enumerate(kinds) if kind == "draw"]
    stuck = data.draw(st.sampled_from([*draws, len(kinds)]))
    reached = data.draw(st.integers(min(stuck + 1, len(kinds)), len(kinds)))
    stream, counts, memory = [], {FENCE: 10, P: 20}, {FENCE: 10, P: 20}
    for index, kind in enumerate(kinds):
        if kind == "draw":
            stream.append(draw())
            continue
        address = FENCE if kind == "fence" else P
        counts[address] += 1
        stream.append((release if kind == "fence" else write)(address, counts[address]))
        if index < (stuck if kind == "fence" else reached):
            memory[address] = counts[address]
    before = words(FENCE, 10), words(P, 20)
    debugger = debug(stream, *before, *(dumped(*each) for each in memory.items()))
    is_missing = memory != counts
    assert (debugger.stopped is not None) == is_missing
    last_marker = max((at for at in range(reached) if kinds[at] == "marker"), default=-1)
    for index, verdict in zip(draws, verdicts(debugger), strict=True):
        assert verdict == "drawn" or index > max(stuck, last_marker)
    if memory[FENCE] != counts[FENCE] and memory[P] == counts[P]:
        assert draws.index(stuck) + 1 in debugger.stopped.suspects


def test_a_stop_holds_back_only_its_own_queue():
    hung = {"unfinished": True}
    debugger = several(
        ([draw()], {}),
        ([draw()], hung),
        ([s.dispatch()], {"queue": Queue.COMPUTE, **hung}),
        ([draw()], hung),
        clues=(Clue(ClueKind.OVERDUE, 1), Clue(ClueKind.OVERDUE, 3)),
    )
    assert verdicts(debugger) == ["drawn", "drawn", "drawn", "unreached"]
    assert (debugger.stopped.submit, debugger.stopped.suspects, debugger.packet().submit) == (1, (2,), 1)


def test_two_queues_can_each_stop():
    hung, compute = {"unfinished": True}, {"unfinished": True, "queue": Queue.COMPUTE}
    submits = ([draw()], hung), ([s.dispatch()], compute), ([draw()], hung), ([s.dispatch()], compute)
    debugger = several(*submits, clues=(Clue(ClueKind.RESET, 0), Clue(ClueKind.RESET, 1)))
    assert verdicts(debugger) == ["drawn", "drawn", "unreached", "unreached"]
    assert alarms(debugger) == ["error GPU-STOPPED"] * 2


def test_a_submit_that_finished_after_a_reset_ran():
    debugger = several(([draw()], {"unfinished": True}), ([draw()], {}), clues=(Clue(ClueKind.RESET, 0),))
    assert (verdicts(debugger), debugger.stopped.suspects) == (["drawn", "drawn"], (1,))


def test_a_submit_that_was_only_in_flight_is_no_stop():
    assert several(([draw()], {"unfinished": True}), ([draw()], {"unfinished": True})).stopped is None


def test_a_page_fault_leads_to_the_packets_and_the_buffer_that_name_it():
    page = 0x2_0040_0000
    indexed = packet(0x27, 3, *s.split(page + 0x40), 3, 0)
    shader = packet(0x76, 8, page + 0x100 >> 8)
    stream = [point(1), shader, indexed, s.copy(P, FENCE), point(2)]
    capture = s.capture(stream, mapped=((IB, 0x1000), (page - 0x3000, 0x2000)))
    debugger = Debugger(replace(capture, clues=between(stream, 0, 4), page_fault=page))
    assert "4,096 bytes past the buffer of 8,192 bytes at 0x2003fd000" in chain(debugger)
    assert "named by draw 1 and SET_SH_REG at step 2." in chain(debugger)


def test_the_evidence_survives_saving(tmp_path):
    debugger = debug(TRACED, clues=between(TRACED, 2, 4), page_fault=0x5000)
    debugger.save(tmp_path / "hang.pdcap")
    again = Debugger.open(tmp_path / "hang.pdcap")
    assert (again.stopped, chain(again)) == (debugger.stopped, chain(debugger))


def test_the_figure_of_the_sample_shows_where_it_stopped_and_why():
    debugger = Debugger.open(files("preddbg.sample_captures") / "gpu-hang.pdcap")
    assert verdicts(debugger) == ["drawn", "skipped", "unreached", "unreached"]
    findings = debugger.findings()
    story = story_of(debugger.analysis, most_telling(debugger.analysis, findings), findings)
    assert story.title == "The GPU stopped at the wait at step 10, between trace points 2 and 3"
    callouts = {step: story.callouts[step].text for step in story.chosen}
    assert "stopped here" in callouts[10] and "was skipped" in callouts[9] and "not reached" in callouts[11]


def test_a_predicate_that_waits_for_an_unknown_result_is_a_suspect():
    stream = [point(1), s.IF_Q, point(2), s.draw_if()]
    debugger = debug(stream, clues=between(stream, 0, 2))
    assert debugger.stopped.why.startswith("The GPU stopped at SET_PREDICATION at step 2")


def test_a_what_if_that_mends_the_cause_lets_the_run_go_on():
    debugger = Debugger.open(files("preddbg.sample_captures") / "gpu-hang.pdcap")
    debugger.what_if.samples(3, 9)
    assert debugger.stopped.step == 10
    debugger.what_if.samples(1, 9)
    assert (debugger.stopped, verdicts(debugger)) == (None, ["drawn"] * 4)


def test_a_what_if_can_hang_the_gpu_before_the_real_stop():
    stream = [wait(FENCE, 1), draw(), point(1), draw(), point(2)]
    debugger = debug(stream, words(FENCE, 1), clues=between(stream, 2, 4))
    debugger.what_if.word(FENCE, 0)
    assert (verdicts(debugger), alarms(debugger)) == (["unreached"] * 2, ["error WAIT-NEVER"])


def test_a_what_if_elsewhere_leaves_a_missing_fence_missing():
    debugger = debug(FENCED, dumped(FENCE, 7))
    debugger.what_if.samples(1, 5)
    assert debugger.stopped.suspects == (2,)


@pytest.mark.parametrize(("unfetched", "suspects"), [(1, ()), (4, (1, 2))])
def test_the_ib_registers_show_only_what_had_not_been_fetched(unfetched, suspects):
    debugger = debug(TRACED, clues=(Clue(ClueKind.IB_REGISTERS, 0, address_in(TRACED, unfetched)),))
    assert (debugger.stopped.suspects, debugger.stopped.first_not_done) == (suspects, unfetched + 1)
    assert verdicts(debugger).count("unreached") == 4 - len(suspects)


@pytest.mark.parametrize(
    ("kind", "last"),
    [
        (ClueKind.RING_REGISTER, "unreached"),
        (ClueKind.READ_POINTER, "drawn"),  # the kernel's copy lags, so later jobs may have run
    ],
)
def test_a_pointer_into_the_ring_names_the_submit_that_was_reached(kind, last):
    debugger = several(*[([draw()], {})] * 3, clues=(Clue(ClueKind.HANG_REPORT, 0), Clue(kind, 1)))
    assert verdicts(debugger) == ["drawn", "drawn", last]
    assert (kind, Says.REACHED, 2) in [(m.source, m.says, m.boundary) for m in debugger.analysis.stop.marks]


def test_a_timeout_shows_that_the_fence_of_its_submit_was_not_signalled():
    debugger = several(*[([draw()], {})] * 3, clues=(Clue(ClueKind.FENCE_TIMEOUT, 1),))
    marks = debugger.analysis.stop.marks
    assert [(mark.says, mark.boundary) for mark in marks] == [(Says.DONE, 2), (Says.NOT_DONE, 4)]
