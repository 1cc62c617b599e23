"""The manual agrees with the code."""

import re
import runpy

from helpers import CHECKOUT

from epidg.report.papers.scoreboard import with_scoreboard


def test_the_readmes_scoreboard_is_that_of_the_records():
    """If not: make scoreboard"""
    assert with_scoreboard(CHECKOUT / "README.md") == (CHECKOUT / "README.md").read_text()


def test_the_reference_is_up_to_date():
    """If not: python docs/reference.py"""
    text = runpy.run_path(str(CHECKOUT / "docs/reference.py"))["text"]()
    assert text == (CHECKOUT / "docs/reference.md").read_text()


def test_links_lead_somewhere():
    for page in [CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            columns = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in columns]
            assert anchor in slugs, (page, file, anchor)
