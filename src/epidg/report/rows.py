"""A table's rows: one for each target or group of targets, and then the summaries."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from epidg.evaluation.decathlon import decathlon_score
from epidg.report import pooling
from epidg.report.results import Results
from epidg.report.table import Cell, Row, average
from epidg.runs.plan import Plan
from epidg.runs.protocols import Heading, grouped
from epidg.runs.study_settings import MAIN, TableEntry
from epidg.training import metrics

AVERAGE = "Average"
WORST = "Worst"
POOLED = "Pooled"
WEIGHTED = "Weighted by samples"
VD_SCORE = "VD score"


def cells_of(results: Results, metric: str = "") -> dict[str, dict[str, Cell]]:
    """By heading, then by target, or by "source → target" if there are several single sources."""
    cells: dict[str, dict[str, Cell]] = defaultdict(lambda: defaultdict(Cell))
    for heading, outcome in results.shown:
        run, target = outcome.evaluation.run, outcome.evaluation.target
        cell = cells[heading.key][_case(results.plan, run.sources, target)]
        cell.planned, cell.rival = cell.planned + 1, not heading.oracle
        value = outcome.score and metrics.value(
            outcome.score, metric or results.study.settings.metric
        )
        if isinstance(value, float):
            cell.by_seed[run.seed] = value
        elif outcome.score:  # as for the AUROC of a target with one class
            cell.undefined.add(run.seed)
        elif outcome.failure:
            cell.failed.add(run.seed)
    return cells


def summary_of(results: Results, metric: str, entry: TableEntry | None = None) -> dict[str, Cell]:
    """By heading: the main table's average, or the worst target if that is the metric."""
    _, layout = layout_of(
        results.plan, entry or results.study.settings.tables.get(MAIN, TableEntry())
    )
    combine = partial(metrics.across_domains, metric=metric)
    return {
        key: average([average([cells[case] for case in row]) for row in layout.values()], combine)
        for key, cells in cells_of(results, metric).items()
    }


def majority_average(results: Results, entry: TableEntry, metric: str) -> Cell:
    """What the table's average would be for always answering the sources' commonest class."""
    cells: dict[str, Cell] = defaultdict(Cell)
    for evaluation, score in [] if results.study.is_transfer else results.scored:
        cell = cells[_case(results.plan, evaluation.run.sources, evaluation.target)]
        if evaluation.run.seed not in {*cell.by_seed, *cell.undefined}:
            value = pooling.of_majority(results, evaluation, score, metric)
            if value is None:
                cell.undefined.add(evaluation.run.seed)
            else:
                cell.by_seed[evaluation.run.seed] = value
    rows = [
        average([cells[case] for case in row]) for row in layout_of(results.plan, entry)[1].values()
    ]
    return average(rows, partial(metrics.across_domains, metric=metric))


def rows_of(results: Results, entry: TableEntry, headings: list[Heading], metric: str) -> list[Row]:
    """A row for each target or group of targets, then the average and any further summary."""
    plan, cells = results.plan, cells_of(results, metric)
    _, layout = layout_of(plan, entry)
    targets = list(layout)
    by_heading = [
        [average([cells[heading.key][case] for case in cases]) for cases in layout.values()]
        for heading in headings
    ]

    rows = [Row(target, [column[i] for column in by_heading]) for i, target in enumerate(targets)]
    defined = sum(not all(cell.undefined for cell in row.cells) for row in rows)
    covers = f"{defined} of {len(rows)} targets" if defined < len(rows) else covered(plan)
    with_sizes = entry.sizes or plan.study.settings.protocol == "k_fold"
    if with_sizes:
        samples = {_case(plan, e.run.sources, e.target): s["samples"] for e, s in results.scored}
        sizes = [sum(samples.get(case, 0) for case in cases) for cases in layout.values()]
        rows = [replace(row, samples=size) for row, size in zip(rows, sizes, strict=True)]
    rows.append(Row(AVERAGE, list(map(average, by_heading)), True, covers))
    if with_sizes:
        scores = [score for _, score in results.scored]
        is_exact = metric in metrics.FROM_ACCURACY or pooling.is_exact(metric, scores)
        together = [pooling.pooled(results, heading, metric) for heading in headings]
        rows.append(Row(POOLED if is_exact else WEIGHTED, together, True, samples=sum(sizes)))
    if with_sizes or metric == "worst_domain":
        worst = max if metrics.lower_is_better(metric) else min
        rows.append(Row(WORST, [average(column, worst) for column in by_heading], is_summary=True))
    rows = [replace(row, lower_is_better=metrics.lower_is_better(metric)) for row in rows]
    if results.study.source == "decathlon" and metric in metrics.FROM_ACCURACY:

        def score(accuracies: list[float]) -> float:
            return decathlon_score(dict(zip(targets, accuracies, strict=True)))

        totals = [replace(average(column, score), decimals=0) for column in by_heading]
        rows.append(Row(VD_SCORE, totals, is_summary=True))
    return rows


def _case(plan: Plan, sources: tuple[str, ...], target: str) -> str:
    return f"{sources[0]} → {target}" if plan.by_source else target


def layout_of(plan: Plan, entry: TableEntry) -> tuple[str, dict[str, list[str]]]:
    """What the rows are, and the cases that each of them averages."""
    splits = plan.splits.items()

    def cases(wanted: list[str]) -> list[str]:
        return [_case(plan, s, t) for t in wanted for s, targets in splits if t in targets]

    groups = {row: cases(grouped(plan.domains, names)) for row, names in entry.groups.items()}
    if groups := {row: members for row, members in groups.items() if members}:
        return "Targets", groups
    if not plan.by_source:
        corner = "Validated on" if plan.study.settings.protocol == "deploy" else "Target"
        return corner, {case: [case] for case in cases(plan.domains)}
    by_source = {s[0]: [_case(plan, s, t) for t in targets] for s, targets in splits}
    if entry.pairs:
        return "Source → target", {case: [case] for row in by_source.values() for case in row}
    return "Source", by_source


def covered(plan: Plan) -> str:
    if plan.study.settings.protocol != "single_source" or not plan.unscored_domains:
        return ""
    scored = list(dict.fromkeys(target for targets in plan.splits.values() for target in targets))
    total = len(scored) + len(plan.unscored_domains)
    return f"{len(scored)} of {total} targets" if scored[3:] else f"{', '.join(scored)} only"
