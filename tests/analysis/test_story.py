"""What the automatic figure holds and says."""

import pytest

from preddbg.analysis.run import Analysis
from preddbg.analysis.summaries.story import Gap, Subject, footer_of, most_telling, rows_of, story_of
from preddbg.capture.figure import Part
from preddbg.debugger.debugger import Debugger
from tests.figures import SCRIPT, script
from tests.ui.driving import sample


def story(debugger):
    findings = debugger.findings()
    return story_of(debugger.analysis, most_telling(debugger.analysis, findings), findings)


def texts(told):
    return [told.callouts[step].text for step in told.chosen]


def test_callouts_walk_from_the_query_to_the_draw():
    debugger = script()
    told = story(debugger)
    assert told.title == "Draw 2 is skipped"
    assert [debugger.packet(step).line for step in told.chosen] == [2, 3, 4, 5, 8]
    words = ("begins", "120 samples", "ends", "skip if pQuery is visible", "draw 2 is skipped")
    assert all(word in text for word, text in zip(words, texts(told), strict=True))
    assert "DB2" in told.memory_callout.text
    assert told.parts == (Part.LEVELS, Part.PACKETS, Part.MEMORY, Part.PREDICATION)


def test_a_skipped_write_is_pointed_at():
    debugger = Debugger.open(sample("predicated-fill"))
    told = story(debugger)
    fills = [step for step in told.chosen if debugger.packet(step).name == "DMA_DATA"]
    assert len(fills) == 1
    assert "would have written 1" in told.callouts[fills[0]].text


@pytest.mark.parametrize("name", ["missing-barrier", "no-wait-race", "pending_result"])
def test_a_race_is_never_told_as_one_outcome(name):
    told = story(Debugger.open(sample(name)))
    assert "drawn" in told.title and "skipped" in told.title
    assert any("This is a race" in text for text in texts(told))
    assert not any(text.startswith("So ") or "from here on" in text for text in texts(told))


def test_an_unknown_says_what_is_not_known():
    told = story(Debugger.from_text(SCRIPT.replace("// @samples 0,0,120,0", "")))
    assert told.title == "Draw 2 is unknown"
    assert any("not stated" in text for text in texts(told))


def test_an_error_comes_before_any_draw():
    told = story(Debugger.open(sample("query_overlap_one_x")))
    assert told.subject.finding.id == "QUERY-OVERLAP"
    assert {told.subject.step, *told.subject.finding.related[:3]} <= set(told.chosen)


def test_a_draw_under_no_predicate_shows_no_memory():
    debugger = script()
    told = story_of(debugger.analysis, Subject(debugger.draw(1).step, 0), ())
    assert told.parts == (Part.LEVELS, Part.PACKETS)
    assert told.memory_callout is None


def test_what_is_left_out_is_counted():
    debugger = Debugger.open(sample("occlusion-query"))
    first, last = debugger.draw(1).step, debugger.draw(4).step
    gap = Gap(f"{last - first - 1} steps not shown, with 2 draws or dispatches")
    assert rows_of(debugger.trace, [last, first, last + 2]) == [first, gap, last, last + 1, last + 2]


@pytest.mark.parametrize("name", ["C:\\Users\\ada\\a.cpp", "/home/ada/a.cpp"])
def test_the_footer_names_no_folder(name):
    footer = footer_of(Analysis(script().trace), 0, name)
    assert footer.startswith("a.cpp") and "Xbox One" in footer and "ada" not in footer
