import struct
import subprocess
import sys
from pathlib import Path

import pytest

from preddbg.emulator import limits
from preddbg.formats.native import write_pdcap
from tests import streams as s
from tests.cases import case_path, expected_work
from tests.command_line import preddbg

OCCLUSION = "bonaire-gl-occlusion"


@pytest.fixture
def saved(tmp_path):
    def save(stream, *memory, **options):
        write_pdcap(s.capture(stream, *memory, **options), tmp_path / "frame.pdcap")
        return tmp_path / "frame.pdcap"

    return save


def verdicts(*args):
    return [row["verdict"] for row in preddbg("draws", *args, "--json").json["work"]]


def test_draws_gives_the_recorded_verdicts_under_the_fixed_keys():
    rows = preddbg("draws", case_path(OCCLUSION), "--json").json["work"]
    keys = "number step submit address element level line kind verdict lean race assumes why predicate"
    assert list(rows[0]) == keys.split()
    assert [row["number"] for row in rows] == list(range(1, len(rows) + 1))
    found = {(row["submit"], row["address"]): row["verdict"] for row in rows}
    assert all(found[row["submit"], row["packet"]] == row["verdict"] for row in expected_work(OCCLUSION))


def test_list_and_info_count_packets_and_not_the_implied_call(saved):
    path = saved([s.IF_P, s.draw_if(), s.write(s.P, None), s.draw()], s.words(s.P, 0))
    packets = preddbg("list", path, "--json").json["packets"]
    assert [row["name"] for row in packets] == [
        "SET_PREDICATION",
        "DRAW_INDEX_AUTO",
        "WRITE_DATA",
        "DRAW_INDEX_AUTO",
    ]
    assert (packets[1]["address"], packets[1]["level"]) == ("0x100020010", "ib1")
    assert packets[1]["dwords"] == ["c0012d01", "00000003", "00000002"]
    assert packets[2]["dwords"][-1] is None
    info = preddbg("info", path, "--json").json
    assert [info[key] for key in ("packets", "drawn", "skipped", "unknown")] == [4, 1, 1, 0]
    assert "implied" in preddbg("list", path).out.splitlines()[1]


def test_what_ifs_decide_unknown_verdicts(saved):
    path = saved([*s.query(s.draw()), s.IF_Q, s.draw_if(), s.IF_P, s.draw_if()])
    assert verdicts(path) == ["drawn", "unknown", "unknown"]
    assert verdicts(path, "--samples", "1=0", "--word", "0x100002000=0x10") == ["drawn", "skipped", "drawn"]
    assert verdicts(path, "--samples", "1=0,0,2,0", "--word", "ffff0001`00002000=0") == [
        "drawn",
        "drawn",
        "skipped",
    ]
    assert "--samples 1=COUNT" in preddbg("why", path, 2).out


def test_attached_memory_has_a_time(saved, tmp_path):
    path = saved([s.IF_P, s.draw_if(), s.write(s.P, 0)])
    (tmp_path / "word.bin").write_bytes(struct.pack("<I", 0))
    attachment = f"{s.P:#x}={tmp_path / 'word.bin'}"
    assert verdicts(path, "--memory-before", attachment) == ["skipped"]
    assert verdicts(path, "--memory", attachment) == ["unknown"]


def test_why_lists_the_steps_of_the_chain(saved):
    answer = preddbg("why", saved([*s.query(s.draw(0)), s.IF_Q, s.draw_if()]), 2, "--json").json
    assert sorted(answer["steps"]) == [1, 2, 3, 4, 5]
    assert "Draw 2 is skipped" in answer["why"]


def test_where_keeps_what_matches(saved):
    path = saved([s.IF_P, s.draw_if(), s.draw()], s.words(s.P, 0))
    assert verdicts(path, "--where", "skipped") == ["skipped"]


def test_every_sample_opens():
    paths = preddbg("samples").out.splitlines()
    assert len(paths) >= 4
    assert all(Path(path).is_file() and preddbg("draws", path).status == 0 for path in paths)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--samples", "9=1"], "no draw 9"),
        (["--samples", "2=1"], "dispatch"),
        (["--samples", "1=-4"], "'-4'"),
        (["--samples", "1=1,2"], "4 counts"),
        (["--samples", "1"], "NUMBER=COUNT"),
        (["--word", "0x1002=1"], "multiple of 4"),
        (["--word", "0x1000=0x100000000"], "32 bits"),
        (["--memory", "0x1000=absent.bin"], "absent.bin"),
        (["--chip", "navi99"], "navi99"),
        (["--format", "jpeg"], "jpeg"),
        (["--jsno"], "--jsno"),
    ],
)
def test_bad_options_give_one_message(saved, options, cause):
    result = preddbg("draws", saved([s.draw(), s.dispatch()]), *options)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert len(result.err.splitlines()) == 1


def test_a_misspelt_command_is_not_taken_for_a_file():
    result = preddbg("darws", case_path(OCCLUSION))
    assert result.status == 2
    assert "preddbg draws" in result.err


def test_the_commands_do_not_load_qt():
    code = "import sys; from preddbg.cli import run; run(sys.argv[1:]); sys.exit('PySide6' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, "draws", case_path(OCCLUSION)], capture_output=True)
    assert done.returncode == 0


def test_a_saved_script_is_lowered_again_for_another_chip(tmp_path):
    (tmp_path / "calls.cpp").write_text("""
        // @buffer q size=256 zeroed
        c->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, q, 0, 256);
        c->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, q, 8, 256);
        c->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, q, 0,
            D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE |
            D3D11X_SET_PREDICATION_FROM_QUERY_HINT_WAIT_IF_PENDING);
        c->Draw(3, 0);
    """)
    assert preddbg("convert", tmp_path / "calls.cpp", "-o", tmp_path / "calls.pdcap").status == 0
    assert verdicts(tmp_path / "calls.pdcap", "--chip", "xbox-one-x") == ["skipped"]


def test_a_what_if_word_can_name_a_scripts_buffer(tmp_path):
    (tmp_path / "calls.cpp").write_text("c->SetPredicationBuffer(b, 4, 0);\nc->Draw(3, 0);\n")
    assert verdicts(tmp_path / "calls.cpp", "--word", "b=0") == ["unknown"]
    assert verdicts(tmp_path / "calls.cpp", "--word", "b+4=0") == ["skipped"]


def test_a_runaway_stream_lists_only_its_start_and_says_so(saved, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EFFORT", 50_000)
    inner = [s.draw()] * 1000
    path = saved([s.call(s.IB2, inner)] * 1000, s.placed(s.IB2, inner))
    assert preddbg("diff", path, path).status == 2
    result = preddbg("draws", path, "--json")
    assert len(result.json["work"]) == 10_000
    assert "met its limit" in result.err and "first 10,000" in result.err
