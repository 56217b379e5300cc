"""Figures: where their marks lie, and what their files hold."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage

from preddbg.capture.figure import Mark, On, Part, Pin, Shape, Theme
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.lookup import address_named
from preddbg.errors import PreddbgError
from preddbg.formats.samples import samples
from preddbg.trace.locations import address_of
from preddbg.ui.figure import export
from preddbg.ui.figure.material import Key, Material
from preddbg.ui.figure.painter import face, wrapped
from preddbg.ui.figure.scene import Scene
from preddbg.ui.window import Window
from tests import streams as s
from tests.figures import SCRIPT, figure_of, script, text_in
from tests.ui.driving import sample

pytestmark = pytest.mark.usefixtures("qapp")
VECTORS = pytest.mark.parametrize("suffix", [".svg", ".pdf"])


def check_labels(scene):
    labels = [each.rect for each in scene.placed if each.text] + [
        each.tag for each in scene.callouts if each.tag
    ]
    assert not any(one.intersects(other) for one, other in combinations(labels, 2))
    assert not any(label.intersects(each.target) for label in labels for each in scene.callouts)
    assert all(map(scene.whole.contains, labels))


def with_marks(figure, *marks):
    return replace(figure, marks=(*figure.marks, *marks))


def mean_lightness(image):
    return image.scaled(1, 1, mode=Qt.TransformationMode.SmoothTransformation).pixelColor(0, 0).lightness()


def saved(scene, path):
    export.save(scene, path, 1)
    return path


def place_of(path, words):
    """Where an SVG draws some text, whatever the scene believes."""

    for group in ElementTree.parse(path).iterfind(".//{*}g"):
        *_, right, down = map(float, group.get("transform", "matrix(0,0)")[7:-1].split(","))
        for text in group.iterfind("{*}text"):
            if text.text == words:
                yield QPointF(float(text.get("x")) + right + 1, float(text.get("y")) + down - 3)


@pytest.mark.parametrize("width", [900, 1800])
@pytest.mark.parametrize("path", [each.path for each in samples()], ids=lambda path: path.stem)
def test_each_callout_leads_to_its_anchor(path, width, tmp_path):
    material, figure = figure_of(Debugger.open(path))
    scene = Scene(material, replace(figure, width_pixels=width))
    svg = saved(scene, tmp_path / "a.svg")
    assert [each.number for each in scene.callouts] == list(range(1, len(figure.marks) + 1))
    check_labels(scene)
    assert scene.callouts == sorted(scene.callouts, key=lambda each: each.rect.top()), "they read down"
    for each in scene.callouts:
        key = material.key(each.mark.end.anchor)
        words = str(key.number) if key.on is On.PACKET else scene.sheet.story.view.conclusion
        if key.on is On.CELL:
            assert key.number == address_of(scene.sheet.story.view.fault.location)
        elif key.on is On.PACKET or each.target.height() < 22:
            assert any(map(each.target.contains, place_of(svg, words)))
        assert (
            each.leader[0].x() == each.rect.left()
            and each.rect.top() < each.leader[0].y() < each.rect.bottom()
        )
        assert each.leader[-1].x() == each.target.right()
        assert each.target.top() <= each.leader[-1].y() < each.target.bottom()


@pytest.mark.parametrize("width", [900, 1800])
@pytest.mark.parametrize("parts", [(Part.MEMORY, Part.LEVELS), tuple(Part)[:4]])
def test_marks_follow_a_cell_and_a_span(width, parts, tmp_path):
    debugger = script()
    material, figure = figure_of(debugger)
    end_of_db2 = address_named(debugger.trace, "pQuery") + 2 * 16 + 8
    keys = Key(On.CELL, end_of_db2), Key(On.SPAN, debugger.draw(2).step, lane=4)
    marks = [Mark(Shape.CALLOUT, end=Pin(material.anchor(key)), text="mine") for key in keys]
    scene = Scene(material, replace(with_marks(figure, *marks), width_pixels=width, parts=parts))
    svg, (cell, span) = saved(scene, tmp_path / "a.svg"), scene.placed[-2:]
    assert any(map(cell.target.contains, place_of(svg, "pQuery, DB2")))
    assert any(map(span.target.contains, place_of(svg, "✕")))
    assert len(scene.callouts) == 8


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(-200, 1600), st.integers(-200, 1000), st.integers(1, 60)), max_size=6))
def test_labels_never_overlap_wherever_they_are_put(places):
    material, figure = figure_of(script())
    pins, target = Scene(material, figure).pins, figure.marks[0].end
    marks = [
        Mark(
            Shape.CALLOUT if size % 2 else Shape.TEXT,
            pins.pin(QPointF(x, y)),
            target if size % 2 else None,
            "word " * size,
        )
        for x, y, size in places
    ]
    scene = Scene(material, with_marks(figure, *marks))
    assert len(scene.placed) == len(figure.marks) + len(marks)
    check_labels(scene)


@given(st.text(max_size=200), st.integers(60, 400))
def test_wrapping_loses_no_letter(text, width):
    def letters(words):
        return [each for each in words if each.isprintable() and not each.isspace()]

    assert letters("".join(wrapped(text, face(), width))) == letters(text)


@VECTORS
def test_notes_stay_text_and_wrap(suffix, tmp_path):
    notes = ["<b>bold</b> & &amp; déjà vu Привет", "x" * 900, "bell\x07 \x1b[31m end"]
    scene = Scene(*figure_of(script(), notes=notes))
    text = text_in(saved(scene, tmp_path / f"a{suffix}"))
    assert notes[0] in text and "x" * 900 in text.replace(" ", "") and "x" * 900 not in text
    for words in (
        "Draw 2 is skipped",
        "cull.cpp",
        "Xbox One",
        "Assumes",
        "SET_PREDICATION",
        "immediate context",
    ):
        assert words in text


@VECTORS
def test_what_is_cropped_away_is_not_in_the_file(suffix, tmp_path):
    material, figure = figure_of(script(), notes=["SECRET above", "kept words" + " " * 150 + "SECRET beside"])
    scene = Scene(material, figure)
    note = scene.sheet.note_rects[1]
    corners = note.topLeft(), QPointF(300, note.bottom() + 200)
    scene = Scene(material, replace(figure, crop=tuple(scene.pins.pin(each, snap=False) for each in corners)))
    path = saved(scene, tmp_path / f"a{suffix}")
    assert "kept words" in text_in(path) and "immediate context" in text_in(path)
    for gone in ("SECRET", "cull.cpp", "is skipped", "SET_PREDICATION"):
        assert gone not in text_in(path) and gone.encode() not in path.read_bytes()
    assert "skipped".encode("utf-16-be") not in path.read_bytes()
    assert export.image_of(scene, 2).size() == QRectF(*corners).size().toSize() * 2


def test_a_cropped_window_loses_its_pixels_and_its_text(tmp_path):
    material, figure = figure_of(script())
    scene = Scene(material, figure := replace(figure, parts=(Part.WINDOW,)))
    assert scene.callouts[5].target.width() > 300, "the draw's row"
    crop = tuple(scene.pins.pin(QPointF(x, x), snap=False) for x in (200, 260))
    small = saved(Scene(material, replace(figure, crop=crop), scene.sheet), tmp_path / "small.svg")
    assert small.stat().st_size < saved(scene, tmp_path / "whole.svg").stat().st_size / 10
    assert "End − begin" not in text_in(small)


@VECTORS
def test_the_whole_window_is_real_text(suffix, tmp_path):
    material, figure = figure_of(script())
    scene = Scene(material, replace(figure, parts=(Part.WINDOW,), tabs=("Source",)))
    text = text_in(saved(scene, tmp_path / f"a{suffix}"))
    for words in ("Breakpoints", "immediate context", "End − begin", "pQuery, DB2", "WriteQuery"):
        assert words in text


def test_callouts_follow_the_chain_and_point_at_the_dead_block():
    stream = [s.COUNT_ON, *s.query(s.draw(5)), s.IF_Q, s.draw_if()]
    capture = s.capture(stream, s.zeros(s.Q), chip=replace(s.GFX9, db_mask=0b1101))
    material, figure = figure_of(Debugger(capture))
    callouts = Scene(material, figure).callouts
    assert [material.key(each.mark.end.anchor)[:2] for each in callouts] == [
        *((On.PACKET, step) for step in (2, 3, 4)),
        (On.CELL, s.Q + 16),
        (On.PACKET, 5),
    ]
    assert callouts[3].text.startswith("DB1 is disabled")


@VECTORS
def test_a_scripts_lines_are_whole_and_stay_text(suffix, tmp_path):
    line = "pCtx->Draw(900, 0); // <b>&amp; " + "and so on " * 30 + "to the end"
    material, figure = figure_of(Debugger.from_text(SCRIPT.replace("pCtx->Draw(900, 0);", line)))
    text = text_in(saved(Scene(material, replace(figure, width_pixels=900)), tmp_path / f"a{suffix}"))
    assert line in text
    assert "D3D11X_SET_PREDICATION_FROM_QUERY_HINT_WAIT_IF_PENDING)" in text.replace(" ", "")


def test_the_legend_has_the_lanes_colours(tmp_path):
    scene = Scene(*figure_of(script()))
    svg, image = saved(scene, tmp_path / "a.svg"), export.image_of(scene, 1)
    swatch = max(place_of(svg, "IB1"), key=QPointF.y) - QPointF(14, 1)
    lane = next(place_of(svg, "immediate context")) + QPointF(300, 0)
    assert image.pixelColor(swatch.toPoint()) == image.pixelColor(lane.toPoint()) != scene.sheet.palette.panel


@pytest.mark.parametrize("name", ["script", "recorded"])
def test_figures_of_the_first_release_keep_their_callouts(name):
    debugger = Debugger.open(Path(__file__).parents[1] / "data" / "0.1.0" / f"{name}.pdcap")
    scene = Scene(Material(debugger, Window), debugger.saved.figures[0])
    assert ([each.text for each in scene.callouts], len(scene.placed)) == (["here"], len(Shape))


def test_a_saved_figure_stays_true_after_a_what_if(tmp_path):
    debugger = script()
    _, figure = figure_of(debugger, notes=["mine"])
    debugger.keep(replace(debugger.saved, figures=(figure,)))
    debugger.what_if.samples(1, 0)
    debugger.save(tmp_path / "kept.pdcap")
    again = Debugger.open(tmp_path / "kept.pdcap")
    assert again.saved.figures == (figure,)
    text = text_in(saved(Scene(Material(again, Window), again.saved.figures[0]), tmp_path / "a.svg"))
    for words in ("So draw 2 is drawn", "What if: Draw 1 passes", "flipped", "mine"):
        assert words in text
    assert "2 is skipped" not in text


def test_anchors_follow_their_calls_when_a_script_is_edited():
    debugger = script()
    debugger.keep(replace(debugger.saved, figures=(figure_of(debugger)[1],)))
    debugger.replace_text("// @buffer pFirst size=64\npCtx->Draw(3, 0);\n" + SCRIPT)
    material = Material(debugger, Window)
    scene = Scene(material, debugger.saved.figures[0])
    steps = [material.key(each.mark.end.anchor).number for each in scene.placed[:5]]
    assert [debugger.packet(step).line for step in steps] == [4, 5, 6, 7, 10]
    assert len(scene.callouts) == 6 and scene.sheet.story.title == "Draw 3 is skipped"


def test_the_themes_differ_and_leave_the_window_alone(window):
    material, figure = figure_of(script())
    before = window.grab().toImage()
    for parts in (figure.parts, (Part.WINDOW,)):
        light, dark = (
            export.image_of(Scene(material, replace(figure, theme=each, parts=parts)), 1) for each in Theme
        )
        assert mean_lightness(light) > 180 and mean_lightness(dark) < 70
    assert window.grab().toImage() == before


def test_a_failed_save_names_the_path_and_harms_nothing(tmp_path):
    scene = Scene(*figure_of(Debugger.open(sample("occlusion-query"))))
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "a.pdcap").write_text("precious")
    for name in ("absent/a.png", "folder.png", "a.pdcap"):
        with pytest.raises(PreddbgError, match=name[-5:]):
            export.save(scene, tmp_path / name, 1)
    assert (tmp_path / "a.pdcap").read_text() == "precious"
    assert QImage(str(saved(scene, tmp_path / "A.PNG"))).width() == 1400
