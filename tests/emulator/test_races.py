"""Whatever the timing, hardware gives the emulator's verdict, unless the emulator calls it a race.

A toy GPU runs a random program with random delays. Its PFP decides each predicate at once, and hands the rest
to an ME that lags behind. ME in turn starts shaders, DMAs and end-of-pipe writes, which land when they like.
"""

import random
from collections import deque

from hypothesis import given, settings
from hypothesis import strategies as st

from tests import streams as s
from tests.streams import BOOL32, FENCE, ZPASS, P, Q

WORDS = [P, P + 4]
SLOTS = [Q + 64 * index for index in range(8)]


class LaggingGpu:
    """With no `rng`, everything lands at once: that is the in-order run."""

    def __init__(self, memory, rng):
        self.memory, self.rng = dict(memory), rng
        self.eagerness = rng.choice((0, 0.1, 0.5)) if rng else 1
        self.for_me = deque()
        self.in_flight = {"shader": deque(), "dma": deque(), "pipe": deque()}
        self.results, self.samples, self.runs, self.verdicts = {}, 0, True, []

    def run(self, program):
        for (name, *arguments), has_bit in program:
            ran = self.runs or not has_bit
            if name in ("draw", "dispatch"):
                self.verdicts.append("drawn" if ran else "skipped")
            if ran:
                getattr(self, name)(*arguments)
            self.let_time_pass()
        self.drain_me()
        self.drain(*self.in_flight)
        return self.verdicts

    def let_time_pass(self):
        while self.for_me or any(self.in_flight.values()):
            if self.rng and self.rng.random() >= self.eagerness:
                return
            waiting = [name for name, queue in self.in_flight.items() if queue]
            choice = self.rng.choice([*waiting, "me"]) if self.rng else next(iter(waiting), "me")
            if choice != "me":
                self.land(choice)
            elif self.for_me:
                self.for_me.popleft()()

    def land(self, name):
        if name == "pipe":  # the end of the pipe is behind all earlier work
            self.drain("shader", "dma")
        self.in_flight[name].popleft()()

    def drain(self, *names):
        for name in names:
            while self.in_flight[name]:
                self.land(name)

    def drain_me(self):
        while self.for_me:
            self.for_me.popleft()()

    def store(self, address, value):
        return lambda: self.memory.__setitem__(address, value)

    def start(self, name, effect):
        self.for_me.append(lambda: self.in_flight[name].append(effect))

    def pfp_write(self, address, value):
        self.memory[address] = value

    def me_write(self, address, value):
        self.for_me.append(self.store(address, value))

    def copy(self, source, destination):
        self.for_me.append(lambda: self.store(destination, self.memory[source])())

    def fill(self, address, value, is_synchronous):
        self.start("dma", self.store(address, value))
        if is_synchronous:
            self.for_me.append(lambda: self.drain("dma"))

    def dispatch(self, address, value):
        self.start("shader", self.store(address, value))

    def release(self, address, value):
        self.start("pipe", self.store(address, value))

    def wait_for_shaders(self):
        self.for_me.append(lambda: self.drain("shader"))

    def wait_for_fence(self, value):
        self.for_me.append(lambda: self.drain("pipe"))
        self.drain_me()

    pfp_sync = drain_me

    def draw(self, samples):
        self.samples += samples

    def begin(self, slot):
        self.samples = 0

    def end(self, slot):
        is_visible = self.samples > 0
        self.start("pipe", lambda: self.results.__setitem__(slot, is_visible))

    def on_word(self, address, action):
        self.runs = bool(self.memory[address]) == action

    def on_query(self, slot, action, waits):
        while waits and slot not in self.results:
            if self.in_flight["pipe"]:
                self.land("pipe")
            else:
                self.for_me.popleft()()
        self.runs = slot not in self.results or self.results[slot] == action


PACKETS = {
    "pfp_write": s.write,
    "me_write": lambda address, value: s.write(address, value, pfp=False),
    "copy": s.copy,
    "fill": lambda address, value, is_synchronous: s.fill(address, 4, value, sync=is_synchronous),
    "dispatch": lambda address, value: s.dispatch({address: value}),
    "release": s.release,
    "wait_for_shaders": lambda: list(s.CS_FLUSH),
    "wait_for_fence": lambda value: s.wait(FENCE, value),
    "pfp_sync": lambda: list(s.PFP_SYNC),
    "draw": lambda samples: s.draw(samples, writes={s.SCRATCH: 0}),
    "begin": s.dump,
    "end": lambda slot: s.dump(slot + 8),
    "on_word": lambda address, action: s.predicate(BOOL32, address, action=int(action)),
    "on_query": lambda slot, action, waits: s.predicate(ZPASS, slot, action=int(action), wait=waits),
}


def random_program(rng):
    # The model takes it that no PFP write overtakes an earlier read by ME, so a program has one or the other.
    special = rng.choice(("pfp_write", "copy"))
    program = []
    for number in range(rng.randrange(2, 9)):
        word, value, action = rng.choice(WORDS), rng.randrange(2), rng.random() < 0.5
        draw = ("draw", rng.randrange(2))
        write = rng.choice(
            [
                ("me_write", word, value),
                ("fill", word, value, action),
                ("dispatch", word, value),
                ("release", word, value),
                (special, word, value if special == "pfp_write" else rng.choice(WORDS)),
            ]
        )
        fence = [("release", FENCE, number + 1), ("wait_for_fence", number + 1)]
        barrier = rng.choice(
            [[("wait_for_shaders",)], [("pfp_sync",)], [("wait_for_shaders",), ("pfp_sync",)], fence]
        )
        slot = SLOTS[number]
        query = [("begin", slot), draw, ("end", slot), ("on_query", slot, action, rng.random() < 0.5), draw]
        for operation in rng.choice(
            [[write], [write], [write, *barrier], [("on_word", word, action), draw], query]
        ):
            has_bit = operation[0] == "draw" or (operation is write and rng.random() < 0.2)
            program.append((operation, has_bit))
    return [*program, (("on_word", rng.choice(WORDS), True), False), (("draw", 0), True)]


@settings(max_examples=settings().max_examples * 10)
@given(st.integers(0, 2**32))
def test_only_a_race_can_go_the_other_way(seed):
    rng = random.Random(seed)
    program = random_program(rng)
    memory = {word: rng.randrange(2) for word in WORDS}
    stream = [s.COUNT_ON]
    for (name, *arguments), has_bit in program:
        dwords = PACKETS[name](*arguments)
        stream.append(s.predicated(dwords) if has_bit else dwords)
    trace = s.run(stream, s.words(P, *memory.values()), s.zeros(Q, 512), s.words(FENCE, 0))
    decisions = [trace.work_decision(index) for index in range(len(trace.work))]
    assert [decision.verdict.label for decision in decisions] == LaggingGpu(memory, None).run(program)
    for _ in range(12):
        for decision, truth in zip(decisions, LaggingGpu(memory, rng).run(program), strict=True):
            assert decision.race or decision.verdict.label == truth
