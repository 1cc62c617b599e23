"""A table, its rows and its cells, and how two cells are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import sqrt
from statistics import fmean, stdev

import numpy as np

from epidg.metrics import TOO_FEW
from epidg.report import statistics
from epidg.report.statistics import LEVEL, Comparison
from epidg.study.protocols import TableColumn

AVERAGE = "Average"


@dataclass
class Cell:
    """One method's scores in one row of a table, with a score for each finished seed."""

    estimates: dict[int, np.ndarray] = field(default_factory=dict)  # by finished seed
    planned: int = 0  # seeds
    failed: int = 0
    undefined: bool = False  # the metric cannot be computed, like AUROC on a single class
    samples: int = 0  # that one seed is scored on
    eligible_for_best: bool = True  # an oracle's cell is not
    decimals: int = 1
    comparison: Comparison | None = None  # with the baseline
    quoted: float | None = None  # the published figure
    comparable: bool = False  # whether ours follows the published protocol
    reference: "Cell | None" = None  # the same cell of the reference runs

    @property
    def by_seed(self) -> dict[int, float]:
        """Return the score of each finished seed."""
        return {seed: float(estimate[0]) for seed, estimate in self.estimates.items()}

    @property
    def n(self) -> int:
        """Return the number of finished seeds."""
        return len(self.estimates)

    @property
    def mean(self) -> float | None:
        """Return the mean over the finished seeds, or None if there are none."""
        return fmean(self.by_seed.values()) if self.n else None

    @property
    def standard_error(self) -> float | None:
        """Return the standard error of the mean, or None with fewer than two seeds."""
        return stdev(self.by_seed.values()) / sqrt(self.n) if self.n > 1 else None

    @property
    def complete(self) -> bool:
        """Return True if no seed is missing."""
        return self.n == self.planned or self.undefined

    @property
    def mark(self) -> str:
        """Return ▲ or ▼ if the mean is clearly above or below the baseline's, and else nothing."""
        return {1: "▲", 0: "", -1: "▼"}[self.comparison.sign if self.comparison else 0]

    @property
    def from_quoted(self) -> float | None:
        """Return our mean minus the published figure, if both follow the same protocol."""
        if self.comparable and self.mean is not None and self.quoted is not None:
            return self.mean - self.quoted
        return None

    @property
    def quotation(self) -> str:
        """Write the published figure and our difference from it, like `79.1 (+1.9)`."""
        gap = "" if self.from_quoted is None else f" ({self.from_quoted:+z.{self.decimals}f})"
        return "" if self.quoted is None else f"{self.quoted:.{self.decimals}f}{gap}"

    def against(self, other: "Cell", family: int) -> Comparison | None:
        """Return this cell's difference from `other`, with its 95% interval.

        The scores are paired by seed, and the result is None if they share no seed. `family` is the
        number of comparisons to correct for.
        """
        if not (seeds := [seed for seed in self.estimates if seed in other.estimates]):
            return None
        first, second = (np.stack([cell.estimates[s] for s in seeds]) for cell in (self, other))
        return statistics.on_these_domains(first, second, self.samples, family)

    def __str__(self) -> str:
        """Write the cell as a table shows it, like `75.0 ± 3.2`, `failed` or `not run`."""
        if self.mean is None:
            return "failed" if self.failed else "undefined" if self.undefined else "not run"
        error = "" if self.n < 2 else f" ± {self.standard_error:.{self.decimals}f}"
        failed = f", {self.failed} failed" if self.failed else ""
        gaps = "" if self.n == self.planned else f" (n = {self.n}{failed})"
        return f"{self.mean:.{self.decimals}f}{error}{gaps}"


@dataclass(frozen=True)
class Row:
    """A target, or a summary such as the average, with a cell for each method."""

    name: str
    cells: list[Cell]
    is_summary: bool = False
    covers: str = ""  # what an average is over, if not over all that it might be
    lower_is_better: bool = False
    samples: int = 0  # that are scored, if the table shows it

    @property
    def label(self) -> str:
        """Return the row's name, and what it covers if that is not every target."""
        return f"{self.name} ({self.covers})" if self.covers else self.name

    @property
    def size(self) -> str:
        """Write the number of samples, with a † if they are too few to judge by."""
        dagger = "†" if self.samples < TOO_FEW else ""
        return f"{self.samples:,}{dagger}" if self.samples else ""

    def is_best(self, cell: Cell) -> bool:
        """Return True if a cell is to be bold: its mean is the best of the finished ones."""
        rivals = [c for c in self.cells if c.complete and c.n and c.eligible_for_best]
        means = [round(c.mean or 0, c.decimals) for c in rivals]
        if len(rivals) < 2 or not any(rival is cell for rival in rivals):
            return False
        return round(cell.mean or 0, cell.decimals) == (min if self.lower_is_better else max)(means)


@dataclass(frozen=True)
class Table:
    """A table of results with its texts, ready to be written in any format."""

    title: str
    columns: list[TableColumn]
    rows: list[Row]
    caption: str  # It is short, and names only what departs from the protocol.
    key: str = ""  # what the marks mean
    details: str = ""  # of the protocol
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    corner: str = "Target"  # what the rows are
    transposed: bool = False  # it is written with the columns' titles down the side
    metric: str = ""  # empty if it holds no scores
    baseline: int = 0  # its place among the columns

    @property
    def average(self) -> Row:
        """Return the row of averages, which is the first summary."""
        return next(row for row in self.rows if row.is_summary)

    def with_methods_in_rows(self) -> "Table":
        """Transpose the table, so that methods are rows and targets columns, as in most papers."""
        return replace(self, transposed=True) if self.metric else self


def baseline_of(columns: Sequence[TableColumn], wanted: str = "") -> int:
    """Return the place of the column that the others are compared with.

    That is the `wanted` one, or else untrained features, AGG or ERM, or the first that learns.
    """
    fair = [place for place, column in enumerate(columns) if not column.oracle]
    named = [place for place in fair if columns[place].key == wanted]
    untrained = [place for place in fair if columns[place].spec.kind.is_untrained]
    # `majority` is a floor, and the question is whether a method beats ordinary training.
    trained = [place for place in fair if not columns[place].spec.kind.ignores_inputs]
    plain = [place for place in fair if columns[place].spec.kind.is_plain_training]
    return (named + untrained + plain + trained + fair)[0]


def mark(rows: list[Row], columns: Sequence[TableColumn], baseline: int, family: int) -> str:
    """Compare each cell with its row's baseline, and return the text that explains the marks.

    `family` is the number of comparisons that each test is corrected for. The test on a single
    target is also corrected for the number of targets.
    """
    others = [p for p, column in enumerate(columns) if p != baseline and not column.oracle]
    if not others:
        return ""
    targets = sum(not row.is_summary for row in rows)
    tested = []
    for row in rows:
        for cell in (row.cells[place] for place in others):
            corrected_for = family if row.is_summary else family * targets
            cell.comparison = cell.against(row.cells[baseline], corrected_for)
            if cell.comparison and cell.comparison.interval:
                tested.append(row)
    if not tested:
        if rows[0].cells[baseline].planned < 2:
            return "Bold is the best mean. One seed cannot show that two methods differ."
        return "Nothing is tested yet: no method shares two finished seeds with the baseline."
    key = (
        f"Bold is the best mean. ▲ and ▼ mark a mean that is above or below "
        f"{columns[baseline].title}'s by more than the noise of seeds and samples ({LEVEL:.0%} "
        "level, with Bonferroni's correction). Means without a mark may still differ."
    )
    if rows[-1].is_summary and not tested[-1].is_summary:
        key += " The average is not tested, because too few seeds have every target."
    return key
