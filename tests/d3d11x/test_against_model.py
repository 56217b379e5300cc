"""Random call sequences, run through the packets and through a model of the API that knows no PM4."""

from itertools import chain
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.d3d11x.scripts import IF_INVISIBLE, IF_VISIBLE, UNTRACKED, WAIT, decisions, traced

WORDS = 3
SLOTS = (0, 64, 256)  # the first two overlap on One X

word = st.tuples(st.sampled_from("ab"), st.integers(0, WORDS - 1))
value = st.sampled_from((0, 0, 1, 0xFFFF0000))
samples = st.just((0,) * 8) | st.integers(0, 7).map(lambda db: tuple(int(each == db) for each in range(8)))
draw = st.tuples(st.just("draw"), samples, st.booleans(), st.booleans())  # overflows, stated
computing = st.one_of(
    st.tuples(st.just("dispatch"), word, value, st.booleans()),  # stated
    st.tuples(st.just("copy"), st.sampled_from("ab")),
    st.tuples(st.just("update"), word, value),
    st.tuples(st.just("from_buffer"), word, st.booleans()),  # tracked
)
simple = st.one_of(
    draw,
    draw,
    computing,
    computing,
    computing,
    st.tuples(
        st.just("from_query"), st.sampled_from(SLOTS), st.booleans(), st.booleans()
    ),  # if visible, wait
    st.tuples(st.just("ordinary"), st.sampled_from(("seen", "spilt")), st.booleans()),
    st.tuples(st.just("off"), st.integers(0, 3)),
)
inner = st.lists(draw, max_size=2)
call = st.one_of(
    simple,
    simple,
    st.tuples(st.just("query"), st.sampled_from(SLOTS), st.lists(simple, max_size=3)),
    st.tuples(st.just("bracket"), st.sampled_from(("seen", "spilt")), inner),
)
execute = st.tuples(st.just("execute"), st.integers(0, 1), st.booleans())
# The immediate context is `c`, and `k` is a compute context. A wait names a fence by how recent it is.
queue = st.sampled_from("ck")
across = st.one_of(
    st.tuples(st.just("compute"), computing),
    st.tuples(st.just("compute"), computing),
    st.tuples(st.just("fence"), queue),
    st.tuples(st.just("wait"), st.sampled_from(("c", "k", "cpu")), st.integers(0, 1)),
    st.tuples(st.just("overwrite"), word, value),
    st.tuples(st.sampled_from(("present", "finish"))),
)
scripts = st.tuples(
    st.lists(value, min_size=2 * WORDS, max_size=2 * WORDS),
    st.tuples(*[st.lists(call, max_size=6)] * 2),
    st.lists(st.one_of(call, call, execute, across, across), min_size=6, max_size=20),
)
# Few words, many reads of them, and little else: so that the queues often meet.
contested = st.one_of(across, across, computing, st.tuples(st.just("from_buffer"), word, st.just(True)))
crowded_scripts = st.tuples(
    st.lists(value, min_size=2 * WORDS, max_size=2 * WORDS),
    st.just(([], [])),
    st.lists(contested, min_size=8, max_size=25).map(
        lambda calls: [*chain.from_iterable((each, ("draw", (0,) * 8, False, True)) for each in calls)]
    ),
)
# Every result exists before anything reads it.
PROLOGUE = [*(("query", slot, []) for slot in SLOTS), ("bracket", "seen", []), ("bracket", "spilt", [])]
OFF = (
    "ClearState()",
    "SetPredication(nullptr, FALSE)",
    "SetPredicationBuffer(nullptr, 0, 0)",
    "SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, nullptr, 0, 0)",
)


def spell(calls, context, dbs, hide):
    """Write calls as C++. With `hide`, the inputs that are not marked as stated are left out."""
    fences = []
    for each in calls:
        match each:
            case "compute", inside:
                yield from spell([inside], "k", dbs, hide)
            case "fence", on:
                fences.append(f"fence{len(fences)}")
                yield f"UINT64 {fences[-1]} = {on}->InsertFence(0);"
            case "wait", "cpu", age if age < len(fences):
                yield f"while (device->IsFencePending({fences[-1 - age]})) {{}}"
            case "wait", on, age if on != "cpu" and age < len(fences):
                yield f"{on}->InsertWaitOnFence(0, {fences[-1 - age]});"
            case "overwrite", (name, index), new:
                yield "{ D3D11_MAPPED_SUBRESOURCE m;"
                yield f"c->Map({name}, 0, D3D11_MAP_WRITE_NO_OVERWRITE, 0, &m);"
                yield f"((UINT*)m.pData)[{index}] = {new}; c->Unmap({name}, 0); }}"
            case ("present",):
                yield "swapChain->Present(1, 0);"
            case ("finish",):
                yield "c->End(done); while (c->GetData(done, nullptr, 0, 0) == S_FALSE) {}"
            case "draw", counts, overflows, stated:
                per_db = ", ".join(str(sum(counts[db::dbs])) for db in range(dbs))
                note = f"// @samples {per_db} @streamout written=1 needed={1 + overflows}"
                yield f"{context}->Draw(3, 0); {note * (stated or not hide)}"
            case "dispatch", (name, index), new, stated:
                yield f"{context}->Dispatch(1, 1, 1); " + f"// @writes {name}+{4 * index} = {new}" * (
                    stated or not hide
                )
            case "copy", name:
                yield f"{context}->CopyResource({name}, {'b' if name == 'a' else 'a'});"
            case "update", (name, index), new:
                box = f"D3D11_BOX box = {{{4 * index}, 0, 0, {4 * index + 4}, 1, 1}};"
                yield f"{{ UINT v = {new}; {box} {context}->UpdateSubresource({name}, 0, &box, &v, 0, 0); }}"
            case "from_buffer", (name, index), tracked:
                yield f"{context}->SetPredicationBuffer({name}, {4 * index}, {0 if tracked else UNTRACKED});"
            case "from_query", slot, if_visible, wait:
                flags = f"{IF_VISIBLE if if_visible else IF_INVISIBLE} | {WAIT if wait else 0}"
                yield f"{context}->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, q, {slot}, {flags});"
            case "ordinary", name, skip_on:
                yield f"{context}->SetPredication({name}, {int(skip_on)});"
            case "off", way:
                yield f"{context}->{OFF[way]};"
            case "query", slot, body:
                yield f"{context}->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, q, {slot}, 256);"
                yield from spell(body, context, dbs, hide)
                yield f"{context}->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, q, {slot + 8}, 256);"
            case "bracket", name, body:
                yield f"{context}->{OFF[1]}; {context}->Begin({name});"
                yield from spell(body, context, dbs, hide)
                yield f"{context}->End({name});"
            case "execute", index, restore:
                yield f"{context}->ExecuteCommandList(lists[{index}], {int(restore)});"


def source(script, dbs, hide=False):
    words, lists, immediate = script
    lines = [
        "// @query spilt SO_OVERFLOW_PREDICATE",
        "// @buffer q size=512 zeroed",
        "ID3D11ComputeContextX* k;",
    ]
    lines += [f"// @buffer {name} = {str(words[i::2])[1:-1]}" for i, name in enumerate("ab")]
    for index, calls in enumerate(lists):
        lines += [*spell(calls, "d", dbs, hide), f"d->FinishCommandList(FALSE, &lists[{index}]);"]
    return "\n".join([*lines, *spell(PROLOGUE + immediate, "c", dbs, hide)])


def turns(calls, chance):
    """Yield the calls' indices in an order that a GPU could run them in. One agent tends to lag."""
    fences, awaited = [], {}
    for index, each in enumerate(calls):
        if each[0] == "fence":
            fences.append(index)
        elif each[0] == "wait" and each[2] < len(fences):
            awaited[index] = fences[-1 - each[2]]
    queued, done = {"c": [], "k": [], "cpu": list(range(len(calls)))}, set()
    weights = {agent: chance.choice((1, 30, 900)) for agent in queued}

    def owner(index):
        kind, *rest = calls[index]
        return rest[0] if kind in ("fence", "wait") else {"compute": "k", "overwrite": "cpu"}.get(kind, "c")

    def is_ready(agent, index):
        if agent == "cpu" and index and calls[index - 1][0] == "finish" and index - 1 not in done:
            return False
        return owner(index) != agent or index not in awaited or awaited[index] in done

    while ready := [agent for agent, indices in queued.items() if indices and is_ready(agent, indices[0])]:
        agent = chance.choices(ready, [weights[each] for each in ready])[0]
        index = queued[agent].pop(0)
        if owner(index) == agent:
            done.add(index)
            yield index
        else:
            queued[owner(index)].append(index)
    assert len(done) == len(calls)


class Model:
    """What the documentation says, with every input known and each call finished before its queue's next.

    With `chance`, the two queues and the CPU take turns at random. Without it each call runs as it is made.
    """

    def __init__(self, script, dbs, chance=None):
        words, self.lists, immediate = script
        self.buffers = {name: words[i::2] for i, name in enumerate("ab")}
        self.passed, self.overflows = [0] * dbs, 0
        self.slots, self.results = {}, {}
        self.skip, self.set_by, self.level = False, ("off", 0), "ib1"
        self.skip_compute = False
        calls = PROLOGUE + immediate
        by_call = [[] for _ in calls]
        for index in turns(calls, chance) if chance else range(len(calls)):
            self.work = by_call[index]
            self.run([calls[index]])
        self.work = [each for work in by_call for each in work]

    def runs(self):
        self.work.append(("skipped" if self.skip else "drawn", self.level))
        return not self.skip

    def run(self, calls):
        for each in calls:
            self.call(each)
            if each[0] in ("from_buffer", "from_query", "ordinary", "off"):
                self.set_by = each

    def call(self, each):
        dbs = len(self.passed)
        match each:
            case "compute", inside:
                graphics, self.skip = self.skip, self.skip_compute
                self.call(inside)
                self.skip_compute, self.skip = self.skip, graphics
            case "overwrite", (name, index), new:
                self.buffers[name][index] = new
            case ("draw", counts, overflows, _) if self.runs():
                self.passed = [total + sum(counts[db::dbs]) for db, total in enumerate(self.passed)]
                self.overflows += overflows
            case ("dispatch" | "update", (name, index), new, *_) if self.runs():
                self.buffers[name][index] = new
            case ("copy", name) if self.runs():
                self.buffers[name] = list(self.buffers["b" if name == "a" else "a"])
            case "from_buffer", (name, index), _:
                self.skip = self.buffers[name][index] == 0
            case "from_query", slot, if_visible, _:
                pairs = [(self.slots[slot + 16 * db], self.slots[slot + 16 * db + 8]) for db in range(dbs)]
                self.skip = any(begin != end for begin, end in pairs) == if_visible
            case "ordinary", name, skip_on:
                self.skip = self.results[name] == skip_on
            case "off", _:
                self.skip = False
            case "query", slot, body:
                self.slots |= {slot + 16 * db: total for db, total in enumerate(self.passed)}
                self.run(body)
                self.slots |= {slot + 16 * db + 8: total for db, total in enumerate(self.passed)}
            case "bracket", name, body:
                before = self.passed, self.overflows
                self.run([("off", 0), *body])
                self.results[name] = (
                    self.passed != before[0] if name == "seen" else self.overflows != before[1]
                )
            case "execute", index, restore:
                outer = self.set_by
                uses_buffer = any(
                    "SetPredicationBuffer" in line for line in spell(self.lists[index], "d", 8, False)
                )
                self.level = "ib1" if uses_buffer else "ib2"
                self.run([("off", 0), *self.lists[index], ("off", 0), *([outer] if restore else [])])
                self.level = "ib1"


def documented(script):
    """Keep to what is documented: restore only ordinary predicates, and read no slot that is half written."""
    words, lists, immediate = script

    def whole(calls):
        return [(*c[:2], [i for i in c[2] if i[0] != "from_query"]) if c[0] == "query" else c for c in calls]

    calls = []
    for each in whole(immediate):
        if each[0] == "execute" and each[2]:
            calls.append(("ordinary", "seen", bool(each[1])))
        calls.append(each)
    return words, [whole(each) for each in lists], calls


def answers(text, chip):
    trace = traced(text, chip)
    levels = [trace.steps.visit(step).level.label for step in trace.work.steps]
    return [(decision.verdict.label, level) for decision, level in zip(decisions(trace), levels, strict=True)]


CONSOLES = pytest.mark.parametrize(("chip", "dbs"), [("xbox-one", 4), ("xbox-one-x", 8)])


@CONSOLES
@settings(max_examples=max(100, settings().max_examples))
@given(script=scripts.map(documented))
def test_the_packets_agree_with_the_model(chip, dbs, script):
    assert answers(source(script, dbs), chip) == Model(script, dbs).work


@CONSOLES
@given(script=scripts.map(documented))
def test_with_inputs_missing_no_verdict_is_wrong(chip, dbs, script):
    for found, expected in zip(
        answers(source(script, dbs, hide=True), chip), Model(script, dbs).work, strict=True
    ):
        assert found in (expected, ("unknown", expected[1]))


@settings(max_examples=max(100, settings().max_examples))
@given(script=scripts.map(documented) | crowded_scripts, hide=st.booleans())
def test_a_plain_verdict_holds_however_the_queues_take_turns(script, hide):
    found = decisions(traced(source(script, 4, hide)))
    for seed in range(12):
        for decision, (verdict, _) in zip(found, Model(script, 4, Random(seed)).work, strict=True):
            assert decision.race or decision.verdict.label in (verdict, "unknown")


def fenced(script):
    """Put a fence or a wait on each side of whatever the compute queue and the CPU do."""
    words, lists, immediate = script
    calls = []
    for each in immediate:
        if each[0] == "compute":
            calls += [("fence", "c"), ("wait", "k", 0), each, ("fence", "k"), ("wait", "c", 0)]
        else:
            calls += [("finish",), each] if each[0] == "overwrite" else [each]
    return words, lists, calls


@CONSOLES
@given(script=(scripts.map(documented) | crowded_scripts).map(fenced))
def test_hazard_tracking_and_fences_leave_no_barrier_out(chip, dbs, script):
    trace = traced(source(script, dbs).replace(UNTRACKED, "0"), chip)
    assert "no_barrier" not in [decision.race for decision in decisions(trace)]
