"""Judge whether a column gives the answer away, by its values and the sources' labels.

Only strong evidence takes a column out of the features. Weak evidence leaves it in, with a doubt.
`benchmarks/guards_tables.py` measures how often these rules are wrong on real tables.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from epidg.data.samples import FEW_CATEGORIES

COMMON = 10  # rows. A value that has fewer may belong to one individual.
# A column gives the label away if guessing would make at least _ENOUGH_MISTAKES mistakes, and the
# column makes at most the share _ALMOST_NO_ERROR of those.
_ALMOST_NO_ERROR = 0.05
_ENOUGH_MISTAKES = 10
_MOST_DECIMALS = 50_000  # A longer column of decimal numbers is judged on a sample of its rows.


@dataclass(frozen=True)
class Verdict:
    """What to do with a column, and why.

    A `reason` completes "Skipped, because it is ...". A `doubt` is a whole sentence about a column
    that is kept.
    """

    action: Literal["keep", "leave out", "group"] = "keep"
    reason: str = ""
    doubt: str = ""


KEEP = Verdict()
GROUP = Verdict("group", "the id of an individual with several rows")
COUNTER = Verdict("leave out", "a count of the rows")
LABEL_COPY = Verdict("leave out", "the label in another form")
LABEL_BY_GAPS = Verdict("leave out", "filled in or left empty according to the label")
LABEL_BY_ORDER = Verdict("leave out", "a number whose order gives the label away")
SEPARATES = Verdict(doubt="It alone tells the classes apart. Is it known before the label is?")
SORTED = Verdict(doubt="The file is sorted by it. If it is an id, ignore it.")
SHARED = Verdict(doubt="A few rows share each value. If it names an individual, make it the group.")


def judge(values: np.ndarray, is_text: bool, labels: np.ndarray, domains: np.ndarray) -> Verdict:
    """Decide from a column's values whether to keep it as a feature.

    It is left out if it gives the label away or only counts the rows. It may instead be the group:
    an id, like a patient's, that several rows share. Texts, labels and domains are given as
    numbers, and missing values as NaN.
    """
    if len(values) > _MOST_DECIMALS and (values[:1000] % 1 > 0).any():
        step = 1 + len(values) // _MOST_DECIMALS
        values, labels, domains = values[::step], labels[::step], domains[::step]
    is_filled = ~np.isnan(values)
    if is_filled.sum() < COMMON:
        return KEEP
    if not is_filled.all() and _gaps_tell_the_label(is_filled, labels, domains):
        return LABEL_BY_GAPS
    column = ByValue(values[is_filled], labels[is_filled], domains[is_filled])
    has_few_values = len(column.distinct) <= min(3 * column.classes + 4, column.rows / 5)
    if not (is_text or has_few_values) and column.sorts_the_classes():
        return _judge_separating_number(column)
    if column.fixes_the_label():
        is_widespread = column.rows >= COMMON * len(column.distinct) and not column.is_nested()
        if has_few_values or is_widespread:
            return LABEL_COPY
        if is_text or (
            _look_like_ids(column.distinct) and (len(column.distinct) >= 20 or column.is_nested())
        ):
            return GROUP
    if not is_text and counts_the_rows(column.values, column.domains):
        return COUNTER
    return _weak_evidence(column, is_text)


@dataclass
class ByValue:
    """A column's filled rows, with the counts of each different value."""

    values: np.ndarray
    labels: np.ndarray
    domains: np.ndarray

    def __post_init__(self) -> None:
        """Count the rows that have each distinct value, and work out each class's share."""
        self.distinct, self.places, self.counts = np.unique(
            self.values, return_inverse=True, return_counts=True
        )
        self.rows, self.shares = len(self.values), np.bincount(self.labels) / len(self.labels)
        self.classes = int(np.count_nonzero(self.shares))

    @cached_property
    def commonest(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each value's commonest class, and how many of the value's rows have it."""
        return _commonest(self.places, self.labels)

    def fixes_the_label(self) -> bool:
        """Return True if rows with the same value nearly always have the same label."""
        classes, agreeing = self.commonest
        # A value's first row is right by definition, so only the others are evidence.
        by_chance = ((self.counts - 1) * (1 - self.shares[classes])).sum()
        return _is_almost_without_error(self.rows - agreeing.sum(), by_chance)

    def sorts_the_classes(self) -> bool:
        """Return True if thresholds on the values would predict nearly every label."""
        classes, agreeing = self.commonest
        changes = int(np.count_nonzero(np.diff(classes)))
        errors = self.rows - agreeing.sum() + max(0, changes - (self.classes - 1))
        by_chance = (self.rows - self.classes) * (1 - (self.shares**2).sum())
        # Among a few values, a finer label could change class at every step and still pass.
        is_ordered = changes <= max(self.classes - 1, len(self.distinct) / 10)
        return is_ordered and _is_almost_without_error(errors, by_chance)

    def is_nested(self) -> bool:
        """Return True if a value's rows are mostly in one domain, as a patient's are."""
        in_main_domain = _commonest(self.places, self.domains)[1].sum()
        return bool(np.ptp(self.domains) > 0 and in_main_domain >= 0.9 * self.rows)


def _commonest(places: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct number in `places`, find the commonest of its rows' `codes`.

    Return those codes, and how many of the rows have them. Both inputs have an entry for each row.
    """
    width = codes.max() + 1
    pairs, counts = np.unique(places * width + codes, return_counts=True)
    order = np.lexsort((counts, pairs // width))
    is_last = np.append(np.diff(pairs[order] // width) > 0, True)
    return pairs[order][is_last] % width, counts[order][is_last]


def _is_almost_without_error(errors: float, by_chance: float) -> bool:
    """Return True if `errors` is a tiny share of the many that guessing would make."""
    return bool(by_chance >= _ENOUGH_MISTAKES and errors <= _ALMOST_NO_ERROR * by_chance)


def _gaps_tell_the_label(is_filled: np.ndarray, labels: np.ndarray, domains: np.ndarray) -> bool:
    """Return True if the label follows from whether a cell is filled, as for a date of death.

    Domains in which the whole column is empty are not counted.
    """
    has_column = np.isin(domains, domains[is_filled])
    # With more than two classes, either the filled rows or the empty ones are those of one class.
    suspects = {np.bincount(labels[rows]).argmax() for rows in (is_filled, ~is_filled)}
    is_filled, labels, domains = is_filled[has_column], labels[has_column], domains[has_column]
    return any(
        ByValue(is_filled, (labels == suspect).astype(int), domains).fixes_the_label()
        for suspect in suspects
    )


def _judge_separating_number(column: ByValue) -> Verdict:
    """Judge a column of numbers on which thresholds would predict nearly every label.

    A real measurement has few values near the border between two classes, so it is kept with a
    doubt. If the values are as dense there as elsewhere, the label was probably made by cutting
    this number into ranges, so it is left out.
    """
    classes = column.commonest[0]
    borders = np.cumsum(column.counts)[np.flatnonzero(np.diff(classes))]
    if len(borders) >= column.classes:  # the classes overlap a little, so they were not cut
        return COUNTER if counts_the_rows(column.values, column.domains) else SEPARATES
    ordered = np.sort(column.values)
    ends = np.array([0, *borders, column.rows])

    def spread(middle: int, reach: int) -> float:
        """Return the range that the sorted values cover within `reach` rows of row `middle`."""
        return float(ordered[middle + reach - 1] - ordered[middle - reach])

    thins_out = []
    for start, border, end in zip(ends, ends[1:], ends[2:], strict=False):
        if (reach := min(border - start, end - border) // 4) > 1:  # smaller classes do not tell
            inside = max(spread((start + border) // 2, reach), spread((border + end) // 2, reach))
            thins_out.append(spread(border, reach) > 2.5 * inside)
    return LABEL_BY_ORDER if thins_out and not any(thins_out) else SEPARATES


def _look_like_ids(distinct: np.ndarray) -> bool:
    """Return True for whole numbers that are mostly consecutive, or long and of one length."""
    if (distinct % 1 > 0).any() or distinct[0] < 0:
        return False
    shortest, longest = (len(str(int(end))) for end in distinct[[0, -1]])
    return bool(np.median(np.diff(distinct)) <= 2 or shortest == longest >= 5)


def counts_the_rows(values: np.ndarray, domains: np.ndarray) -> bool:
    """Return True if the values go up in even steps and never repeat, overall or in each domain.

    A measurement whose values lay so close together would have many equal ones.
    """
    if _are_even(np.diff(np.sort(values))):
        return True
    order = np.lexsort((values, domains))
    in_each_domain = np.diff(values[order])[np.diff(domains[order]) == 0]
    # The years of a panel have even steps in each domain too, but a count starts at 0 or 1.
    return 0 <= values.min() <= 1 and _are_even(in_each_domain)


def _are_even(steps: np.ndarray) -> bool:
    """Return True if most steps between sorted values equal the smallest, and few are zero.

    This allows for a few rows that were entered twice, and for many that were deleted.
    """
    if len(steps) < 2 * COMMON or (steps == 0).mean() > 0.01:
        return False
    return bool(np.isclose(steps, steps[steps > 0].min(), rtol=1e-3, atol=0).mean() >= 0.6)


def _weak_evidence(column: ByValue, is_text: bool) -> Verdict:
    """Return the verdict to keep a column, with a warning if it might be an id.

    It might be one if only a few rows share each value, or if the file is sorted by it.
    """
    if len(column.distinct) <= FEW_CATEGORIES:
        return KEEP
    if 2 * len(column.distinct) <= column.rows < COMMON * len(column.distinct):
        steps = np.diff(column.distinct)
        # Numbers that lie far apart are not equal by chance.
        if is_text or np.median(steps) >= 10 * steps.min():
            return SHARED
    steps = np.diff(column.values)[np.diff(column.domains) == 0]
    is_sorted = len(steps) >= 2 * COMMON and ((steps >= 0).all() or (steps <= 0).all())
    return SORTED if is_sorted and not is_text else KEEP
