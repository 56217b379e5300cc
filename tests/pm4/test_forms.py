import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.pm4.chips import Generation
from preddbg.pm4.decode import decode
from preddbg.pm4.forms import form_of
from preddbg.pm4.header import make_header
from preddbg.pm4.layouts import LAYOUTS
from preddbg.pm4.opcodes import opcode_name

GFX7, GFX9 = Generation.GFX7, Generation.GFX9


@pytest.mark.parametrize(
    ("generation", "packet"),
    [(GFX7, [0xC0012000, 0x23456700, 0x00010001]), (GFX9, [0xC0022000, 0x00010000, 0x23456700, 1])],
)
def test_both_forms_of_a_predicate_read_alike(generation, packet):
    form = form_of("SET_PREDICATION", generation)
    assert (form.address.read(packet), form.op.read(packet), form.action.read(packet)) == (0x123456700, 1, 0)


def test_a_change_keeps_the_other_bits():
    form, packet = form_of("SET_PREDICATION", GFX7), [0xC0012000, 0x23456700, 0x80011101]
    assert form.address.changed(packet, 0xAB00000010) == [0xC0012000, 0x10, 0x800111AB]
    with pytest.raises(ValueError, match="cannot hold"):
        form.op.changed(packet, 8)


def test_a_field_of_another_generation_reads_as_zero_and_a_misspelt_one_is_an_error():
    form = form_of("RELEASE_MEM", GFX9)
    assert form.gl2_wb.read([0xFFFFFFFF] * 8) == 0
    assert not hasattr(form, "gl3_wb")


def test_columns_read_like_packets():
    columns = np.array([[0, 0], [0x10000, 0x40000], [0x100, 0x200], [0xFFFF8001, 2]], np.uint64)
    assert form_of("SET_PREDICATION", GFX9).address.read(columns).tolist() == [0x800100000100, 0x200000200]


@given(st.sampled_from(Generation), st.integers(0, 2**32))
def test_forms_agree_with_the_decoder(generation, seed):
    rng = random.Random(seed)
    for opcode in range(256):
        name = opcode_name(opcode, generation)
        for layout in LAYOUTS.get(name, ()):
            size = max(layout.size_dwords, 2)
            packet = [make_header(opcode, size), *(rng.getrandbits(32) for _ in range(size - 1))][:size]
            form = form_of(name, generation, size)
            for field, value in decode(packet, generation).values.items():
                assert form.fields[field].read(packet) == value
                assert form.fields[field].changed(packet, value) == packet
