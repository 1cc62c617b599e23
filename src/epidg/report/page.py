"""`results/index.html`: every study on one page, which needs no other file and no network."""

import base64
from pathlib import Path
from typing import Any

from epidg import __version__
from epidg.core.files import Json, fingerprint, write_text
from epidg.core.project import PAGE
from epidg.report import claims, datasets, outputs, scoreboard, searches
from epidg.report.overview import Overview
from epidg.report.tables import make_table, table_names
from epidg.runs import reference
from epidg.runs.papers import Paper, papers


def stamp(studies: list[Overview]) -> str:
    shown = [
        [s.name, s.state, s.reason, s.results and [s.results.stamp, outputs.is_current(s.results)]]
        for s in studies
    ]
    return fingerprint([__version__, reference.stamp(), shown])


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
    ordered = sorted(studies, key=lambda study: study.name not in pages)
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
        entry["claims"] = claims.verdicts(results)
        # Figures drawn for other settings would contradict the table.
        for name in outputs.figure_names(results.plan) if outputs.is_current(results) else ():
            png = (results.plan.folder / f"figures/{name}.png").read_bytes()
            entry["figures"].append((name, outputs.FIGURES[name], embedded(png)))
    return entry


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
    write_text(path, environment.get_template(template).render(version=__version__, **values))
