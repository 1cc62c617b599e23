"""A study's tables, laid out like the paper's: a row for each target, a column for each method."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from epidg.core.settings import keyword
from epidg.core.wording import join_truncated
from epidg.evaluation.decathlon import decathlon_score
from epidg.report import significance
from epidg.report.captions import caption, notes
from epidg.report.cost import cost_table
from epidg.report.published import departures
from epidg.report.results import Results
from epidg.report.table import Cell, Row, Table, average
from epidg.runs import reference
from epidg.runs.papers import published_tables
from epidg.runs.plan import Plan
from epidg.runs.protocols import Heading, grouped
from epidg.runs.study_settings import MAIN, TableEntry
from epidg.training import metrics

AVERAGE = "Average"
WORST = "Worst"
VD_SCORE = "VD score"


def table_names(results: Results) -> list[str]:
    return list(dict.fromkeys([MAIN, *results.study.settings.tables]))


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
        elif outcome.failure or outcome.score:  # as for the AUROC of a target with one class
            cell.failed.add(run.seed)
    return cells


def summary_of(results: Results, metric: str) -> dict[str, Cell]:
    """By heading: the main table's average, or the worst target if that is the metric."""
    _, layout = _layout(results.plan, results.study.settings.tables.get(MAIN, TableEntry()))
    combine = partial(metrics.across_domains, metric=metric)
    return {
        key: average([average([cells[case] for case in row]) for row in layout.values()], combine)
        for key, cells in cells_of(results, metric).items()
    }


def make_table(results: Results, name: str = MAIN) -> Table:
    plan, study = results.plan, results.study
    entry = study.settings.tables.get(name, TableEntry())
    if entry.cost:
        return cost_table(results, entry)
    metric, labels = entry.metric or study.settings.metric, entry.methods or list(study.by_label)
    headings = [h for label in labels for h in plan.headings if h.spec.label == label]
    corner, layout = _layout(plan, entry)
    rows = rows_of(results, entry, headings, metric)
    mean = next(row for row in rows if row.is_summary)

    text = caption(results, metric)
    if entry.groups and corner == "Targets":
        members = (f"{row}: {join_truncated(cases, 5)}" for row, cases in layout.items())
        text += f" A row is a mean over targets ({'; '.join(members)}), and the average is of rows."
    elif corner == "Source":
        text += " A row is the mean over the targets of the networks trained on that source."
    baseline = significance.baseline_of(headings, study.settings.baseline)
    text = f"{text} {significance.mark(rows, headings, baseline, mean)}".strip()
    if entry.published and metric in metrics.FROM_ACCURACY:
        text += _add_reference(results, entry.published, headings, rows, metric)
        text += " " + _quote(results, entry.published, headings, rows)
    title = entry.title or (study.title if name == MAIN else f"{study.title}: {name}")
    return Table(
        title, headings, rows, text, notes(results, labels), corner, measure=metrics.TITLES[metric]
    )


def rows_of(results: Results, entry: TableEntry, headings: list[Heading], metric: str) -> list[Row]:
    """A row for each target or group of targets, then the average and any further summary."""
    plan, cells = results.plan, cells_of(results, metric)
    _, layout = _layout(plan, entry)
    targets = list(layout)
    by_heading = [
        [average([cells[heading.key][case] for case in cases]) for cases in layout.values()]
        for heading in headings
    ]

    rows = [Row(target, [spec[i] for spec in by_heading]) for i, target in enumerate(targets)]
    rows.append(Row(AVERAGE, list(map(average, by_heading)), True, _covered(plan)))
    if metric == "worst_domain":
        rows.append(Row(WORST, [average(spec, min) for spec in by_heading], is_summary=True))
    rows = [replace(row, lower_is_better=metrics.lower_is_better(metric)) for row in rows]
    if results.study.source == "decathlon" and metric in metrics.FROM_ACCURACY:

        def score(accuracies: list[float]) -> float:
            return decathlon_score(dict(zip(targets, accuracies, strict=True)))

        scores = [replace(average(spec, score), decimals=0) for spec in by_heading]
        rows.append(Row(VD_SCORE, scores, is_summary=True))
    return rows


def _case(plan: Plan, sources: tuple[str, ...], target: str) -> str:
    return f"{sources[0]} → {target}" if plan.by_source else target


def _layout(plan: Plan, entry: TableEntry) -> tuple[str, dict[str, list[str]]]:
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


def _covered(plan: Plan) -> str:
    if plan.study.settings.protocol != "single_source" or not plan.unscored_domains:
        return ""
    scored = list(dict.fromkeys(target for targets in plan.splits.values() for target in targets))
    total = len(scored) + len(plan.unscored_domains)
    return f"{len(scored)} of {total} targets" if scored[3:] else f"{', '.join(scored)} only"


def reference_cells(name: str, metric: str = "accuracy") -> tuple[Results, dict[str, Row]] | None:
    """The reference runs of a published table, and their rows by label, with all columns."""
    if not (plan := reference.plan_of(published_tables()[name][1].study)):
        return None
    results = Results(plan)
    return results, {
        row.label: row for row in rows_of(results, TableEntry(), plan.headings, metric)
    }


def _add_reference(
    results: Results, name: str, headings: list[Heading], rows: list[Row], metric: str
) -> str:
    """Put the reference runs into the cells, and return what the caption must say of them."""
    if not (found := reference_cells(name, metric)):
        return ""
    ours, our_rows = found
    places = {keyword(heading.key): place for place, heading in enumerate(ours.plan.headings)}
    same_targets = {row.name for row in rows if not row.is_summary} == {
        row.name for row in our_rows.values() if not row.is_summary
    }
    for row in rows:
        if row.label not in our_rows or (row.is_summary and not same_targets):
            continue
        for heading, cell in zip(headings, row.cells, strict=True):
            if (key := keyword(heading.key)) in places:
                other = our_rows[row.label].cells[places[key]]
                cell.reference = other if other.n else None
    if not any(row.has_reference for row in rows):
        return ""
    return (
        f" Rows marked reference are the full-size runs of {ours.plan.name} that come with "
        "epidg, not this project's."
    )


def _quote(results: Results, name: str, headings: list[Heading], rows: list[Row]) -> str:
    """Put the published figures into the cells, and return what the caption must say of them."""
    paper, published = published_tables()[name]
    all_targets = {row.name for row in rows if not row.is_summary} >= set(published.targets)
    # A mean over fewer targets than the paper's is no match for its figure.
    all_targets &= not _covered(results.plan)
    means = results.plan.by_source and bool(_covered(results.plan))
    departing: dict[str, list[str]] = {}
    for place, heading in enumerate(headings):
        key = keyword(heading.key)
        if key not in published.columns:
            continue
        quoted = dict(zip([*published.targets, AVERAGE], published.columns[key], strict=True))
        quoted[VD_SCORE] = published.scores.get(key)
        departing[heading.spec.title] = departures(results.plan, heading.spec, published)
        for row in rows:
            if all_targets or not (row.is_summary or means):
                row.cells[place].quoted = quoted.get(row.name)
                row.cells[place].comparable = not departing[heading.spec.title]

    text = f"Rows marked quoted are from {published.cited(paper)}, not our runs"
    odd = [title for title, found in departing.items() if found]
    text += "; in brackets, ours minus theirs." if len(odd) < len(departing) else "."
    if odd:
        which = "" if len(odd) == len(departing) else f" for {join_truncated(odd, 12)}"
        reasons = "; ".join(dict.fromkeys(reason for title in odd for reason in departing[title]))
        text += f" This is not the paper's protocol{which} ({reasons}), so no difference is given."
    return f"{text} {published.note}".strip()
