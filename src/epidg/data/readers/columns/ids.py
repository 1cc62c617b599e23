"""Columns whose names suggest an id. They are taken for one only if their values agree."""

import re
from typing import Literal

import numpy as np

from epidg.data.readers.columns.gaps import is_like_a_mark
from epidg.data.readers.columns.giveaways import COMMON, GROUP, ByValue, Verdict, counts_the_rows
from epidg.data.readers.table import column_key
from epidg.data.samples import FEW_CATEGORIES, MISSING

IDENTIFIER = Verdict("leave out", "an id")
ONLY_THE_NAME = Verdict(doubt="Its name suggests an id, but its values do not.")

Named = Literal["row", "thing", "individual", ""]
_NAMES: dict[Named, re.Pattern[str]] = {
    "row": re.compile(r"(sample_|row_|image_)?(index|idx|name)|row|no\.|unnamed:_0|_index_level.*"),
    "individual": re.compile(
        r"(patient|subject|participant|user|customer|video|speaker|person|actor|group)s?"
        r"([_.]?(id|no|nr|nbr|number))?|[ps]id|mrn"
    ),
    "thing": re.compile(r"(.*[_.])?id|nr\.?"),
}
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*")


def what_it_names(name: str) -> Named:
    """Return what a column of this name would identify, or "" if it does not look like an id.

    For example, `index` names a row, `patient` an individual and `order_id` a thing.
    """
    key = column_key(re.sub(r"(?<=[a-z])(ID|Id)$", "_id", name))
    return next((named for named, pattern in _NAMES.items() if pattern.fullmatch(key)), "")


def judge(
    name: str, texts: list[str], places: np.ndarray, labels: np.ndarray, domains: np.ndarray
) -> Verdict:
    """Decide whether a column with an id's name is an id, the group or an ordinary feature.

    Row `i` holds `texts[places[i]]`. A row whose label must not be used has the label -1.
    """
    is_filled = ~names_nobody(texts, np.bincount(places, minlength=len(texts)))[places]
    sample = texts[:1000]
    if not is_filled.any() or sum(bool(_DECIMAL.fullmatch(t)) for t in sample) > len(sample) / 2:
        return ONLY_THE_NAME
    places, labels, domains = places[is_filled], labels[is_filled], domains[is_filled]
    named, rows, distinct = what_it_names(name), len(places), len(np.unique(places))
    in_domains = len(np.unique(places * (domains.max() + 1) + domains))  # (id, domain) pairs
    if named == "row":
        return IDENTIFIER if in_domains >= 0.95 * rows else ONLY_THE_NAME
    if distinct == rows:
        return IDENTIFIER
    if named == "thing" and in_domains == rows:
        return _of_ids_that_recur_only_across_domains(texts, places, labels, domains)
    if distinct > FEW_CATEGORIES or (distinct >= COMMON and rows < COMMON * distinct):
        return GROUP
    if named == "individual" or column_key(name) == "id":
        is_nested = in_domains == distinct > len(np.unique(domains))
        are_codes = distinct >= COMMON and all(re.search(r"\d|^$", text) for text in sample)
        if is_nested or are_codes:
            return GROUP
    return ONLY_THE_NAME


def _of_ids_that_recur_only_across_domains(
    texts: list[str], places: np.ndarray, labels: np.ndarray, domains: np.ndarray
) -> Verdict:
    """Judge ids that are unique within each domain, but repeat across domains.

    Each domain may simply number its own records, so they are a group only if their labels agree.
    """
    numbers = np.array([int(text) if text.isdecimal() else -1 for text in texts], float)[places]
    if counts_the_rows(numbers, domains) or not (known := labels >= 0).any():
        return IDENTIFIER
    by_id = ByValue(places[known], labels[known], domains[known])
    return GROUP if by_id.fixes_the_label() else IDENTIFIER


def names_nobody(texts: list[str], counts: np.ndarray) -> np.ndarray:
    """Flag the `texts` that are not real ids: gaps, and a common placeholder like `unknown`.

    `counts` gives the number of rows with each text.
    """
    is_gap = np.array([text.lower() in MISSING for text in texts])
    if len(texts) > COMMON:
        counts = np.where(is_gap, 0, counts)
        second, first = np.argsort(counts)[-2:]
        is_no_id = not re.search("[1-9]", texts[first]) or is_like_a_mark(texts[first])
        is_gap[first] |= (is_no_id or texts[first] == "-1") and counts[first] >= 5 * counts[second]
    return is_gap
