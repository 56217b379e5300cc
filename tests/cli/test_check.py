import pytest

from preddbg.formats.native import write_pdcap
from tests import streams as s
from tests.command_line import preddbg

NULL = s.predicate(s.BOOL64, 0)
LOOP = """// @buffer pVisible size=4
for (UINT i = 0; i < 4; ++i) {
    pCtx->SetPredicationBuffer(pVisible, 4 * i, 0);
    pCtx->Draw(3, 0);
}
"""


@pytest.fixture
def files(tmp_path):
    streams = {"clean": [s.draw()], "noted": [s.IF_P, s.draw()], "faulty": [s.draw(), *[NULL] * 5]}
    for name, stream in streams.items():
        write_pdcap(s.capture(stream, s.words(s.P, 0)), tmp_path / f"{name}.pdcap")
    return {name: tmp_path / f"{name}.pdcap" for name in streams}


def test_only_errors_and_warnings_fail(files):
    assert [preddbg("check", path).status for path in files.values()] == [0, 0, 1]
    assert preddbg("check", files["faulty"], files["clean"]).status == 1
    assert "no errors or warnings, 1 note" in preddbg("check", files["noted"]).out


def test_json_has_the_fixed_keys_and_names_each_file(files):
    note, error, *_ = preddbg("check", *files.values(), "--json").json["findings"]
    assert (note["id"], note["severity"], note["file"]) == ("PRED-UNGATED", "note", str(files["noted"]))
    keys = ["id", "severity", "step", "address", "line"]
    assert [error[key] for key in keys] == ["PRED-NULL", "error", 2, "0x10002000c", None]
    assert "address 0" in error["message"] and "CLEAR" in error["message"]
    assert preddbg("check", files["clean"], "--json").json == {"findings": []}


def test_ignore(files):
    result = preddbg("check", *files.values(), "--json", "--ignore", "pred-null,PRED-UNGATED")
    assert (result.status, result.json) == (0, {"findings": []})
    result = preddbg("check", files["faulty"], "--ignore", "PRED-NUL")
    assert result.status == 2 and "did you mean PRED-NULL?" in result.err


def test_repeats_are_grouped(files):
    text = preddbg("check", files["faulty"]).out
    assert "5 errors" in text and "step 2 (ib1, 0x10002000c)" in text and "And 2 more" in text
    assert (text.count("PRED-NULL"), text.count("it does not turn"), text.count("Fix:")) == (1, 3, 1)
    assert preddbg("check", files["faulty"], "--all").out.count("it does not turn") == 5


def test_a_script_is_reported_by_line(tmp_path):
    (path := tmp_path / "loop.cpp").write_text(LOOP)
    text = preddbg("check", path).out
    assert "BUFFER-RANGE" in text and "line 3, 3 times" in text and "step" not in text
    assert [row["line"] for row in preddbg("check", path, "--json").json["findings"]] == [3, 3, 3]


def test_a_file_that_cannot_be_read_does_not_hide_the_others(files, tmp_path):
    result = preddbg("check", tmp_path / "absent.pdcap", files["faulty"])
    assert result.status == 2 and "absent.pdcap" in result.err and "PRED-NULL" in result.out


def test_a_merged_row_speaks_for_its_worst_repeat(tmp_path):
    (tmp_path / "loop.cpp").write_text(
        """// @buffer q size=131072 zeroed
        for (UINT i = 0; i < 250; ++i) {
            ctx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, q, i * 256, 256);
            ctx->Draw(36, 0);   // @samples i < 249 ? 9 : 0
            ctx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, q, i * 256 + 8, 256);
            ctx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, q, i * 256,
                D3D11X_SET_PREDICATION_FROM_QUERY_SKIP_IF_INVISIBLE);
            ctx->Draw(900, 0);
        }"""
    )
    text = preddbg("check", tmp_path / "loop.cpp").out
    assert "q+63744 may not be in yet. Skipped if" in text and "Nothing needs to change" not in text
