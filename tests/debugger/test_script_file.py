"""A script goes back to its file in the form that the file had."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.debugger.debugger import Debugger
from preddbg.debugger.script_file import write_script
from preddbg.errors import PreddbgError

FORMS = [
    (b"", "utf-8"),
    (b"", "cp1252"),
    (BOM_UTF8, "utf-8"),
    (BOM_UTF16_LE, "utf-16-le"),
    (BOM_UTF16_BE, "utf-16-be"),
]
LINES = ["", "\tpCtx->Draw(3, 0);", "// café…", "// see /home/ann/notes.txt", "// a &amp; b\xa0"]


@given(st.sampled_from(FORMS), st.sampled_from(["\n", "\r\n"]), st.lists(st.sampled_from(LINES), unique=True))
def test_only_what_was_typed_changes(tmp_path, form, end, lines):
    def on_disk(*more):
        return form[0] + end.join([*more, "pCtx->Draw(6, 0);", *lines, ""]).encode(form[1])

    path = tmp_path / "frame.cpp"
    path.write_bytes(on_disk())
    write_script("// new\n" + Debugger.open(path).capture.source.text, path, path)
    assert path.read_bytes() == on_disk("// new") and list(tmp_path.iterdir()) == [path]


def test_a_failure_names_the_file(tmp_path):
    with pytest.raises(PreddbgError, match=r"frame\.cpp: cannot be saved"):
        write_script("", tmp_path / "absent" / "frame.cpp", None)
