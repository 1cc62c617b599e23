"""A table's rows: one for each target or group of targets, and then the summaries."""

from dataclasses import replace

import pandas as pd

from epidg import metrics
from epidg.evaluation.decathlon import decathlon_score
from epidg.plan.plan import Plan
from epidg.report import scores
from epidg.report.results import Results
from epidg.report.table import AVERAGE, Cell, Row
from epidg.study.keys import MAIN, TableEntry
from epidg.study.protocols import TableColumn, grouped

WORST = "Worst"
VD_SCORE = "VD score"


def main_entry(results: Results) -> TableEntry:
    """Return the study's settings for its main table, or the defaults."""
    return results.study.settings.tables.get(MAIN, TableEntry())


def layout_of(results: Results, entry: TableEntry) -> tuple[str, dict[str, list[str]]]:
    """Return the heading of a table's first column, and for each row the cases that it averages.

    A case is the name of a target, or `source → target` if each source is trained on alone.
    """
    plan, splits = results.plan, results.plan.splits.items()

    def cases(wanted: list[str]) -> list[str]:
        """Return these targets' names, as `source → target` if each source is trained on alone."""
        return [results.case(s, t) for t in wanted for s, targets in splits if t in targets]

    groups = {row: cases(grouped(plan.domains, names)) for row, names in entry.groups.items()}
    if groups := {row: members for row, members in groups.items() if members}:
        return "Targets", groups
    if not plan.by_source:
        corner = "Target" if plan.protocol.has_target else "Validated on"
        return corner, {case: [case] for case in cases(plan.domains)}
    by_source = {s[0]: [results.case(s, t) for t in targets] for s, targets in splits}
    if entry.pairs:
        return "Source → target", {case: [case] for row in by_source.values() for case in row}
    return "Source", by_source


def by_row(results: Results, estimates: pd.DataFrame, entry: TableEntry) -> pd.DataFrame:
    """Average the estimates of each method and seed over the cases of each row of a table."""
    pairs = [(row, case) for row, cases in layout_of(results, entry)[1].items() for case in cases]
    return scores.combined(pd.DataFrame(pairs, columns=["row", "case"]).merge(estimates), "row")


def summary_of(
    results: Results, metric: str, estimates: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return each method's overall estimate for each seed, by which methods are ranked.

    It is the main table's average, or its worst row if the metric is `worst_domain`.
    """
    estimates = scores.estimates(results, metric) if estimates is None else estimates
    return scores.across_domains(by_row(results, estimates, main_entry(results)), metric)


def rows_of(
    results: Results, entry: TableEntry, columns: list[TableColumn], metric: str
) -> list[Row]:
    """Make a table's rows: the targets, their average, and any further summary."""
    frame = by_row(results, scores.estimates(results, metric), entry)
    with_sizes = entry.sizes or results.study.protocol.shows_sizes
    lower = metrics.lower_is_better(metric)

    def row_of(name: str, cells: list[Cell], is_summary: bool, sized: bool) -> Row:
        """Make a row of these cells. If it is `sized`, it shows its number of samples."""
        samples = max(cell.samples for cell in cells) if sized else 0
        return Row(name, cells, is_summary, lower_is_better=lower, samples=samples)

    def summary(name: str, estimates: pd.DataFrame, sized: bool = False) -> Row:
        """Make a summary row from an estimate for each method and seed."""
        by_column = scores.cells(estimates)
        return row_of(name, [by_column[column.key] for column in columns], True, sized)

    cells = scores.cells(frame, ["row", "column"])
    rows = [
        row_of(name, [cells[name, column.key] for column in columns], False, with_sizes)
        for name in frame.row.unique()
    ]
    defined = frame.row[~frame.undefined].nunique()
    covers = f"{defined} of {len(rows)} targets" if defined < len(rows) else covered(results.plan)
    rows.append(replace(summary(AVERAGE, scores.combined(frame)), covers=covers))
    if with_sizes:
        together, is_exact = scores.pooled(results, metric)
        rows.append(summary("Pooled" if is_exact else "Weighted by samples", together, True))
    if with_sizes or metric == "worst_domain":
        rows.append(summary(WORST, scores.combined(frame, how="max" if lower else "min")))
    if results.study.source == "decathlon" and metric in metrics.FROM_ACCURACY:
        rows.append(summary(VD_SCORE, _decathlon(frame)))
        for cell in rows[-1].cells:
            cell.decimals = 0
    return rows


def _decathlon(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the Visual Decathlon score, which is a sum of points over the targets."""

    def parts(accuracies: "pd.Series[float]") -> "pd.Series[float]":
        """Return each target's points times the number of targets, so their mean is the sum."""
        pairs = zip(frame.row, accuracies, strict=True)
        points = pd.Series([decathlon_score({row: value}) for row, value in pairs], frame.index)
        return points.where(accuracies.notna()) * frame.row.nunique()

    return scores.combined(scores.mapped(frame, lambda values: values.apply(parts)))


def covered(plan: Plan) -> str:
    """Return words like `4 of 15 targets`, if a single-source study scores only some targets.

    Up to three are named instead, like `svhn, usps only`. For any other study, return "".
    """
    if not plan.protocol.one_source_at_a_time or not plan.unscored_domains:
        return ""
    scored = list(dict.fromkeys(target for targets in plan.splits.values() for target in targets))
    total = len(scored) + len(plan.unscored_domains)
    return f"{len(scored)} of {total} targets" if len(scored) > 3 else f"{', '.join(scored)} only"
