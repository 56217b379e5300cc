"""What could change a verdict and is not understood is an error with a place, never dropped."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preddbg.d3d11x import limits
from preddbg.d3d11x.script import looks_like_script
from preddbg.emulator.run import emulate
from preddbg.errors import PreddbgError
from tests.d3d11x.scripts import DRAW, IF_INVISIBLE, IF_VISIBLE, WAIT, compiled, from_query, refusal
from tests.d3d11x.test_language import ENGINE
from tests.d3d11x.test_samples import SAMPLES

CONFIGURE = "c->ConfigureQuery(D3D11_QUERY_OCCLUSION, §&o, sizeof(o));"


# § marks the place that the error must name.
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("c->§SetPredicatonBuffer(b, 0, 0);", "Did you mean SetPredicationBuffer?"),
        ("c->§DrawIndexd(3, 0, 0); // @samples 1", "Did you mean DrawIndexed?"),
        ("c->§drawindexed(3, 0, 0);", "Did you mean DrawIndexed?"),
        ("c->§Drw(3, 0);", "Did you mean Draw?"),
        ("HRESULT hr = d->§FinishCommandLst(FALSE, &l);", "Did you mean FinishCommandList?"),
        ("c->§SetPredicationBuffer(b, 0);", "SetPredicationBuffer(pBuffer, Offset, Flags)"),
        ("c->§Draw(3); // @samples 1", "Draw(VertexCount, StartVertexLocation)"),
        (from_query(f"{WAIT} | §{IF_INVISIBLE[:-1]}"), f"Did you mean {IF_INVISIBLE}?"),
        (from_query("§SKIP_IF_VISIBLE"), f"Did you mean {IF_VISIBLE}?"),
        (from_query(f"§{IF_VISIBLE} | {IF_INVISIBLE}"), "Keep one"),
        (from_query(f"§{IF_VISIBLE} || {WAIT}"), "name"),
        ("c->SetPredicationBuffer(b, 0, §D3D11X_SET_PREDICATION_BUFFER_NO_HAZARD);", "NO_HAZARD_TRACKING?"),
        ("c->GpuSendPipelinedEvent(§D3D11X_GPU_PIPELINED_EVENT_CS_PARTIAL_FLSH);", "CS_PARTIAL_FLUSH?"),
        ("D3D11X_QUERY_CONFIG_OCCLUSION o{}; o.Counter[0].Flag = 0;\n" + CONFIGURE, "Did you mean Flags?"),
        (CONFIGURE, "never fills in `o`"),
        ("c->Draw(3, 0); // §@sampels 4", "Did you mean @samples?"),
        ("c->Draw(3, 0); // §@samples", "needs a number"),
        ("c->Draw(3, 0); // §@samples -1", "from 0"),
        ("c->Draw(3, 0); // §@samples 1, 2, 3", "one count for each DB"),
        ("c->Draw(3, 0); // §@streamout writen=1 needed=2", "Did you mean written?"),
        ("c->Dispatch(1, 1, 1); // §@samples 4", "belongs on a draw"),
        ("c->Draw(3, 0);\n// §@samples 4", "not beside a call"),
        (
            "c->Dispatch(1, 1, 1); // §@writes pVisibel = 1\nc->SetPredicationBuffer(pVisible, 0, 0);",
            "pVisible?",
        ),
        ("// §@buffer pVisibel = 1\nc->SetPredicationBuffer(pVisible, 0, 0);", "Did you mean pVisible?"),
        ("c->Dispatch(1, 1, 1); // §@writes b[1] = 0\nc->SetPredicationBuffer(b, 4, 0);", "Write b+4"),
        ("c->Dispatch(1, 1, 1); // §@writes pUav = 0", "looks like a view"),
        ("D3D11X_QUERY_CONFIG_OCCLUSION o; o.Samples = 0;\n" + CONFIGURE, "never fills in"),
        ("// §@buffer b zerod", "Did you mean zeroed?"),
        ("// §@buffer b sise=4", "Did you mean size?"),
        ("// §@buffer b size=4 = 1, 2", "from 8"),
        ("// §@chip xbox-one-z", "Did you mean xbox-one-x?"),
        ("c->Draw(3, 0)§\nc->Draw(3, 0);", "`;`"),
        ("c->Draw(3, 0)§", "`;`"),
        ("c->Draw(3, 0);\n§}", "closes nothing"),
        ("c->Draw(3, 0); §/* open", "*/"),
        ("#§if 1\n" + DRAW, "#endif"),
        ("#§defin N 4", "Did you mean define?"),
        ("#define N 1 +\nint a = 0;\r\nc->Draw(4 * (§a / a), 0);", "divides by zero"),
    ],
)
def test_an_error_names_the_place_and_the_cure(text, said):
    before = text[: text.index("§")]
    error = refusal(text.replace("§", ""))
    assert said in error.cause
    assert (error.file, error.line, error.column) == (
        "test.cpp",
        before.count("\n") + 1,
        len(before) - before.rfind("\n"),
    )


def test_a_script_needs_a_chip_of_the_consoles_generation():
    with pytest.raises(PreddbgError, match="xbox-one"):
        compiled(DRAW, "navi21")


def doubled(first, next_line, times=40):
    return first + "".join(next_line.format(old=n, new=n + 1) for n in range(times))


LIMITS = {
    "size": (" " * (limits.MAX_CHARACTERS + 1), "longer than"),
    "unsigned countdown": ("for (UINT i = 3; i >= 0; --i) " + DRAW, "100,000 times"),
    "tokens": ("a;" * limits.MAX_TOKENS, "names, numbers and marks"),
    "brackets": ("int a = " + "(" * 5000 + "1" + ")" * 5000 + ";", "nests"),
    "chain": ("int a = " + "1 + " * limits.MAX_CHAIN + "1;", "chains"),
    "blocks": ("{" * 5000 + "}" * 5000, "nests"),
    "operators": ("int a = " + "b < " * 5000 + "1;", "long expressions"),
    "tangles": (("a < " * 100 + "1;") * 1000, "long expressions"),
    "long loop body": ("for (int i = 0; i < 9; ++i) {" + "int a[2];" * 500 + DRAW + "}", "3,000 steps"),
    "recursion": ("void F() { F(); } F();", "call each other"),
    "deep recursion": ("int F() { return " + "-(" * 90 + "F()" + ")" * 90 + "; } F();", "nests"),
    "macro depth": (doubled("#define M0 1\n", "#define M{new} M{old}\n") + "int a = M40;", "Macros nest"),
    "macro growth": (
        doubled("#define M0 1\n", "#define M{new} M{old}+M{old}\n") + "int a = M30;",
        "expand to",
    ),
    "list growth": (
        doubled(
            "d->FinishCommandList(0, &l0);",
            "d->ExecuteCommandList(l{old}, 0); d->ExecuteCommandList(l{old}, 0); "
            "d->FinishCommandList(0, &l{new});",
        ),
        "100,000 calls",
    ),
    "buffer size": ("// @buffer b size=1<<30 zeroed", "size must be"),
    "all buffers": ("// @buffer a size=48<<20 zeroed\n// @buffer b size=48<<20 zeroed", "64 MB"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_limits(name, monkeypatch):
    if name == "long loop body":
        monkeypatch.setattr("preddbg.d3d11x.cpp.budget.MAX_EVALUATIONS", 3000)
    text, said = LIMITS[name]
    assert said in refusal(text).cause


def test_the_parser_is_not_loaded_until_a_script_is():
    check = "import sys, preddbg.d3d11x.script; sys.exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


SEEDS = [ENGINE, *(path.read_text(encoding="utf-8") for path in SAMPLES.values())]
PIECES = st.sampled_from(
    [
        *"(){}[]<>;,.&*|-=?:#@\"'\\\n\0é0",
        "->",
        "//",
        "/*",
        "...",
        "nullptr",
        "-1",
        "1 << 31",
        "sizeof",
        "[&]",
        "struct ",
    ]
)


@settings(max_examples=300)
@given(st.data())
def test_damaged_scripts_run_or_are_refused(data):
    text = data.draw(st.sampled_from(SEEDS))
    for _ in range(data.draw(st.integers(1, 3))):
        start, source = (data.draw(st.integers(0, len(text))) for _ in range(2))
        piece = data.draw(PIECES | st.just("") | st.just(text[source : source + 30]))
        text = text[:start] + piece + text[start + data.draw(st.integers(0, 12)) :]
    assert looks_like_script(text) in (True, False)
    try:
        emulate(compiled(text))
    except PreddbgError as error:
        assert 1 <= error.line <= text.count("\n") + 1
        assert error.cause.isprintable()
