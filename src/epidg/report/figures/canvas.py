"""Lay out and save a figure. It is a grid of equal tiles, so that a narrow page can stack them."""

import logging
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from epidg.core.files import Json, atomic
from epidg.core.formulas import typeset
from epidg.report.results import Results

T = TypeVar("T")

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A `$` in a user's text is a dollar. Only titles have formulas.
    "axes.formatter.use_mathtext": False,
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
_STAR: Json = {"marker": "*", "markersize": 10, "mec": "black", "mew": 0.5, "linestyle": ""}
DPI = 150
TILE = (510, 420)  # pixels
_PADDING = 10  # pixels
_COLUMNS = 3  # of tiles
_LINE_WIDTH = 36  # characters of a panel's title or a legend's entry
_STAND_IN = "\ue000"  # a private character, which holds a formula's place while text is wrapped


class Canvas:
    """The panels and the legend of one figure.

    A method has the same colour and marker in every figure. The default colours can be told apart
    by colour-blind readers.
    """

    def __init__(self, results: Results) -> None:
        """Start an empty figure in the colours of these results' study."""
        self.figure = Figure(dpi=DPI)
        self.columns = _COLUMNS  # the most tiles in a row
        self.legend_tile: int | None = None  # its number, once the figure is arranged
        self._methods, self._titles = results.study.by_label, results.titles
        self._colours = results.study.settings.figures.style.colours or _COLOURS
        self._legend: dict[str, Json] = {}  # the style of each entry, by its text
        self._symbols: dict[str, Json] = {}  # the entries that are no methods, which come last
        self._remark = ""

    def panel(self, title: str = "", x: str = "", y: str = "") -> Axes:
        """Add a panel with this title and these labels on its axes."""
        axes = self.figure.add_axes((0, 0, 1, 1), xlabel=x, ylabel=y)
        axes.set_title(self._wrapped(title), parse_math=True)
        return axes

    def colour(self, number: int) -> str:
        """Return one of the study's colours. They repeat when there are too few."""
        return self._colours[number % len(self._colours)]

    def style(self, label: str, title: str = "", **changes: Any) -> Json:
        """Return a method's colour and marker, and enter it in the legend."""
        number = list(self._methods).index(label)
        style = {"color": self.colour(number), "marker": _MARKERS[number % len(_MARKERS)]}
        return self._legend.setdefault(title or self._methods[label].title, style | changes)

    def symbol(self, meaning: str, **style: Any) -> Json:
        """Add a line or marker to the legend with the text `meaning`, and return its style.

        It is for symbols that do not stand for a method.
        """
        return self._symbols.setdefault(meaning, style)

    def stars(self, axes: Axes, x: ArrayLike, y: ArrayLike, colour: str, meaning: str) -> None:
        """Mark points with stars, and say in the legend what a star means."""
        self.symbol(meaning, color="white", **_STAR)
        axes.plot(x, y, color=colour, zorder=3, clip_on=False, **_STAR)

    def first(self, items: Sequence[T], most: int, what: str) -> Sequence[T]:
        """Return the first `most` items. If there are more, add a remark to the figure's legend.

        `what` names the items in that remark, as in "8 of 12 targets are shown."
        """
        if len(items) > most:
            self._remark = f"{most} of {len(items)} {what} are shown."
        return items[:most]

    def arrange(self) -> None:
        """Add the legend as a last tile, and fit each panel with its labels into a tile."""
        if not self.figure.axes:
            self._remark = "There is nothing to draw."
        if self._legend or self._symbols or self._remark:
            self._add_legend()
        (width, height), count = TILE, len(self.figure.axes)
        columns, rows = min(count, self.columns), math.ceil(count / self.columns)
        self.figure.set_size_inches(columns * width / DPI, rows * height / DPI)
        to_shares = self.figure.transFigure.inverted()
        for number, axes in enumerate(self.figure.axes):
            for axis in (axes.xaxis, axes.yaxis):
                if axis.get_scale() == "log":
                    _label_with_plain_numbers(axis)
            corner = number % columns * width, (rows - 1 - number // columns) * height
            room = Bbox.from_bounds(*corner, width, height).padded(-_PADDING)
            axes.set_position(room.transformed(to_shares))
            for _ in range(2):  # the ticks change with the size
                whole = axes.get_tightbbox(bbox_extra_artists=[], for_layout_only=True) or axes.bbox
                labels = (axes.bbox.get_points() - whole.get_points()).clip(-70, 210)  # pixels
                axes.set_position(Bbox(room.get_points() + labels).transformed(to_shares))

    def _add_legend(self) -> None:
        """Add a tile that holds the legend, under the remark on what is left out."""
        self.legend_tile = len(self.figure.axes)
        entries = [*self._legend.items(), *self._symbols.items()]
        axes = self.panel()
        axes.set_axis_off()
        legend = axes.legend(
            [Line2D([], [], **style) for _, style in entries],
            [self._wrapped(name) for name, _ in entries],
            loc="center",
            title=self._remark,
            ncols=1 + len(entries) // 14,
        )
        for text in legend.get_texts():
            text.set_parse_math(True)

    def _wrapped(self, text: str) -> str:
        """Break a text into at most two lines, for Matplotlib to draw with `parse_math`.

        The formulas of titles are never broken, and every other dollar sign is escaped.
        """
        formulas = []

        def set_aside(tex: str) -> str:
            """Store a formula, and return a one-word placeholder of about its printed width."""
            formulas.append(f"${tex}$")
            width = len(re.sub(r"\\[a-zA-Z]+|[{}^_ ]", "", tex)) + 1  # roughly, in characters
            return _STAND_IN + "x" * min(width, _LINE_WIDTH // 2) + _STAND_IN

        text = typeset(text, self._titles, lambda plain: plain.replace(_STAND_IN, ""), set_aside)
        wrapped = textwrap.fill(text, _LINE_WIDTH, max_lines=2).replace("$", r"\$")
        return re.sub(f"{_STAND_IN}[x\n]*{_STAND_IN}", lambda _: formulas.pop(0), wrapped)


def _label_with_plain_numbers(axis: Axis) -> None:
    """Label a logarithmic axis with numbers like 0.001. Matplotlib's own labels are TeX."""
    low, high = sorted(axis.get_view_interval())
    if high / low < 300:  # powers of ten alone would be too few
        axis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


Draw = Callable[[Results, Canvas], None]


class FigureKind(NamedTuple):
    """How a figure is drawn, and what is said under it."""

    draw: Draw
    caption: str
    data: Callable[[Results], Any] | None  # returns a DataFrame, which is saved beside the figure


FIGURES: dict[str, FigureKind] = {}  # by the name of their files


def figure(caption: str, data: Callable[[Results], Any] | None = None) -> Callable[[Draw], Draw]:
    """Return a decorator that enters a drawing function in FIGURES, under the function's name."""

    def register(draw: Draw) -> Draw:
        """Add the drawing function to FIGURES under its own name, and return it unchanged."""
        FIGURES[draw.__name__] = FigureKind(draw, caption, data)
        return draw

    return register


def save(draw: Draw, results: Results, stem: Path) -> None:
    """Draw a figure, and save it as `<stem>.png` and `<stem>.pdf`."""
    style: dict[Any, Any] = _STYLE | {"font.size": results.study.settings.figures.style.font_size}
    with mpl.rc_context(style), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        canvas = Canvas(results)
        draw(results, canvas)
        canvas.arrange()
        metadata: Json = {
            "png": {"Legend tile": str(canvas.legend_tile)},
            "pdf": {"CreationDate": None},  # so that the same results give the same file
        }
        for kind in metadata:
            with atomic(stem.with_suffix(f".{kind}")) as partial:
                canvas.figure.savefig(partial, format=kind, dpi=DPI, metadata=metadata[kind])
    if any("missing from font" in str(warning.message) for warning in caught):
        logging.getLogger("epidg").warning(
            "%s: the font lacks letters of some names, so the figures show boxes. Set "
            "`font.family` in a file `matplotlibrc` in the project to a font that has them.",
            stem.parent,
        )


def tiles(png: Path) -> Iterator[Image.Image]:
    """Cut a saved figure into its tiles, without the empty space above and below them.

    The legend comes first, so that on a phone it is read before the panels.
    """
    with Image.open(png) as file:
        image, legend_tile = file.convert("RGB"), file.info.get("Legend tile", "")
    width, height = TILE
    boxes = [
        (left, top, left + width, top + height)
        for top in range(0, image.height - 1, height)
        for left in range(0, image.width - 1, width)
    ]
    if legend_tile.isdigit():
        boxes.insert(0, boxes.pop(int(legend_tile)))
    for tile in map(image.crop, boxes):
        if ink := ImageOps.invert(tile).getbbox():
            yield tile.crop((0, max(0, ink[1] - 8), width, min(height, ink[3] + 8)))
