"""The rules as a whole: on real streams, on damaged ones, and on anything at all."""

import random
import re
import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg.analysis import rules
from preddbg.analysis.causes.evidence import hops
from preddbg.analysis.rules.findings import find, grouped
from preddbg.analysis.rules.report import MAX_LISTED
from preddbg.analysis.rules.table import RULES
from preddbg.analysis.run import Analysis
from preddbg.emulator.run import emulate
from preddbg.formats.load import read_files
from preddbg.pm4.opcodes import Op
from preddbg.trace.decisions import Predicate
from preddbg.trace.engines import Writer
from tests import streams as s
from tests.cases import CASE_NAMES, WILD, load_case, needs_wild
from tests.findings import check, check_capture, short

SEEDS = range(3)


@cache
def recorded(name):
    return emulate(load_case(name))


@pytest.mark.parametrize("name", CASE_NAMES)
def test_correct_drivers_give_no_error_and_no_warning(name):
    ids = {each.id for each in find(Analysis(recorded(name))) if each.severity != "note"}
    assert ids == ({"SYNC-SHADER"} if name == "bonaire-vk-shader_nobarrier" else set())


def test_radeonsi_misplaces_the_marks_of_disabled_blocks():
    ids = {
        each.id for each in find(Analysis(recorded("bonaire_rb3-gl-suspended"))) if each.severity != "note"
    }
    assert ids == {"QUERY-DEAD-BLOCK"}


@needs_wild
def test_dumps_from_real_machines_give_no_error_and_no_warning():
    alone = [[path] for pattern in ("umr-*", "mesa-*", "derived-*") for path in WILD.glob(pattern)]
    together = [sorted(WILD.glob(f"{ring.stem}*")) for ring in WILD.glob("*.amdgpu_ring_gfx")]
    assert len(together) == 3
    for paths in alone + together:
        assert short(check_capture(read_files(paths))) == [], paths


def damaged(trace, changes):
    """The findings once the packets at some steps have these dwords."""
    submits = list(trace.capture.submits)
    for step, dwords in changes.items():
        index = trace.steps.visit(step).submit
        patch = s.words(trace.steps.address(step), *dwords)
        submits[index] = replace(submits[index], memory=(*submits[index].memory, patch))
    return check_capture(replace(trace.capture, submits=tuple(submits)))


def as_nop(trace, step):
    return s.packet(Op.NOP, *trace.steps.dwords(step)[1:])


def predicates(trace):
    return [(each.step, each.evidence) for each in trace.decisions if isinstance(each.evidence, Predicate)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["bonaire-gl-occlusion", "navi21-gl-cascade", "polaris10_rb6-gl-suspended"])
def test_an_end_dump_that_is_removed_is_found_at_the_first_predicate_that_waits_for_it(name, seed):
    trace = recorded(name)
    readers = [
        (each.query.end.step, step) for step, each in predicates(trace) if each.waits and each.query.end
    ]
    end = random.Random(seed).choice(readers)[0]
    first = min(step for dump, step in readers if dump == end)
    (found, *_) = (each for each in damaged(trace, {end: as_nop(trace, end)}) if each.severity != "note")
    assert (found.id, found.step) == ("QUERY-NO-END", first)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["bonaire-vk-values", "polaris10-vk-operations"])
def test_a_pfp_sync_that_is_removed_is_found_at_its_predicate(name, seed):
    trace = recorded(name)
    opcodes = trace.steps.opcode_column
    steps = [step for step, _ in predicates(trace) if list(opcodes[step - 2 : step]) == [0x40, 0x42]]
    step = random.Random(seed).choice(steps)
    assert short(damaged(trace, {step - 1: as_nop(trace, step - 1)})) == [f"warning SYNC-PFP {step}"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shader_barrier_that_is_removed_is_found_at_the_read(seed):
    trace = recorded("bonaire-vk-shader")
    words = [word for _, each in predicates(trace) for word in hops(each.words[0])]
    word = random.Random(seed).choice(
        [each for each in words if each.write and each.write.writer is Writer.DISPATCH]
    )
    between = range(word.write.step + 1, word.tick // 2)
    barriers = (Op.EVENT_WRITE, Op.WAIT_REG_MEM)
    changes = {step: as_nop(trace, step) for step in between if trace.steps.opcode_column[step] in barriers}
    found = [each for each in damaged(trace, changes) if each.severity != "note"]
    assert {each.id for each in found} == {"SYNC-SHADER"}
    assert any(each.step == between.stop and word.write.step in each.related for each in found)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["bonaire-gl-occlusion", "navi21-gl-cascade", "vega10-gl-long_query"])
def test_an_address_that_is_misaligned_is_found_at_its_packet(name, seed):
    trace, rng = recorded(name), random.Random(seed)
    step = rng.choice(predicates(trace))[0]
    dwords = trace.steps.dwords(step)
    dwords[-2] += rng.choice([4, 8, 12])
    assert short(damaged(trace, {step: dwords})) == [f"error PRED-ALIGN {step}"]
    step = rng.choice(
        [
            each.step
            for each in trace.dumps
            if each.location % 16 == 0 and not trace.queries.is_dummy(each.step)
        ]
    )
    dwords = trace.steps.dwords(step)
    dwords[2] += 4
    assert f"error QUERY-ALIGN {step}" in short(damaged(trace, {step: dwords}))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("error", [-1, 1])
def test_a_cond_exec_count_that_is_off_by_one_is_found_at_its_packet(error, seed):
    trace = recorded("bonaire-vk-compute")
    step = random.Random(seed).choice(np.flatnonzero(trace.steps.opcode_column == Op.COND_EXEC).tolist())
    dwords = trace.steps.dwords(step)
    dwords[-1] += error
    assert short(damaged(trace, {step: dwords})) == [f"error COND-SPLIT {step}"]


def test_repeats_are_bounded_counted_and_grouped_with_the_worst_first():
    many = MAX_LISTED + 50
    found = check([s.IF_P, *[s.draw()] * many, *[s.predicate(s.BOOL64, 0)] * many], s.words(s.P, 0))
    groups = [(each.rule.id, len(each.findings), each.total) for each in grouped(found)]
    assert groups == [("PRED-NULL", MAX_LISTED, many), ("PRED-UNGATED", MAX_LISTED, many)]


def test_a_search_reports_its_progress():
    trace = recorded("bonaire-vk-shader_nobarrier")
    fractions = []
    found = find(Analysis(trace), fractions.append)
    assert fractions == sorted(set(fractions)) and len(fractions) > 10 and fractions[-1] == 1
    assert found == find(Analysis(trace)) != ()


def test_the_table_lists_exactly_the_rules_that_the_code_reports():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(rules.__file__).parent.glob("*.py"))
    assert set(re.findall(r'report\.entr(?:y|ies)\(\s*"([^"]+)"', source)) == set(RULES)


def test_the_docs_are_made_from_the_table():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "build_findings_doc.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()


ADDRESSES = st.sampled_from([0, s.Q, s.Q + 4, s.Q + 8, s.Q + 16, s.Q + 32, s.Q + 60, s.P, s.IB, s.IB2])
SMALL = st.integers(0, 9)
PACKETS = st.one_of(
    st.builds(
        s.predicate, st.integers(0, 5), ADDRESSES, wait=st.booleans(), more=st.booleans(), gfx7=st.booleans()
    ),
    st.builds(s.dump, ADDRESSES),
    st.builds(s.write, ADDRESSES, SMALL, pfp=st.booleans()),
    st.builds(s.copy, ADDRESSES, ADDRESSES),
    st.builds(s.wait, ADDRESSES, SMALL, function=st.integers(0, 7)),
    st.builds(s.cond_exec, ADDRESSES, SMALL),
    st.builds(s.release, ADDRESSES, SMALL),
    st.builds(s.call, ADDRESSES, st.just([s.draw()]), chain=st.booleans()),
    st.builds(
        lambda opcode, body: s.packet(opcode, *body),
        st.sampled_from(list(Op)),
        st.lists(st.none() | SMALL, min_size=1),
    ),
    st.sampled_from(
        [
            s.draw(),
            s.dispatch(),
            s.dispatch({s.P: 1}),
            s.IF_Q,
            s.IF_P,
            s.CS_FLUSH,
            s.COUNT_OFF,
            [None],
            [1 << 30],
        ]
    ),
)


@given(
    st.lists(st.tuples(PACKETS, st.booleans()), max_size=14),
    st.integers(0, 2),
    st.sampled_from([s.GFX7, s.GFX9, s.GUESSED, replace(s.GFX9, db_mask=6)]),
    st.sampled_from([(), (s.zeros(s.Q), s.zeros(s.P)), (s.counters(s.Q, *[0] * 8, after=True),)]),
    st.booleans(),
)
def test_any_stream_gives_whole_findings_and_no_hang_passes_as_clean(packets, cut, chip, memory, fragment):
    stream = [[dwords[0] and dwords[0] | bit, *dwords[1:]] for dwords, bit in packets]
    if stream and cut:
        stream[-1] = stream[-1][:-cut]
    trace = s.run(stream, *memory, chip=chip, fragment=fragment)
    found = find(Analysis(trace))
    for each in found:
        assert each.id in RULES and str(each.message).endswith(".") and str(each.fix).endswith(".")
        assert all(0 <= step < len(trace.steps) for step in (each.step, *each.related))
    for step in trace.hangs:
        assert any(each.step == step and each.severity != "note" for each in found)
