"""A figure is a grid of equal tiles, so that the page can show them one below the other."""

import logging
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox
from PIL import Image, ImageOps

from epidg.core.files import Json, atomic
from epidg.report.results import Results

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
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "errorbar.capsize": 2,
    "pdf.fonttype": 42,
}
_COLOURS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294")
_MARKERS = "os^Dv"
DPI = 150
TILE = (510, 420)  # pixels
_PADDING = 10  # pixels
_COLUMNS = 3  # of tiles


class Canvas:
    """A method keeps its colour and marker in every figure. The defaults are colour-blind safe."""

    def __init__(self, results: Results) -> None:
        self.figure = Figure(dpi=DPI)
        self.columns = _COLUMNS  # the most tiles in a row
        self._methods = results.study.by_label
        self._colours = results.study.settings.figures.style.colours or _COLOURS
        self._legend: dict[str, Json] = {}
        self._remark = ""

    def panel(self, title: str = "", x: str = "", y: str = "") -> Axes:
        title = textwrap.fill(title, 36, max_lines=2)
        return self.figure.add_axes((0, 0, 1, 1), title=title, xlabel=x, ylabel=y)

    def style(self, label: str, title: str = "", **changes: Any) -> Json:
        """Return a method's colour and marker, and enter it in the legend."""
        number, colours = list(self._methods).index(label), self._colours
        style = {
            "color": colours[number % len(colours)],
            "marker": _MARKERS[number % len(_MARKERS)],
        }
        return self._legend.setdefault(title or self._methods[label].title, style | changes)

    def first(self, items: Sequence[T], most: int, what: str) -> Sequence[T]:
        """Return as many items as there is room for, and say so if some are left out."""
        if len(items) > most:
            self._remark = f"{most} of {len(items)} {what} are shown."
        return items[:most]

    def arrange(self) -> None:
        """Add the legend as a last tile, and fit each panel with its labels into a tile."""
        if not self.figure.axes:
            self._remark = "There is nothing to draw."
        if self._legend or self._remark:
            handles = [Line2D([], [], **style) for style in self._legend.values()]
            names = [textwrap.shorten(name, 36) for name in self._legend]
            (axes := self.panel()).set_axis_off()
            columns = 1 + len(names) // 14
            axes.legend(handles, names, loc="center", title=self._remark, ncols=columns)
        (width, height), count = TILE, len(self.figure.axes)
        columns, rows = min(count, self.columns), math.ceil(count / self.columns)
        self.figure.set_size_inches(columns * width / DPI, rows * height / DPI)
        to_shares = self.figure.transFigure.inverted()
        for number, axes in enumerate(self.figure.axes):
            corner = number % columns * width, (rows - 1 - number // columns) * height
            room = Bbox.from_bounds(*corner, width, height).padded(-_PADDING)
            axes.set_position(room.transformed(to_shares))
            for _ in range(2):  # the ticks change with the size
                whole = axes.get_tightbbox(bbox_extra_artists=[], for_layout_only=True) or axes.bbox
                labels = (axes.bbox.get_points() - whole.get_points()).clip(-70, 210)  # pixels
                axes.set_position(Bbox(room.get_points() + labels).transformed(to_shares))


Draw = Callable[[Results, Canvas], None]


class FigureKind(NamedTuple):
    draw: Draw
    caption: str
    data: Callable[[Results], Any] | None  # a DataFrame, which is written beside the figure


FIGURES: dict[str, FigureKind] = {}  # by the name of their files


def figure(caption: str, data: Callable[[Results], Any] | None = None) -> Callable[[Draw], Draw]:
    return lambda draw: FIGURES.setdefault(draw.__name__, FigureKind(draw, caption, data)).draw


def save(draw: Draw, results: Results, stem: Path) -> None:
    style: dict[Any, Any] = _STYLE | {"font.size": results.study.settings.figures.style.font_size}
    with mpl.rc_context(style), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        draw(results, canvas := Canvas(results))
        canvas.arrange()
        for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            with atomic(stem.with_suffix(f".{kind}")) as partial:
                canvas.figure.savefig(partial, format=kind, dpi=DPI, metadata=metadata)
    if any("missing from font" in str(warning.message) for warning in caught):
        logging.getLogger("epidg").warning(
            "%s: the font lacks letters of some names, so the figures show boxes. Set "
            "`font.family` in a file `matplotlibrc` in the project to a font that has them.",
            stem.parent,
        )


def tiles(png: Path) -> Iterator[Image.Image]:
    """Cut a saved figure into its tiles, without the empty space above and below them."""
    with Image.open(png) as file:
        image = file.convert("RGB")
    for top in range(0, image.height - 1, TILE[1]):
        for left in range(0, image.width - 1, TILE[0]):
            tile = image.crop((left, top, left + TILE[0], top + TILE[1]))
            if ink := ImageOps.invert(tile).getbbox():
                yield tile.crop((0, max(0, ink[1] - 8), TILE[0], min(TILE[1], ink[3] + 8)))
