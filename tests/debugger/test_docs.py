import doctest
import re
from pathlib import Path

from preddbg.analysis.filter import match
from preddbg.analysis.filter.words import FLAGS, QUANTITIES
from preddbg.analysis.run import Analysis
from tests.debugger.scenes import SCRIPT, script

DOCS = Path(__file__).parents[2] / "docs"


def test_the_api_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(DOCS / "python-api.md"), module_relative=False, encoding="utf-8")
    assert attempted and not failed


def test_the_filter_page_has_every_word_and_its_examples_run():
    page = (DOCS / "filters.md").read_text("utf-8")
    trace = script(SCRIPT + "\nfor (UINT i = 0; i < 2; ++i) pCtx->Draw(3, 0);").trace
    assert [word for word in (*FLAGS, *QUANTITIES) if f"`{word}`" not in page] == []
    examples = re.findall(r"^\| `(.+?)` \|", page.partition("## Words")[0], re.MULTILINE)
    assert {len(match(Analysis(trace), example)) for example in examples} == {len(trace.steps)}
