"""Sentences, findings, filters and breakpoints that know a script's loops and variables."""

import pytest

from preddbg import Debugger, PreddbgError, Trigger
from preddbg.analysis.filter import complete
from preddbg.capture.saved import Breakpoint

NESTED = """\
// @buffer flags = 1, 0, 1, 1, 1, 0
void Object(UINT word, int bias) {
    ctx->SetPredicationBuffer(flags, 4 * word, 0);
    ctx->Draw(3, 0);
}
int main() {
    ctx->Draw(6, 0);
    for (UINT f = 0; f < 2; ++f)
        for (UINT i = 0; i < 3; ++i)
            Object(3 * f + i, (int)i - 1);
}
"""


@pytest.fixture
def debugger():
    return Debugger.from_text(NESTED)


@pytest.mark.parametrize(
    ("where", "numbers"),
    [
        ("var.i == 1", [3, 6]),  # a caller's variable
        ("var.word == 5", [7]),
        ("VAR.F == 1 and skipped", [7]),
        ("var.i != 1", [2, 4, 5, 7]),  # the first draw has no i
        ("var.word in 2..3", [4, 5]),
        ("var.bias < 0", [2, 5]),
    ],
)
def test_a_filter_compares_a_variable(debugger, where, numbers):
    assert [draw.number for draw in debugger.draws(where)] == numbers


def test_an_unknown_variable_is_named_with_a_suggestion(debugger):
    with pytest.raises(PreddbgError, match=r"`var.wrd` is not a variable.*`var.word`"):
        debugger.draws("var.wrd == 1")
    assert complete(debugger.analysis, "draw and var.w").choices == ("var.word",)


def test_a_breakpoint_stops_in_one_turn(debugger):
    debugger.breakpoints.add(Breakpoint(Trigger.LINE, line=4, condition="var.f == 1 and var.i == 1"))
    debugger.run()
    assert debugger.work_index == 5


def test_sentences_name_the_iteration(debugger):
    assert debugger.explain(3).title == "Draw 3 (f = 0, i = 1) is skipped"
    assert debugger.draw(7).why.count("(f = 1, i = 2)") == 1
    assert "=" not in debugger.draw(1).why
    plain = Debugger.from_text("for (int n = 5; n < 7; ++n) ctx->Draw(3, 0);")
    assert plain.draw(2).why == "Drawn (n = 6): predication is off."


def test_findings_name_the_iteration():
    debugger = Debugger.from_text(NESTED.replace("= 1, 0, 1, 1, 1, 0", "size=20"))
    (finding,) = debugger.findings()
    assert str(finding.message).endswith(" It happens at f = 1, i = 2.")
