from dataclasses import replace

import pytest

from preddbg.errors import PreddbgError
from preddbg.pm4.chip_table import CHIP_NAMES, chip_title, find_chip
from preddbg.pm4.chips import Chip, Generation
from preddbg.pm4.enums import Event
from preddbg.pm4.header import ONE_DWORD_NOP, is_padding, is_predicated, make_header, opcode_of, size_dwords
from preddbg.pm4.layouts import LAYOUTS
from preddbg.pm4.opcodes import Op, opcode_name
from preddbg.pm4.registers import all_registers, event_name, register_at, register_named
from tests.cases import load_case

GFX6, GFX7, GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX12 = Generation


@pytest.mark.parametrize(
    ("opcode", "generation", "name"),
    [
        (0x32, GFX6, "INDIRECT_BUFFER"),
        (0x32, GFX7, None),
        (0x32, GFX9, "INDIRECT_BUFFER_PRIV"),
        (0x7A, GFX6, "ME_WRITE"),
        (0x7A, GFX11, "SET_UCONFIG_REG_INDEX"),
        (0x3B, GFX8, None),
        (0x43, GFX8, "SURFACE_SYNC"),
        (0x43, GFX9, None),
        (0x64, GFX10, "LOAD_UCONFIG_REG_INDEX"),
        (0xFE, GFX10_3, "DRAW_MULTI_PREAMBLE"),
        (0xB1, GFX10_3, None),
    ],
)
def test_opcode_names_follow_the_generation(opcode, generation, name):
    assert opcode_name(opcode, generation) == name


@pytest.mark.parametrize(
    ("header", "size", "opcode", "predicated", "padding"),
    [
        (0xC0012D01, 3, 0x2D, True, False),
        (0xFFFF1000, 1, 0x10, False, True),
        (0xFFFF3700, 0x4001, 0x37, False, False),
        (0x80000000, 1, None, False, True),
        (0x00020001, 4, None, False, False),
    ],
)
def test_headers(header, size, opcode, predicated, padding):
    assert (size_dwords(header), opcode_of(header)) == (size, opcode)
    assert (is_predicated(header), is_padding(header)) == (predicated, padding)


def test_only_a_nop_can_be_one_dword():
    assert make_header(Op.NOP, 1) == ONE_DWORD_NOP
    with pytest.raises(ValueError, match="cannot be 1"):
        make_header(Op.PFP_SYNC_ME, 1)


def test_every_layout_names_an_opcode_and_lies_inside_its_packet():
    for name, layouts in LAYOUTS.items():
        assert name in Op.__members__ or name == "TYPE0"
        assert all(bits.dwords[-1] < layout.size_dwords for layout in layouts for bits in layout.fields)


@pytest.mark.parametrize("generation", Generation)
def test_registers_by_address_and_name(generation):
    register = register_at(generation.count_control_register, generation)
    assert register is register_named("db_count_control", generation)
    assert register in all_registers(generation)
    fields = {field.name: field.extract(0x11000132) for field in register.fields}
    assert (fields["PERFECT_ZPASS_COUNTS"], fields["ZPASS_ENABLE"]) == (1, 1)
    assert fields.get("SAMPLE_RATE") == (None if generation is GFX12 else 3)


def test_events_agree_with_the_register_tables():
    assert [event_name(event, GFX7) for event in Event] == [event.name for event in Event]


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("xbox-one", "Xbox One · 4 DBs"),
        ("Xbox One X", "Xbox One X · 8 DBs"),
        ("SIENNA_CICHLID", "Navi21 · 16 DBs"),
        ("gfx103", "gfx10.3 · 16 DBs (guessed)"),
    ],
)
def test_chip_titles(name, title):
    assert chip_title(find_chip(name)) == title


def test_a_title_shows_disabled_dbs_and_a_guessed_generation():
    assert chip_title(Chip("", GFX8, 8, 0x7D, generation_guessed=True)) == "gfx8 (guessed) · 6 of 8 DBs"


def test_every_listed_chip_is_found_under_its_own_name():
    assert tuple(find_chip(name).name for name in CHIP_NAMES) == CHIP_NAMES


@pytest.mark.parametrize(
    "case", ["bonaire-gl-cascade", "polaris10-vk-query", "vega10-vk-indirect", "navi21-vk-values"]
)
def test_the_table_agrees_with_the_recorded_chips(case):
    assert find_chip(case.split("-")[0]) == replace(load_case(case).chip, mask_guessed=True)


def test_an_unknown_chip_gets_a_suggestion():
    with pytest.raises(PreddbgError, match="Did you mean bonaire"):
        find_chip("bonair")
