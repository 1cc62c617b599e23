"""The figures of every study: training curves, and the methods compared on each target."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean
from textwrap import shorten
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from epidg.files import atomic
from epidg.report.results import Results
from epidg.report.table import Table

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in a user's label is a dollar
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "figure.constrained_layout.use": True,
}
_COLOURS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294")
_MARKERS = "os^Dv"
_MAX_PANELS = 8


def look(number: int) -> dict[str, Any]:
    """Colour-blind safe, and distinct for 40 columns."""
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def save(draw: Callable[[], Figure], stem: Path) -> None:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a glyph that the font lacks is no reason to shout
        figure = draw()
        for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            with atomic(stem.with_suffix(f".{kind}")) as partial:
                figure.savefig(partial, format=kind, dpi=150, metadata=metadata)


def legend(figure: Figure, titles: list[str]) -> None:
    handles = [Line2D([], [], **look(number)) for number in range(len(titles))]
    figure.legend(handles, titles, loc="outside upper center", ncols=min(6, len(titles)))


def targets(table: Table) -> Figure:
    count = len(table.headings)
    width = min(20, max(6, len(table.rows) * (0.5 + 0.16 * count)))
    figure = Figure(figsize=(width, 3.4))
    axes = figure.subplots()
    for place, row in enumerate(table.rows):
        if row.is_summary:
            axes.axvspan(place - 0.5, place + 0.5, color="#f3f3f3", zorder=0)
        for number, cell in enumerate(row.cells):
            if cell.mean is not None:
                x, style = place + 0.7 * ((number + 0.5) / count - 0.5), look(number)
                axes.plot(
                    [x] * cell.n, list(cell.by_seed.values()), ".", color=style["color"], alpha=0.3
                )
                axes.errorbar(x, cell.mean, cell.standard_error, markersize=5, capsize=2, **style)
    names = [row.name for row in table.rows]
    crowded = len(names) * max(map(len, names)) > 13 * width
    axes.set_xticks(range(len(names)), names, rotation=90 if crowded else 0)
    axes.set(xlim=(-0.5, len(names) - 0.5), ylabel="Target accuracy (%)")
    axes.grid(axis="x", visible=False)
    legend(figure, [heading.title for heading in table.headings])
    return figure


def curves(results: Results) -> Figure:
    plan, columns = results.plan, results.study.columns
    splits = list(plan.splits.items())[:_MAX_PANELS]
    figure = Figure(figsize=(max(6, 1.9 * len(splits)), 4.4))
    grid = figure.subplots(2, len(splits), sharex=True, sharey="row", squeeze=False)
    for (sources, scored), (top, bottom) in zip(splits, grid.T, strict=True):
        one_out = len(scored) == 1 and len(sources) > 1
        top.set_title(
            f"without {scored[0]}" if one_out else shorten(f"on {', '.join(sources)}", 60)
        )
        bottom.set_xlabel("Step")
        for number, column in enumerate(columns):
            ids = {
                e.run.id
                for e in plan.evaluations
                if e.column is column and e.run.sources == sources
            }
            runs = [results.runs[id] for id in sorted(ids) if id in results.runs]
            losses = [(p["step"], p["agg"]) for run in runs for p in run["curve"] if "agg" in p]
            mean_line(top, losses, **look(number) | {"marker": ""})
            checks = [(p["step"], p["accuracy"]) for run in runs for p in run["validation"]]
            mean_line(bottom, checks, **look(number), markersize=2.5)
    grid[0, 0].set_ylabel("Classification loss\n(sum over sources)")
    grid[1, 0].set_ylabel("Source validation\naccuracy (%)")
    if len(plan.splits) > len(splits):
        figure.supxlabel(f"The first {len(splits)} of {len(plan.splits)} splits", fontsize=9)
    legend(figure, [column.title for column in columns])
    return figure


def mean_line(axes: Axes, points: Iterable[tuple[float, float]], **style: Any) -> None:
    values = defaultdict(list)
    for x, y in points:
        values[x].append(y)
    axes.plot(sorted(values), [fmean(values[x]) for x in sorted(values)], linewidth=1.2, **style)
