"""What a script leaves open becomes a switch, whose default makes the most calls."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preddbg import Debugger, PreddbgError
from preddbg.d3d11x.stated_switches import written_into
from tests.command_line import preddbg
from tests.d3d11x.scripts import (
    DRAW,
    IF_INVISIBLE,
    WAIT,
    compiled,
    from_buffer,
    from_query,
    measured,
    predicate_offsets,
    refusal,
    verdicts,
    write_query,
)

USE = "#define USE(i) c->SetPredicationBuffer(b, (i) * 4, 0)\n"
CULLED = f"// @buffer b = 0\nvoid Frame() {{\nif (g_cull) {from_buffer()}{DRAW}}}"


def defaults(text):
    return {each.name: each.default for each in compiled(text).script.switches}


@pytest.mark.parametrize(
    ("text", "switches", "indices"),
    [
        ("if (cull) USE(1);", {"cull": "on"}, [1]),
        ("if (!cull) USE(1);", {"cull": "off"}, [1]),
        ("if (early) return; USE(1);", {"early": "off"}, [1]),
        ("if (a) USE(1); else { USE(2); USE(3); }", {"a": "off"}, [2, 3]),
        ("if (a) USE(1); if (!a) USE(2);", {"a": "on"}, [1]),
        ("if (a && !z) USE(1);", {"a": "on", "z": "off"}, [1]),
        ("if (a || z) return; USE(1);", {"a": "off", "z": "off"}, [1]),
        ("bool many = n > 2; if (many) USE(n);", {"n": "3"}, [3]),
        ("if (n == 2) USE(1); if (n == 3) USE(2);", {"n": "2"}, [1]),
        ("if (mode == MODE_A) USE(1); if (mode == MODE_B) USE(2);", {"mode": "MODE_A"}, [1]),
        ("if (d < range) USE(1); if (d >= range) USE(2);", {"d < range": "on"}, [1]),
        ("x = a && (USE(1), true); z ? USE(2) : (void)0;", {"a": "on", "z": "on"}, [1, 2]),
        ("switch (m) { case 1: break; case 2: USE(2); break; default: break; }", {"m": "2"}, [2]),
        ("switch (m) { case K::A: USE(1); break; case K::B: USE(2); USE(3); }", {"m": "K::B"}, [2, 3]),
        ("for (int i = 0; i < 2; ++i) if (o[i].on) USE(i);", {"o[].on": "on"}, [0, 1]),
        ("for (int i = 0; i < 2; ++i) { if (Hidden(i)) continue; USE(i); }", {"Hidden(i)": "off"}, [0, 1]),
        # Results that come back through a reference
        ("int n = 0; Count(n); for (int i = 0; i < n; ++i) USE(i);", {"n": "1"}, [0]),
        ("UINT n{}; scene.GetCount(n); if (n == 2) USE(n);", {"n": "2"}, [2]),
        ("bool seen = false; scene.Cull(eye, seen); if (seen) USE(1);", {"seen": "on"}, [1]),
        ("const int n = 0; Count(n); USE(n);", {}, [0]),
        ("int n = 2; Reserve(n); USE(n);", {}, [2]),
        ("int n = 0; Log(n); USE(n);", {}, [0]),
        ("for (int i = 0; i < 2; ++i) { Bind(i); USE(i); }", {}, [0, 1]),
        ("void Use(int i) { Bind(i); USE(i); } void Frame() { int i = 0; Use(i); }", {}, [0]),
        # Loops
        ("for (int i = 0; i < n; ++i) USE(i);", {"n": "1"}, [0]),
        ("for (int i = 2; i < n - 1; ++i) USE(i);", {"n": "4"}, [2]),
        ("for (int i = n - 1; i >= 0; --i) USE(i);", {"n": "1"}, [0]),
        ("for (int i = 0; i < 2 && !stop; ++i) USE(i);", {"stop": "off"}, [0, 1]),
        (
            "for (auto& m : all) USE(1); for (int i = 0; i < all.size(); ++i) USE(2);",
            {"all.size()": "1"},
            [1, 2],
        ),
        ("for (Item* p = Head(); p; p = p->next) USE(1);", {"turns:p": "1"}, [1]),
        ("while (true) { USE(1); s->Present(1, 0); }", {"turns:true": "2"}, [1, 1]),
        ("for (;;) { if (Done()) break; USE(1); }", {"Done()": "off", "turns:for(;;)": "1"}, [1]),
        ("bool quit = false; void F() { while (!quit) USE(1); }", {"turns:!quit": "1"}, [1]),
        ("void W(Node* p) { if (!p) return; USE(1); W(p->next); }", {"depth:W": "2"}, [1, 1]),
        ("for (int i = 0; i != n; i += 2) USE(i);", {"turns:i != n": "1"}, [0]),
        ("for (int i = 0; i < 1; ++i) { switch (k) { case K_A: continue; } USE(i); }", {"k": "other"}, [0]),
        # Values
        ("bool on = true; void F() { if (on) USE(1); } void Key() { on = !on; }", {"on": "on"}, [1]),
        ("if (cv.Get()) USE(1);", {"cv": "on"}, [1]),
        ("USE(slot + 1);", {"slot": "0"}, [1]),
        ("int at = 0; if (x) at = 4; USE(at);", {"x": "on"}, [4]),
        ("int F() { if (hi) return 4; return 2; } USE(F());", {"hi": "on"}, [4]),
        ("int at = 0; Find(&at); USE(at);", {"at": "0"}, [0]),
        # No GPU call depends on these.
        ("if (x) Log(); for (int i = 0; i < n; ++i) sum += i; while (Busy()) {} USE(1);", {}, [1]),
        ("void T(Node* p) { if (p) T(p->next); } T(root); USE(1);", {}, [1]),
        ("for (;;) {} USE(1);", {}, [1]),
        ("if (x) c->PSSetShader(s, 0, 0); USE(1);", {}, [1]),
        # Error checks take the success path.
        ("if (!pDevice) return; if (FAILED(Make())) return; USE(1);", {}, [1]),
        ("if (size > most) throw Full(); if (bad) return E_FAIL; USE(1);", {}, [1]),
        ('if (bad) { LogError("x"); return; } if (!Init()) return 3; USE(1);', {}, [1]),
        ("if (bad) goto fail; USE(1); fail: USE(2);", {}, [1, 2]),
    ],
)
def test_defaults(text, switches, indices):
    assert defaults(USE + text) == switches
    assert predicate_offsets(USE + text) == [4 * index for index in indices]


@pytest.mark.parametrize(
    ("text", "switches", "indices"),
    [
        ("if (cull) USE(1); else USE(2);", {"cull": "off"}, [2]),
        ("for (int i = 0; i < n; ++i) USE(i);", {"n": "3"}, [0, 1, 2]),
        ("if (n) for (UINT i = n; i-- > 0;) USE(i);", {"n": "3"}, [2, 1, 0]),
        ("for (auto& m : all) USE(1);", {"all.size()": "2"}, [1, 1]),
        ("if (mode == MODE_A) USE(1); if (mode == MODE_B) USE(2);", {"mode": "MODE_B"}, [2]),
        ("int at = 1; if (x) at = 4; else if (y) at += 2; USE(at);", {"x": "off", "y": "on"}, [3]),
        ("int F() { if (hi) return 4; return 2; } USE(F());", {"hi": "off"}, [2]),
        ("int at = 1; void F() { if (x) return; at = 2; } F(); USE(at);", {"x": "on"}, [1]),
        ("#ifdef CULL\nUSE(1);\n#endif\nUSE(2);", {"CULL": "on"}, [1, 2]),
        ("void A() { USE(1); } void B() { USE(2); }", {"entry": "B, A"}, [2, 1]),
        ("int n; void Init() { n = 3; } void A() { USE(1); } void B() { USE(n); }", {"entry": "B"}, [3]),
    ],
)
def test_a_switch_that_is_set_acts_as_that_value_would(text, switches, indices):
    assert predicate_offsets(USE + text, switches) == [4 * index for index in indices]


NUMBERS = st.sampled_from(["x", "y", "1", "2"])
CONDITIONS = st.sampled_from(["p", "!q", "p && q", "p || q", "x > 1", "y == 2", "!(q && x < 2)"])
STATEMENTS = st.recursive(
    st.builds("{} = {} + {};".format, st.sampled_from("xy"), NUMBERS, NUMBERS)
    | st.sampled_from(["USE(x);", "USE(y);", "return;"]),
    lambda inner: (
        st.builds("if ({}) {{ {} }}".format, CONDITIONS, inner)
        | st.builds("if ({}) {{ {} }} else {{ {} }}".format, CONDITIONS, inner, inner)
        | st.builds("{} {}".format, inner, inner)
    ),
    max_leaves=3,
)


@given(STATEMENTS, STATEMENTS, st.booleans(), st.booleans())
def test_setting_switches_is_like_declaring_their_values(helper, body, p, q):
    text = f"{USE}int x = 0, y = 1; void G() {{ {helper} }} void F() {{ G(); {body} USE(x); USE(y); }}"
    switched = compiled(text, switches={"p": str(int(p)), "q": str(int(q))})
    if {each.name for each in switched.script.switches} <= {"p", "q"}:
        declared = compiled(f"bool p = {int(p)}, q = {int(q)};\n{text}")
        assert [call.buffers for call in switched.calls] == [call.buffers for call in declared.calls]


def test_what_turns_a_verdict_round_has_no_default():
    flags = measured(0) + from_query("m_flags") + DRAW
    assert verdicts(flags) == "D?"
    assert verdicts(flags, switches={"m_flags": f"{IF_INVISIBLE} | {WAIT}"}) == "DS"
    value = "c->Begin(p); c->Draw(3, 0); // @samples 0\nc->End(p); c->SetPredication(p, invert);" + DRAW
    assert [verdicts(value, switches=each) for each in ({}, {"invert": "off"}, {"invert": "on"})] == [
        "D?",
        "DS",
        "DD",
    ]


def test_a_condition_may_choose_between_flags_or_query_types():
    chosen = f"level >= D3D_FEATURE_LEVEL_10_0 ? {IF_INVISIBLE} | {WAIT} : {WAIT}"
    text = measured(0) + from_query(chosen, query="OCCLUSION") + DRAW
    switch = compiled(text).script.switches[0].name
    assert {verdicts(text, switches={switch: value}) for value in ("on", "off")} == {"DS", "DD"}
    kind = "D3D_FEATURE_LEVEL_9_1 == level ? D3D11_QUERY_EVENT : D3D11_QUERY_OCCLUSION"
    assert defaults(f"D3D11_QUERY_DESC d = {{{kind}}}; device->CreateQuery(&d, &q);").keys() == {"level"}


def test_two_unknown_slots_are_not_taken_for_one():
    def query(slot, samples):
        return f"{write_query(slot)}c->Draw(3, 0); // @samples {samples}\n{write_query(slot + ' + 8')}"

    assert (
        verdicts(query("a", 0) + query("z", 5) + from_query(f"{IF_INVISIBLE} | {WAIT}", "a") + DRAW) == "DDS"
    )


def test_set_up_runs_before_the_frame_and_tear_down_does_not():
    text = (
        "void Shutdown() { SAFE_RELEASE(b); }\n"
        f"void Frame() {{ {from_buffer()} {DRAW} }}\n"
        "void Make() { UINT zero = 0; D3D11_BUFFER_DESC d = {4}; D3D11_SUBRESOURCE_DATA s = {&zero};"
        " device->CreateBuffer(&d, &s, &b); }"
    )
    assert verdicts(text) == "S"
    assert compiled(text).script.entry.default == "Make, Frame"


def test_no_entry_leaves_the_next_a_null_pointer():
    assert (
        verdicts(f"// @buffer b = 0\nvoid Drop() {{ b = nullptr; }} void Go() {{ {from_buffer()}{DRAW} }}")
        == "S"
    )


def test_a_verdict_lists_the_switches_that_it_rests_on():
    debugger = Debugger.from_text(f"// @buffer b = 0\nif (hud) {DRAW}{DRAW}if (cull) {from_buffer()}{DRAW}")
    listed = [[each for each in draw.assumes if "Switches" in each] for draw in debugger.draws()]
    assert listed == [
        ["Switches at their defaults: hud = on."],
        [],
        ["Switches at their defaults: cull = on."],
    ]
    debugger.what_if.switch("cull", False)
    assert debugger.draws()[2].assumes == ("Switches as set: cull = off.",)


def test_a_switch_is_undone_saved_and_kept_through_an_edit(tmp_path):
    def verdict(debugger):
        return debugger.draws()[0].verdict.label

    debugger = Debugger.from_text(CULLED)
    debugger.what_if.switch("g_cull", "off")
    assert (verdict(debugger), [str(each) for each in debugger.what_if]) == (
        "drawn",
        ["The switch g_cull is off"],
    )
    debugger.what_if.undo()
    assert verdict(debugger) == "skipped"
    debugger.what_if.redo()
    debugger.replace_text("\n" + CULLED)
    debugger.save(tmp_path / "a.pdcap")
    reopened = Debugger.open(tmp_path / "a.pdcap")
    assert (verdict(reopened), reopened.script) == ("drawn", debugger.script)
    reopened.what_if.switch("g_cull", None)
    assert verdict(reopened) == "skipped"


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("g_cul", "on", "Did you mean g_cull"),
        ("g_cull", "maybe", "on or off"),
        ("entry", "Go", "one of Frame"),
    ],
)
def test_a_bad_setting_is_refused(name, value, said):
    with pytest.raises(PreddbgError, match=said):
        Debugger.from_text(CULLED).what_if.switch(name, value)


def test_the_command_line_sets_a_switch_that_another_brings_up(tmp_path):
    path = tmp_path / "a.cpp"
    path.write_text(f"if (a) {{ {DRAW * 2} }} else for (int i = 0; i < n; ++i) if (d == e) {DRAW}")
    listed = preddbg("draws", path, "--json", "--set", "d == e=on", "--set", "n=3", "--set", "a=0")
    assert len(listed.json["work"]) == 3
    assert "a = on (line 1; the default)" in preddbg("info", path).out
    assert preddbg("info", path, "--set", "n=3").status == 2


@pytest.mark.parametrize(
    "line", ["// @set g_cull=off", "/* @set g_cull = false */", "// @set g_cull=0  // a=b"]
)
def test_a_script_can_state_a_switch_and_the_user_can_still_set_it(line):
    text = f"{line}\n{CULLED}"
    assert defaults(text) == {"g_cull": "off"}
    assert (verdicts(text), verdicts(text, switches={"g_cull": "on"})) == ("D", "S")


def test_a_stated_switch_can_be_a_macro_an_entry_or_behind_another():
    head = "// @buffer b = 0, 1, 1\n// @set n=0x2\n// @set m->fast=no\n// @set CULL=on\n// @set entry=Frame\n"
    frame = "#ifdef CULL\nif (m->fast) { USE(0); USE(0); } else USE(n);\n#endif\n"
    text = f"{head}{USE}void Frame() {{\n{frame}{DRAW}}}\nvoid Other() {{ {DRAW} }}"
    assert defaults(text) == {"CULL": "on", "m.fast": "off", "n": "2"} and verdicts(text) == "D"
    assert verdicts(text, switches={"m.fast": "on"}) == "S"  # which leaves `n` unreached


@pytest.mark.parametrize(
    ("line", "message"),
    [("// @set g_cul1=off", "Did you mean g_cull"), ("// @set g_cull=maybe", "takes on or off")],
)
def test_a_wrong_setting_is_refused_on_its_line(line, message):
    error = refusal(f"\n{line}\n{CULLED}")
    assert error.line == 2 and message in error.cause


def test_a_wrong_value_is_named_and_not_the_endless_loop_that_it_makes():
    assert "n takes a whole number" in refusal(f"// @set n=abc\nfor (int i = 0; i < n; ++i) {DRAW}").cause


def test_the_word_set_in_a_remark_is_no_input():
    assert verdicts(f"// @set by the caller\n// @get it\n{CULLED}") == "S"


def test_writing_settings_changes_their_lines_and_adds_the_rest_under_the_title():
    text = "// Title\r\n// @set a == b = on  // why=so\r\n\r\nDraw(3, 0);\r\n"
    assert written_into(text, {"a == b": "off", "n": "3"}) == (
        "// Title\r\n// @set a == b=off  // why=so\r\n// @set n=3\r\n\r\nDraw(3, 0);\r\n"
    )


def test_a_receiver_with_only_common_methods_can_be_said_to_be_no_context():
    text = f"// @buffer b = 0\nm_events.Dispatch(a, z, 1);\n{from_buffer()}{DRAW}"
    assert verdicts(text) == "D?"
    debugger = Debugger.from_text(text)
    debugger.what_if.switch("m_events", "other")
    assert [each.verdict.label for each in debugger.draws()] == ["skipped"]
    debugger.what_if.switch("m_events", "immediate")
    assert len(debugger.draws()) == 2
