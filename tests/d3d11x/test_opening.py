"""Engine code opens as it is. What it does not show is taken for granted, or makes a verdict unknown."""

import pytest

from preddbg import Debugger
from preddbg.d3d11x.cpp.mending import Mender
from preddbg.d3d11x.cpp.preprocess import Preprocessor
from preddbg.d3d11x.script import looks_like_script
from preddbg.progress import unwatched
from tests.d3d11x.scripts import DRAW, compiled, from_buffer, predicate_offsets, refusal, verdicts
from tests.d3d11x.test_language import ENGINE
from tests.d3d11x.test_samples import SAMPLES

USE = "#define USE(i) c->SetPredicationBuffer(b, (i) * 4, 0)\n"
SKIP = "// @buffer b = 0\n" + from_buffer()
OFF = from_buffer(buffer="nullptr")


def in_query(code):
    return f"c->Begin(p);\n{code}\nc->End(p); c->SetPredication(p, FALSE); {DRAW}"


@pytest.mark.parametrize(
    "code",
    [
        'LogInfo("a"); MatrixRotate(&world, 1.0f); Audio::Bus("a").Duck(); FLUSH_ALL;',
        'ENGINE_ASSERT(c); SetDebugName(b, "flags"); GPU_PROFILE(c, "a"); c->SetResourceMinLOD(t, 0);',
        "Each(items, [&](Item& item) { ++count; });",
        "sprites->Begin(mode); sprites->Draw(texture, place); sprites->End();",
        'timer.Begin("a"); Mesh* rock; rock->Draw(1, 2);',
    ],
)
def test_an_unknown_call_that_gets_no_context_is_harmless(code):
    assert verdicts(SKIP + code + DRAW) == "S"


@pytest.mark.parametrize(
    "code",
    [
        "RenderScene(c);",
        "bool ok = Cull(c);",
        "batch->Flush(c, 1);",
        "thing.SetBuffer(b);",
        "c->DoSomething();",
        "EndConditionalRender();",
        "Pass pass; pass.context = c; Run(&pass);",
        "Guard guard(c);",
        "c->ExecuteCommandList(theirs, TRUE);",
        "Later([&] { c->ClearState(); });",
        "SCOPE_EXIT { c->ClearState(); };",
        "DEFER(c->ClearState(););",
        "bool seen = IsVisible(c, box);",
        "auto pass = new Pass(c);",
        "NoPredication none;",
    ],
)
def test_one_that_gets_a_context_or_a_buffer_leaves_the_predicate_unknown_until_it_is_set(code):
    assert verdicts(SKIP + DRAW + code + DRAW + OFF + DRAW) == "S?D"


def test_what_an_unknown_call_could_write_is_unknown_until_it_is_written():
    use = from_buffer() + DRAW
    write = "c->Dispatch(1, 1, 1); // @writes b = 0\n"
    for call in ("Cull(c);", "Upload(b);", "holder.buffer = b; holder.Upload();"):
        assert verdicts(SKIP + call + use + OFF + write + use) == "?DS"


def test_the_user_can_say_what_an_unknown_call_does():
    text = SKIP + "m_mesh->Paint(c);" + DRAW
    effects = ("anything", "nothing", "draw", "dispatch")
    assert [verdicts(text, switches={"call:m_mesh.Paint": each}) for each in effects] == [
        "?",
        "S",
        "SS",
        "SS",
    ]
    later = SKIP + "Later([&] { c->ClearState(); });" + DRAW
    assert [verdicts(later, switches={"call:Later": each}) for each in ("callback", "nothing")] == ["D", "S"]


def test_a_predicate_that_an_unknown_call_may_have_set_is_not_said_to_be_left_on():
    assert not Debugger.from_text(f"Paint(c); {DRAW} chain->Present(1, 0); {DRAW}").findings()


def test_an_unknown_scope_guard_may_act_at_its_end_too():
    assert verdicts(f"void F() {{ {{ Guard g(c); {OFF}{DRAW} }} {DRAW} }}") == "D?"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("Box();", "D?"),
        ("...", "D?"),
        ("Box(); Log(1);", "D?"),
        ("c->Draw(3, 0); // @samples 0\nRenderBox();", "DD?"),
        ("c->Draw(3, 0); // @samples 0\nmesh.Go(c);", "D??"),
        ("c->Draw(3, 0); // @samples 0\nCount(); SetRenderTarget(t);", "DS"),
        ("effect->SetWorld(w);", "S"),
    ],
)
def test_an_unknown_call_in_a_query_may_be_a_draw(code, expected):
    assert verdicts(in_query(code)) == expected


def test_a_query_that_two_entry_functions_bracket_holds_what_their_caller_draws():
    text = "void A() { c->Begin(p); } void B() { c->End(p); }"
    text += f"void C() {{ c->SetPredication(p, FALSE); {DRAW} }}"
    assert verdicts(text) == "D?"


def test_a_query_that_is_begun_in_another_file_is_unknown():
    text = f"void F() {{ c->End(p); c->SetPredication(p, FALSE); {DRAW} }}"
    assert verdicts(text) == "?"
    assert "End on line 1 is left out" in compiled(text).report.missing[0]


@pytest.mark.parametrize(
    ("query", "between", "expected"),
    [
        ("pool.Query(1)", "", "DS"),
        ("m_p[k]", "Log(k);", "DS"),
        ("m_p[k]", "Next(&k);", "D?"),
        ("m_p[k + 1]", "k = Next();", "D?"),
        ("ring.GetCurrent()", "ring.Advance();", "D?"),
    ],
)
def test_one_name_is_one_query_only_while_it_cannot_have_changed(query, between, expected):
    measure = f"c->Begin({query}); c->Draw(3, 0); // @samples 0\nc->End({query});"
    assert verdicts(f"{measure} {between} c->SetPredication({query}, FALSE); {DRAW}") == expected


def test_the_cpu_cannot_read_back_a_count_that_an_unknown_call_adds_to():
    text = "UINT64 n; c->Begin(q); Box(); c->End(q); while (c->GetData(q, &n, 8, 0) != S_OK) {}"
    assert [each.name for each in compiled(f"{text} if (n) {DRAW}").script.switches] == ["n"]


def test_a_callers_samples_go_to_the_real_draw():
    assert verdicts(f"void Box() {{ Tally(); {DRAW} }}" + in_query("Box(); // @samples 0")) == "DS"


HUD = "void Hud::Render() { c->ClearState(); }\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HUD + "void F(Mesh* hud) { § hud->Render(); ¶ }", "S"),
        (HUD + "void F(Hud* rock) { § rock->Render(); ¶ }", "D"),
        (HUD + "void F() { § m_pHud->Render(); ¶ }", "D"),
        (HUD + "void F() { § m_ui->Render(); ¶ }", "?"),
        (
            HUD + "void Mesh::Render() {} void F() { auto m = std::make_unique<Mesh>(); § m->Render(); ¶ }",
            "S",
        ),
        ("void Game::Render() { § m_overlay->Render(); ¶ }", "S"),
        ("struct Hud : Layer { void Go() { c->ClearState(); } }; void F(Layer* x) { § x->Go(); ¶ }", "D"),
        (HUD + "void F(std::vector<Hud>& all) { § for (auto& each : all) each.Render(); ¶ }", "D"),
        (HUD + "void F(void* p) { § static_cast<Hud*>(p)->Render(); ¶ }", "D"),
        (HUD + "void F() { § Hud::Instance().Render(); ¶ }", "D"),
        ("struct Off { void operator()() { c->ClearState(); } }; void F() { Off off; § off(); ¶ }", "D"),
        ("void Off() { c->ClearState(); } void Run(Fn fn) { fn(); } void F() { § Run(Off); ¶ }", "D"),
        ("void Off() { c->ClearState(); } void F() { § std::thread t(Off); ¶ }", "?"),
        ("void Go(int n) { c->ClearState(); } void Go(Mesh* m) {} void F(Mesh* m) { § Go(m); ¶ }", "S"),
    ],
)
def test_a_method_goes_by_its_receivers_type(text, expected):
    assert verdicts("// @buffer b = 0\n" + text.replace("§", from_buffer()).replace("¶", DRAW)) == expected


def test_the_user_can_give_a_receivers_type():
    text = f"// @buffer b = 0\n{HUD}void F() {{ {from_buffer()} m_ui->Render(); {DRAW} }}"
    assert [verdicts(text, switches={"type:m_ui": each}) for each in ("Hud", "other")] == ["D", "S"]


@pytest.mark.parametrize(
    "text",
    [
        "ID3D11DeviceContext_Begin(c, p); ID3D11DeviceContext_Draw(c, 3, 0); // @samples 0\n"
        "ID3D11DeviceContext_End(c, p); c->lpVtbl->SetPredication(c, p, FALSE); c->lpVtbl->Draw(c, 3, 0);",
        "ID3D10Predicate* p; D3D10_QUERY_DESC d = {D3D10_QUERY_OCCLUSION_PREDICATE}; "
        "c->CreatePredicate(&d, &p); p->Begin(); c->Draw(3, 0); // @samples 0\np->End();"
        " c->SetPredication(p, FALSE); c->Draw(3, 0);",
        "R::R() { m_p = nullptr; } void R::Go() { c->Begin(m_p); c->Draw(3, 0); // @samples 0\n"
        "c->End(m_p); c->SetPredication(m_p, FALSE); c->Draw(3, 0); }",
    ],
)
def test_other_ways_to_write_a_hidden_object(text):
    assert verdicts(text) == "DS"


@pytest.mark.parametrize(
    "text",
    [
        "auto& heap = ENGINE_CAST(const Heap<int>&, base); USE(1);",
        "NS_BEGIN\nRTTI(A, B)\nnamespace n { void F() { USE(1); } }\nNS_END\n",
        "TEST(A, B) { EACH(i, n) { USE(1); } }",
        "CASE(A, Base) { int n = 1; int Run() override { USE(n); return 0; } };",
        "class A { GENERATED_BODY()\npublic: PROPERTY(x)\nint n = 1; void MY_CALL Go() { USE(n); } };",
        "void F() { todo ok(a, 1); if (x) todo_if(y) ok(a, 2); else Log();"
        " PROFILE\n Go(); } void Go() { USE(1); }",
        "void F() { int a = 1 2 3; asm { nop }; auto t = typeid(a); int z = 1 / 0; USE(1); }",
        "void F() { Mesh all[3]; USE(sizeof(all) / sizeof(all[0]) - 2); }",
        "PASS(A) { public: void Go() { __try { USE(1); } __except (1) { USE(2); } } }\nint z;",
        "void F() { if (UNLIKELY(!ok)) [[unlikely]] { return; } USE(1); }",
        "STDMETHODIMP_(void) A::Go(THIS_ __in UINT n) { USE(1); }",
        "#ifdef USE_D3D11\nUSE(1);\n#endif",
        "void F() { if (x) todo_wine ok(a && z, 1); todo_wine Go(1); } void G() { Go(2); }"
        "void Go(int n) { if (n == 1) USE(n); }",
        "void F() { FOR_EACH(Item* item, items) { USE(1); } }",
        "template <class... A> void Log(A&&... a) { Put(std::forward<A>(a)...); }"
        "void F() { Log(1, 2); USE(1); }",
        "#ifndef READY\n#error not ready\n#endif\n#if HAS(x)\n#endif\nUSE(1);",
        "void F() { try { throw 1; USE(2); } catch (...) { USE(1); } }",
        "void F() { int i = 0; again: if (++i < 2) goto again; USE(i - 1); }",
        "struct P { int a, b; }; void F() { P p{3, 1}; auto [x, y] = p; [k = y] { USE(k); }(); }",
    ],
)
def test_macros_and_unusual_code_do_not_stop_a_script(text):
    assert predicate_offsets(USE + text) == [4]


@pytest.mark.parametrize("text", [ENGINE, *(path.read_text(encoding="utf-8") for path in SAMPLES.values())])
def test_mending_leaves_sound_code_alone(text):
    source = Preprocessor(lambda *_: True, {}).run(text, unwatched)
    assert Mender(source, lambda _: False, unwatched).run() == []


LONG = 300


@pytest.mark.parametrize(
    "text",
    [
        "int n = 299; " + " else ".join(f"if (n == {i}) USE({i // 299});" for i in range(LONG)),
        " else ".join(f"if (n == {i}) x = {i};" for i in range(LONG)) + "USE(1);",
        "USE(" + "1 + " * LONG + "1 - 300);",
        "int n = 1; USE(" + "(n < 2) && " * LONG + "1);",
        "int n = 299; USE(" + "".join(f"n == {i} ? {i // 299} : " for i in range(LONG)) + "0);",
        "switch (299) {" + "".join(f"case {i}: USE({i // 299}); break;" for i in range(LONG)) + "}",
        "out" + ' << "a" << x' * LONG + "; builder" + ".Add(1)" * LONG + "; USE(1);",
        "void F0() { USE(1); }" + "".join(f"void F{i + 1}() {{ F{i}(); }}" for i in range(LONG)),
        "Vec all[] = {" + "Vec(a * 2, 1), " * LONG + "}; USE(1);",
    ],
    ids=lambda text: text[:24],
)
def test_a_long_chain_is_not_deep_nesting(text):
    assert predicate_offsets(USE + text) == [4]


def test_all_errors_come_at_once():
    error = refusal(
        "c->DrawIndexd(3, 0, 0);\n"
        "c->SetPredicationBuffer(b, 0, D3D11X_NO_SUCH_FLAG);\n"
        "c->Draw(3, 0); // @sampels 4\n"
        "// @buffer b sise=4\n"
    )
    assert [each.line for each in (error, *error.more)] == [1, 2, 3, 4]
    assert len(str(error).splitlines()) == 4
    broken = refusal("c->Draw(3 0);\nc->Draw(3, 0);\nc->Draw(3,, 0);")
    assert [each.line for each in (broken, *broken.more)] == [1, 3]


@pytest.mark.parametrize(
    ("text", "api"),
    [
        ("list->SetPredication(results, 0, D3D12_PREDICATION_OP_EQUAL_ZERO);", "Direct3D 12"),
        ("void F(VkCommandBuffer cb) { vkCmdDraw(cb, 3, 1, 0, 0); }", "Vulkan"),
    ],
)
def test_other_apis_are_refused_by_name(text, api):
    assert looks_like_script(text)
    assert api in refusal(text).cause


@pytest.mark.parametrize(
    "text",
    [
        "static const DWORD code[] = {0xc0000000, 0xc0012000, 0xc0000001};\n"
        "static void f(void) { ID3D11DeviceContext_Draw(c, 3, 0); }",
        '#include "a.h"\nconst char* names[] = {"a", "b"};\nint main() { return run(names); }',
    ],
)
def test_code_with_tables_is_no_hex_dump(text):
    assert looks_like_script(text)
