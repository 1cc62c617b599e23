"""The scoreboard for the manual, and the table of the papers for the README.

Both are made from the reference runs alone, whatever the project has run.
"""

import re
from collections import Counter
from pathlib import Path

from epidg.core.files import write_text
from epidg.core.text import read_text
from epidg.core.wording import sentence_case
from epidg.errors import UserError
from epidg.report import claims
from epidg.report.papers import scoreboard
from epidg.report.papers.pages import paper_pages
from epidg.report.papers.reduced import reduced_tests
from epidg.report.papers.runs import AllRuns
from epidg.report.papers.scoreboard import NOT_RUN, Line
from epidg.report.tables.formats import markdown_text
from epidg.report.tables.quoting import NOT_JUDGED, REPRODUCED
from epidg.study.papers import papers

_UNITS = (
    "The figures are accuracy (%) on unseen domains. Ours are the mean ± standard error over n "
    "seeds."
)
_MARKED = re.compile(r"(?s)(<!-- (brief )?scoreboard -->\n).*?(<!-- /scoreboard -->)")


def markdown() -> str:
    """Return the whole scoreboard: its counts, its table, its rule and the claims."""
    lines = scoreboard.lines()
    rows, previous = [["Table", "Method", "Published (quoted)", "Ours", "Verdict"]], ""
    for line in lines:
        verdict = line.verdict if line.verdict in (NOT_RUN, NOT_JUDGED) else f"**{line.verdict}**"
        rows.append(
            [
                "" if line.table == previous else markdown_text(line.table),
                markdown_text(line.method),
                line.published and f"*{line.published}*",
                line.ours,
                f"{verdict}: {markdown_text(line.remark)}",
            ]
        )
        previous = line.table
    return "\n\n".join([_counts(lines), _table(rows), f"{_UNITS} {scoreboard.RULE}", *_claims()])


def _claims() -> list[str]:
    """Return the paragraphs that give the reduced studies' verdicts on the papers' claims."""
    all_runs, paragraphs = AllRuns([]), []
    for paper in papers().values():
        for test in reduced_tests(paper, all_runs):
            sentences = [
                f"{verdict.sentence} {verdict.caveat}".strip() for verdict in test.verdicts
            ]
            paragraphs += [
                f"### {markdown_text(test.title)}",
                markdown_text(test.about),
                "\n".join(f"- {markdown_text(sentence)}" for sentence in sentences),
            ]
    if not paragraphs:
        return []
    return ["## Claims tested with a reduced protocol", claims.EXPLANATION, *paragraphs]


def _counts(lines: list[Line]) -> str:
    """Return a sentence that counts the results by their verdict against the published figures.

    The counts are: reproduced, different from the paper, not judged and not run.
    """
    counts = Counter(line.verdict for line in lines if not line.is_one_target)
    reproduced, not_judged, not_run = (counts[v] for v in (REPRODUCED, NOT_JUDGED, NOT_RUN))
    different = counts.total() - reproduced - not_judged - not_run
    return (
        f"The results below: {reproduced} reproduced, {different} different from the paper, "
        f"{not_judged} not judged, and {not_run} not run."
    )


def brief_markdown() -> str:
    """Return a short Markdown table that says how far the papers' results are reproduced.

    It has a row for each table of the papers that epidg covers in whole, with the study to run,
    what that needs, and our result.
    """
    rows = [["Table", "`epidg run …`", "Needs", "Where we stand (the paper's figure in brackets)"]]
    for page in paper_pages(AllRuns([])):
        for section in page.sections:
            exhibit = section.exhibit
            is_table = exhibit.name.startswith("Table") or section.verdicts
            if page.paper.whole and is_table and section.recipe:
                rows.append(
                    [
                        markdown_text(f"{page.paper.short}, {exhibit.name}: {exhibit.title}"),
                        f"`{exhibit.studies[0]}`",
                        markdown_text(section.recipe.needs),
                        markdown_text(section.summary or f"{sentence_case(section.state)}."),
                    ]
                )
    return _table(rows)


def _table(rows: list[list[str]]) -> str:
    """Write a Markdown table whose first row is its header."""
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, [":--"] * len(header), *body])


def with_scoreboard(page: Path) -> str:
    """Return the page's text, with today's scoreboard between its two markers."""

    def renewed(old: re.Match[str]) -> str:
        """Return the matched start and end markers, with a newly made scoreboard between them."""
        return f"{old[1]}{brief_markdown() if old[2] else markdown()}\n{old[3]}"

    text, replaced = _MARKED.subn(renewed, read_text(page))
    if not replaced:
        raise UserError(
            f"{page} has no place for the scoreboard. Add the lines `<!-- scoreboard -->` and "
            "`<!-- /scoreboard -->`."
        )
    return text


def update_page(page: Path) -> None:
    """Replace the scoreboard in a Markdown file with today's."""
    write_text(page, with_scoreboard(page))
