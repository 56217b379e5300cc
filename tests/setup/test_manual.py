"""The manual stays true to the product."""

import re
from pathlib import Path

import pytest

from tests.command_line import preddbg

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_readme_shows_what_its_command_prints(monkeypatch):
    monkeypatch.chdir(ROOT)
    command, shown = re.search(
        r"\$ scripts/run (.*?)\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL
    ).groups()
    assert preddbg(*command.split()).out == shown
