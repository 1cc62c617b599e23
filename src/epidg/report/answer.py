"""What a study's main table comes to, in a few sentences and a plot of differences."""

from dataclasses import dataclass

from epidg.core.wording import join_truncated, plural
from epidg.report import significance
from epidg.report.claims import Comparison
from epidg.report.results import Results
from epidg.report.rows import WORST, majority_average, summary_of
from epidg.report.table import TOO_FEW, Cell, Row, Table
from epidg.report.tables import judged_by
from epidg.runs.study_settings import MAIN, TableEntry
from epidg.training import metrics


@dataclass(frozen=True)
class Difference:
    """A method's from the baseline. The places are in percent of the plot's width."""

    title: str
    text: str
    verdict: str  # better, worse or nothing
    at: float
    low: float
    high: float


def summary_row(table: Table) -> Row:
    """The one that the study's metric is judged by."""
    worst = [row for row in table.rows if row.name == WORST and row.is_summary]
    return worst[0] if table.by_worst else table.average


def best_of(table: Table) -> int | None:
    """The place of the best mean. Of equal ones, the majority class's or else the first."""
    row = summary_row(table)
    sign = -1 if row.lower_is_better else 1
    merits = {
        place: (round(sign * cell.mean, 1), table.headings[place].spec.method == "majority")
        for place, cell in enumerate(row.cells)
        if cell.mean is not None and cell.rival
    }
    return max(merits, key=merits.__getitem__, default=None)


def sentences(results: Results, table: Table) -> list[str]:
    if (place := best_of(table)) is None:
        return []
    row, title = summary_row(table), table.headings[place].title
    if results.study.settings.protocol == "deploy":
        return [
            f"{title} is trained on all domains, and has {row.cells[place]}% {table.measure} on "
            "their validation parts. That says nothing of a new domain."
        ]
    where = "on its worst unseen domain" if table.by_worst else "on unseen domains"
    first = f"{title} has the best {table.measure} {where}, {row.cells[place]}%"
    found = [
        f"{first}." if results.complete else f"{first}, so far: some runs have not finished.",
        _against_baseline(table, row, place),
        _worst(results, table, place),
    ]
    return [sentence for sentence in found if sentence]


def against_simple_models(results: Results, table: Table) -> list[str]:
    """How each method stands against the majority class, and against logistic regression."""
    settings = results.study.settings
    metric = judged_by((entry := settings.tables.get(MAIN, TableEntry())).metric or settings.metric)
    cells = summary_of(results, metric)
    simple = {"the majority class": majority_average(results, entry, metric)}
    methods = [h for h in table.headings if h.spec.method != "majority" and not h.oracle]
    for heading in methods:
        if heading.spec.method == "logistic":
            simple.setdefault("logistic regression", cells[heading.key])
    found = []
    for name, other in simple.items():
        rivals = {h.title: cells[h.key] for h in methods if cells[h.key] is not other}
        gaps = [
            (title, cell.mean - other.mean)
            for title, cell in rivals.items()
            if cell.mean is not None and other.mean is not None
        ]
        if gaps:
            listed = (f"{title} {gap:+z.1f}" for title, gap in sorted(gaps, key=lambda g: -g[1]))
            found.append(
                f"Against {name} ({other.mean:.1f}% {metrics.TITLES[metric]}), in points: "
                f"{join_truncated(listed, 10)}."
            )
    return found


def differences(table: Table) -> tuple[list[Difference], float]:
    """With the place of zero."""
    row = summary_row(table)
    compared = {
        place: _compared(cell, row.cells[table.baseline])
        for place, cell in enumerate(row.cells)
        if place != table.baseline
    }
    spans = {
        place: (comparison.mean, *(comparison.interval or (comparison.mean, comparison.mean)))
        for place, comparison in compared.items()
        if comparison.mean is not None
    }
    ends = [0, *(end for span in spans.values() for end in span)]
    start, width = min(ends), max(ends) - min(ends) or 1

    def at(points: float) -> float:
        return round(3 + 94 * (points - start) / width, 1)

    found = []
    for place in sorted(spans, key=lambda place: spans[place][0], reverse=not row.lower_is_better):
        is_better = (spans[place][0] > 0) != row.lower_is_better
        verdict = ("better" if is_better else "worse") if row.cells[place].mark else ""
        text = str(compared[place]).partition(", n = ")[0].removesuffix(" no interval")
        found.append(Difference(table.headings[place].title, text, verdict, *map(at, spans[place])))
    return found, at(0)


def _compared(cell: Cell, baseline: Cell) -> Comparison:
    return Comparison("", significance.paired(cell, baseline))


def _against_baseline(table: Table, row: Row, place: int) -> str:
    name, cell = table.headings[table.baseline].title, row.cells[place]
    if len(row.cells) == 1:
        return ""
    if place == table.baseline:
        return "It is the baseline, so no other method improves on it."
    comparison = _compared(cell, row.cells[table.baseline])
    if comparison.mean is None:
        return f"The baseline, {name}, has no result yet."
    lead = f"That is {abs(comparison.mean):.1f} points better than the baseline, {name}"
    if len(comparison.differences) < 2:
        return f"{lead}, but one seed cannot separate two methods."
    seeds = plural(len(comparison.differences), "seed")
    if cell.mark:
        return f"{lead}, which is more than the noise of {seeds}. Other domains may rank otherwise."
    return f"{lead}, but {seeds} do not separate the two."


def _worst(results: Results, table: Table, place: int) -> str:
    targets = [row for row in table.rows if not row.is_summary and row.cells[place].n]
    if len(targets) < 2:
        return ""
    sign = -1 if targets[0].lower_is_better else 1
    worst = min(targets, key=lambda row: sign * (row.cells[place].mean or 0))
    sizes = [score["samples"] for e, score in results.scored if e.target == worst.name]
    few = f", on only {plural(sizes[0], 'sample')}" if sizes and sizes[0] < TOO_FEW else ""
    kind = "source" if table.corner == "Source" else "domain"
    return f"Its worst {kind} is {worst.label}, with {worst.cells[place].mean:.1f}%{few}."
