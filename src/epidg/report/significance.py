"""Which differences from the baseline are more than seed noise."""

from collections.abc import Sequence
from functools import cache
from math import sqrt
from statistics import fmean, stdev

from epidg.core.wording import plural
from epidg.report.table import LEVEL, Cell, Row
from epidg.runs.protocols import Heading

POWER = 0.8


def baseline_of(headings: Sequence[Heading], wanted: str = "") -> int:
    """Its place: the wanted column, or else untrained features, plain training or the first."""
    fair = [place for place, heading in enumerate(headings) if not heading.oracle]
    named = [place for place in fair if headings[place].key == wanted]
    untrained = [place for place in fair if headings[place].spec.method == "untrained"]
    # `majority` is a floor, and the question is whether a method beats ordinary training.
    trained = [place for place in fair if headings[place].spec.method != "majority"]
    plain = [place for place in fair if headings[place].spec.method in ("agg", "erm")]
    return (named + untrained + plain + trained + fair)[0]


def mark(rows: list[Row], headings: Sequence[Heading], baseline: int, average: Row) -> str:
    """Test each row's cells against its baseline, and return what the caption says of that."""
    others = [p for p, heading in enumerate(headings) if p != baseline and not heading.oracle]
    if not others:
        return ""
    for row in rows:
        compare([row.cells[place] for place in others], row.cells[baseline])
    if all(row.cells[place].p is None for row in rows for place in others):
        return "With fewer than two seeds, no difference between methods can be detected."
    untested = all(average.cells[place].p is None for place in others)
    return (
        f"Bold is the best mean. ▲ and ▼ mark a mean above or below {headings[baseline].title}'s "
        f"by a t-test paired by seed, at {LEVEL:.0%} after Holm's correction for "
        f"{plural(len(others), 'method')}. No mark does not mean no difference."
        + (" The average is not tested: too few seeds have every target." if untested else "")
    )


def compare(cells: list[Cell], baseline: Cell) -> None:
    """Fill in each cell's difference and its p-value, corrected for the number of cells."""
    differences = [paired(cell, baseline) for cell in cells]
    for cell, own, p in zip(cells, differences, holm(list(map(p_value, differences))), strict=True):
        if len(own) > 1:
            cell.gain, cell.p = fmean(own), p
            if not all_equal(own):
                least = detectable(stdev(own), len(own), len(cells))
                cell.detectable = least if least <= 100 else None  # no percentage differs by more


def paired(cell: Cell, baseline: Cell) -> list[float]:
    return [
        v - baseline.by_seed[seed] for seed, v in cell.by_seed.items() if seed in baseline.by_seed
    ]


def all_equal(differences: list[float]) -> bool:
    return stdev(differences) < 1e-9


def p_value(differences: list[float]) -> float:
    """Two-sided, for a true mean of zero."""
    if (n := len(differences)) < 2 or abs(fmean(differences)) < 1e-9:
        return 1.0
    if all_equal(differences):
        return 2.0 ** (1 - n)  # equal by the coarseness of a small test set: only signs count
    from scipy.stats import ttest_1samp

    return float(ttest_1samp(differences, 0).pvalue)


def holm(p_values: list[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1, (len(p_values) - rank) * p_values[place]))
        adjusted[place] = highest
    return adjusted


def detectable(spread: float, seeds: int, comparisons: int) -> float:
    """The true difference that passes Holm's strictest step with the chance `POWER`."""
    return _standard_errors_needed(seeds, comparisons) * spread / sqrt(seeds)


@cache
def _standard_errors_needed(seeds: int, comparisons: int) -> float:
    import numpy as np
    from scipy.special import chdtri, ndtr, stdtrit

    critical = stdtrit(seeds - 1, 1 - LEVEL / comparisons / 2)
    # What the sample's spread may be, over the true one. scipy's noncentral t fails for two seeds.
    ratios = np.sqrt(chdtri(seeds - 1, (np.arange(1000) + 0.5) / 1000) / (seeds - 1))
    shifts = np.linspace(0, 3 * critical + 3, 200)
    powers = ndtr(shifts[:, None] - critical * ratios).mean(1)
    return float(np.interp(POWER, powers, shifts))
