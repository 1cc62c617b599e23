"""Numbers as spreadsheets write them: `1,234.5`, `1.234,5`, `1 234,5`, `$12.50`, `12 %`."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from epidg.data.samples import MISSING

_EMPTY = MISSING | {"none", "-"}
_VALUES = _EMPTY | {"inf", "true", "false"}
_NOISE = str.maketrans({"\u2212": "-", "'": " ", "\u2019": " "})
_UNIT = re.compile("[%$\u00a2-\u00a5\u20a0-\u20c0]")  # the percent sign, and those of currencies
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 may be a thousand times 1,234
_SHAPES = {
    mark: re.compile(
        rf"[+-]?(\d{{1,3}}(?:[{other} ]\d{{3}})+|\d+|(?=[{mark}]\d))([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in ((".", ","), (",", "."))
}


def _plain(cell: str) -> str:
    """Rewrite a cell with ASCII digits and no unit, and `(1.5)` or `1.5-` as `-1.5`."""
    text = unicodedata.normalize("NFKC", cell).translate(_NOISE).strip()
    if re.search(r"[\d-]", text):  # a sign alone is a category, like the `$` of a cheap restaurant
        text = re.sub(rf" ?{_UNIT.pattern} ?", "", text, count=1)
    return re.sub(r"^\(([\d., ]+)\)$|^([\d., ]+)-$", r"-\1\2", text)


def is_number(cell: str) -> bool:
    """Return True if a cell is a number, with either a point or a comma as its decimal mark."""
    text = _plain(cell)
    return any(shape.fullmatch(text) for shape in _SHAPES.values())


def is_value(cell: str) -> bool:
    """Return True if a cell is a number, a gap, `inf`, `true` or `false`."""
    return is_number(cell) or cell.lower().lstrip("+-") in _VALUES


def decimal_mark(cells: Iterable[str]) -> tuple[str, str]:
    """Return the decimal mark that these cells use, and a cell that leaves it in doubt.

    The result is `(mark, "")` if some cell shows the mark. Otherwise it is `("", cell)` for the
    first cell like `1.234` that can be read both ways, or `("", "")`.
    """
    doubtful = ""
    for cell in cells:
        text = _plain(cell)
        if _EITHER.fullmatch(text):
            doubtful = doubtful or text
        elif "." in text or "," in text:
            fitting = [mark for mark, shape in _SHAPES.items() if shape.fullmatch(text)]
            if len(fitting) == 1:
                return fitting[0], ""
    return "", doubtful


def parse_column(column: pa.ChunkedArray, mark: str) -> np.ndarray:
    """Convert a column of text to floats, with `mark` as the decimal mark and gaps as NaN.

    For a cell that is not a number, raise a ValueError whose argument is the cell's row.
    """
    plain = column
    if mark == ",":  # a point is then a thousands separator, which `!` makes Arrow refuse
        plain = pc.replace_substring(pc.replace_substring(plain, ".", "!"), ",", ".")
    # Arrow is fast, and can read most columns: as they are, or else once their gaps are nulls.
    for _ in range(2):
        with suppress(pa.ArrowInvalid):
            return np.asarray(plain.cast(pa.float64()).to_numpy())
        empty = pc.is_in(column, pa.array(sorted(_EMPTY | set(map(str.upper, _EMPTY)))))
        plain = pc.if_else(empty, None, plain)
    cells, places = distinct(column)
    values, units = [], set()
    for cell in cells:
        try:
            values.append(parse(cell, mark))
            units.update(_UNIT.findall(cell))
            if len(units) > 1:  # dollars and euros cannot be compared
                raise ValueError(cell)
        except ValueError:
            raise ValueError(pc.index(column, cell).as_py()) from None
    return np.asarray(np.array(values)[places])


def distinct(column: pa.ChunkedArray) -> tuple[list[Any], np.ndarray]:
    """Return a column's different values, and for each row the place of its value among them."""
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def has_unit(cell: str) -> bool:
    """Return True if a cell has a percent sign or a currency's sign."""
    return bool(_UNIT.search(cell))


def parse(cell: str, mark: str) -> float:
    """Convert one cell to a float, with `mark` as the decimal mark, or raise ValueError."""
    text = _plain(cell).lower()
    if text in _EMPTY:
        return np.nan
    if text.lstrip("+-") in ("nan", "inf"):
        return float(text)
    if text in ("true", "false"):
        return float(text == "true")
    if not _SHAPES[mark].fullmatch(text) or re.match(r"[+-]?0[ .,]", text.replace(mark, "")):
        raise ValueError(cell)
    return float(re.sub(r"[ .,]", lambda match: "." if match[0] == mark else "", text))
