"""A study's tables, laid out like the paper's: a row for each target, a column for each method."""

from epidg.core.errors import UserError
from epidg.core.wording import join_truncated
from epidg.report import captions, significance
from epidg.report.cost import cost_table
from epidg.report.quoting import add_reference, quote
from epidg.report.results import Results
from epidg.report.rows import layout_of, majority_average, rows_of, summary_of
from epidg.report.table import TOO_FEW, Table
from epidg.runs.protocols import Heading
from epidg.runs.study_settings import MAIN, TableEntry
from epidg.training import metrics


def table_names(results: Results) -> list[str]:
    return list(dict.fromkeys([MAIN, *results.study.settings.tables]))


def make_table(results: Results, name: str = MAIN, metric: str = "", baseline: str = "") -> Table:
    """`metric` and `baseline` take the place of the study's."""
    plan, study = results.plan, results.study
    entry = study.settings.tables.get(name, TableEntry())
    if entry.cost:
        return cost_table(results, entry)
    metric = metric or entry.metric or study.settings.metric
    labels = entry.methods or list(study.by_label)
    headings = [h for label in labels for h in plan.headings if h.spec.label == label]
    if baseline and baseline not in (keys := [heading.key for heading in headings]):
        raise UserError(f"--baseline: no column '{baseline}'. Choose from: {', '.join(keys)}.")
    corner, layout = layout_of(plan, entry)
    rows = rows_of(results, entry, headings, metric)
    mean = next(row for row in rows if row.is_summary)

    details, caveats = [captions.details(results)], captions.caveats(results)
    if entry.groups and corner == "Targets":
        members = "; ".join(f"{row}: {join_truncated(cases, 5)}" for row, cases in layout.items())
        details.append(f"A row is a mean over targets ({members}), and the average is of rows.")
    elif corner == "Source":
        details.append("A row is the mean over the targets of the networks trained on that source.")
    place = significance.baseline_of(headings, baseline or study.settings.baseline)
    details.append(significance.mark(rows, headings, place, mean))
    if entry.published and metric in metrics.FROM_ACCURACY:
        details.append(add_reference(results, entry.published, headings, rows, metric))
        quoted, more = quote(results, entry.published, headings, rows)
        caveats, details = [*caveats, *quoted], [*details, more]
    footnotes = _about_undefined(results, metric)
    if any(row.size.endswith("†") for row in rows):
        footnotes.append(f"† Fewer than {TOO_FEW} samples: too few to judge a method by.")
    return Table(
        entry.title or (study.title if name == MAIN else f"{study.title}: {name}"),
        headings,
        rows,
        captions.caption(results, metric, caveats),
        footnotes + captions.notes(results, labels),
        corner,
        measure=metrics.TITLES[metric],
        details=" ".join(filter(None, details)),
        warnings=_against_majority(results, entry, headings, metric) + captions.warnings(results),
        footnotes=footnotes,
        by_worst=metric == "worst_domain",
        baseline=place,
    )


def judged_by(metric: str) -> str:
    """A constant answer can be perfect by some metrics. Against it, those yield to accuracy."""
    return "accuracy" if metric in ("calibration_error", "sensitivity", "specificity") else metric


def _against_majority(
    results: Results, entry: TableEntry, headings: list[Heading], metric: str
) -> list[str]:
    metric = judged_by(metric)
    if (majority := majority_average(results, entry, metric).mean) is None:
        return []
    ours = summary_of(results, metric, entry)
    means = {h.title: ours[h.key].mean for h in headings if h.spec.method != "majority"}
    beaten = [title for title, mean in means.items() if mean is not None and mean < majority + 0.05]
    if not beaten:
        return []
    return [
        f"{join_truncated(beaten, 12)} {'do' if beaten[1:] else 'does'} not beat the "
        f"majority class: always answering the sources' commonest class gives "
        f"{majority:.1f}% {metrics.TITLES[metric]}."
    ]


def _about_undefined(results: Results, metric: str) -> list[str]:
    why = {}
    for evaluation, score in results.scored:
        if metrics.value(score, metric) is None and "samples_by_class" in score:
            counts = zip(score["classes"], score["samples_by_class"], strict=True)
            found = [name for name, number in counts if number]
            why[evaluation.target] = f"only '{found[0]}'" if len(found) == 1 else "other classes"
    if not why:
        return []
    where = join_truncated((f"{target} ({classes})" for target, classes in why.items()), 10)
    title = metrics.sentence_case(metrics.TITLES[metric])
    return [f"{title} is undefined on a target with one class, and in no average: {where}."]
