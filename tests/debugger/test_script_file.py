"""A script goes back to its file in the form that the file had."""

import html
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.debugger.debugger import Debugger
from preddbg.debugger.script_file import write_script
from preddbg.errors import PreddbgError
from preddbg.formats.load import ReadOptions
from preddbg.trace.verdicts import Verdict

FORMS = [
    (b"", "utf-8"),
    (b"", "cp1252"),
    (b"", "cp932"),
    (BOM_UTF8, "utf-8"),
    (BOM_UTF8 * 2, "utf-8"),
    (BOM_UTF16_LE, "utf-16-le"),
    (BOM_UTF16_BE, "utf-16-be"),
]
LINES = [
    *("", "", "\tpCtx->Draw(3, 0);", "// café…", "// see /home/ann/notes.txt", "// a &amp; b\xa0"),
    *("// 描画の表", "// \u3000draw 可能", "// a\u2028b\u2029c \u2013 d", "/* x", "> y", "$ make */"),
]
SKIPS = "// @buffer pV = 0\n{}\npCtx->SetPredicationBuffer(pV, 0, 0);\n/* the mesh */\npCtx->Draw(3, 0);\n"


@given(
    st.sampled_from(FORMS),
    st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(["\n", "\r\n", "\r\r\n"]))),
)
def test_only_what_was_typed_changes(tmp_path, form, lines):
    def on_disk(first, last):
        text = f"{first}pCtx->Draw(6, 0);\r\n" + "".join(map("".join, lines)) + last
        return form[0] + text.encode(form[1], "ignore")

    path = tmp_path / "frame.cpp"
    path.write_bytes(on_disk("// a\n", "// z"))
    debugger = Debugger.open(path, options=ReadOptions(drafts=True))
    debugger.text = "// A" + debugger.text[4:-1] + "Z"
    debugger.save_text(path)
    assert path.read_bytes() == on_disk("// A\n", "// Z") and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_programs_own_text_gets_the_files_line_ends(tmp_path, end):
    path = tmp_path / "frame.cpp"
    path.write_bytes(b"c->Draw(3, 0);" + end)
    debugger = Debugger.open(path)
    debugger.replace_text("// new\nc->Draw(6, 0);\n")
    debugger.save_text(path)
    assert path.read_bytes() == b"// new%sc->Draw(6, 0);%s" % (end, end)


def test_line_ends_survive_a_capture(tmp_path):
    data = b"// a\r\n// b\n// c\rc->Draw(3, 0);\r\r\n"
    (tmp_path / "a.cpp").write_bytes(data)
    Debugger.open(tmp_path / "a.cpp").save(tmp_path / "a.pdcap")
    debugger = Debugger.open(tmp_path / "a.pdcap")
    debugger.save_text(tmp_path / "b.cpp")
    assert (tmp_path / "b.cpp").read_bytes() == data and debugger.capture.calls[0].line == 4


@pytest.mark.parametrize(
    "comment",
    [
        *(f"// {words}".encode("cp932") for words in ("描画可能", "の表", "\u3000draw", "ソ")),
        "\xa0 // Größe".encode("cp1252"),
        b"/* To reproduce:\n   $ make test */",
        b"/* see /home/ann/notes*/",
        b"/*\nCommand: x */",
        b"/*\nc0012d00 DRAW_INDEX_AUTO:\n00000003\n*/",
        b"// Decoding IB at 0x2@0x200000",
    ],
)
def test_a_comment_changes_no_verdict_and_survives_a_capture(tmp_path, comment):
    path, data = tmp_path / "frame.cpp", SKIPS.encode().replace(b"{}", comment)
    path.write_bytes(data)
    debugger = Debugger.open(path)
    assert debugger.draw(1).verdict is Verdict.SKIPPED
    debugger.save(tmp_path / "a.pdcap")
    write_script(Debugger.open(tmp_path / "a.pdcap").text, path, path)
    assert path.read_bytes() == data


@pytest.mark.parametrize(
    "quote",
    [
        lambda text: f"```cpp\n{text}```\n".replace(" ", "\xa0"),
        lambda text: html.escape(text),
        lambda text: "".join(f"> {line}" for line in text.splitlines(True)),
        lambda text: "".join(f"+{line}" for line in text.splitlines(True)),
        lambda text: "".join(f"{n}:{line}" for n, line in enumerate(text.splitlines(True), 8)),
        lambda text: "".join(f"{n:6}\t{line}" for n, line in enumerate(text.splitlines(True), 1)),
    ],
)
def test_a_quoted_paste_runs_and_keeps_its_text(quote):
    text = quote(SKIPS.format(""))
    debugger = Debugger.from_text(text)
    debugger.replace_text(debugger.text)
    assert debugger.draw(1).verdict is Verdict.SKIPPED and debugger.capture.source.text == text


def test_an_operator_at_the_start_of_a_line_is_code():
    debugger = Debugger.from_text("int n = 2\n+ 1\n> 2;\nif (n == 1) c->Draw(3, 0);\n")
    assert len(debugger.draws()) == 1


def test_a_failure_names_the_file(tmp_path):
    with pytest.raises(PreddbgError, match=r"frame\.cpp: cannot be saved"):
        write_script("", tmp_path / "absent" / "frame.cpp", None)
