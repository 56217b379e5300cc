"""Mechanical fixes: each clears its finding and restores the verdicts, or is not offered."""

import random
from dataclasses import replace

import pytest

from preddbg import Debugger
from preddbg.analysis.causes.evidence import hops
from preddbg.analysis.rules.findings import find
from preddbg.analysis.run import Analysis
from preddbg.capture.model import Queue
from preddbg.cli import run as run_command
from preddbg.debugger.fixing import Checked, fix_all
from preddbg.emulator.run import emulate
from preddbg.pm4.chip_table import find_chip
from preddbg.pm4.opcodes import Op
from preddbg.progress import unwatched
from preddbg.trace.engines import Writer
from tests import streams as s
from tests.analysis.test_findings import as_nop, predicates, recorded
from tests.findings import SIXTEEN_DBS
from tests.streams import CLEAR, IF_P, IF_Q, P, Q, dispatch, draw, draw_if, predicated, query, words, zeros

IF_P64 = s.predicate(s.BOOL64, P)
ZERO, ONE = words(P, 0, 0), words(P, 1, 0)
FUSED = replace(SIXTEEN_DBS, db_mask=0x0FFF)
INSTANCES = s.packet(0x2F, 1)


def case(name, finding, stream, memory, expected, **options):
    return pytest.param(finding, s.capture(stream, *memory, **options), expected.split(), id=name)


# Those named b01 to b18 are the public bugs of test_bug_log.py.
CASES = [
    case("b01", "PRED-WIDTH", [IF_P64, draw_if()], [words(P, 0, 1)], "skipped"),
    case("b03", "SYNC-SHADER", [dispatch({P: 1}), IF_P, s.CS_FLUSH, draw_if()], [ZERO], "drawn drawn"),
    case("b04", "PRED-LAYOUT", [s.predicate(s.BOOL64, P, gfx7=True), draw_if()], [ZERO], "skipped"),
    case("b05", "PRED-NULL", [s.predicate(s.BOOL64, 0), draw_if()], [], "drawn"),
    case("b06", "PRED-ON-SYNC", [IF_P, predicated(s.CS_FLUSH), CLEAR, draw()], [ZERO], "drawn"),
    case(
        "b07",
        "PRED-ON-STATE",
        [INSTANCES, IF_P, predicated(s.packet(0x2F, 100)), CLEAR, draw()],
        [ZERO],
        "drawn",
    ),
    case("b09", "PRED-UNGATED", [IF_P, draw_if(), s.write(Q, 1), CLEAR], [ZERO], "skipped"),
    case("b10", "PRED-UNSET", [predicated(dispatch())], [], "drawn"),
    case(
        "b12",
        "QUERY-DEAD-BLOCK",
        [*query(draw()), s.wait(Q + 0xFC, 1 << 31, function=5), draw()],
        [zeros(Q)],
        "drawn drawn",
        chip=FUSED,
    ),
    case("b13", "GFX9-EOP", [draw(), s.release(s.FENCE, 1)], [], "drawn"),
    case("b13 compute", "QUEUE-GFX-ONLY", [s.dump(Q), dispatch()], [], "drawn", queue=Queue.COMPUTE),
    case("b18", "PRED-LATE-WRITE", [IF_P, s.write(P, 0), draw_if()], [ONE], "skipped"),
    case(
        "copy",
        "SYNC-PFP",
        [s.copy(P, s.SCRATCH), s.predicate(s.BOOL32, s.SCRATCH), draw_if()],
        [ONE],
        "drawn",
    ),
    case("dma", "SYNC-PFP", [s.fill(P, 4, 1, sync=False), IF_P, draw_if()], [ZERO], "drawn"),
    case(
        "fence",
        "SYNC-PFP",
        [s.fence(P, 1), s.predicate(s.BOOL64, P, gfx7=True), draw_if()],
        [ZERO],
        "drawn",
        chip=s.GFX7,
    ),
    case(
        "skipped label",
        "WAIT-NEVER",
        [IF_P, predicated(s.write(Q, 1)), CLEAR, s.wait(Q, 1), draw()],
        [ZERO, zeros(Q)],
        "drawn",
    ),
    case(
        "hint",
        "QUERY-PENDING",
        [s.COUNT_ON, *query(draw(0)), s.predicate(s.ZPASS, Q, wait=False), draw_if()],
        [zeros(Q)],
        "drawn skipped",
    ),
    case("count", "COND-SPLIT", [s.cond_exec(P, 2), draw(), draw()], [ZERO], "skipped drawn"),
    case(
        "stale",
        "QUERY-STALE",
        [s.COUNT_ON, *query(draw(5)), IF_Q, *query(draw(0)), IF_Q, draw_if()],
        [zeros(Q)],
        "drawn drawn skipped",
    ),
    case(
        "no end",
        "QUERY-NO-END",
        [s.COUNT_ON, s.dump(Q), draw(0), IF_Q, draw_if()],
        [zeros(Q)],
        "drawn skipped",
    ),
    case(
        "end skipped",
        "QUERY-NO-END",
        [s.COUNT_ON, IF_P, s.dump(Q), draw(4), predicated(s.dump(Q + 8)), IF_Q, draw_if()],
        [ZERO, zeros(Q)],
        "drawn drawn",
    ),
    case(
        "dead blocks",
        "QUERY-DEAD-BLOCK",
        [s.COUNT_ON, *query(draw(0)), IF_Q, draw_if()],
        [zeros(Q)],
        "drawn skipped",
        chip=FUSED,
    ),
]


@pytest.mark.parametrize(("finding_id", "capture", "expected"), CASES)
def test_a_fix_clears_its_finding_and_gives_the_intended_verdicts(finding_id, capture, expected):
    debugger = Debugger(capture)
    fix = debugger.fixes.prove(next(each for each in debugger.findings() if each.id == finding_id))
    assert not len(debugger.what_if) and finding_id in fix.proved
    debugger.fixes.apply(fix)
    assert [each.id for each in debugger.findings() if each.id == finding_id or each.severity != "note"] == []
    assert s.outcomes(debugger.trace) == expected


@pytest.mark.parametrize(
    ("chip", "expected"),
    [
        ("bonaire", "CS_PARTIAL_FLUSH, SURFACE_SYNC, PFP_SYNC_ME"),
        ("polaris10", "CS_PARTIAL_FLUSH, SURFACE_SYNC, PFP_SYNC_ME"),
        ("navi21", "CS_PARTIAL_FLUSH, PFP_SYNC_ME"),
        ("navi48", "CS_PARTIAL_FLUSH, ACQUIRE_MEM, PFP_SYNC_ME"),
    ],
)
def test_the_barrier_is_the_generations_own_and_comes_in_order(chip, expected):
    reads = s.predicate(s.BOOL64, P, gfx7=not chip.startswith("navi"))
    debugger = Debugger(s.capture([dispatch({P: 1}), reads, draw_if()], ZERO, chip=find_chip(chip)))
    (edit,) = debugger.fixes.prove(debugger.findings()[0]).edits
    assert str(edit).startswith(f"Insert {expected} before")


def test_a_fix_that_brings_a_new_fault_is_not_offered():
    debugger = Debugger(s.capture([s.predicate(s.BOOL64, 0, gfx7=True), draw_if()]))
    (finding,) = debugger.findings()
    assert finding.cure and debugger.fixes.prove(finding) is None  # it would then read address 0


def fixed(capture):
    analysis = Analysis(emulate(capture))
    return fix_all(Checked(analysis, find(analysis)), (), analysis.trace, unwatched)


def test_one_barrier_serves_every_read_of_a_shaders_words():
    stream = [dispatch({P: 1, P + 4: 1}), IF_P, draw_if(), s.predicate(s.BOOL32, P + 4), draw_if()]
    assert len(fixed(s.capture(stream, ZERO)).edits) == 1


def test_a_second_hang_behind_the_first_is_fixed_too():
    second = [s.dump(Q + 64), draw(5), s.predicate(s.ZPASS, Q + 64), draw_if()]
    fix = fixed(s.capture([s.COUNT_ON, s.dump(Q), draw(0), IF_Q, draw_if(), *second], zeros(Q)))
    assert s.outcomes(fix.after.trace) == ["drawn", "skipped", "drawn", "drawn"]


def test_more_findings_than_are_listed_are_all_fixed():
    stream = [IF_P, predicated(s.CS_FLUSH), CLEAR, draw()] * 250
    assert fixed(s.capture(stream, ZERO)).after.findings == ()


def test_a_note_is_left_if_its_fix_would_skip_a_draw():
    assert fixed(s.capture([IF_P, draw_if(), draw(), CLEAR], ZERO)).edits == []


def without(trace, steps):
    submits = list(trace.capture.submits)
    for step in steps:
        index = trace.steps.visit(step).submit
        patch = s.words(trace.steps.address(step), *as_nop(trace, step))
        submits[index] = replace(submits[index], memory=(*submits[index].memory, patch))
    return replace(trace.capture, submits=tuple(submits))


def an_end_dump(trace, rng):
    return [
        rng.choice([each.query.end.step for _, each in predicates(trace) if each.waits and each.query.end])
    ]


def a_pfp_sync(trace, rng):
    opcodes = trace.steps.opcode_column
    return [
        rng.choice(
            [step - 1 for step, _ in predicates(trace) if list(opcodes[step - 2 : step]) == [0x40, 0x42]]
        )
    ]


def a_shader_barrier(trace, rng):
    read = [word for _, each in predicates(trace) for word in hops(each.words[0])]
    word = rng.choice([each for each in read if each.write and each.write.writer is Writer.DISPATCH])
    barriers = (Op.EVENT_WRITE, Op.WAIT_REG_MEM)
    return [
        step for step in range(word.write.step + 1, word.step) if trace.steps.opcode_column[step] in barriers
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("bonaire-gl-occlusion", an_end_dump),
        ("navi21-gl-cascade", an_end_dump),
        ("polaris10_rb6-gl-suspended", an_end_dump),
        ("vega10-gl-long_query", an_end_dump),
        ("bonaire-vk-values", a_pfp_sync),
        ("polaris10-vk-operations", a_pfp_sync),
        ("bonaire-vk-shader", a_shader_barrier),
    ],
)
def test_fixing_a_damaged_recording_restores_its_true_verdicts(name, damage, seed):
    trace = recorded(name)
    fix = fixed(without(trace, damage(trace, random.Random(seed))))
    assert fix.cleared and [each.id for each in fix.after.findings if each.severity != "note"] == []
    assert [each.split("!")[0] for each in s.outcomes(fix.after.trace)] == [
        each.split("!")[0] for each in s.outcomes(trace)
    ]


def test_the_command_saves_the_edits_and_leaves_its_input(tmp_path, capsys):
    source, output = tmp_path / "in.pdcap", tmp_path / "out.pdcap"
    Debugger(s.capture([dispatch({P: 1}), IF_P, draw_if()], ZERO)).save(source)
    before = source.read_bytes()
    assert run_command(["fix", str(source), "-o", str(source)]) == 2
    assert run_command(["fix", str(source), "-o", str(output)]) == 0
    assert "SYNC-SHADER is gone" in capsys.readouterr().out and source.read_bytes() == before
    assert run_command(["check", str(output)]) == 0


def test_the_command_fails_if_a_fault_has_no_mechanical_cure(tmp_path, capsys):
    Debugger(s.capture([s.wait(P, 1)], ZERO)).save(tmp_path / "in.pdcap")
    assert run_command(["fix", str(tmp_path / "in.pdcap"), "-o", str(tmp_path / "out.pdcap")]) == 1
    assert "WAIT-NEVER" in capsys.readouterr().out
