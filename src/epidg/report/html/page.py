"""Write the report's pages, which need no network. `report.html` is the one file to send."""

from collections.abc import Callable
from typing import TypeVar

from epidg import metrics
from epidg.core.files import Json, write_text
from epidg.project import PAGE, PAGE_TO_SEND, PAPER_PAGE
from epidg.report import claims, searches, stamps
from epidg.report.answer import Answer
from epidg.report.contents import all_tables
from epidg.report.figures import canvas, figures_of
from epidg.report.html import datasets, papers
from epidg.report.html.rendering import embedded, render, with_formulas
from epidg.report.html.study_view import study_view
from epidg.report.overview import Overview
from epidg.report.papers import pages, reduced, scoreboard
from epidg.report.papers.runs import AllRuns
from epidg.report.results import Results
from epidg.report.table import Table
from epidg.report.tables.captions import describe
from epidg.report.tables.formats import Line, lines_of

T = TypeVar("T")

_MOST_COLUMNS = 8  # With more targets than this, the targets are the rows.


def write(studies: list[Overview]) -> None:
    """Write the report: the index, a page for each paper and dataset, and the file to send."""
    started = {s.name: r for s in studies if (r := s.results) and (r.scored or r.failures)}
    summaries = datasets.summarise([results for results in started.values() if results.scored])
    for summary in summaries:
        write_text(PAGE.parent / summary.page, render("dataset.html", dataset=summary))

    sections = {s.name: _section(s, started[s.name]) for s in studies if s.name in started}
    all_runs = AllRuns(list(started.values()))
    paper_pages = pages.paper_pages(all_runs)
    content = {
        "papers": paper_pages,
        "paper_claims": papers.claims_by_paper(all_runs),
        "reduced_tests": {p.key: reduced.reduced_tests(p.paper, all_runs) for p in paper_pages},
        "paper_figures": papers.figures_by_section(paper_pages),
        "page_of_paper": PAPER_PAGE.format,
        "tally": pages.tally,
        "rule": scoreboard.RULE,
        "about_claims": claims.EXPLANATION,
    }
    for page in paper_pages:
        text = render("paper.html", page=page, local=True, **content)
        write_text(PAGE.parent / PAPER_PAGE.format(page.key), text)

    # A paper's page already says what its studies lack, and how to run them.
    on_papers_pages = {name for page in paper_pages for name in page.paper.recipes}
    not_started = [
        study
        for study in studies
        if study.name not in started
        and not (study.name in on_papers_pages and study.state == "left out")
    ]
    content |= {
        "studies": _by_origin(list(sections.values()), lambda section: section["overview"]),
        "not_started": _by_origin(not_started, lambda study: study),
        "datasets": summaries,
        "side_by_side": {
            name: _summary_row(section["tables"]["table"], started[name])
            for name, section in sections.items()
        },
        "about_searches": searches.EXPLANATION,
        "grouped": _grouped,
        "stamp": stamps.of_page(studies),
    }
    titles = [title for results in started.values() for title in results.titles]
    for path in (PAGE_TO_SEND, PAGE):
        text = render("index.html", local=path == PAGE, **content)
        write_text(path, with_formulas(text, titles))


def _by_origin(items: list[T], study_of: Callable[[T], Overview]) -> dict[str, list[T]]:
    """Group items by whether their study is the user's `own`, `stock` or a `demonstration`."""
    groups: dict[str, list[T]] = {"own": [], "stock": [], "demonstration": []}
    for item in items:
        groups[study_of(item).origin].append(item)
    return groups


def _summary_row(table: Table, results: Results) -> Json:
    """Sum a study's main table up in one row, to stand beside other studies of the same data."""
    average, images = table.average, results.plan.data.kind == "images"
    finished = [
        (column.title, cell)
        for column, cell in zip(table.columns, average.cells, strict=True)
        if cell.n and cell.complete and cell.eligible_for_best
    ]
    choose = min if average.lower_is_better else max
    trains_network = any(spec.trains_network for spec in results.study.specs)
    return {
        "network": describe(results.study.network, images) if trains_network else "",
        "metric": metrics.title_of(table.metric),
        "targets": sum(not row.is_summary for row in table.rows),
        "baseline": (table.columns[table.baseline].title, average.cells[table.baseline]),
        "best": choose(finished, key=lambda pair: pair[1].mean or 0, default=None),
        "state": "" if results.complete else "failed" if results.failures else "unfinished",
    }


def _section(study: Overview, results: Results) -> Json:
    """Gather all that `study.html` shows of one study."""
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
    """Return a table's header, and its lines in groups that stay together when it is sorted.

    A group is a line of ours, with the reference and quoted figures below it.
    """
    targets = sum(not row.is_summary for row in table.rows)
    header, *lines = lines_of(table.with_methods_in_rows() if targets <= _MOST_COLUMNS else table)
    groups: list[list[Line]] = []
    for line in lines:
        if not line.is_beside:
            groups.append([])
        groups[-1].append(line)
    return header, groups
