"""The C++ that people paste. Expected values are what a C++ compiler gives."""

import pytest

from preddbg.capture.script import sentences
from preddbg.d3d11x.script import looks_like_script
from preddbg.formats.load import read_files
from tests.d3d11x.scripts import (
    DRAW,
    IF_INVISIBLE,
    WAIT,
    compiled,
    from_buffer,
    from_query,
    measured,
    predicate_offsets,
    verdicts,
)

ENGINE = """
#include "pch.h"
#include "Culler.h"
using Microsoft::WRL::ComPtr;
using namespace DirectX;

namespace
{
    constexpr uint32_t c_objects = 3;
    ID3D11Buffer* g_flags = nullptr;   // @buffer g_flags = 1, 0, 1
}

class Culler : public Pass
{
public:
    Culler() = default;
    void Render(_In_ ID3D11DeviceContextX* context);
private:
    static const UINT c_stride = sizeof(uint32_t);
    ComPtr<ID3D11ComputeShader> m_shader;
    UINT m_first = 0;
};

/// @brief Draws what survived.
/// @param context The immediate context. Ask someone@example.com.
void Culler::Render(_In_ ID3D11DeviceContextX* context)
{
    if (!context || g_flags == nullptr)
        return;
    assert(m_shader != nullptr);
    auto const viewport = m_deviceResources->GetScreenViewport();
    context->RSSetViewports(1, &viewport);
    XMMATRIX world = XMMatrixRotationY(m_time * 0.5f) * m_view;
    m_effect->SetWorld(world);
    if (m_wireframe) { context->RSSetState(m_states->Wireframe()); }

    D3D11_MAPPED_SUBRESOURCE mapped;
    if (SUCCEEDED(context->Map(m_constants.Get(), 0, D3D11_MAP_WRITE_DISCARD, 0, &mapped)))
    {
        auto constants = reinterpret_cast<Constants*>(mapped.pData);
        XMStoreFloat4x4(&constants->world, XMMatrixTranspose(world));
        constants->time = 1.f;
        context->Unmap(m_constants.Get(), 0);
    }
    ID3D11ShaderResourceView* views[] = { m_albedo.Get(), nullptr };
    context->PSSetShaderResources(0, _countof(views), views);

    for (size_t i = m_first; i != c_objects; i++)
    {
        const auto& mesh = m_meshes[i];
        UINT stride = sizeof(Vertex), offset = 0;
        context->IASetVertexBuffers(0, 1, mesh.vertices.GetAddressOf(), &stride, &offset);
        context->SetPredicationBuffer(g_flags,
                                      static_cast<UINT>(i) * c_stride,  // bytes
                                      0);
        context->DrawIndexed(mesh.indexCount, 0, 0);
    }
    context->SetPredicationBuffer(nullptr, 0, 0);
    m_deviceResources->Present();
}
"""


def test_a_file_from_an_engine():
    assert looks_like_script(ENGINE)
    assert verdicts(ENGINE) == "DSD"


@pytest.mark.parametrize(
    ("setup", "expression", "value"),
    [
        ("", "2 + 3 * 4 - 010 + 0x1'0u + 0b11", 25),
        ("", "-7 / 2 + 10 + -7 % 4", 4),
        ("", "(UINT)-1 >> 28", 15),
        ("", "(~0u >> 30) + (-1 < 1u) + (-1 < 1)", 4),
        ("", "UINT(3) + (DWORD)(2) + static_cast<BYTE>(257) + (int)2.9f + uint32_t{1}", 9),
        ("", "sizeof(UINT64) + sizeof(unsigned long) + sizeof(float) + sizeof(void*)", 24),
        ("", "(65 + 63) & ~63", 128),
        ("", "true ? 1 : 1 / 0", 1),
        ("", "std::max<UINT>(2, 5) + min(1, 9)", 6),
        ("#define N 2 + 3\n", "N * 2", 8),
        ("#define MUL(a, b) ((a) * (b))\n#define ADD(a, b) ((a)+(b))\n", "MUL(ADD(1, 2), MUL(2, 2))", 12),
        ("#define K(n) k##n\nconst int k1 = 7;\n", "K(1)", 7),
        ("#define LONG_ONE 1 + \\\n 2\n", "LONG_ONE", 3),
        ("#if defined(_XBOX_ONE) && 2 > 1\n#define N 1\n#elif 1\n#define N 2\n#else\n(((\n#endif\n", "N", 1),
        ("#define N 1\n#undef N\n#ifndef N\n#define N 6\n#endif\n", "N", 6),
        ("int a = 2, z = 3;", "(a) * (z) + (a)+(z)*2 + (z)-(a)", 15),
        ("int a = 1; a <<= 3; a |= 1; int z = a++; --a; a--;", "a + z", 17),
        ("uint8_t a = 255; a += 3;", "a", 2),
        ("typedef unsigned short half; using Word = UINT; half h = 65537;", "h + sizeof(Word) + Word(1)", 6),
        ("enum class A { X = 2, Count }; enum class B { Count };", "UINT(A::Count) + (UINT)B::Count", 3),
        ("namespace a { const int k = 1; } namespace z { const int k = 2; }", "a::k * 10 + z::k", 12),
        ("struct S { char c; UINT64 v[2]; };", "sizeof(S) + offsetof(S, v)", 32),
        ("struct S { int a; int b = 4; }; S s{1}; S t = s; t.a = 2;", "s.a + t.a + t.b", 7),
        (
            "struct S { int a; int b[2]; }; S s[] = { {1, {2, 3}}, 4, 5, 6 };",
            "s[1].b[1] + s[0].b[0] + _countof(s)",
            10,
        ),
        ("struct S { int a, b; }; S s = { .b = 5 };", "s.a + s.b", 5),
        ("int v[2][3] = { {1}, {4, 5, 6} };", "v[0][2] + v[1][1] + sizeof(v) / sizeof(v[0])", 7),
        ("std::array<UINT, 3> v = {1, 2, 3}; int n = 0; for (auto x : v) n += x;", "n + v.size()", 9),
        ("int a = 1; int& r = a; int* p = &a; r += 1; *p *= 3;", "a", 6),
        ("int a = 1, z = 2; std::swap(a, z);", "a * 10 + z", 21),
        ("int a = 1; { int a = 5; }", "a", 1),
        ("UINT Slot(UINT i, UINT n = 3) { return i * n; }", "Slot(2) + Slot(1, 1)", 7),
        ("void Bump(int& a, int z) { a++; z++; } int x = 0, y = 0; Bump(x, y);", "x * 10 + y", 10),
        ("int Next() { static int n = 0; return ++n; } Next();", "Next()", 2),
        (
            "struct Pool { UINT at = 0; UINT Take() { return at++; } }; Pool p, o; p.Take(); o.Take();",
            "p.Take()",
            1,
        ),
        ("template <class T> T Twice(T x) { return 2 * x; }", "Twice(4)", 8),
        (
            "int F() { int a = 1; auto v = [=] { return a; }; auto r = [&] { return a; }; a = 5; "
            "return v() + r(); }",
            "F()",
            6,
        ),
        ("int n = 0; for (int i = 0; ; i++) { if (i == 1) continue; if (i > 3) break; n += i; }", "n", 5),
        ("int n = 0; while (n < 5) n += 2; do { n++; } while (0);", "n", 7),
        (
            "int n = 0; switch (2) { case 1: n = 9; case 2: n += 1; case 3: n += 2; break; default: n = 0; }",
            "n",
            3,
        ),
        ("int n = 0; if constexpr (sizeof(int) == 8) n = 1; else if (not n and 1) n = 2;", "n", 2),
        ("std::vector<int> v; v.push_back(3); v.push_back(4);", "v[1] + v.size()", 6),
        ("", "D3D11_QUERY(2) + D3D11_QUERY::D3D11_QUERY_OCCLUSION", 3),
        ("m_frame.slot = 5;", "m_frame.slot", 5),
    ],
)
def test_integers_follow_cpp(setup, expression, value):
    assert predicate_offsets(setup + "\n" + from_buffer(f"4 * ({expression})")) == [4 * value]


@pytest.mark.parametrize(
    "text",
    [
        "m_ctx.Get()->SetPredicationBuffer(b.Get(), 0, 0); this->m_ctx->Draw(3, 0);",
        "auto* x = static_cast<ID3D11DeviceContextX*>(Get()); "
        "x->SetPredicationBuffer((ID3D11Buffer*)b, 0, 0); Draw(3, 0);",
        "ID3D11Buffer* alias = b; GetContext()->SetPredicationBuffer(alias, 0, 0); (*c).Draw(n, 0);",
        "ID3D11Buffer* all[] = { a, b }; c->SetPredicationBuffer(all[1], 0, 0);\nDrawIndexed...\n",
        "ID3D11Buffer* b = nullptr; c->SetPredicationBuffer(b, 0, 0); c->DrawIndexed(...);",
        "auto b = res->GetBuffer(); c->SetPredicationBuffer(b, 0, 0);\n...\nc->Draw…",
        "#define SET(x) c->SetPredicationBuffer(x, 0, 0)\n#define GO do { c->Draw(3, 0); "
        "} while (0)\nSET(b); GO;",
        "void Go(Ctx* x) { x->Draw(3, 0); }\nc->SetPredicationBuffer(b, 0, 0);\nGo(c);",
        "void Mesh::Draw(Ctx* x) { x->Draw(3, 0); }\n"
        "void Frame() { c->SetPredicationBuffer(b, 0, 0); mesh->Draw(c); }",
        "void Game::Draw(Ctx* x) { x->SetPredicationBuffer(b, 0, 0); Go(x); }\n"
        "void Go(Ctx* x) { x->Draw(3, 0); }",
        "void Frame(Ctx* c, ID3D11Buffer* b) try { c->SetPredicationBuffer(b, 0, 0); "
        "c->Draw(3, 0); } catch (...) {}",
        "c->SetPredicationBuffer(b,\u00a00, 0); /* größer */ int größe = 3; c->Draw(größe, 0);",
        "while (c->GetData(e, &r, 8, 0) == S_FALSE) { Sleep(0); }\n"
        "c->SetPredicationBuffer(b, 0, 0); c->Draw(3, 0);",
        "c->SetPredicationBuffer(b, 0, 0);\nmodel->Draw(c, world); // @samples 3\nTick(); // @ignore",
    ],
)
def test_ways_to_write_one_skipped_draw(text):
    assert verdicts("// @buffer b = 0\n" + text) == "S"


def test_contexts_and_lists_can_be_arrays_and_smart_pointers():
    text = """
        ComPtr<ID3D11CommandList> lists[2];
        for (int i = 0; i < 2; ++i) {
            ComPtr<ID3D11DeviceContextX> x;
            DX::ThrowIfFailed(m_workers[i].As(&x));
            x->SetPredicationBuffer(m_flags[i].Get(), 0, 0);
            m_workers[i]->Draw(3, 0);
            HRESULT hr = x->FinishCommandList(FALSE, lists[i].ReleaseAndGetAddressOf());
            if (FAILED(hr)) return;
        }
        for (int i = 1; i >= 0; --i) c->ExecuteCommandList(lists[i].Get(), false);
    """
    assert verdicts("// @buffer m_flags[0] = 0\n// @buffer m_flags[1] = 1\n" + text) == "DS"
    assert verdicts("// @buffer m_flags zeroed\n" + text) == "SS"


def test_flags_can_be_built_up_in_variables():
    flags = f"UINT f = 0; f |= {WAIT}; if (f & {WAIT}) f |= {IF_INVISIBLE};\n"
    assert verdicts(measured(0) + flags + from_query("f") + DRAW) == "DS"
    assert verdicts(measured(0) + flags + from_query(f"f & ~{WAIT}") + DRAW) == "Ds"


@pytest.mark.parametrize(
    ("text", "samples"),
    [
        ("c->Draw(3,\n 0); // @samples 5", [5]),
        ("c->Draw(3, // @samples 5\n 0);", [5]),
        ("// @samples 5\nc->Draw(3, 0);", [5]),
        ("/* @samples 5 */ c->Draw(3, 0);", [5]),
        ("c->Draw(3, 0); // the box @samples 5", [5]),
        ("c->Draw(3, 0); // @samples: 5 (mostly hidden)", [5]),
        ("c->Draw(3, 0); // @samples 5 // was 7", [5]),
        ("c->Draw(3, 0); // has no @samples on purpose", []),
        ("c->Begin(p); c->Draw(3, 0); c->End(p); // @samples 5", [5]),
        ("c->Draw(3, 0); // @writes nothing\n               // @samples 5\nc->DrawAuto();", [5]),
        ("// c->Draw(3, 0); // @samples 5\nc->Draw(3, 0);", []),
        ("#if 0\n// @samples 5\n#endif\nc->Draw(3, 0);", []),
        ("int n[] = {4, 0};\nfor (int i = 0; i < 2; i++)\n  c->Draw(3, 0); // @samples n[i] + i", [4, 1]),
        ("c->Draw(0, 0);", [0]),
        ("int n = 5, i = 1; c->Draw(3, 0); // @samples n - i", [4]),
        ("```cpp\nc->Draw(3, 0); // @samples 5 - the far wall\n```", [5]),
    ],
)
def test_where_inputs_can_stand(text, samples):
    assert [draw.samples for draw in compiled(text).inputs.draws] == samples


@pytest.mark.parametrize(
    "stores", ["b = 1, 0", "b+0 = 1, b+4 = 0", "b = 1; b + 4 = 0", "b = 1 @writes b+4 = 0"]
)
def test_ways_to_state_two_stores(stores):
    text = f"c->Dispatch(1, 1, 1); // @writes {stores}\n" + from_buffer() + DRAW + from_buffer(4) + DRAW
    assert verdicts(text) == "DDS"


@pytest.mark.parametrize(
    "use",
    [
        "void (*f)() = &Off; f();",
        "void (*f)() = Off; (*f)();",
        "static void (*f)(void) = Off; f();",
        "void (*all[])() = {&Off}; all[0]();",
        "auto f = Off; if (g_isDone) f();",
        "struct S { void (*f)(); } s{Off}; (*s.f)();",
    ],
)
def test_a_function_runs_when_it_is_called_through_a_pointer(use):
    off = "void Off() { c->SetPredication(nullptr, FALSE); }"
    hidden = "c->Begin(q); c->End(q); c->SetPredication(q, FALSE);"
    assert verdicts(f"{off} void Frame() {{ {hidden} {DRAW} {use} {DRAW} }}") == "SD"


def test_a_null_pointer_is_null_unless_other_code_can_set_it():
    use = "void Frame() {" + from_buffer() + DRAW + "}"
    assert verdicts("ID3D11Buffer* b = nullptr;" + use) == "?"
    assert verdicts("ID3D11Buffer* const b = nullptr;" + use) == "D"
    assert verdicts("ID3D11Buffer* b = nullptr;" + from_buffer() + DRAW) == "D"


def test_counts_for_one_console_keep_their_total_on_the_other():
    text = "// @chip xbox-one-x\nc->Draw(3, 0); // @samples 1, 0, 0, 0, 2, 0, 0, 4"
    assert compiled(text).chip.db_count == 8
    assert compiled(text, "xbox-one").inputs.draws[0].samples_per_db == (3, 0, 0, 4)


def test_what_is_taken_for_granted_is_said():
    text = "#ifdef CULL\n#endif\nvoid A() { if (pMaybe) c->Draw(3, 0); }\nvoid B() { c->Draw(3, 0); }"
    said = " ".join(sentences(compiled(text).script.premises))
    assert all(part in said for part in ("CULL", "pMaybe", "A, B"))
    assert "reconstruction" in compiled(text).assumes[0]
    assert "Unused is never called" in compiled("void Unused() { c->Draw(3, 0); }\n" + DRAW).report.missing[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_gives_the_same_however_it_is_saved(tmp_path, encoding, newline):
    path = tmp_path / "test.cpp"
    path.write_bytes(ENGINE.replace("\n", newline).encode(encoding))
    assert read_files([path]).submits == compiled(ENGINE).submits


@pytest.mark.parametrize("text", ["", "\n", "// nothing yet", "// @buffer b size=8", "UINT n = 3;"])
def test_a_script_with_no_calls_is_valid(text):
    assert verdicts(text) == ""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pCtx->SetPredicatonBuffer(b, 0, 0);", True),
        ("ctx.Drw(Count(), 0);", True),
        ("Draw...", True),
        ("// @buffer b = 0xC0000000\n" + from_buffer(), True),
        ("static const uint32_t ib[] = { 0xC0012000, 0x0, 0x0 };", False),
        ("uint32_t ib[] = {\n0xc0012d00, 3, 2, // ctx->Draw(3, 0);\n};", False),
        ("c0012000 00000000 00000000", False),
        ("c0012000 SET_PREDICATION:\n00000000 START_ADDR_LO <- 0", False),
        ('{"chip": "bonaire"}', False),
    ],
)
def test_scripts_are_told_from_dumps(text, expected):
    assert looks_like_script(text) is expected
