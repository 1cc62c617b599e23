"""Each method's features in two dimensions: coloured by class, and below that by domain."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from epidg.data.samples import natural
from epidg.evaluation.embedding import points_of
from epidg.report.figures.canvas import Canvas, figure
from epidg.report.results import Results

# The first seven are Okabe and Ito's, which people with colour blindness can tell apart.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#7b3294", "#8c510a", "#a6d854"),
)
_OTHERS_COLOUR, _TARGET_COLOUR = "#bbbbbb", "#000000"
_SOURCE_MARKER, _TARGET_MARKER = "o", "^"
_METHODS_PER_ROW = 4

Legend = list[tuple[str, str, str]]  # each entry's text, colour and marker


def embedding_data(results: Results) -> pd.DataFrame:
    """Return a row for each drawn point. Of a search, only the chosen trial's points are listed."""
    in_tables = {(e.spec.label, e.run.id) for e in results.chosen()}
    planned = results.planned("embedding")
    rows = []
    for evaluation, score in planned:
        label, sources = evaluation.spec.label, evaluation.run.sources
        # With one source at a time, several splits have the target. The first one is drawn.
        if not score or sources != planned[0][0].run.sources:
            continue
        if (label, evaluation.run.id) not in in_tables:
            continue
        in_tables.remove((label, evaluation.run.id))  # two trials may be the same run
        for cloud in score["clouds"]:
            role = "source" if cloud["domain"] in sources else "target"
            rows += [(label, cloud["domain"], role, cloud["class"], *p) for p in points_of(cloud)]
    return pd.DataFrame(rows, columns=["method", "domain", "role", "class", "x", "y"])


@figure(
    "Each method's features in two dimensions (t-SNE), coloured by class and by domain. Circles "
    "are the sources' validation samples, and triangles are the unseen target's. The models are "
    "those of the first seed. Points that lie close together have similar features. The axes, and "
    "the distances between clusters, mean nothing.",
    embedding_data,
)
def embedding(results: Results, canvas: Canvas) -> None:
    """Draw a panel by class and a panel by domain for each method, with a legend for each row."""
    data = embedding_data(results)
    if data.empty:
        return
    is_target = data.role == "target"
    class_colours, class_legend = _colours_of(data["class"], "classes")
    domain_colours, domain_legend = _colours_of(data.domain[~is_target], "sources")
    for target in data.domain[is_target].unique():
        domain_colours[target] = _TARGET_COLOUR
        domain_legend.append((f"{_short(target)} (target)", _TARGET_COLOUR, _TARGET_MARKER))
    views = [("class", class_colours, class_legend), ("domain", domain_colours, domain_legend)]
    labels = list(data.method.unique())
    per_row = min(len(labels), _METHODS_PER_ROW)
    canvas.columns = per_row + 1
    for start in range(0, len(labels), per_row):
        row = labels[start : start + per_row]
        for column, colours, legend in views:
            # The legend comes first, because a phone shows the panels one below another.
            _draw_legend(canvas.panel(), column.capitalize(), legend)
            for label in row:
                axes = canvas.panel(f"{results.study.by_label[label].title}, by {column}")
                points = data[data.method == label]
                _scatter(axes, points.assign(colour=points[column].map(colours)))
            for _ in range(per_row - len(row)):
                canvas.panel().set_axis_off()


def _colours_of(names: "pd.Series[str]", plural: str) -> tuple[dict[str, str], Legend]:
    """Return a colour for each name, and the legend. Beyond the ten commonest, all are grey."""
    commonest = names.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    coloured = dict(zip(sorted(commonest[: len(_COLOURS)], key=natural), _COLOURS, strict=False))
    legend = [(_short(name), colour, _SOURCE_MARKER) for name, colour in coloured.items()]
    if len(commonest) > len(coloured):
        legend.append((f"other {plural}", _OTHERS_COLOUR, _SOURCE_MARKER))
    return dict.fromkeys(commonest, _OTHERS_COLOUR) | coloured, legend


def _short(name: str) -> str:
    """Cut a name to the length that a legend has room for."""
    return name if len(name) <= 28 else f"{name[:27]}…"


def _scatter(axes: Axes, points: pd.DataFrame) -> None:
    """Draw points in their `colour`: the sources' as circles, and the target's as triangles."""
    size = float(np.clip(6000 / len(points), 2, 16))
    shuffled = points.sample(frac=1, random_state=0)  # so that no colour always lies on top
    for role, marker in (("source", _SOURCE_MARKER), ("target", _TARGET_MARKER)):
        drawn = shuffled[shuffled.role == role]
        colours = list(drawn.colour)
        axes.scatter(drawn.x, drawn.y, size, colours, marker=marker, alpha=0.8, linewidths=0)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#cccccc")


def _draw_legend(axes: Axes, title: str, legend: Legend) -> None:
    """Fill a panel with a legend and nothing else."""
    axes.set_axis_off()
    handles = [Line2D([], [], color=c, marker=marker, linestyle="") for _, c, marker in legend]
    texts = [text for text, _, _ in legend]
    axes.legend(handles, texts, loc="center", title=title, alignment="left", markerscale=1.4)
