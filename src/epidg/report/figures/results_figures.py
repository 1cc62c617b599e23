"""The figures of a study's scores, of its training and of its search."""

import textwrap

import pandas as pd

from epidg import metrics
from epidg.core.files import Json
from epidg.report import searches
from epidg.report.figures.canvas import Canvas, figure
from epidg.report.results import Results
from epidg.report.tables.results_table import make_table
from epidg.report.tables.rows import VD_SCORE
from epidg.study.protocols import TableColumn
from epidg.training.selection import score_of


def style_of(canvas: Canvas, column: TableColumn) -> Json:
    """A method's second column, such as its oracle, has the same marker, but hollow."""
    hollow = column.key.endswith(("/mean", "/alone", "/oracle"))
    return canvas.style(column.spec.label, column.title, **{"mfc": "white"} if hollow else {})


@figure("The score on each target: its mean, its standard error and single seeds.")
def targets(results: Results, canvas: Canvas) -> None:
    table = make_table(results)
    methods = len(table.columns)
    rows = sorted(table.rows, key=lambda row: not row.is_summary)
    rows = [row for row in rows if row.name != VD_SCORE and any(cell.n for cell in row.cells)]
    together = max(1, min(3, 24 // methods))
    rows = list(canvas.first(rows, 11 * together, "rows"))
    where = "Target" if results.study.protocol.has_target else "Validation"
    for start in range(0, len(rows), together):
        shown = rows[start : start + together]
        axes = canvas.panel(x="Source" * (table.corner == "Source"))
        axes.sharey(canvas.figure.axes[0])
        for place, row in enumerate(shown):
            for number, (cell, column) in enumerate(zip(row.cells, table.columns, strict=True)):
                if cell.mean is not None:
                    x = place + 0.75 * ((number + 0.5) / methods - 0.5)
                    seeds, style = list(cell.by_seed.values()), style_of(canvas, column)
                    axes.plot([x] * cell.n, seeds, ".", color=style["color"], alpha=0.3)
                    axes.errorbar(x, cell.mean, cell.standard_error, **style)
        names = [textwrap.fill(row.name, 36 // together, max_lines=3) for row in shown]
        axes.set_xticks(range(len(shown)), names)
        axes.set(
            xlim=(-0.5, together - 0.5), ylabel=f"{where} {metrics.title_of(table.metric)} (%)"
        )
        axes.grid(axis="x", visible=False)


def curve_points(results: Results) -> pd.DataFrame:
    """Return the mean over seeds at each step. Methods that fit once have no curves."""
    points = []
    for (label, _), run in {(e.spec.label, e.run.id): e.run for e in results.chosen()}.items():
        record, line = results.runs[run.id], (run.sources, label)
        points += [("loss", *line, p["step"], p["loss"]) for p in record["training_loss"]]
        for check in record["validation"] if record["curve"] else ():
            points.append((run.spec.train.select_by, *line, check["step"], score_of(check)))
    keys = ["curve", "sources", "method", "step"]
    frame = pd.DataFrame(points, columns=[*keys, "value"]).astype({"value": float})
    return frame.sort_values("step", kind="stable").groupby(keys, sort=False, as_index=False).mean()


@figure(
    "Training curves on the sources, as means over seeds. The loss is the predictor's plain "
    "cross-entropy on a sample of the training rows, without any weight or penalty."
)
def curves(results: Results, canvas: Canvas) -> None:
    splits = results.plan.splits
    shown = canvas.first(list(splits), 6, "splits")
    for curve, points in curve_points(results).groupby("curve", sort=False):
        name = "" if curve == "loss" else f"Source validation {metrics.title_of(str(curve))} (%)"
        for sources in (sources for sources in shown if sources in set(points.sources)):
            title = f"on {', '.join(sources)}"
            if len(splits[sources]) < len(sources):
                title = f"without {', '.join(splits[sources])}"
            axes = canvas.panel(title, "Step", "Classification loss" if curve == "loss" else name)
            for label, line in points[points.sources == sources].groupby("method", sort=False):
                axes.plot(line.step, line.value, markevery=0.2, **canvas.style(str(label)))


@figure(
    "Each trial's score on the sources, from that of the trial chosen in its search, which is "
    "filled in. A flat cloud means that the setting matters little."
)
def search(results: Results, canvas: Canvas) -> None:
    trials = searches.trials(results).astype({"source_score": float, "chosen": bool})
    keys = [trials.method, trials.sources, trials.seed]
    gaps = trials.source_score - trials.source_score.where(trials.chosen).groupby(keys).transform(
        "max"
    )
    for name in canvas.first(searches.searched(results), 11, "settings"):
        own = trials.assign(gap=gaps).dropna(subset=[name, "gap"])
        if own.empty:
            continue
        axes = canvas.panel("", name, "Score on the sources,\nfrom the chosen trial's")
        numeric = all(type(value) in (int, float) for value in own[name])
        own[name] = own[name].map(float if numeric else str)
        for (label, is_chosen), points in own.groupby(["method", "chosen"], sort=False):
            hollow: Json = {} if is_chosen else {"mfc": "none", "alpha": 0.5}
            axes.plot(points[name], points.gap, linestyle="", **canvas.style(str(label)), **hollow)
        if numeric and 0 < 10 * own[name].min() <= own[name].max():
            axes.set_xscale("log")
