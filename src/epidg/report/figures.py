"""The figures of every study: training curves, and the methods compared on each target."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from textwrap import shorten
from typing import Any, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from epidg.core.files import Json, atomic
from epidg.report.results import Results
from epidg.report.rows import VD_SCORE
from epidg.report.table import Table
from epidg.report.tables import make_table

T = TypeVar("T")

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in a user's label is a dollar
    "axes.titlesize": "medium",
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


class Looks:
    """A column keeps its colour and marker in every figure. The defaults are colour-blind safe."""

    def __init__(self, results: Results) -> None:
        self._columns = results.study.by_label
        self._colours = results.study.settings.figures.style.colours or _COLOURS

    def __getitem__(self, label: str) -> Json:
        number, colours = list(self._columns).index(label), self._colours
        return {"color": colours[number % len(colours)], "marker": _MARKERS[number % len(_MARKERS)]}

    def legend(self, figure: Figure, labels: Iterable[str]) -> None:
        _legend(figure, {self._columns[label].title: self[label] for label in labels})


def _legend(figure: Figure, entries: dict[str, Json]) -> None:
    handles = [Line2D([], [], **look) for look in entries.values()]
    columns = max(1, min(len(entries), int(figure.get_figwidth() / 1.3)))
    figure.legend(handles, list(entries), loc="outside upper center", ncols=columns)


def save(draw: Callable[[Results, Looks], Figure], results: Results, stem: Path) -> None:
    style: dict[Any, Any] = _STYLE | {"font.size": results.study.settings.figures.style.font_size}
    with mpl.rc_context(style), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = draw(results, Looks(results))
        for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            with atomic(stem.with_suffix(f".{kind}")) as partial:
                figure.savefig(partial, format=kind, dpi=150, metadata=metadata)
            figure.set_layout_engine("none")  # it is laid out now, which is the slow part
    if any("missing from font" in str(warning.message) for warning in caught):
        logging.getLogger("epidg").warning(
            "%s: the font lacks letters of some names, so the figures show boxes. Set "
            "`font.family` in a file `matplotlibrc` in the project to a font that has them.",
            stem.parent,
        )


def panels(items: Sequence[T], rows: int, share_x: bool = True) -> tuple[Figure, Any, Sequence[T]]:
    """A column of panels for each of the first items."""
    shown = items[:_MAX_PANELS]
    figure = Figure(figsize=(max(6, 1.9 * len(shown)), 0.8 + 1.9 * rows))
    if len(items) > len(shown):
        figure.supxlabel(f"The first {len(shown)} of {len(items)}", fontsize="medium")
    return (
        figure,
        figure.subplots(rows, len(shown), sharex=share_x, sharey="row", squeeze=False),
        shown,
    )


def targets(results: Results, looks: Looks) -> Figure:
    table: Table = make_table(results)
    rows, count = [row for row in table.rows if row.name != VD_SCORE], len(table.headings)
    width = min(20, max(6, len(rows) * (0.5 + 0.13 * count)))
    figure = Figure(figsize=(width, 3.4 + 0.03 * count))
    axes = figure.subplots()
    styles: dict[str, Json] = {
        h.title: looks[h.spec.label]
        | ({"markerfacecolor": "white"} if h.key.endswith(("/mean", "/alone", "/oracle")) else {})
        for h in table.headings
    }
    for place, row in enumerate(rows):
        if row.is_summary:
            axes.axvspan(place - 0.5, place + 0.5, color="#f3f3f3", zorder=0)
        for number, (cell, heading) in enumerate(zip(row.cells, table.headings, strict=True)):
            if cell.mean is not None:
                x, style = place + 0.75 * ((number + 0.5) / count - 0.5), styles[heading.title]
                axes.plot(
                    [x] * cell.n, list(cell.by_seed.values()), ".", color=style["color"], alpha=0.3
                )
                axes.errorbar(x, cell.mean, cell.standard_error, markersize=5, capsize=2, **style)
    names = [row.label for row in rows]
    crowded = len(names) * max(map(len, names)) > 13 * width
    axes.set_xticks(range(len(names)), names, rotation=90 if crowded else 0)
    where = "Validation" if results.study.settings.protocol == "deploy" else "Target"
    axes.set(xlim=(-0.5, len(names) - 0.5), ylabel=f"{where} {table.measure} (%)")
    axes.set_xlabel("Source" if table.corner == "Source" else "")
    axes.grid(axis="x", visible=False)
    _legend(figure, styles)
    return figure


def curves(results: Results, looks: Looks) -> Figure:
    """Methods that fit once have none."""
    runs: dict[tuple[tuple[str, ...], str], dict[str, Json]] = defaultdict(dict)
    for evaluation in results.chosen():
        if (record := results.runs.get(evaluation.run.id)) and record["curve"]:
            runs[evaluation.run.sources, evaluation.spec.label][evaluation.run.id] = record
    labels = list(dict.fromkeys(label for _, label in runs))
    figure, grid, splits = panels(list(results.plan.splits.items()), rows=2)
    for (sources, scored), (top, bottom) in zip(splits, grid.T, strict=True):
        one_out = len(scored) == 1 and len(sources) > 1
        top.set_title(
            f"without {scored[0]}" if one_out else shorten(f"on {', '.join(sources)}", 60)
        )
        bottom.set_xlabel("Step")
        for label in labels:
            records = runs[sources, label].values()
            losses = [
                (point["step"], loss)
                for run in records
                for point in run["curve"]
                if (loss := _classification(point, run.get("logged", []))) is not None
            ]
            _mean_line(top, losses, **looks[label] | {"marker": ""})
            checks = [(p["step"], p["accuracy"]) for run in records for p in run["validation"]]
            _mean_line(bottom, checks, **looks[label], markersize=2.5)
    grid[0, 0].set_ylabel(f"Classification loss\n({results.study.train.reduction} over sources)")
    grid[1, 0].set_ylabel("Source validation\naccuracy (%)")
    looks.legend(figure, labels)
    return figure


def _classification(point: Json, logged: list[str]) -> float | None:
    """AGG's term, or else all terms together. A method that reports none has no loss of 0."""
    terms = [value for term, value in point.items() if term != "step" and term not in logged]
    loss = point.get("agg", sum(terms)) if terms else point.get("loss")  # DomainBed's name for it
    return None if loss is None else float(loss)


def _mean_line(axes: Axes, points: Iterable[tuple[float, float]], **style: Any) -> None:
    values = defaultdict(list)
    for x, y in points:
        values[x].append(y)
    axes.plot(sorted(values), [fmean(values[x]) for x in sorted(values)], linewidth=1.2, **style)
