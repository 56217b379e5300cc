"""A capture holds the dump, and nothing of the log around it unless the user asks."""

from zipfile import ZipFile

import pytest

from preddbg.formats.load import read_files
from tests.command_line import preddbg
from tests.formats.dumps import DRAW, FRAGMENT, PREDICATE, TEXT_FORMS, binary, buffer_words, open_text

LOG = "(venv) ann@box$ ./game --key=SECRET\nSECRET_TOKEN = SECRET\nloading Z:\\SECRET\\a.pak\nSECRET:\n"


def logged(text, form):
    """Put private words around the dump, between its lines and on them."""
    if form in ("c array", "xxd -i"):
        return f'// SECRET\nconst char* key = "SECRET";\n{text}'.replace("\n", " // SECRET\n")
    first, *rest = text.splitlines()
    return LOG + "\n".join([first, "login SECRET", *(f"{line}  // SECRET" for line in rest)]) + "\n" + LOG


@pytest.mark.parametrize("form", [name for name in TEXT_FORMS if "mesa" not in name])
def test_only_the_dump_is_kept_on_its_own_lines(form):
    text = logged(TEXT_FORMS[form]([PREDICATE, DRAW]), form)
    capture = open_text(text)
    assert buffer_words(capture) == [FRAGMENT] and "SECRET" not in repr(capture)
    kept = capture.source.text.split("\n")
    assert len(kept) == text.count("\n") + 1
    assert all(kept[line - 1].strip() for line in memoryview(capture.submits[0].memory[0].lines).cast("I"))
    assert open_text(text, keep_log=True).source.text == text


def test_mesa_text_keeps_its_fields_and_no_other_output():
    dump = TEXT_FORMS["mesa"]([PREDICATE, DRAW])
    text = dump.replace("VALUE <- 3\n", f"VALUE <- 3 key SECRET\n{LOG}").replace("-\n", "- SECRET\n")
    capture = open_text(f"{LOG}SECRET$ {text}{LOG}")
    assert buffer_words(capture) == [FRAGMENT] and "SECRET" not in repr(capture)
    assert [line.strip("- ") for line in capture.source.text.split("\n") if line] == [
        line.strip("- ") for line in dump.split("\n") if line
    ]


@pytest.mark.parametrize(("option", "is_kept"), [([], False), (["--keep-log"], True)])
def test_convert_saves_the_log_and_other_files_names_only_when_asked(tmp_path, option, is_kept):
    (tmp_path / "dump.txt").write_text(LOG + TEXT_FORMS["mesa"]([DRAW]))
    (tmp_path / "SECRET plans.txt").write_text("no packets here")
    assert preddbg("convert", tmp_path, "-o", tmp_path / "a.pdcap", *option).status == 0
    with ZipFile(tmp_path / "a.pdcap") as archive:
        assert (b"SECRET" in archive.read("source.txt")) is is_kept
        assert (b"SECRET" in archive.read("capture.json")) is is_kept


def test_a_folder_opens_the_same_with_a_capture_and_a_figure_saved_in_it(tmp_path):
    (tmp_path / "ib.bin").write_bytes(binary(FRAGMENT))
    assert preddbg("convert", tmp_path, "-o", tmp_path / "a.pdcap").status == 0
    (tmp_path / "a.svg").write_text("<svg>\n<text>\nc0012d01 00000003 00000002\n</text></svg>")
    assert buffer_words(read_files([tmp_path])) == [FRAGMENT]
