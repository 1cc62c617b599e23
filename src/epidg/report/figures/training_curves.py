"""The figure of how training went: the loss, the validation score and the learning rate."""

import numpy as np
import pandas as pd

from epidg import metrics
from epidg.plan.runs import Run
from epidg.report.figures.canvas import Canvas, figure
from epidg.report.results import Results
from epidg.training.selection import score_of

_RATE_POINTS = 500  # at most, for each line of the learning rate


@figure(
    "Training curves on the sources, as means over seeds. A star marks each seed's chosen "
    "checkpoint. If validation still rises at the last step, more steps may help. The loss is "
    "plain cross-entropy, without a method's penalties. The learning rate is drawn if it changes."
)
def curves(results: Results, canvas: Canvas) -> None:
    """Draw the loss and the validation score of each split, and then the learning rates."""
    splits, runs = results.plan.splits, stepped_runs(results)
    shown = canvas.first(list(splits), 6, "splits")
    by_curve = mean_curves(results, runs).groupby("curve")
    for curve, points in sorted(by_curve, key=lambda pair: pair[0] != "loss"):
        y_label = "Classification loss"
        if curve != "loss":
            y_label = f"Source validation {metrics.title_of(str(curve))} (%)"
        for sources in (sources for sources in shown if sources in set(points.sources)):
            axes = canvas.panel(_title_of_split(sources, splits[sources]), "Step", y_label)
            for method, line in points[points.sources == sources].groupby("method", sort=False):
                style = canvas.style(str(method))
                axes.plot(line.step, line.value, markevery=0.2, **style)
                of_line = [run for run in runs[str(method)] if run.sources == sources]
                steps = [results.runs[run.id]["selected"]["step"] for run in of_line]
                heights = np.interp(steps, line.step, line.value)
                canvas.stars(axes, steps, heights, style["color"], "The chosen checkpoint")
    _draw_learning_rates(canvas, runs)


def stepped_runs(results: Results) -> dict[str, list[Run]]:
    """Return the finished runs that have a training curve, keyed by their method's label.

    Of a search, only the chosen trials count. A method that is fitted in one go has no curve.
    """
    runs: dict[str, dict[str, Run]] = {}
    for evaluation in results.chosen():
        if results.runs[evaluation.run.id]["curve"]:
            runs.setdefault(evaluation.spec.label, {})[evaluation.run.id] = evaluation.run
    return {method: list(by_id.values()) for method, by_id in runs.items()}


def mean_curves(results: Results, runs: dict[str, list[Run]]) -> pd.DataFrame:
    """Return the mean over seeds at each step. `curve` is "loss" or the metric of validation."""
    points = []
    for method in runs:
        for run in runs[method]:
            record, metric = results.runs[run.id], run.spec.train.select_by
            for point in record["training_loss"]:
                points.append(("loss", run.sources, method, point["step"], point["loss"]))
            for check in record["validation"]:
                points.append((metric, run.sources, method, check["step"], score_of(check)))
    keys = ["curve", "sources", "method", "step"]
    frame = pd.DataFrame(points, columns=[*keys, "value"]).astype({"value": float})
    return frame.sort_values("step", kind="stable").groupby(keys, sort=False, as_index=False).mean()


def _title_of_split(sources: tuple[str, ...], targets: list[str]) -> str:
    """Name a split by its sources or by its targets, whichever are fewer."""
    if len(targets) < len(sources):
        return f"without {', '.join(targets)}"
    return f"on {', '.join(sources)}"


def _draw_learning_rates(canvas: Canvas, runs: dict[str, list[Run]]) -> None:
    """Add a panel with each method's learning rate at each step, unless all are constant."""
    lines = set()  # the runs of a method differ only where a search chose other settings
    for number, method in enumerate(runs):
        for train in (run.spec.train for run in runs[method]):
            steps = range(0, train.steps, 1 + train.steps // _RATE_POINTS)
            lines.add((number, method, tuple(steps), tuple(map(train.rate, steps))))
    if all(min(rates) == max(rates) for *_, rates in lines):
        return
    axes = canvas.panel("", "Step", "Learning rate")
    for number, method, x, rates in sorted(lines):
        # Most methods share one schedule, so each one's markers start at another place.
        axes.plot(x, rates, markevery=(0.2 * number / len(runs), 0.2), **canvas.style(method))
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter("{x:g}")
