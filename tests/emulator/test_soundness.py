"""Whatever is hidden from the emulator, it may answer "unknown" but never wrongly.

A toy GPU that knows everything runs a random program. The emulator gets the same packets, with a random
part of the facts.
"""

import random
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from unittest.mock import patch

from hypothesis import example, given, settings
from hypothesis import strategies as st

from preddbg import Debugger
from preddbg.analysis.causes.evidence import words_of
from preddbg.capture.inputs import Disabled, DwordEdit, Edits, WordEdit
from preddbg.capture.memory import Moment
from preddbg.emulator.run import emulate
from preddbg.trace.plain import PlainReads
from preddbg.trace.verdicts import UNKNOWN, Assumption
from tests import streams as s
from tests.streams import BOOL32, BOOL64, VALID, ZPASS, P, Q

CHIP = replace(s.GFX9, db_mask=0b1011)
WORDS = [P, P + 4, P + 8]
SLOTS = [Q, Q + 64]
CROWDED_SLOTS = [*SLOTS, Q + 32]  # the last overlaps both others


class HangError(Exception):
    pass


class ToyGpu:
    def __init__(self, rng):
        self.memory = {address: rng.choice((0, 0, 1)) for address in range(P, P + 16, 4)}
        self.memory |= dict.fromkeys(range(Q, Q + 128, 4), 0)
        self.counters = [rng.randrange(1000) for _ in range(4)]
        self.counting, self.runs, self.condition, self.skip_dwords = True, True, False, 0
        self.verdicts = []

    def run(self, operation, size_dwords, has_bit):
        name, *arguments = operation
        ran = self.skip_dwords <= 0 and (self.runs or not has_bit)
        self.skip_dwords -= size_dwords
        if name in ("draw", "dispatch"):
            self.verdicts.append("drawn" if ran else "skipped")
        if ran:
            getattr(self, name)(*arguments)

    def draw(self, per_db):
        self.counters = [old + new * self.counting for old, new in zip(self.counters, per_db, strict=True)]

    def write(self, address, value):
        self.memory[address] = value

    dispatch = write

    def copy(self, source, destination):
        self.memory[destination] = self.memory[source]

    def zero(self, slot):
        self.memory |= dict.fromkeys(range(slot, slot + 64, 4), 0)

    def count(self, on):
        self.counting = on

    def reset(self):
        self.counters = [0] * 4

    def dump(self, address):
        for db in CHIP.enabled_dbs:
            at = address + 16 * db
            self.memory[at], self.memory[at + 4] = s.split(VALID | self.counters[db])

    def cond(self, address, size_dwords):
        if not self.memory[address]:
            self.skip_dwords = size_dwords

    def nothing(self):
        pass

    def clear(self):
        self.runs, self.condition = True, False

    def predicate(self, op, address, action, more):
        if op == ZPASS:
            pairs = [[self.memory[address + 16 * db + at] for at in (0, 4, 8, 12)] for db in CHIP.enabled_dbs]
            if not all(begin >> 31 and end >> 31 for _, begin, _, end in pairs):
                raise HangError
            found = any(pair[:2] != pair[2:] for pair in pairs)
        else:
            found = bool(self.memory[address] or (op == BOOL64 and self.memory[address + 4]))
        self.condition = found or (more and self.condition)
        self.runs = self.condition == action


def random_draw(rng):
    return "draw", tuple(rng.choice((0, 0, 0, 2)) if db in CHIP.enabled_dbs else 0 for db in range(4))


def random_operations(rng, slots, may_copy):
    slot, word, other = rng.choice(slots), rng.choice(WORDS), rng.choice(WORDS)
    action, more = rng.random() < 0.5, rng.random() < 0.2
    query = [("dump", slot), *(random_draw(rng) for _ in range(rng.randrange(3))), ("dump", slot + 8)]
    on_word = ("predicate", BOOL32 if may_copy else rng.choice((BOOL32, BOOL64)), word, action, more)
    choices = [
        query,
        [*query, ("predicate", ZPASS, slot, action, more), random_draw(rng)],
        [("predicate", ZPASS, slot, action, more), random_draw(rng)],
        [on_word, random_draw(rng)],
        [("cond", word, 3), random_draw(rng)],
        [
            ("cond", word, 5),
            rng.choice((("write", other, rng.randrange(2)), ("dispatch", other, rng.randrange(2)))),
        ],
        [("cond", word, 4), rng.choice((on_word, ("dump", slot + 8), ("clear",)))],
        [("write", word, rng.randrange(2))],
        [("dispatch", word, rng.randrange(2))],
        [("copy", word, other) if may_copy else ("clear",)],
        [rng.choice((("zero", slot), ("reset",), ("count", False), ("count", True), ("dump", slot + 8)))],
    ]
    return rng.choice(choices)


def packet_for(operation, rng, told):
    name, *arguments = operation
    if name == "draw":
        how = rng.choice(({"per_db": arguments[0]}, {"samples": sum(arguments[0])}))
        return s.draw(**how) if rng.random() < told else s.draw()
    if name == "dispatch":
        return s.dispatch(dict([arguments]) if rng.random() < told else None)
    if name == "predicate":
        return s.predicate(*arguments[:2], action=int(arguments[2]), more=arguments[3])
    makers = {
        "write": s.write,
        "copy": s.copy,
        "dump": s.dump,
        "cond": s.cond_exec,
        "zero": lambda slot: s.fill(slot, 64),
        "count": lambda on: list(s.COUNT_ON if on else s.COUNT_OFF),
        "reset": lambda: list(s.RESET),
        "clear": lambda: list(s.CLEAR),
    }
    return makers[name](*arguments)


def regions_of(memory, after):
    return [
        s.words(start, *(memory[at] for at in range(start, end, 4)), after=after)
        for start, end in ((P, P + 16), (Q, Q + 128))
    ]


def random_run(rng):
    """A program, the toy's verdicts, the chip, and every piece of memory from before and after."""
    told, guessed, may_copy = rng.choice((0, 0.5, 1)), rng.random() < 0.3, rng.random() < 0.5
    slots = SLOTS if guessed or rng.random() < 0.7 else CROWDED_SLOTS
    gpu, stream = ToyGpu(rng), [s.COUNT_ON]
    memory = regions_of(gpu.memory, after=False)
    try:
        for _ in range(rng.randrange(1, 10)):
            for operation in random_operations(rng, slots, may_copy):
                has_bit = rng.random() < (0.7 if operation[0] == "draw" else 0.1)
                dwords = packet_for(operation, rng, told)
                stream.append(s.predicated(dwords) if has_bit else dwords)
                gpu.run(operation, len(dwords), has_bit)
    except HangError:
        pass
    moment = rng.choice((Moment.AFTER, Moment.AFTER_SUBMIT))
    memory += [replace(region, moment=moment) for region in regions_of(gpu.memory, after=True)]
    return stream, gpu.verdicts, s.GUESSED if guessed else CHIP, memory


def decisions_of(stream, memory, chip):
    trace = s.run(stream, *memory, chip=chip)
    return [trace.work_decision(index) for index in range(len(trace.work))]


@settings(max_examples=settings().max_examples * 10)
@given(st.integers(0, 2**32))
def test_no_verdict_contradicts_a_gpu_that_knows_everything(seed):
    rng = random.Random(seed)
    stream, verdicts, chip, memory = random_run(rng)
    decisions = decisions_of(stream, [region for region in memory if rng.random() < 0.6], chip)
    for decision, truth in zip(decisions, verdicts, strict=True):
        if Assumption.SHARED_OVER_DBS not in decision.assumes:
            assert decision.verdict.label in (truth, "unknown")


@settings(max_examples=settings().max_examples * 4)
@given(st.integers(0, 2**32))
def test_every_verdict_has_an_explanation_that_looks_only_at_its_own_stream(seed):
    rng = random.Random(seed)
    stream, _, chip, memory = random_run(rng)
    debugger = Debugger(s.capture(stream, *(each for each in memory if rng.random() < 0.6), chip=chip))
    steps = range(len(debugger.trace.steps))
    for row in debugger.draws():
        explanation = debugger.explain(row.number)
        assert str(explanation.sentence).endswith(".")
        assert all(step in steps for reason in explanation.chain for step in reason.steps)
    assert all(finding.step in steps for finding in debugger.findings())


@settings(max_examples=settings().max_examples * 6)
@given(st.integers(0, 2**32))
def test_told_everything_it_decides_all_but_races_and_knows_each_word(seed):
    rng = random.Random(seed)
    gpu, program = ToyGpu(rng), [(("count", True), list(s.COUNT_ON))]
    before = regions_of(gpu.memory, after=False)
    for _ in range(rng.randrange(1, 10)):
        for operation in random_operations(rng, SLOTS, may_copy=True):
            if operation[0] != "reset":  # the counters' values before it are not told
                dwords = packet_for(operation, rng, told=1)
                program.append((operation, s.predicated(dwords) if rng.random() < 0.3 else dwords))
    verdicts = toy_verdicts(gpu, program)
    debugger = Debugger(s.capture([dwords for _, dwords in program], *before, chip=CHIP))
    found = s.outcomes(debugger.trace)
    before_any_race = list(takewhile(lambda outcome: "!" not in outcome, found[: len(verdicts)]))
    assert before_any_race == verdicts[: len(before_any_race)]
    if before_any_race == found and not s.troubles(debugger.trace):
        debugger.go_to_step(len(debugger.trace.steps) - 1)
        assert [debugger.read(word) for word in WORDS] == [gpu.memory[word] for word in WORDS]


def toy_verdicts(gpu, program):
    with suppress(HangError):
        for operation, dwords in program:
            gpu.run(operation, len(dwords), dwords[0] & 1)
    return gpu.verdicts


@settings(max_examples=settings().max_examples * 10)
@given(st.integers(0, 2**32))
@example(421)  # the edit takes away a word's only writer
def test_a_dump_of_the_unedited_run_never_gives_the_edited_one_a_wrong_verdict(seed):
    rng = random.Random(seed)
    program = [(("count", True), list(s.COUNT_ON))]
    for _ in range(rng.randrange(2, 8)):
        for operation in random_operations(rng, SLOTS, may_copy=True):
            dwords = packet_for(operation, rng, told=0)
            program.append((operation, s.predicated(dwords) if rng.random() < 0.3 else dwords))
    dumped, edited = ToyGpu(random.Random(seed)), ToyGpu(random.Random(seed))
    before = regions_of(dumped.memory, after=False)
    stream = [dwords for _, dwords in program]
    if len(toy_verdicts(dumped, program)) < sum(name in ("draw", "dispatch") for (name, *_), _ in program):
        return  # it hung
    dispatches = [at for at, ((name, *_), _) in enumerate(program) if name == "dispatch"]
    index = dispatches[-1] if dispatches and rng.random() < 0.6 else rng.randrange(1, len(program))
    operation, dwords = program[index]
    address = s.IB + 4 * s.size_of(stream[:index])
    if rng.random() < 0.3 and not dispatches:  # no shader changes a what-if word
        word = rng.choice(WORDS)
        edited.memory[word] ^= 1
        edit = WordEdit(word, edited.memory[word])
    elif rng.random() < 0.5:
        edit, program[index] = Disabled(0, address), (("nothing",), [0] * len(dwords))
    else:
        edit, program[index] = (
            DwordEdit(0, address, 0, dwords[0] ^ 1),
            (operation, [dwords[0] ^ 1, *dwords[1:]]),
        )
    memory = [region for region in before if rng.random() < 0.4] + regions_of(dumped.memory, after=True)
    trace = s.run(stream, *memory, chip=CHIP, edits=Edits((edit,)))
    for work, truth in enumerate(toy_verdicts(edited, program)):
        assert trace.work_decision(work).verdict.label in (truth, "unknown")


@settings(max_examples=settings().max_examples * 6)
@given(st.integers(0, 2**32))
def test_more_memory_never_decides_less(seed):
    rng = random.Random(seed)
    stream, _, chip, memory = random_run(rng)
    more = [region for region in memory if rng.random() < 0.8]
    less = [region for region in more if rng.random() < 0.6]
    for before, after in zip(decisions_of(stream, less, chip), decisions_of(stream, more, chip), strict=True):
        if before.verdict is not UNKNOWN and Assumption.SHARED_OVER_DBS not in before.assumes:
            assert after.verdict is before.verdict


@settings(max_examples=settings().max_examples * 4)
@given(st.integers(0, 2**32))
def test_the_short_cut_for_plain_words_changes_nothing(seed):
    stream, _, chip, memory = random_run(random.Random(seed))
    capture = s.capture(stream, *memory[:2], chip=chip)
    capture = replace(capture, inputs=replace(capture.inputs, complete=True))

    def evidence():
        trace = emulate(capture)
        return [
            (s.outcome(each), each.assumes, [(word.value, word.race, word.origin) for word in words_of(each)])
            for each in trace.decisions
        ]

    with patch.object(PlainReads, "captured", return_value=None):
        expected = evidence()
    assert evidence() == expected
