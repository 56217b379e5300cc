import weakref

from preddbg.ui.panels.panel import Panel
from tests import streams as s
from tests.ui.driving import load, sample, settle


def test_the_window_frees_a_capture_that_another_replaces(window, no_collector):
    debugger = load(window, sample("occlusion_culling"))
    panels = window.findChildren(Panel)
    assert len(panels) > 10
    for panel in panels:
        panel.reveal()
        debugger.go_to_draw(2)
        settle(window)
    trace = weakref.ref(debugger.trace)
    del debugger
    load(window, s.capture([s.draw()]))
    assert trace() is None
