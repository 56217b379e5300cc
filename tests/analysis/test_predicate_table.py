import pytest

from preddbg import Debugger, PreddbgError, Verdict
from preddbg.formats.native import write_pdcap
from tests import streams as s
from tests.cases import CASE_NAMES, expected_work, load_case
from tests.command_line import preddbg
from tests.findings import two_submits
from tests.streams import (
    BOOL32,
    CLEAR,
    IF_P,
    IF_Q,
    ZPASS,
    P,
    Q,
    draw,
    draw_if,
    packet,
    predicate,
    predicated,
    query,
    words,
)


def opened(stream, *memory, **options):
    return Debugger(s.capture(stream, *memory, **options))


def short(debugger, show="all"):
    return [(each.step, each.governed, each.skipped) for each in debugger.predicates(show)]


def test_a_chain_is_one_predicate_and_clear_is_none():
    queries = [*query(draw(0)), *query(draw(0), slot=Q + 256)]
    chain = [IF_Q, predicate(ZPASS, Q + 256, more=True)]
    debugger = opened([*queries, *chain, draw_if(), draw(), draw_if(), CLEAR, draw_if(), IF_P], words(P, 7))
    assert short(debugger) == [(7, 2, 2), (14, 0, 0)]
    first, second = debugger.predicates()
    assert (first.links, first.operation, first.value, first.waits) == (2, "ZPASS", 0, True)
    assert (second.reads, second.value, second.verdict, second.waits) == (hex(P), 7, Verdict.DRAWN, False)
    assert [each.predicate for each in debugger.draws()] == [None, None, first, None, first, None]


def test_work_in_a_predicated_call_or_a_later_submit_is_governed():
    inner = [draw(), draw()]
    assert short(opened([IF_P, predicated(s.call(s.IB2, inner))], s.placed(s.IB2, inner), words(P, 0))) == [
        (1, 2, 2)
    ]
    assert short(Debugger(two_submits([IF_P], [draw_if()], words(P, 0)))) == [(1, 1, 1)]


def test_what_a_cond_exec_skips_is_not_the_predicates_saving():
    debugger = opened([IF_P, s.cond_exec(P + 4, 3), draw_if()], words(P, 1, 0))
    assert [each.skipped for each in debugger.predicates()] == [0] and debugger.totals().skipped == 1


@pytest.mark.parametrize(
    ("before", "saved"),
    [
        ([], "3 vertices"),
        ([packet(0x2F, 100)], "300 vertices"),
        ([packet(0x2F, 5), predicated(packet(0x2F, 100))], "300 vertices"),
        ([packet(0x2F, 100), packet(0x2F, 1)], "3 vertices"),
        ([packet(0x2F, 100), packet(0x24, 0, 0, 0, 2)], "at least 3 vertices"),
        ([packet(0x2F, None)], "at least 3 vertices"),
        ([packet(0x2F, 0)], ""),
    ],
)
def test_savings_count_instances(before, saved):
    debugger = opened([IF_P, *before, draw_if()], words(P, 0))
    assert str(debugger.predicates()[0].saved) == saved == str(debugger.totals()).partition("saved ")[2]


def test_syncs_are_counted_back_to_the_last_work():
    debugger = opened([s.CS_FLUSH, draw(), s.PS_FLUSH, s.PFP_SYNC, s.COUNT_ON, IF_P, IF_P], words(P, 0))
    assert [each.syncs for each in debugger.predicates()] == [2, 0]


MIXED = [
    *query(draw(0)),  # steps 1 to 3; never read, since the next query takes its slot
    s.fill(Q, 64),
    *query(draw(0)),
    predicate(ZPASS, Q, wait=False),  # 8
    draw_if(),
    IF_P,  # 10
    draw_if(),
    predicate(BOOL32, P + 4),  # 12
    draw_if(),
    predicate(BOOL32, P + 8),  # 14
    *query(draw(), slot=Q + 256),  # 15
]


@pytest.mark.parametrize(
    ("show", "steps"),
    [
        ("all", [8, 10, 12, 14]),
        ("races", [8]),
        ("skips", [10]),
        ("never-skips", [12]),
        ("unknown", [14]),
        ("unread", [1, 15]),
        ("reused", [1, 8]),
    ],
)
def test_each_choice_of_rows_in_the_api_and_on_the_command_line(show, steps, tmp_path):
    debugger = opened(MIXED, words(P, 0, 1))
    assert [each.step for each in debugger.predicates(show)] == steps
    write_pdcap(debugger.capture, tmp_path / "a.pdcap")
    rows = preddbg("predicates", tmp_path / "a.pdcap", "--json", "--show", show).json["predicates"]
    assert [row["step"] for row in rows] == steps
    lines = preddbg("predicates", tmp_path / "a.pdcap", "--show", show).out.splitlines()
    assert [int(line.split()[1]) for line in lines if line.startswith("step")] == steps


def test_the_commands_agree_with_each_other(tmp_path):
    path = tmp_path / "a.pdcap"
    write_pdcap(s.capture(MIXED, words(P, 0, 1)), path)
    row = preddbg("predicates", path, "--json").json["predicates"][0]
    assert [row[key] for key in ("address", "governed", "skipped", "raced")] == [hex(s.IB + 116), 1, 1, 1]
    assert [each["predicate"] for each in preddbg("draws", path, "--json").json["work"]] == [
        None,
        None,
        8,
        10,
        12,
        None,
    ]
    assert "under step 10" in preddbg("draws", path).out
    assert "skip 1 (1 more in a race), which saves 3 vertices" in preddbg("predicates", path).out
    assert "4 drawn, 1 skipped, 0 unknown, 1 in a race" in preddbg("info", path).out


def test_a_run_with_no_predicate_and_a_choice_that_does_not_exist():
    assert short(opened([draw()])) == short(opened([]), "reused") == []
    with pytest.raises(PreddbgError, match="never-skips"):
        opened([]).predicates("skipped")


@pytest.mark.parametrize("name", [name for name in CASE_NAMES if "-gl-" in name][::4])
def test_predicates_account_for_all_that_a_recorded_stream_skips(name):
    skipped = sum(each["verdict"] == "skipped" for each in expected_work(name))
    assert sum(each.skipped - each.raced for each in Debugger(load_case(name)).predicates()) == skipped
