"""The manual agrees with the code."""

import re
import runpy

import pytest
import yaml
from helpers import CHECKOUT

from epidg import __version__
from epidg.report.papers.markdown import with_scoreboard


@pytest.mark.parametrize("page", ["README.md", "docs/scoreboard.md"])
def test_the_scoreboard_is_that_of_the_records(page):
    """If not: make scoreboard"""
    assert with_scoreboard(CHECKOUT / page) == (CHECKOUT / page).read_text()


def test_the_reference_is_up_to_date():
    """If not: python docs/reference.py"""
    generator = runpy.run_path(str(CHECKOUT / "docs/reference.py"))
    assert generator["text"]() == (CHECKOUT / "docs/reference.md").read_text()
    assert generator["commands"]() == (CHECKOUT / "docs/commands.md").read_text()


def test_the_citation_and_the_changelog_have_this_version():
    assert yaml.safe_load((CHECKOUT / "CITATION.cff").read_text())["version"] == __version__
    assert re.search("(?m)^## (.*)", (CHECKOUT / "CHANGELOG.md").read_text())[1] == __version__


def test_links_into_the_manual_lead_somewhere():
    """`make docs` checks those within it."""
    for page in [*CHECKOUT.glob("*.md"), CHECKOUT / "config/README.md"]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            columns = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in columns]
            assert anchor in slugs, (page, file, anchor)
