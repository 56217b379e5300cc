"""`preddbg shot`."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from PySide6.QtGui import QImage

from preddbg.capture.figure import Theme
from preddbg.ui.theme import DARK
from tests.cases import case_path
from tests.command_line import preddbg
from tests.figures import SCRIPT, figure_of, script, text_in

pytestmark = pytest.mark.usefixtures("qapp")


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "hushhush" / "cull.cpp"
    path.parent.mkdir()
    path.write_text(SCRIPT)
    return path


def test_it_needs_no_display_even_if_a_dead_one_is_named(source, tmp_path):
    environment = os.environ | {"DISPLAY": str(tmp_path / "none:0"), "QT_QPA_PLATFORM": "xcb"}
    out = tmp_path / "a.svg"
    command = [sys.executable, "-m", "preddbg", "shot", source, "-o", out, "--panels", "window"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Draw 2 is skipped" in text_in(out)


def test_options_choose_the_subject_and_the_panels(source, tmp_path):
    out = tmp_path / "a.svg"
    first = preddbg("shot", source, "-o", out, "--draw", 1, "--json").json
    assert first["title"] == "Draw 1 is drawn"
    assert preddbg("shot", source, "-o", out, "--step", first["step"], "--json").json == first
    preddbg(
        "shot",
        source,
        "-o",
        out,
        "--panels",
        "packets,db",
        "--note",
        "one",
        "--note",
        "two",
        "--samples",
        "1=0",
    )
    text = text_in(out)
    assert all(words in text for words in ("Draw 2 is drawn", "one two", "DB memory", "What if"))
    assert "Submission levels" not in text


def test_every_step_has_a_figure(source, tmp_path):
    for packet in preddbg("list", source, "--json").json["packets"]:
        assert preddbg("shot", source, "-o", tmp_path / "a.svg", "--step", packet["step"], "--json").json[
            "callouts"
        ]


@pytest.mark.parametrize(("scale", "theme", "width"), [("1", "dark", 1400), ("3x", "LIGHT", 4200)])
def test_scale_and_theme(source, tmp_path, scale, theme, width):
    preddbg("shot", source, "-o", tmp_path / "a.png", "--scale", scale, "--theme", theme)
    image = QImage(str(tmp_path / "a.png"))
    assert image.width() == width and (image.pixelColor(1, 1).lightness() < 128) == (theme == "dark")


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf"])
def test_no_folder_is_named(source, suffix):
    out = source.with_suffix(suffix)
    assert preddbg("shot", source, "-o", out).status == 0
    assert not any("hushhush".encode(code) in out.read_bytes() for code in ("ascii", "utf-16-be"))
    assert suffix == ".png" or "hushhush" not in text_in(out)


def test_a_capture_that_is_a_folder_is_not_named(tmp_path):
    folder, out = tmp_path / "hushhush", tmp_path / "a.svg"
    shutil.unpack_archive(case_path("bonaire-gl-occlusion"), folder, "zip")
    for path in (folder, folder / "capture.json"):
        assert preddbg("shot", path, "-o", out).status == 0
        assert "Bonaire" in text_in(out) and "hushhush" not in out.read_text(encoding="utf-8")


def test_the_whole_window_is_the_same_from_any_folder(source, tmp_path):
    copy = shutil.copy(source, tmp_path)
    for path, name in ((source, "a.png"), (copy, "b.png")):
        preddbg("shot", path, "-o", tmp_path / name, "--panels", "window", "--scale", 1)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--draw", "9"], "has 2 draws"),
        (["--step", "999"], "no step 999"),
        (["--draw", "1", "--step", "1"], "not both"),
        (["--panels", "pakets"], "not one of"),
        (["--panels", "window,levels"], "stands alone"),
        (["--scale", "nan"], "from 1 to 3"),
        (["--note", "x" * 10_001], "limit"),
        (["--note", "x\n" * 4000], "too large"),
        (["-o", "a.jpg"], ".png, .svg or .pdf"),
        (["-o", "absent/a.png"], "cannot be saved"),
    ],
)
def test_refusals(source, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    result = preddbg("shot", source, "-o", "a.png", *options)
    assert result.status == 2 and cause in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["hushhush"]


def test_a_saved_figure_is_exported_with_its_marks_and_its_theme(tmp_path):
    debugger = script()
    figure = replace(figure_of(debugger, notes=["kept <note>"])[1], theme=Theme.DARK, width_pixels=1000)
    debugger.keep(replace(debugger.saved, figures=(figure,)))
    debugger.save(kept := tmp_path / "kept.pdcap")
    for name in ("a.svg", "a.png"):
        assert preddbg("shot", kept, "--figure", 1, "--scale", 1, "-o", tmp_path / name).status == 0
    assert "kept <note>" in text_in(tmp_path / "a.svg")
    image = QImage(str(tmp_path / "a.png"))
    assert (image.width(), image.pixelColor(0, 0)) == (1000, DARK.window)
    missing = preddbg("shot", kept, "--figure", 2, "-o", tmp_path / "b.png")
    assert "the capture holds 1 saved figure" in missing.err
