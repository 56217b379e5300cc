"""C++ as engines have it. Each expected value is what a compiler would make of the text."""

import pytest

from preddbg.d3d11x.cpp import syntax
from tests.d3d11x.scripts import (
    DRAW,
    IF_VISIBLE,
    WAIT,
    compiled,
    from_buffer,
    from_query,
    predicate_offsets,
    refusal,
    verdicts,
    write_query,
)

USE = "#define USE(i) c->SetPredicationBuffer(b, (i) * 4, 0)\n"
WORDS = "// @buffer b = 0, 1, 0, 1\n"


@pytest.mark.parametrize(
    ("text", "indices"),
    [
        # Names
        ("const int i = 0; namespace B { const int i = 1; } USE(i); USE(B::i);", [0, 1]),
        ("const int i = 0; struct B { static const int i = 1; }; USE(i); USE(B::i);", [0, 1]),
        ("const int i = 0; enum class E { i = 2 }; USE(i); USE((int)E::i);", [0, 2]),
        ("namespace A { int i = 1; void F() { USE(i); } } namespace B { int i = 2; } A::F();", [1]),
        ("namespace A { int i = 1; } namespace B { int i = 2; } using namespace A; USE(i);", [1]),
        ("namespace A { int i = 1; } namespace B { int i = 2; } using A::i; USE(i);", [1]),
        ("namespace A { enum E { X = 3 }; } USE(A::X); USE(A::E::X); USE(X);", [3, 3, 3]),
        (
            "struct A { enum { N = 1 }; void F(); }; struct B { enum { N = 2 }; }; void A::F() { USE(N); }",
            [1],
        ),
        ("int i = 0; void F() { int i = 1; USE(::i); USE(i); }", [0, 1]),
        ("int i = 0; void F() { enum E { i = 2 }; USE(i); }", [2]),
        ("int i = 0; auto f = [=] { USE(i); }; i = 1; f();", [0]),
        ("const int N = 9; template <int N> void F() { USE(N); } F<1>(); F<2>();", [1, 2]),
        # Classes
        ("struct R { R() { n = 2; } int n = 1; }; R r; USE(r.n);", [2]),
        ("struct R { R(int n) : n(n + 1) {} int z; int n = 1; }; R r(2); USE(r.n);", [3]),
        ("struct R { R(int k) : n(k * 2) {} int n; }; R a[] = {{1}, {2}}; USE(a[1].n); USE(R(3).n);", [4, 6]),
        (
            "struct R { R() : n(2) {} int n = 1; }; struct S { R r[2]; } s; USE(1); S t; USE(t.r[1].n);",
            [1, 2],
        ),
        ("struct R { R(int k) : n(k + 1) {} int n; }; auto p = new R(1); USE(p->n);", [2]),
        ("struct R { R() = default; int n = 1; }; R r; USE(r.n);", [1]),
        ("struct R { void Go() { USE(n); } R() : n(2) {} int n = 1; };", [2]),
        ("struct A { A(int k) : a(k) {} int a; }; struct B : A { B() : A(3) {} }; B x; USE(x.a);", [3]),
        ("struct A { int i = 1; }; struct B : public A { int k = 2; }; B x; USE(x.i + x.k);", [3]),
        (
            "struct A { virtual int I() { return 1; } int J() { return I(); } };"
            "struct B : A { int I() override { return 2; } }; B x; A* p = &x; USE(p->I()); USE(x.J());",
            [2, 2],
        ),
        (
            "struct G { G(int k) : n(k) { USE(n); } ~G() { USE(n + 4); } int n; };"
            "int F() { G a(1); G z{2}; return 3; } void Run() { USE(F()); }",
            [1, 2, 6, 5, 3],
        ),
        ("G::G(int k) : m_n(k) {} G::~G() { USE(m_n); } void F() { { G g(1); } USE(2); }", [1, 2]),
        ("struct S { XMFLOAT3 p; UINT v; }; USE(offsetof(S, v) / 4); USE(FIELD_OFFSET(S, v) / 4);", [3, 3]),
        ("int m_n = 3; R::R() : m_n(0), b(nullptr) {} void R::Go() { USE(m_n); }", [3]),
        # Containers
        ("std::array<UINT, 2> v = {{1, 2}}; USE(v.at(1)); USE(v.front()); USE(v.back());", [2, 1, 2]),
        ("std::vector<int> v{1, 2}; for (auto p = v.begin(); p != v.end(); ++p) USE(*p);", [1, 2]),
        ("std::vector<Mesh> v(2); USE(v.size()); v.resize(3); USE(v.size()); USE(v.empty());", [2, 3, 0]),
        ("std::vector<int> v(2, 3); v.resize(1); v.resize(2); for (int i : v) USE(i);", [3, 0]),
        (
            "std::vector<int> v = {1, 2}; v.clear(); v.reserve(9); v.push_back(3); for (int i : v) USE(i);",
            [3],
        ),
        ("std::vector<int> v = {1, 2}; v.pop_back(); for (int i : v) USE(i);", [1]),
        ("std::vector<int> v(2); void F() { for (int i : v) USE(i); }", [0, 0]),
        # Arithmetic
        ("USE((std::max)(2, 1)); USE(std::clamp(5, 0, 3)); USE(1ui64); USE('b' - 'a');", [2, 3, 1, 1]),
        ("float f = 1; USE((int)(f / 2 * 4)); if (0.1f < f) USE(1);", [2, 1]),
        ("c->SetPredicationBuffer(b, {}, {});", [0]),
        # Decoration
        ("class ENGINE_API R { public: FORCE_INLINE void Go(IN Context* c) { USE(1); } };", [1]),
        ("__declspec(align(16)) struct S { int a; }; struct __declspec(align(8)) T { int a; }; USE(1);", [1]),
        ("void F() { __pragma(warning(suppress : 4127)) USE(1); }", [1]),
        ('void F() { PROFILE_SCOPE("x"); SCOPED_GPU_EVENT(c, "y"); ZoneScoped; ensure(b); USE(1); }', [1]),
        ("void F() { if (!c) return; USE(1); }", [1]),
        ("#if PLATFORM_XBOXONE && _XDK_VER >= 0x3AD703ED\nUSE(1);\n#elif PLATFORM_PS4\nUSE(2);\n#endif", [1]),
        ("#if __has_include(<x.h>)\n#endif\nUSE(1);", [1]),
        ("if (Poll(c)) {} // @ignore\nUSE(1);", [1]),
        ("Poll(c); USE(1); // @ignore", [1]),
        ("bool F() { return Poll(c); } // @ignore\nF(); USE(1);", [1]),
    ],
)
def test_offsets_follow_cpp(text, indices):
    assert predicate_offsets(USE + text) == [4 * index for index in indices]


@pytest.mark.parametrize(
    "text",
    [
        "union U { int a; int z; }; U u; u.a = 0; u.z = 1; USE(u.a);",
        "struct S { union { int a; int z; }; }; S u; u.a = 0; u.z = 1; USE(u.a);",
        "struct S { int a; union { int x; float y; }; }; USE(sizeof(S));",
        "struct S { virtual void F(); int a; }; USE(sizeof(S));",
        "struct __declspec(align(16)) S { int a; }; USE(sizeof(S));",
        "#pragma pack(1)\nstruct S { char a; int z; }; USE(sizeof(S));",
        "struct R { R(int k); int n = 1; }; R r(2); USE(r.n);",
        "struct S { int a; }; S s = {}; USE(s.GetOffset());",
        "struct S { int index; }; S s = {1}; s.SetIndex(2); USE(s.index);",
        "int v[2] = {1, 1}; bool ok = Fill(&v[0]); USE(v[1]);",
        "std::vector<int> v; if (x) v.push_back(1); v.push_back(2); USE(v.size());",
        "struct R { R() : n(2) {} R(int) : n(3) {} int n = 1; void Go() { USE(n); } };",
        "USE(0.1f + 0.2f == 0.3f);",
    ],
)
def test_what_does_not_follow_is_a_switch(text):
    assert len(compiled(USE + text).script.switches) == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("+ " + DRAW + "- " + DRAW, "diff"),
        ("c->Draw(1 2 + (UINT)3, 0);", "(UINT)3"),
        ("for (int i = 0; i < 1; ++i) // @samples 5\n" + DRAW, "not beside a call"),
    ],
)
def test_refusals(text, said):
    assert said in refusal(text).cause


@pytest.mark.parametrize(
    "draw",
    [
        "c->Draw(3, 0); // proxy box // @samples 5",
        "c->Draw(3, 0); // see http://wiki/boxes @samples 5",
        "c->Draw(3, 0); // the box, @samples 5.",
        "c->Draw(3, 0); // @ samples 5",
        "c->Draw(3, 0); // box@samples 5",
        "// @samples 5\nfor (int i = 0; i < 1; ++i) c->Draw(3, 0);",
        "// @samples 5\nif (std::min(1, 2)) c->Draw(3, 0);",
        "// c->Draw(6, 0); // @samples 0\nc->Draw(3, 0); // @samples 5",
    ],
)
def test_samples_reach_their_draw(draw):
    query = f"// @buffer q zeroed\n{write_query(0)}{draw}\n{write_query(8)}"
    assert verdicts(query + from_query(f"{IF_VISIBLE} | {WAIT}") + DRAW) == "DS"


def test_a_scope_guard_ends_its_predicate():
    guard = (
        f"struct Guard {{ Guard() {{ {from_buffer()} }} ~Guard() {{ {from_buffer(buffer='nullptr')} }} }};"
    )
    assert verdicts(f"{WORDS}{guard} void Render() {{ {{ Guard guard; {DRAW} }} {DRAW} }}") == "SD"


def test_a_view_with_a_kindred_name_may_be_the_buffers():
    clear = "// @buffer m_visBuffer = 0\nc->ClearUnorderedAccessViewUint({}, ones);"
    use = from_buffer(buffer="m_visBuffer") + DRAW
    assert verdicts(clear.format("m_visibilityUAV") + use) == "D?"
    assert verdicts(clear.format("m_histogramUAV") + use) == "DS"


def test_the_report_says_what_was_passed_over():
    report = compiled(f"c->PSSetShader(s, 0, 0);\n#ifdef CULL\n{DRAW}#endif\n{DRAW}Draw... // @ignore").report
    assert "PSSetShader" in report.read[1]
    assert [sentence.split(" are ")[0] for sentence in report.missing] == [
        "The calls under the directive on line 2"
    ]
    assert "left out, as its @ignore says" in compiled(DRAW + "c->ClearState(); // @ignore").assumes[-1]


@pytest.mark.parametrize(
    ("loop", "said"),
    [
        (f"int i = 0; while (i < 3) {{ {DRAW} }}", "nothing in it changes i"),
        (f"int i = 0; for (int j = 0; j < 3; ++i) {{ {DRAW} }}", "nothing in it changes j"),
        (f"for (UINT i = 3; i >= 0; --i) {{ {DRAW} }}", "`i >= 0` stays true under `--i`"),
        (
            "for (UINT i = 3; i >= 0; --i) { auto& o = all[i]; o.n = 1; c->Draw(3, 0); }",
            "stays true",
        ),
        ("for (BYTE i = 0; i < 256; i++) " + DRAW, "stays true"),
        ("for (int i = 1; i != 10; i += 2) " + DRAW, "stays true"),
    ],
)
def test_an_endless_loop_is_told_from_its_text(loop, said):
    assert said in refusal("void Tick() {}\n" + loop).cause


@pytest.mark.parametrize(
    "loop",
    [
        "for (; n < 300; ++n) {}",
        "for (;;) { if (++n == 300) break; }",
        "bool on = true; while (on) { if (++n == 300) on = false; }",
        "int& same = n; while (n < 300) ++same;",
        "int* p = &n; while (n < 300) p[0]++;",
        "while (n < 300) { int& same = n; ++same; }",
        "auto step = [&] { ++n; }; while (n < 300) step();",
        "void Step() { ++n; } while (n < 300) Step();",
        "struct T { ~T() { ++n; } }; while (n < 300) { T t; }",
        "for (int i = 1; i != 0; ++i) { if (++n == 300) i = -1; }",
        "for (int i = 0, end = 1; i < end; ++i) { if (++n < 300) ++end; }",
    ],
)
def test_a_long_loop_that_ends_is_run(loop):
    assert predicate_offsets(f"{USE}int n = 0; {loop} USE(n);") == [1200]


def test_only_a_counted_loop_may_run_long(monkeypatch):
    monkeypatch.setattr("preddbg.d3d11x.cpp.loops.MAX_UNCOUNTED_LOOP_EVALUATIONS", 100)
    tick = "int n = 0; void Tick() { ++n; c->Draw(3, 0); } "
    for loop in ("while (n >= 0) Tick();", "for (UINT i = 3; n >= 0; --i) Tick();"):
        assert "has not ended" in refusal(tick + loop).cause
    assert predicate_offsets(f"{USE}{tick} for (int i = 0; i < 300; ++i) Tick(); USE(n);") == [1200]


def test_the_parser_gives_up_soon_after_an_error():
    reached = []
    assert syntax.parsed(DRAW + "if , :: = int ; > . " * 20_000, reached.append).has_error
    assert max(reached) < 0.05


def test_text_that_is_mostly_unreadable_is_refused():
    assert refusal(DRAW + "if , :: = int ; > . " * 2_000).line == 2
