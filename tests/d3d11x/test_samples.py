"""Each sample tells the story that its first line promises."""

from pathlib import Path

import pytest

import sample_captures
from preddbg.d3d11x.script import looks_like_script
from tests.d3d11x.scripts import compiled, levels, verdicts

SAMPLES = {path.stem: path for path in sorted(Path(sample_captures.__file__).parent.glob("*.cpp"))}
STORIES = {  # on Xbox One, and on One X
    "occlusion_culling": ("DDDDSD", "DDDDSD"),
    "occlusion_culling_one_x": ("DDDS", "DDDS"),
    "compute_culling": ("DDSSD", "DDSSD"),
    "compute_culling_no_hazard_tracking": ("DsS", "DsS"),
    "command_lists": ("SDDDSDD", "SDDDSDD"),
    "stream_out_overflow": ("DSD", "DSD"),
    "pending_result": ("DsS", "DsS"),
    "query_overlap_one_x": ("DDSD", "DDDD"),
}


def text_of(name):
    return SAMPLES[name].read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SAMPLES)
def test_story(name):
    text = text_of(name)
    assert looks_like_script(text)
    assert compiled(text).about == text.splitlines()[0].removeprefix("// ")
    assert (verdicts(text, "xbox-one"), verdicts(text, "xbox-one-x")) == STORIES[name]


def test_the_lists_run_at_both_levels():
    assert levels(text_of("command_lists")) == ["ib1", "ib2", "ib2", "ib1", "ib1", "ib1", "ib1"]


def test_the_overlap_is_mended_as_its_comment_says():
    assert verdicts(text_of("query_overlap_one_x").replace("= 64", "= 128")) == "DDSD"
