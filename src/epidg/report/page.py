"""`results/index.html`: every study on one page, which needs no other file and no network."""

import base64
from pathlib import Path
from typing import Any

from epidg import __version__
from epidg.core.files import Json, fingerprint, write_text
from epidg.core.project import PAGE
from epidg.report import answer, claims, datasets, outputs, scoreboard, searches
from epidg.report.lines import Line, lines_of
from epidg.report.overview import Overview
from epidg.report.results import LAYOUT
from epidg.report.table import Table, for_papers
from epidg.report.tables import make_table, table_names
from epidg.runs import reference
from epidg.runs.papers import Paper, papers

_MOST_COLUMNS = 8  # of targets. More go down the page.


def stamp(studies: list[Overview]) -> str:
    shown = [
        [s.name, s.state, s.reason, s.results and [s.results.stamp, outputs.is_current(s.results)]]
        for s in studies
    ]
    return fingerprint([__version__, LAYOUT, reference.stamp(), shown])


def is_current(studies: list[Overview]) -> bool:
    if not PAGE.exists():
        return False
    with PAGE.open(encoding="utf-8", errors="replace") as page:
        return stamp(studies) in page.read(1000)


def write(studies: list[Overview]) -> None:
    started = [study.results for study in studies if study.results and study.results.scored]
    summaries = datasets.summarise(started)
    for summary in summaries:
        grid = datasets.sample_grid(summary)
        samples = [(domain, [embedded(png) for png in row]) for domain, row in grid]
        _render("dataset.html", PAGE.parent / summary.page, dataset=summary, samples=samples)
    pages = {name: summary.page for summary in summaries for name in summary.studies}
    ordered = sorted(studies, key=lambda s: not (s.results and s.results.plan.data.account))
    entries = [_entry(study) | {"data_page": pages.get(study.name)} for study in ordered]
    content = {"studies": entries, "datasets": summaries, "papers": _papers(entries)}
    texts = {"explanation": claims.EXPLANATION, "about_searches": searches.EXPLANATION}
    board = {"scoreboard": scoreboard.lines(), "header": scoreboard.HEADER, "rule": scoreboard.RULE}
    _render("index.html", PAGE, **content, **texts, **board, stamp=stamp(studies))


def embedded(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _entry(study: Overview) -> Json:
    results = study.results
    entry: Json = {
        "overview": study,
        "runs": study.counts(),
        "tables": [],
        "figures": [],
        "claims": [],
        "search": results.choices and searches.chosen(results) if results else [],
    }
    if results and (results.scored or results.failures):
        entry["tables"] = [
            (outputs.table_stem(n), make_table(results, n)) for n in table_names(results)
        ]
        main = entry["tables"][0][1]
        entry["answer"] = answer.sentences(results, main)
        entry["standing"] = answer.against_simple_models(results, main)
        entry["differences"], entry["zero"] = answer.differences(main)
        entry["account"] = results.plan.data.told(30) if results.plan.data.account else []
        entry["claims"] = claims.verdicts(results)
        # Figures drawn for other settings would contradict the table.
        for name in outputs.figure_names(results.plan) if outputs.is_current(results) else ():
            png = (results.plan.folder / f"figures/{name}.png").read_bytes()
            entry["figures"].append((name, outputs.FIGURES[name], embedded(png)))
    return entry


def _grouped(table: Table) -> tuple[Line, list[list[Line]]]:
    """The header, and each line with those beside it, which move with it in a sort."""
    targets = sum(not row.is_summary for row in table.rows)
    header, *lines = lines_of(for_papers(table) if targets <= _MOST_COLUMNS else table)
    groups: list[list[Line]] = []
    for line in lines:
        groups += [] if line.is_beside else [[]]
        groups[-1].append(line)
    return header, groups


def _papers(entries: list[Json]) -> list[tuple[Paper, list[tuple[str, claims.Verdict]]]]:
    """Every claim of each paper with its study, whether or not that has run."""
    judged = {(v.source, v.text): v for entry in entries for v in entry["claims"]}
    return [
        (
            paper,
            [
                (table.study, judged.get((f"{key}/{name}", claim.text), claims.Verdict(claim.text)))
                for name, table in paper.tables.items()
                for claim in table.claims
            ],
        )
        for key, paper in papers().items()
        if any(table.claims for table in paper.tables.values())
    ]


def _render(template: str, path: Path, **values: Any) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("epidg.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["grouped"] = _grouped
    write_text(path, environment.get_template(template).render(version=__version__, **values))
