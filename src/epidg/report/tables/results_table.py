"""A study's tables, laid out like the paper's: a row for each target, a column for each method."""

from epidg import metrics
from epidg.core.wording import join_truncated, join_with_and, sentence_case
from epidg.errors import UserError
from epidg.metrics import TOO_FEW
from epidg.report import scores
from epidg.report.results import Results
from epidg.report.table import Table, baseline_of, mark
from epidg.report.tables import captions, notes
from epidg.report.tables.quoting import add_reference, quote, quote_own
from epidg.report.tables.rows import layout_of, rows_of, summary_of
from epidg.study.keys import MAIN, OwnPublished, TableEntry
from epidg.study.protocols import TableColumn


def make_table(results: Results, name: str = MAIN, metric: str = "", baseline: str = "") -> Table:
    """Make one of a study's tables, with its marks, caption and notes.

    `metric` and `baseline`, if they are given, replace those of the study.
    """
    plan, study = results.plan, results.study
    entry = study.settings.tables.get(name, TableEntry())
    metric = metric or entry.metric or plan.metric
    labels = entry.methods or list(study.by_label)
    columns = [c for label in labels for c in plan.columns if c.spec.label == label]
    if baseline and baseline not in (keys := [column.key for column in columns]):
        raise UserError(f"--baseline: no column '{baseline}'. Choose from: {', '.join(keys)}.")
    corner, layout = layout_of(results, entry)
    rows = rows_of(results, entry, columns, metric)

    details, caveats = [captions.details(results)], captions.caveats(results)
    if corner == "Targets":
        members = "; ".join(f"{row}: {join_truncated(cases, 5)}" for row, cases in layout.items())
        details.append(f"A group is a mean over targets ({members}), and the average is of groups.")
    elif corner == "Source":
        details.append("A source's figure is the mean over the targets of its networks.")
    verdicts = []
    if isinstance(entry.published, OwnPublished):
        if metric == (entry.metric or plan.metric):  # the figures are of the table's own metric
            verdicts = quote_own(entry.published, columns, rows)
            caveats.append(
                f"the figures marked quoted are from {entry.published.source}, not our runs"
            )
            details.append("In brackets, ours minus theirs.")
    elif entry.published and metric in metrics.FROM_ACCURACY:
        details.append(add_reference(results, entry.published, columns, rows))
        quoted, more = quote(results, entry.published, columns, rows)
        caveats, details = [*caveats, *quoted], [*details, more]
    place = baseline_of(columns, baseline or study.settings.baseline)
    key = [mark(rows, columns, place, results.family), _about_undefined(results, metric)]
    if any(row.size.endswith("†") for row in rows):
        key.append(f"† Fewer than {TOO_FEW} samples: too few to judge a method by.")
    return Table(
        entry.title or (study.title if name == MAIN else f"{study.title}: {name}"),
        columns,
        rows,
        captions.caption(results, metric, caveats),
        key=" ".join(filter(None, key)),
        details=" ".join(filter(None, details)),
        notes=verdicts + notes.notes(results, labels),
        warnings=_against_majority(results, columns, metric),
        corner=corner,
        metric=metric,
        baseline=place,
    )


def beside_majority(results: Results, metric: str) -> tuple[str, float | None, dict[str, float]]:
    """Return a metric, the majority class's average by it, and each method's average by it.

    A constant answer can be perfect by some metrics, such as sensitivity. For those, the metric
    that is returned is accuracy.
    """
    if metric in ("calibration_error", "sensitivity", "specificity"):
        metric = "accuracy"
    majority = summary_of(results, metric, scores.of_the_majority(results, metric))
    means = summary_of(results, metric).groupby("column")[0].mean().dropna()
    return metric, scores.cells(majority)["majority"].mean, dict(means)


def _against_majority(results: Results, columns: list[TableColumn], metric: str) -> list[str]:
    """Return a warning that names the methods that do not beat the majority class, if any."""
    metric, majority, means = beside_majority(results, metric)
    learners = [c for c in columns if not c.spec.kind.ignores_inputs and c.key in means]
    beaten = [c.title for c in learners if majority is not None and means[c.key] < majority + 0.05]
    if not beaten:
        return []
    return [
        f"{join_with_and(beaten, 12)} {'do' if len(beaten) > 1 else 'does'} not beat the "
        f"majority class: always answering the sources' commonest class gives "
        f"{majority:.1f}% {metrics.title_of(metric)}."
    ]


def _about_undefined(results: Results, metric: str) -> str:
    """Name the targets on which the metric cannot be computed, and say why."""
    why = {}
    for evaluation, score in results.scored:
        if metrics.value(score, metric) is None and "samples_by_class" in score:
            counts = zip(score["classes"], score["samples_by_class"], strict=True)
            present = [name for name, number in counts if number]
            why[evaluation.target] = (
                f"only '{present[0]}'" if len(present) == 1 else "other classes"
            )
    if not why:
        return ""
    where = join_truncated((f"{target} ({classes})" for target, classes in why.items()), 10)
    title = sentence_case(metrics.title_of(metric))
    return f"{title} is undefined on a target with one class, and in no average: {where}."
