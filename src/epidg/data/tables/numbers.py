"""Numbers as spreadsheets write them: `1,234.5`, `1.234,5`, `1 234,5`."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from epidg.data.samples import MISSING

_EMPTY = MISSING | {"none", "-"}
_VALUES = _EMPTY | {"inf", "true", "false"}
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


def holds_text(column: pa.Array) -> bool:
    """Words, and not one number. A stray word among numbers is damage, and is named."""
    if any(map(is_number, column[:20].to_pylist())):
        return False
    distinct = column.unique()
    wordy = pc.match_substring_regex(distinct, "[a-df-zA-DF-Z]")  # which spares most the parsing
    if any(map(is_number, distinct.filter(pc.invert(wordy)).to_pylist())):
        return False
    return not all(map(is_value, distinct[:100].to_pylist()))


def parse_column(column: pa.Array, mark: str) -> np.ndarray:
    """Empty cells become NaN. The ValueError for a cell that is no number holds its row."""
    empty = pc.is_in(column, pa.array(sorted(_EMPTY | set(map(str.upper, _EMPTY)))))
    with suppress(pa.ArrowInvalid):  # most columns have nothing that pyarrow cannot read
        plain = pc.if_else(empty, None, column) if pc.any(empty).as_py() else column
        if mark == ",":
            plain = pc.replace_substring(pc.replace_substring(plain, ".", "!"), ",", ".")
        return np.asarray(plain.cast(pa.float64()).to_numpy(zero_copy_only=False))
    encoded, values = column.dictionary_encode(), []
    for cell in encoded.dictionary.to_pylist():
        try:
            values.append(_parse(cell, mark))
        except ValueError:
            raise ValueError(pc.index(column, cell).as_py()) from None
    return np.asarray(np.array(values)[encoded.indices.to_numpy()])


def _parse(cell: str, mark: str) -> float:
    text = _plain(cell).lower()
    if text in _EMPTY:
        return np.nan
    if text.lstrip("+-") in ("nan", "inf"):
        return float(text)
    if text in ("true", "false"):
        return float(text == "true")
    if not _SHAPES[mark].fullmatch(text) or re.match(r"[+-]?0[ .,]", text.replace(mark, "")):
        raise ValueError(cell)
    return float(re.sub(r"[ .,]", lambda found: "." if found[0] == mark else "", text))
