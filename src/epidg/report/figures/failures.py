"""The figures that show how a method fails on each target."""

import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from epidg.core.files import Json
from epidg.evaluation.predictions import positive_place
from epidg.report import listings
from epidg.report.figures.canvas import Canvas, figure
from epidg.report.figures.results_figures import style_of
from epidg.report.results import Results


@figure(
    "How many of the alarms are right, as more of the positive samples are found. The curves "
    "are means over seeds, and the dashed line is the share of positive samples."
)
def precision_recall(results: Results, canvas: Canvas) -> None:
    for axes, score in _panels(results, canvas, "recall", "precision"):
        prevalence = 100 * score["samples_by_class"][positive_place(score)] / score["samples"]
        axes.axhline(prevalence, color="#999999", linestyle="--", zorder=1)
        axes.set(xlim=(0, 102), ylim=(0, None), xlabel="Recall (%)", ylabel="Precision (%)")


@figure(
    "How often the positive class occurs, against its predicted probability, in bins of equal "
    "size. On the dashed line, the probabilities are right for that domain."
)
def calibration(results: Results, canvas: Canvas) -> None:
    for axes, _ in _panels(results, canvas, "predicted", "observed"):
        limits = 0, max(axes.get_xlim()[1], axes.get_ylim()[1])
        axes.plot(limits, limits, color="#999999", linestyle="--", zorder=1)
        axes.set(xlim=limits, ylim=limits, xlabel="Predicted (%)", ylabel="Observed (%)")


def _panels(results: Results, canvas: Canvas, x: str, y: str) -> Iterator[tuple[Axes, Json]]:
    """Draw each method's mean curve on each of the largest targets, and yield it with a score."""
    scores = results.scores[[bool(score.get("curves")) for score in results.scores.score]]
    sizes = {case: score["samples"] for case, score in zip(scores.case, scores.score, strict=True)}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)
    for case in canvas.first(largest, 8, "targets, the largest,"):
        own = scores[scores.case == case]
        axes = canvas.panel(f"{case}: class '{own.score.iloc[0]['positive']}'")
        for column in results.plan.columns:
            curves = [score["curves"] for score in own.score[own.column == column.key]]
            if curves and column.spec.method != "majority":
                lines = [np.array([c[x].split(), c[y].split()], float) for c in curves]
                alike = [line for line in lines if line.shape == lines[0].shape]
                axes.plot(*np.mean(alike, axis=0), markevery=0.1, **style_of(canvas, column))
        yield axes, own.score.iloc[0]


@figure(
    "Where each class's samples go (%), over all seeds. Studies with over 100 classes have "
    "this in their predictions only."
)
def confusion(results: Results, canvas: Canvas) -> None:
    asked, counts = results.study.settings.figures.confusion, listings.confusion(results)
    labels = (asked and asked.methods) or list(results.study.by_label)
    titles = {c.key: c.title for c in results.plan.columns if c.spec.label in labels}
    classes = {e.target: score.get("classes", []) for e, score in results.scored}
    matrices = list(counts[counts.method.isin(titles)].groupby(["method", "target"], sort=False))
    for (method, target), own in canvas.first(matrices, 35, "matrices"):
        axes = canvas.panel(f"{titles[str(method)]} on {target}", "Predicted class", "True class")
        names = list(dict.fromkeys([*classes[str(target)], *own.label, *own.prediction]))
        matrix = own.pivot(index="label", columns="prediction", values="count")
        counted = matrix.reindex(index=names, columns=names).fillna(0).to_numpy()
        shares = 100 * counted / counted.sum(1, keepdims=True).clip(min=1)
        axes.imshow(shares, "Blues", vmin=0, vmax=100, aspect="auto")
        ticks = [textwrap.fill(name, 12).split("\n")[0] for name in names if len(names) <= 15]
        axes.set_xticks(range(len(ticks)), ticks, rotation=90 * any(tick[2:] for tick in ticks))
        axes.set_yticks(range(len(ticks)), ticks)
        axes.grid(visible=False)
        for (row, column), share in np.ndenumerate(shares) if len(names) <= 10 else ():
            colour = "white" if share > 50 else "black"
            if share >= 0.5:
                axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=colour)
