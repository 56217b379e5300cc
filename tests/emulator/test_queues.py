"""Queues that run side by side, held against a toy GPU that interleaves them at random."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preddbg import Debugger
from preddbg.capture.model import Capture, Queue
from preddbg.emulator.run import emulate
from tests import streams as s
from tests.streams import FENCE, IF_P, P, dispatch, draw, draw_if, words

GFX, COMPUTE = Queue.GFX, Queue.COMPUTE
A, B = FENCE, FENCE + 4
FLIP = s.packet(0x10, 0x68750776, 0)


def frame(*submits, memory=(), chip=s.GFX9):
    """Each submit is a queue and a stream. The first has the memory."""
    listed, draws, writes = [], [], []
    for index, (queue, stream, *ring) in enumerate(submits):
        address = s.IB + 0x1000 * index
        listed.append(
            s.submit(stream, *(() if index else memory), address=address, queue=queue, ring=sum(ring))
        )
        inputs = s.inputs_of(stream, address, index)
        draws += inputs.draws
        writes += inputs.shader_writes
    return Capture(chip, tuple(listed), "test", inputs=s.Inputs(False, tuple(draws), tuple(writes)))


def by_queue(capture):
    trace = emulate(capture)
    found = {GFX: [], COMPUTE: []}
    for step, outcome in zip(trace.work.steps, s.outcomes(trace), strict=True):
        found[capture.submits[trace.steps.visit(step).submit].queue].append(outcome)
    return found[GFX], found[COMPUTE]


def faults(capture):
    return [f"{each.severity} {each.id}" for each in Debugger(capture).findings() if each.severity != "note"]


@pytest.mark.parametrize("labels", [words(A, 0), words(A, None)], ids=["known", "unknown"])
def test_another_queue_ends_a_wait_and_decides_the_predicate_behind_it(labels):
    capture = frame(
        (GFX, [s.wait(A, 1), IF_P, draw_if()]),
        (COMPUTE, [s.write(P, 0, pfp=False), s.write(A, 1, pfp=False)]),
        memory=(labels, words(P, 1)),
    )
    assert (by_queue(capture), faults(capture)) == ((["skipped"], []), [])
    debugger = Debugger(capture)
    (wait,) = debugger.packets("WAIT_REG_MEM")
    assert "on the compute queue writes 1 there" in str(wait.explain().sentence)


def test_a_wait_that_no_queue_ends_changes_no_order():
    capture = frame((GFX, [s.wait(A, 1), IF_P, draw_if()]), (COMPUTE, [s.write(P, 0)]), memory=(words(P, 1),))
    assert by_queue(capture) == (["drawn"], [])


def test_a_hang_stops_only_its_own_queue():
    capture = frame(
        (GFX, [s.wait(A, 1), draw()]), (COMPUTE, [dispatch({P: 0})]), (GFX, [draw()]), memory=(words(A, 0),)
    )
    assert (by_queue(capture), faults(capture)) == ((["unreached"] * 2, ["drawn"]), ["error WAIT-NEVER"])


def test_two_compute_queues_are_told_apart_by_their_ring():
    def outcome(ring):
        waits, writes = [s.wait(A, 1, pfp=False), dispatch()], [s.write(A, 1, pfp=False)]
        return by_queue(frame((COMPUTE, waits), (COMPUTE, writes, ring), memory=(words(A, 0),)))[1]

    assert (outcome(1), outcome(0)) == (["drawn"], ["unreached"])


def test_a_deadlock_names_its_cycle():
    capture = frame(
        (GFX, [s.wait(A, 1), s.write(B, 1), draw()]),
        (COMPUTE, [s.wait(B, 1, pfp=False), s.write(A, 1, pfp=False), dispatch()]),
        memory=(words(A, 0, 0),),
    )
    assert by_queue(capture) == (["unreached"], ["unreached"])
    first, second = (each for each in Debugger(capture).findings() if each.id == "WAIT-NEVER")
    assert "deadlock" in str(first.message) and "on the compute queue" in str(first.message)
    assert second.step in first.related and first.step in second.related


def test_a_write_after_the_label_races_with_the_read():
    capture = frame(
        (GFX, [s.wait(A, 1), IF_P, draw_if()]),
        (COMPUTE, [s.write(A, 1, pfp=False), s.write(P, 0, pfp=False)]),
        memory=(words(A, 0), words(P, 1)),
    )
    assert (by_queue(capture)[0], faults(capture)) == (["skipped!no_barrier"], ["warning SYNC-QUEUE"])


@pytest.mark.parametrize(("barrier", "expected"), [([], "skipped!no_barrier"), ([s.CS_FLUSH], "skipped")])
def test_a_label_covers_only_the_shaders_that_were_waited_for(barrier, expected):
    capture = frame(
        (GFX, [s.wait(A, 1), IF_P, draw_if()]),
        (COMPUTE, [dispatch({P: 0}), *barrier, s.write(A, 1, pfp=False)]),
        memory=(words(A, 0), words(P, 1)),
    )
    assert by_queue(capture)[0] == [expected]


def test_a_hang_that_depends_on_the_order_of_two_writes_is_a_warning():
    own = frame((GFX, [s.fence(A, 1), s.write(A, 0, pfp=False), s.wait(A, 1), draw()]), chip=s.GFX7)
    other = frame((COMPUTE, [s.write(A, 1, pfp=False)]), (GFX, [s.write(A, 0), s.wait(A, 1), draw()]))
    for capture in (own, other):
        assert (by_queue(capture)[0], faults(capture)) == (["drawn"], ["warning WAIT-NEVER"])


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize(("after_write", "expected"), [(FLIP, "drawn"), (s.PFP_SYNC, "unreached")])
def test_the_display_clears_a_flip_label(label, after_write, expected):
    one = (GFX, [s.wait(A, 0), draw(), s.write(A, 1), after_write])
    assert by_queue(frame(one, one, memory=(words(A, label),)))[0][-1] == expected


@pytest.mark.parametrize(
    ("stream", "cause", "fix"),
    [
        ([IF_P, s.predicated(s.write(A, 1))], "was skipped by SET_PREDICATION", "Clear the predicate bit"),
        ([s.cond_exec(P, 5), s.write(A, 1)], "was skipped by COND_EXEC", "End the range"),
        ([s.write(A, 2)], "last written by WRITE_DATA", "write the awaited value, or wait"),
        ([], "Nothing in this capture writes it", "If the CPU writes it"),
    ],
)
def test_the_advice_fits_the_cause(stream, cause, fix):
    debugger = Debugger(frame((GFX, [*stream, s.wait(A, 1)]), memory=(words(A, 0), words(P, 0))))
    (finding,) = (each for each in debugger.findings() if each.id == "WAIT-NEVER")
    explanation = debugger.packet(finding.step).explain()
    assert cause in str(finding.message) and cause in str(explanation.sentence)
    assert fix in str(finding.fix) and fix in str(explanation.chain[-1].text)


def test_a_wait_on_unknown_memory_names_a_writer_that_comes_too_late():
    explanation = Debugger(frame((GFX, [s.wait(A, 1), s.write(A, 1)]))).packet(1).explain()
    assert explanation.title == "The wait is taken to end"
    assert "after this wait" in str(explanation.sentence)


def interleaved(programs, memory, rng):
    """Run two queues' programs a packet at a time. Give each one's verdicts, which stop where it hangs."""
    memory, positions, verdicts = dict(memory), [0, 0], ([], [])
    bias = rng.choice((0.05, 0.5, 0.95))

    def can_go(queue):
        rest = programs[queue][positions[queue] :]
        return bool(rest) and (rest[0][0] != "wait" or memory[rest[0][1]] == rest[0][2])

    while ready := [queue for queue in (0, 1) if can_go(queue)]:
        queue = ready[0] if rng.random() < bias else ready[-1]
        name, address, value = programs[queue][positions[queue]]
        positions[queue] += 1
        if name == "write":
            memory[address] = value
        elif name == "work":
            verdicts[queue].append("drawn" if memory[address] else "skipped")
    return verdicts


def packets_of(program, queue):
    on_pfp, stream = queue is GFX, []
    for name, address, value in program:
        work = draw(writes={s.SCRATCH: 0}) if on_pfp else dispatch({s.SCRATCH: 0})
        makers = {"wait": s.wait, "write": s.write}
        stream += (
            [s.cond_exec(address, len(work)), work]
            if name == "work"
            else [makers[name](address, value, pfp=on_pfp)]
        )
    return stream


def random_programs(rng):
    """The first queue starts with a wait, which shows that the two run side by side."""

    def operation():
        label, word = rng.choice((A, B)), rng.choice((P, P + 4))
        writes = [("write", label, rng.choice((0, 1, 1, 2))), ("write", word, rng.randrange(2))]
        return rng.choice(
            [("wait", label, rng.choice((1, 1, 2))), *writes, *writes, ("work", word, 0), ("work", word, 0)]
        )

    first, second = ([operation() for _ in range(rng.randrange(1, 8))] for _ in range(2))
    first.insert(0, ("wait", A, 1))
    second.insert(rng.randrange(len(second) + 1), ("write", A, 1))
    return first, second


@settings(max_examples=settings().max_examples * 10)
@given(st.integers(0, 2**32))
def test_no_interleaving_contradicts_a_verdict_or_a_certain_hang(seed):
    rng = random.Random(seed)
    programs, queues = random_programs(rng), rng.choice(((GFX, COMPUTE), (COMPUTE, GFX)))
    memory = {A: 0, B: 0, P: rng.randrange(2), P + 4: rng.randrange(2)}
    regions = [words(A, 0, 0), words(P, memory[P], memory[P + 4])]
    capture = frame(
        *((queue, packets_of(program, queue)) for queue, program in zip(queues, programs, strict=True))
    )
    first = replace(
        capture.submits[0], memory=(*capture.submits[0].memory, *regions[: rng.choice((1, 2, 2))])
    )
    on_gfx, on_compute = by_queue(replace(capture, submits=(first, *capture.submits[1:])))
    claimed = [on_gfx if queue is GFX else on_compute for queue in queues]
    for _ in range(20):
        for claims, truths in zip(claimed, interleaved(programs, memory, rng), strict=True):
            for claim, truth in zip(claims, truths, strict=False):
                assert claim == truth or claim.startswith("unknown") or "!" in claim


def test_a_read_that_another_queue_cannot_change_is_no_fault():
    capture = frame(
        (GFX, [s.wait(A, 1), IF_P, draw_if()]),
        (COMPUTE, [s.write(A, 1, pfp=False), s.write(P, 1, pfp=False)]),
        memory=(words(A, 0), words(P, 1)),
    )
    assert (by_queue(capture)[0], faults(capture)) == (["drawn"], [])


def test_a_race_within_a_queue_keeps_its_own_finding_beside_another_queue():
    capture = frame(
        (GFX, [s.wait(A, 1), dispatch({P: 0}), IF_P, draw_if()]),
        (COMPUTE, [s.write(A, 1, pfp=False), s.write(P, 1, pfp=False)]),
        memory=(words(A, 0), words(P, 1)),
    )
    assert "warning SYNC-SHADER" in faults(capture)
