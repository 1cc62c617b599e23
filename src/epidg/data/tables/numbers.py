"""Numbers as spreadsheets write them: `1,234.5`, `1.234,5`, `1 234,5`."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

_EMPTY = {"", "na", "n/a", "#n/a", "null", "none", "?", "-"}
_VALUES = _EMPTY | {"nan", "inf", "true", "false"}
_NOISE = str.maketrans({"\u2212": "-", "'": " ", "\u2019": " "})
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 may be a thousand times 1,234
_SHAPES = {
    mark: re.compile(
        rf"[+-]?(\d{{1,3}}(?:[{other} ]\d{{3}})+|\d+|(?=[{mark}]\d))([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in ((".", ","), (",", "."))
}


def _plain(cell: str) -> str:
    """With ordinary digits and spaces, and an accountant's `(1.5)` or `1.5-` as `-1.5`."""
    text = unicodedata.normalize("NFKC", cell).translate(_NOISE).strip()
    return re.sub(r"^\(([\d., ]+)\)$|^([\d., ]+)-$", r"-\1\2", text)


def is_number(cell: str) -> bool:
    text = _plain(cell)
    return any(shape.fullmatch(text) for shape in _SHAPES.values())


def is_value(cell: str) -> bool:
    """A number, the lack of one, or a truth value."""
    return is_number(cell) or cell.lower().lstrip("+-") in _VALUES


def decimal_mark(cells: Iterable[str]) -> tuple[str, str]:
    """The mark that the first telling cell uses. Failing that, a cell that could mean either."""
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


def parse_row(cells: list[str], mark: str) -> np.ndarray:
    """Empty cells become NaN. The ValueError for a cell that is no number holds its position."""
    joined = "\0".join(cells)
    if "_" not in joined and (mark == "." or "." not in joined):
        try:
            return np.array(cells if mark == "." else joined.replace(",", ".").split("\0"), float)
        except ValueError:
            pass
    return np.array([_parse(cell, mark, position) for position, cell in enumerate(cells)])


def _parse(cell: str, mark: str, position: int) -> float:
    text = _plain(cell).lower()
    if text in _EMPTY or text.lstrip("+-") in ("nan", "inf"):
        return np.nan
    if text in ("true", "false"):
        return float(text == "true")
    if not _SHAPES[mark].fullmatch(text) or re.match(r"[+-]?0[ .,]", text.replace(mark, "")):
        raise ValueError(position)
    return float(re.sub(r"[ .,]", lambda found: "." if found[0] == mark else "", text))
