"""Every study on one page that needs no network: `index.html`, and `report.html` for sending."""

from epidg.core.files import Json, write_text
from epidg.project import PAGE, PAGE_TO_SEND
from epidg.records import reference
from epidg.report import claims, searches, stamps
from epidg.report.answer import Answer
from epidg.report.contents import all_tables
from epidg.report.figures import canvas, figures_of
from epidg.report.html import datasets
from epidg.report.html.rendering import embedded, render, with_formulas
from epidg.report.html.study_view import study_view
from epidg.report.overview import Overview
from epidg.report.papers import scoreboard
from epidg.report.results import Results
from epidg.report.table import Table
from epidg.report.tables.formats import Line, lines_of
from epidg.study.papers import Paper, papers

_MOST_COLUMNS = 8  # of targets. More go down the page.


def write(studies: list[Overview]) -> None:
    # The user's own data comes first.
    ordered = sorted(studies, key=lambda s: not (s.results and s.results.plan.data.read_report))
    started = {s.name: r for s in ordered if (r := s.results) and (r.scored or r.failures)}
    summaries = datasets.summarise([results for results in started.values() if results.scored])
    for summary in summaries:
        write_text(PAGE.parent / summary.page, render("dataset.html", dataset=summary))
    sections = [_section(study, started[study.name]) for study in ordered if study.name in started]
    board = scoreboard.lines()
    # The scoreboard already says how far a published study has come, and what it lacks.
    on_scoreboard = {line.study for line in board}
    others = [s for s in studies if not (s.name in on_scoreboard and s.state == "left out")]
    content = {
        "studies": sections,
        "others": [study for study in others if study.name not in started],
        "datasets": summaries,
        "papers": _papers([verdict for section in sections for verdict in section["claims"]]),
        "scoreboard": board,
        "board": scoreboard,
        "about_claims": claims.EXPLANATION,
        "about_searches": searches.EXPLANATION,
        "grouped": _grouped,
        "stamp": stamps.of_page(studies),
    }
    titles = [title for results in started.values() for title in results.titles]
    for path in (PAGE_TO_SEND, PAGE):
        page = render("index.html", local=path == PAGE, **content)
        write_text(path, with_formulas(page, titles))


def _section(study: Overview, results: Results) -> Json:
    tables, plan = all_tables(results), results.plan
    answer = Answer(results, tables["table"])
    # Files and figures that were made for other settings would contradict the table.
    files = stamps.written(plan) if stamps.is_current(results) else []
    return {
        "overview": study,
        "tables": tables,
        "answer": answer,
        "view": study_view(answer),
        "claims": claims.verdicts(results),
        "search": searches.chosen(results) if results.choices else [],
        "reading": plan.data.shareable().summary_lines(30) if plan.data.read_report else [],
        "files": files,
        "figures": [
            (name, kind.caption, list(map(embedded, canvas.tiles(plan.folder / png))))
            for name, kind in figures_of(results).items()
            if (png := f"figures/{name}.png") in files
        ],
    }


def _grouped(table: Table) -> tuple[Line, list[list[Line]]]:
    """Return the header, and each line with those beside it, which move with it in a sort."""
    targets = sum(not row.is_summary for row in table.rows)
    header, *lines = lines_of(table.with_methods_in_rows() if targets <= _MOST_COLUMNS else table)
    groups: list[list[Line]] = []
    for line in lines:
        groups += [] if line.is_beside else [[]]
        groups[-1].append(line)
    return header, groups


def _papers(own: list[claims.Verdict]) -> list[tuple[Paper, list[tuple[claims.Verdict, str]]]]:
    """Judge every claim of each paper: by this project's runs, or else by the reference runs."""
    plans = filter(None, map(reference.plan_of, reference.names()))
    shipped = [verdict for plan in plans for verdict in claims.verdicts(Results(plan))]
    judged = {
        (verdict.source, verdict.text): (verdict, whose)
        for verdicts, whose in ((shipped, "by the reference runs"), (own, "by this project's runs"))
        for verdict in verdicts
        if verdict.verdict != claims.NOT_RUN
    }
    found = []
    for key, paper in papers().items():
        verdicts = []
        for name, table in paper.tables.items():
            for claim in table.claims:
                untested = claims.Verdict(claim.text), f"it needs all runs of {table.study}"
                verdicts.append(judged.get((f"{key}/{name}", claim.text), untested))
        found += [(paper, verdicts)] if verdicts else []
    return found
