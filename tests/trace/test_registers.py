from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.analysis.run import Analysis
from preddbg.capture.model import Queue
from preddbg.emulator.run import emulate
from preddbg.pm4.chips import Generation
from tests import streams as s
from tests.cases import load_case

COUNT_CONTROL = 0x28004
GFX6 = replace(s.GFX7, generation=Generation.GFX6)


def after_last(stream, *memory, **options):
    trace = s.run(stream, *memory, **options)
    return {each.address: each for each in trace.registers.at(len(trace.steps) - 1)}


@pytest.mark.parametrize(
    ("packets", "value", "writer"),
    [
        ([s.packet(0x69, 0, 1, 9, 3)], 9, 2),
        ([s.packet(0x51, 1, 0xF0, 0xFF)], 0xF5, 2),
        ([[COUNT_CONTROL // 4, 9]], 9, 2),
        ([s.packet(0x37, 0, COUNT_CONTROL // 4, 0, 9)], 9, 2),
        ([s.packet(0x40, 5, 9, 0, COUNT_CONTROL // 4, 0)], 9, 2),
        ([s.packet(0x69, 1, None)], None, 2),
        ([s.cond_exec(s.P, 3), s.count_control(9)], 5, 1),
        ([s.cond_exec(s.FENCE, 3), s.count_control(9)], None, 3),
        ([s.cond_exec(s.FENCE, 3), s.count_control(5)], 5, 3),
        ([s.packet(0x12, 0)], 0, 2),  # CLEAR_STATE: clear, push, and push and clear then pop
        ([s.packet(0x12, 1)], 5, 1),
        ([s.packet(0x12, 3), s.packet(0x12, 2)], 5, 3),
        ([s.packet(0x61, 0, 1, 0, 2)], None, 1),
        ([s.packet(0x61, 0, 1, 2, 8)], 5, 1),
        ([s.packet(0x69, None, 9)], None, 1),
        ([s.call(s.IB2, [s.draw()])], None, 1),
        ([s.packet(0x61, 0, 1, 0, 2), s.packet(0x51, 1, 0xF0, 0xFF)], None, 3),
    ],
)
def test_what_follows_a_write_of_5(packets, value, writer):
    register = after_last([s.count_control(5), *packets], s.words(s.P, 0))[COUNT_CONTROL]
    assert (register.name, register.value, register.writer) == ("DB_COUNT_CONTROL", value, writer)


def cond_write(polled_address, value):
    """Write the register if the polled word equals 0."""
    return s.packet(0x45, 0x13, *s.split(polled_address), 0, 0xFFFF_FFFF, COUNT_CONTROL // 4, 0, value)


@pytest.mark.parametrize(
    ("packet", "value"),
    [
        (s.packet(0x3B, 1, *s.split(s.P), COUNT_CONTROL // 4, 0), None),  # COPY_DW, memory to register
        (cond_write(s.P, 0x202), 0x202),
        (cond_write(s.P + 4, 0x202), 0x102),  # the test fails
        (cond_write(s.FENCE, 0x202), None),  # the polled word is not captured
        (s.packet(0x51, 1, 0xF00, 0xFFFF_F3FF), 0x302),  # CONTEXT_REG_RMW: old & ~mask | value & mask
        (s.packet(0x51, 1, 0x100, 0), 0x002),
        (s.packet(0x51, 2, 0xFFF, 0), 0x102),  # the next register
        (s.packet(0x51, 1, 0xF00, None), None),
        (s.packet(0x40, 5, None, 0, COUNT_CONTROL // 4, 0), None),  # COPY_DATA of a value not captured
    ],
)
def test_the_emulator_and_registers_agree(packet, value):
    trace = s.run([s.count_control(0x102), packet], s.words(s.P, 0, 1), chip=GFX6)
    assert trace.count_control(2).value == value
    assert trace.registers.at(2)[0].value == value
    assert trace.registers.values(COUNT_CONTROL)[2] == (-1 if value is None else value)


_VALUES = st.sampled_from([0x102, 0x202, 1, None])
_REGISTER_PACKETS = st.one_of(
    st.builds(s.count_control, _VALUES),
    st.builds(lambda value: s.packet(0x69, 0, 7, value), _VALUES),
    st.builds(lambda value: s.packet(0x51, 1, 0xF00, value), _VALUES),
    st.builds(lambda value: s.packet(0x37, 0, COUNT_CONTROL // 4, 0, value), _VALUES),
    st.builds(lambda value: s.packet(0x40, 5, value, 0, COUNT_CONTROL // 4, 0), _VALUES),
    st.builds(lambda value: [COUNT_CONTROL // 4, value], _VALUES),
    st.builds(cond_write, st.sampled_from([s.P, s.P + 4, s.FENCE]), _VALUES),
    st.builds(lambda command: s.packet(0x12, command), st.integers(0, 3)),
    st.sampled_from([s.packet(0x61, 0, 1, 0, 2), s.packet(0x61, 0, 1, 2, 2)]),
    st.builds(
        lambda address: s.cond_exec(address, 3) + s.count_control(0x302), st.sampled_from([s.P, s.FENCE])
    ),
)


@given(st.lists(_REGISTER_PACKETS, max_size=6))
def test_a_count_control_that_the_emulator_knows_is_the_register(packets):
    trace = s.run([s.count_control(0x102), *packets], s.words(s.P, 0, 1))
    for step, value in list(enumerate(trace.registers.values(COUNT_CONTROL).tolist()))[1:]:
        (shown,) = (each.value for each in trace.registers.at(step) if each.address == COUNT_CONTROL)
        assert value == (-1 if shown is None else shown)
        assert trace.count_control(step).value in (None, shown)


def test_a_clear_hides_the_other_context_registers():
    register = after_last([s.packet(0x69, 5, 9), s.packet(0x12, 0)])[0x28014]
    assert (register.value, register.written, register.hidden_by) == (None, 9, 2)


def test_pairs():
    stream = [s.packet(0xB8, 1, 11, 5, 12), s.packet(0xB9, 2, 7 << 16 | 6, 13, 14)]
    found = after_last(stream, chip=replace(s.GFX9, generation=Generation.GFX11))
    assert {at: each.value for at, each in found.items()} == {
        0x28004: 11,
        0x28014: 12,
        0x28018: 13,
        0x2801C: 14,
    }


def test_changes():
    registers = s.run([s.count_control(5), s.count_control(5), s.count_control(6)]).registers
    assert registers.at(0) == []
    assert [registers.at(step)[0].previous for step in (1, 2, 3)] == [None, 5, 5]


def test_each_queue_has_its_own():
    compute = s.submit([s.packet(0x76, 0x200, 2)], address=s.IB2, queue=Queue.COMPUTE)
    submits = (s.submit([s.packet(0x76, 0x200, 1)]), compute, s.submit([s.draw()]))
    registers = emulate(replace(s.capture([]), submits=submits)).registers
    assert registers.values(0xB800).tolist() == [-1, 1, -1, 2, 1, 1]


def test_agrees_with_the_decoder_on_a_recorded_stream():
    trace = emulate(load_case("navi21-vk-secondary"))
    expected = {}
    for step in range(len(trace.steps)):
        packet = Analysis(trace).names.packet(step)
        if packet and trace.decision(step).may_run:
            expected |= {write.address: (write.value, step) for write in packet.register_writes}
            if packet.name == "CLEAR_STATE":
                expected[COUNT_CONTROL] = 0, step
    found = trace.registers.at(len(trace.steps) - 1)
    assert len(expected) > 50
    assert {each.address: (each.written, each.writer) for each in found} == expected
