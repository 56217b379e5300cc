"""A trace can be a gigabyte, so it has to go with its Debugger, with no wait for the garbage collector."""

import weakref

import pytest

from preddbg import Debugger
from preddbg.analysis.slots.focus import focus_at
from preddbg.analysis.slots.view import slot_view
from tests import streams as s
from tests.cases import load_case


def used_debugger():
    debugger = Debugger(s.capture([s.COUNT_ON, *s.query(s.draw(5)), s.IF_Q, s.draw_if()], s.zeros(s.Q)))
    debugger.go_to_draw(2)
    assert debugger.explain().chain and debugger.draw(2).why and debugger.registers()
    assert debugger.packets("reads 0x100001000 or writes 0x100001000 or DB_COUNT_CONTROL")
    assert slot_view(debugger.analysis, focus_at(debugger.analysis, debugger.step), debugger.step).pairs
    assert debugger.totals().drawn == 2
    assert not debugger.findings()
    return debugger


def test_a_dropped_debugger_frees_its_trace(no_collector):
    debugger = used_debugger()
    trace, memory = weakref.ref(debugger.trace), weakref.ref(debugger.trace.memory)
    del debugger
    assert trace() is None
    assert memory() is None


def test_a_run_is_freed_when_another_what_if_replaces_it(no_collector):
    debugger = used_debugger()
    debugger.what_if.samples(1, 0)
    assert debugger.explain(2).chain and debugger.what_if.flipped[0].why_after
    trace = weakref.ref(debugger.trace)
    debugger.what_if.samples(1, 7)
    assert trace() is None


@pytest.mark.parametrize("name", ["polaris10-vk-large", "bonaire-gl-large"])
def test_a_dropped_debugger_frees_its_memory_though_evidence_is_built_late(name, no_collector):
    debugger = Debugger(load_case(name))
    assert debugger.draws("skipped")[0].why and not debugger.breakpoints.at(0)
    memory = weakref.ref(debugger.trace.memory)
    del debugger
    assert memory() is None
