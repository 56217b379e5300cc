"""The recorded samples have the verdicts that their programs were written for (tests/data/README.md)."""

from importlib.resources import files

from preddbg import Debugger


def verdicts(name):
    debugger = Debugger.open(files("preddbg.sample_captures") / f"{name}.pdcap")
    assert not debugger.capture.inputs.draws  # the memory alone decides
    return [draw.verdict.label for draw in debugger.draws()]


def test_frames():
    expected = []
    for frame in range(34, 40):
        expected += ["drawn"] * 20  # the queried boxes
        expected += ["drawn" if (7 * frame + item * item) % 3 else "skipped" for item in range(20)]
    assert verdicts("recorded-frames") == expected


def test_vulkan_queries():
    seen, hidden = ["drawn", "skipped"], ["skipped", "drawn"]
    assert verdicts("recorded-vulkan-queries")[-7:] == [*seen, *hidden, *seen, "drawn"]
