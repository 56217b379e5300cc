"""Which buffers a draw or a dispatch can write when its writes are not stated."""

from dataclasses import replace

import pytest

from preddbg.capture.source import Symbol, WorkKind
from preddbg.formats.native.reader import read_native
from preddbg.formats.native.writer import write_pdcap
from tests.d3d11x.scripts import DRAW, address_of, calls, compiled, from_buffer, verdicts

DISPATCH = "c->Dispatch(1, 1, 1);\n"
BIND_VIEWS = "c->OMSetRenderTargetsAndUnorderedAccessViews(1, &target, depth, 1, {}, nullptr);\n"


def created(usage, bindings):
    return (
        f"UINT zero = 0; D3D11_BUFFER_DESC d = {{4, {usage}, {bindings}}};\n"
        "D3D11_SUBRESOURCE_DATA s = {&zero}; dev->CreateBuffer(&d, &s, &b);\n"
    )


def reaches(capture, kind):
    return not any(address_of(capture, "b") in addresses for addresses in capture.out_of_reach(kind))


@pytest.mark.parametrize(
    ("usage", "bindings", "verdict"),
    [
        ("D3D11_USAGE_IMMUTABLE", "D3D11_BIND_SHADER_RESOURCE", "S"),
        ("D3D11_USAGE_IMMUTABLE", "someFlags", "S"),
        ("D3D11_USAGE_DYNAMIC", "someFlags", "S"),
        ("D3D11_USAGE_DEFAULT", "D3D11_BIND_SHADER_RESOURCE | D3D11_BIND_STREAM_OUTPUT", "S"),
        ("someUsage", "0", "S"),
        ("D3D11_USAGE_DEFAULT", "D3D11_BIND_SHADER_RESOURCE | D3D11_BIND_UNORDERED_ACCESS", "?"),
        ("D3D11_USAGE_DEFAULT", "someFlags", "?"),
        ("someUsage", "D3D11_BIND_UNORDERED_ACCESS", "?"),
    ],
)
def test_a_dispatch_is_a_suspect_only_where_a_shader_can_write(usage, bindings, verdict):
    assert verdicts(created(usage, bindings) + DISPATCH + from_buffer() + DRAW) == "D" + verdict


@pytest.mark.parametrize(
    "proof",
    ["dev->CreateUnorderedAccessView(b, nullptr, &view);\n", "c->Dispatch(1, 1, 1); // @writes b = 0\n"],
)
def test_a_buffer_that_the_script_treats_as_writable_is_so(proof):
    assert verdicts(created(0, 0) + proof + DISPATCH + from_buffer() + DRAW)[-1] == "?"


@pytest.mark.parametrize(
    ("binding", "bound"),
    [
        ("", False),
        ("c->CSSetUnorderedAccessViews(0, 1, &view, nullptr);\n", False),
        ("c->SOSetTargets(1, &other, offsets);\n", False),
        ("c->SOSetTargets(0, nullptr, nullptr);\n", False),
        ("c->SOSetTargets(1, &b, offsets);\n", True),
        ("ID3D11Buffer* all[] = {other, b}; c->SOSetTargets(2, all, offsets);\n", True),
        (BIND_VIEWS.format("1, &view"), True),
        (BIND_VIEWS.format("1, &bUav"), True),
        (BIND_VIEWS.format("1, &otherUav"), False),
        ("c->Draw(3, 0); // @writes b = 1\n", True),
    ],
)
def test_draws_reach_only_a_buffer_that_is_bound_for_them(binding, bound):
    capture = compiled("// @view view = b\n" + binding + DRAW + from_buffer() + DRAW)
    assert reaches(capture, WorkKind.DRAW) == bound
    assert calls(capture, "SetPredicationBuffer")[0].inserted_waits == bound


def test_reach_is_saved(tmp_path):
    text = created(0, "D3D11_BIND_STREAM_OUTPUT") + "c->SOSetTargets(1, &b, offsets);\n" + DRAW
    write_pdcap(compiled(text), tmp_path / "saved.pdcap")
    capture = read_native(tmp_path / "saved.pdcap")
    assert reaches(capture, WorkKind.DRAW)
    assert not reaches(capture, WorkKind.DISPATCH)


def test_where_reach_is_not_stated_only_a_scripts_draws_are_let_off():
    script = replace(compiled(DRAW), symbols=(Symbol("b", 0x1000, 4),))
    assert not reaches(script, WorkKind.DRAW)
    assert reaches(script, WorkKind.DISPATCH)
    assert reaches(replace(script, source=None), WorkKind.DRAW)
