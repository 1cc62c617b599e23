"""Tell from its values whether a column gives the answer away, and which values mark gaps."""

import re

import numpy as np

COMMON = 10  # rows. A value with fewer is someone's, and no category worth learning.
REASONS = {
    "identifier": "numbers the rows, and may give their labels away",
    "group": "names whom or what several rows belong to",
    "label": "is a copy of the label, or nearly",
    # These two are told by the name.
    "code": "does not look like a feature, unless its numbers are categories",
    "second label": "does not look like a feature",
}
_GAP_MARK = re.compile(r"-9|-?9+[789](\.9+)?|-?(7{3,}|8{3,})")


def giveaway(values: np.ndarray, kind: str, labels: np.ndarray, domains: np.ndarray) -> str:
    """Return a key of `REASONS`, or nothing. Labels, domains and words are given as numbers."""
    known = ~np.isnan(values)
    if not known.all():
        if _tells_the_label(known.astype(int), labels):  # such as a date of death
            return "label"
        seen, rest = values[known], (labels[known], domains[known])
    else:
        seen, rest = values, (labels, domains)
    if len(seen) < COMMON:
        return ""
    is_whole = kind != "number" or all((part == part.round()).all() for part in (seen[:99], seen))
    few = len(values) / 5 if kind == "words" else min(len(values) / 5, 3 * labels.max() + 4)
    if not is_whole and len(np.unique(seen[:1000])) > few:
        return "identifier" if _is_in_order(seen, rest[1]) and _never_repeats(seen, rest[1]) else ""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= few and _tells_the_label(codes, labels):
        return "label"
    if _names_groups(seen, kind, *rest):
        return "group"
    return "identifier" if kind != "words" and _orders_the_rows(seen, kind, *rest) else ""


def _tells_the_label(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Return True if it avoids nearly all the mistakes of always answering the commonest class."""
    pairs, counts = np.unique(codes * (labels.max() + 1) + labels, return_counts=True)
    right = np.zeros(codes.max() + 1, int)  # of each value's rows, by its commonest class
    np.maximum.at(right, pairs // (labels.max() + 1), counts)
    blind, seeing = len(labels) - np.bincount(labels).max(), len(labels) - right.sum()
    return bool(blind >= COMMON and seeing <= 0.03 * blind)


def _names_groups(values: np.ndarray, kind: str, labels: np.ndarray, domains: np.ndarray) -> bool:
    """Many values recur, each in a few rows or in one domain, and they are no measurement."""
    distinct, counts = np.unique(values, return_counts=True)
    repeats = len(values) - len(distinct)
    if kind == "date" or len(distinct) < 20 or repeats < len(values) / 10:
        return False
    order = np.argsort(values, kind="stable")
    same = np.diff(values[order]) == 0
    in_one_domain = len(np.unique(domains)) > 1 and not np.diff(domains[order])[same].any()
    if counts[counts >= COMMON].sum() > len(values) / 2 and not in_one_domain:
        return False
    if kind == "words":
        return True
    # A measurement's neighbouring values have like labels, lie close together, or are round.
    changes = np.diff(labels[order]) != 0
    fixes_label = (
        changes[~same].sum() >= COMMON and changes[same].mean() < changes[~same].mean() / 10
    )
    gaps, digits = np.diff(distinct), np.unique(values % 10, return_counts=True)[1]
    is_scattered = np.median(gaps) >= 10 * gaps.min() and digits.max() < 0.35 * len(values)
    return bool(fixes_label or is_scattered)


def _orders_the_rows(
    values: np.ndarray, kind: str, labels: np.ndarray, domains: np.ndarray
) -> bool:
    distinct = np.unique(values)
    if _never_repeats(values, domains) or _never_repeats(values, 0 * domains):
        return True
    if len(distinct) < (COMMON if kind == "date" else max(20, 0.99 * len(values))):
        return False
    order = np.argsort(values, kind="stable")
    borders = np.diff(values[order])[np.diff(labels[order]) != 0]
    # The classes of a measurement that separates them have room between them.
    has_room = kind != "date" and (borders > 20 * np.median(np.diff(distinct))).all()
    return _is_in_order(values, domains) or bool(0 < len(borders) <= labels.max() and not has_room)


def _is_in_order(values: np.ndarray, domains: np.ndarray) -> bool:
    for rows in (slice(1000), slice(None)):  # the first ones settle it for most columns
        steps = np.diff(values[rows])[np.diff(domains[rows]) == 0]
        if (steps > 0).any() and (steps < 0).any():
            return False
    return len(steps) >= 20


def _never_repeats(values: np.ndarray, domains: np.ndarray) -> bool:
    """Return True if a domain's values lie so close that chance would have made many equal."""
    order = np.lexsort((values, domains))
    gaps = np.diff(values[order])[np.diff(domains[order]) == 0]
    if (positive := gaps[gaps > 0]).size < COMMON - 1:
        return False
    expected = len(gaps) * positive.min() / np.median(positive) / 3
    return bool(np.allclose(gaps, positive.min()) or (gaps == 0).sum() <= expected / 20 >= 0.35)


def gap_marks(values: np.ndarray) -> list[float]:
    """Return values like -999 that lie far outside the rest of a column."""
    marks, rest = [], np.unique(values[~np.isnan(values)])
    for end in (0, -1):
        while len(rest) > 2 and is_like_a_mark(rest[end]):
            marks.append(float(f"{rest[end]:g}"))
            rest = np.delete(rest, end)
    far = [mark for mark in marks if min(abs(mark - rest[[0, -1]])) > 3 * np.ptp(rest)]
    # A single 99 among counts may be real.
    return [mark for mark in far if mark not in (97, 98, 99) or (values == mark).sum() > 2]


def is_like_a_mark(value: float) -> bool:
    return bool(_GAP_MARK.fullmatch(f"{value:g}"))
