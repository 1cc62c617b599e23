"""Numbers that stand for a gap, such as -999. Each column has its own."""

import re

import numpy as np

from epidg.settings import typed

_MARK = re.compile(r"-9|-?9+[789](\.9+)?|-?(7{3,}|8{3,})")


def is_like_a_mark(text: str) -> bool:
    """Return True for a number that often stands for a gap, such as -9, 99, -999 or 8888."""
    return bool(_MARK.fullmatch(text))


def suspected_marks(values: np.ndarray) -> list[float]:
    """Return the values like -999 that lie far outside the rest of a column."""
    ends = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    if not any(is_like_a_mark(f"{end:g}") for end in ends):
        return []
    marks, rest = [], np.unique(values[~np.isnan(values)])
    for end in (0, -1):
        while len(rest) > 2 and is_like_a_mark(f"{rest[end]:g}"):
            marks.append(float(f"{rest[end]:g}"))
            rest = np.delete(rest, end)
    far = [mark for mark in marks if min(abs(mark - rest[[0, -1]])) > 3 * np.ptp(rest)]
    # A single 99 among counts may be real.
    far = [mark for mark in far if mark not in (97, 98, 99) or (values == mark).sum() > 2]
    return [int(mark) if mark.is_integer() else mark for mark in sorted(far)]


def numeric_marks(marks: list[str]) -> list[float]:
    """Return, as numbers, those of the marks for a missing value that are numeric, like -999."""
    return [mark for mark in typed(marks) if type(mark) in (int, float)]


def blanked(values: np.ndarray, marks: list[float]) -> np.ndarray:
    """Return the values with NaN in place of the `marks`, which stand for missing values.

    They are compared as float32.
    """
    if not marks:
        return values
    with np.errstate(over="ignore"):
        is_gap = np.isin(values.astype(np.float32), np.array(marks, np.float32))
    return np.where(is_gap, np.nan, values)
