"""The figures that show how a method fails on each target."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from epidg.core.files import Json
from epidg.evaluation.predictions import positive_place
from epidg.report import listings
from epidg.report.figures.canvas import Canvas, figure
from epidg.report.figures.target_scores import style_of
from epidg.report.results import Results
from epidg.study.protocols import TableColumn

_GUIDE: Json = {"color": "#999999", "linestyle": "--", "zorder": 1}


@figure(
    "How many of the alarms are right, as more of the positive samples are found. The curves are "
    "means over seeds. A star shows the threshold that the model uses, which was set on the "
    "sources. Alarms at random would lie on the dashed line."
)
def precision_recall(results: Results, canvas: Canvas) -> None:
    """Draw each method's precision against its recall, in a panel for each target."""
    for title, by_column in _two_class_scores(results, canvas):
        axes = canvas.panel(title, "Recall (%)", "Precision (%)")
        for column, scores in by_column:
            style = style_of(canvas, column)
            axes.plot(*_mean_curve(scores, "recall", "precision"), markevery=0.1, **style)
            recall, precision = _at_threshold(scores)
            canvas.stars(axes, recall, precision, style["color"], "At the model's threshold")
        score = by_column[0][1][0]
        prevalence = 100 * score["samples_by_class"][positive_place(score)] / score["samples"]
        axes.axhline(prevalence, **_GUIDE)
        axes.set(xlim=(0, 102), ylim=(0, None))


@figure(
    "How often the positive class occurs, against its predicted probability, in bins of equal "
    "size. On the dashed line, the probabilities are right for that domain."
)
def calibration(results: Results, canvas: Canvas) -> None:
    """Draw the observed share of positives against the predicted, in a panel for each target."""
    for title, by_column in _two_class_scores(results, canvas):
        axes = canvas.panel(title, "Predicted (%)", "Observed (%)")
        for column, scores in by_column:
            curve = _mean_curve(scores, "predicted", "observed")
            axes.plot(*curve, markevery=0.1, **style_of(canvas, column))
        limits = 0, max(axes.get_xlim()[1], axes.get_ylim()[1])
        axes.plot(limits, limits, **_GUIDE)
        axes.set(xlim=limits, ylim=limits)


def _two_class_scores(
    results: Results, canvas: Canvas
) -> list[tuple[str, list[tuple[TableColumn, list[Json]]]]]:
    """Collect the data for precision-recall or calibration plots of up to 8 of the largest targets.

    Return each target's panel title, and each method's table column with its scores, one for each
    seed. The majority class is left out, because it gives every sample the same probability.
    """
    columns = {c.key: c for c in results.plan.columns if not c.spec.kind.ignores_inputs}
    has_curves = results.scores.score.map(lambda score: bool(score.get("curves")))
    rows = results.scores[results.scores.column.isin(columns) & has_curves]
    sizes = {case: score["samples"] for case, score in zip(rows.case, rows.score, strict=True)}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)
    panels = []
    for case in canvas.first(largest, 8, "targets, the largest,"):
        of_case = rows[rows.case == case]
        by_key = of_case.groupby("column", sort=False).score
        by_column = [(columns[str(key)], list(scores)) for key, scores in by_key]
        panels.append((f"{case}: class '{of_case.score.iloc[0]['positive']}'", by_column))
    return panels


def _mean_curve(scores: list[Json], x: str, y: str) -> np.ndarray:
    """Return the mean over the seeds of a curve, such as precision against recall.

    `x` and `y` name the coordinates in each score's `curves`. The result has a row for each.
    """
    curves = [score["curves"] for score in scores]
    lines = [np.array([curve[x].split(), curve[y].split()], float) for curve in curves]
    # Data that is drawn for each seed can give curves of different lengths.
    return np.asarray(np.mean([line for line in lines if line.shape == lines[0].shape], axis=0))


def _at_threshold(scores: list[Json]) -> tuple[float, float]:
    """Return the recall and the precision of the predictions of all seeds together, in percent.

    Where no alarm is raised, the precision is taken as zero.
    """
    caught = positives = alarms = 0
    for score in scores:
        place = positive_place(score)
        caught += score["right_by_class"][place]
        positives += score["samples_by_class"][place]
        alarms += sum(int(row.split()[place]) for row in score.get("confusion", ()))
    return 100 * caught / positives, 100 * caught / max(1, alarms)


@figure(
    "What the samples of each class are taken for, in percent of that class, over all seeds. With "
    "over 100 classes, only the files of predictions hold this."
)
def confusion(results: Results, canvas: Canvas) -> None:
    """Draw a confusion matrix for each named method and each target."""
    asked, counts = results.study.settings.figures.confusion, listings.confusion(results)
    labels = (asked and asked.methods) or list(results.study.by_label)
    titles = {c.key: c.title for c in results.plan.columns if c.spec.label in labels}
    classes = {e.target: score.get("classes", []) for e, score in results.scored}
    matrices = list(counts[counts.method.isin(titles)].groupby(["method", "target"], sort=False))
    for (method, target), pairs in canvas.first(matrices, 35, "matrices"):
        axes = canvas.panel(f"{titles[str(method)]} on {target}", "Predicted class", "True class")
        names = list(dict.fromkeys([*classes[str(target)], *pairs.label, *pairs.prediction]))
        _draw_matrix(axes, pairs, names)


def _draw_matrix(axes: Axes, pairs: pd.DataFrame, classes: list[str]) -> None:
    """Draw the count of each pair of label and prediction as a share of its label's samples."""
    matrix = pairs.pivot(index="label", columns="prediction", values="count")
    counts = matrix.reindex(index=classes, columns=classes).fillna(0).to_numpy()
    shares = 100 * counts / counts.sum(1, keepdims=True).clip(min=1)
    axes.imshow(shares, "Blues", vmin=0, vmax=100, aspect="auto")
    axes.grid(visible=False)
    ticks = []
    if len(classes) <= 15:  # more names would overlap
        ticks = [textwrap.fill(name, 12).split("\n")[0] for name in classes]
    rotation = 90 if any(len(tick) > 2 for tick in ticks) else 0
    axes.set_xticks(range(len(ticks)), ticks, rotation=rotation)
    axes.set_yticks(range(len(ticks)), ticks)
    if len(classes) <= 10:  # with more, the numbers do not fit into the squares
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 50 else "black"
            if share >= 0.5:
                axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=colour)
