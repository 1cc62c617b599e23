"""A table, its rows and its cells, and how two cells are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import sqrt
from statistics import fmean, stdev

import numpy as np

from epidg.core.wording import plural
from epidg.metrics import TOO_FEW
from epidg.report import statistics
from epidg.report.statistics import LEVEL, Comparison
from epidg.study.protocols import TableColumn

AVERAGE = "Average"


@dataclass
class Cell:
    estimates: dict[int, np.ndarray] = field(default_factory=dict)  # by finished seed
    planned: int = 0  # seeds
    failed: int = 0
    undefined: bool = False  # its samples do not admit the metric
    samples: int = 0  # that one seed is scored on
    eligible_for_best: bool = True  # an oracle's cell is not
    decimals: int = 1
    comparison: Comparison | None = None  # with the baseline
    quoted: float | None = None  # the published figure
    comparable: bool = False  # whether ours follows the published protocol
    reference: "Cell | None" = None  # the same cell of the reference runs

    @property
    def by_seed(self) -> dict[int, float]:
        return {seed: float(estimate[0]) for seed, estimate in self.estimates.items()}

    @property
    def n(self) -> int:
        return len(self.estimates)

    @property
    def mean(self) -> float | None:
        return fmean(self.by_seed.values()) if self.n else None

    @property
    def standard_error(self) -> float | None:
        return stdev(self.by_seed.values()) / sqrt(self.n) if self.n > 1 else None

    @property
    def complete(self) -> bool:
        return self.n == self.planned or self.undefined

    @property
    def mark(self) -> str:
        return {1: "▲", 0: "", -1: "▼"}[self.comparison.sign if self.comparison else 0]

    @property
    def from_quoted(self) -> float | None:
        if self.comparable and self.mean is not None and self.quoted is not None:
            return self.mean - self.quoted
        return None

    @property
    def quotation(self) -> str:
        ours = "" if self.from_quoted is None else f" ({self.from_quoted:+z.{self.decimals}f})"
        return "" if self.quoted is None else f"{self.quoted:.{self.decimals}f}{ours}"

    def against(self, other: "Cell", family: int) -> Comparison | None:
        """Compare it with another cell, in pairs of the seeds that both have finished."""
        if not (seeds := [seed for seed in self.estimates if seed in other.estimates]):
            return None
        ours, theirs = (np.stack([cell.estimates[s] for s in seeds]) for cell in (self, other))
        return statistics.on_these_domains(ours, theirs, self.samples, family)

    def __str__(self) -> str:
        if self.mean is None:
            return "failed" if self.failed else "undefined" if self.undefined else "not run"
        error = "" if self.n < 2 else f" ± {self.standard_error:.{self.decimals}f}"
        failed = f", {self.failed} failed" if self.failed else ""
        gaps = "" if self.n == self.planned else f" (n = {self.n}{failed})"
        return f"{self.mean:.{self.decimals}f}{error}{gaps}"


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[Cell]
    is_summary: bool = False
    covers: str = ""  # what an average is over, if not over all that it might be
    lower_is_better: bool = False
    samples: int = 0  # that are scored, if the table shows it

    @property
    def label(self) -> str:
        return f"{self.name} ({self.covers})" if self.covers else self.name

    @property
    def size(self) -> str:
        dagger = "†" if self.samples < TOO_FEW else ""
        return f"{self.samples:,}{dagger}" if self.samples else ""

    def is_best(self, cell: Cell) -> bool:
        """Return True if it has the best printed mean of the cells that have all their seeds."""
        rivals = [c for c in self.cells if c.complete and c.n and c.eligible_for_best]
        means = [round(c.mean or 0, c.decimals) for c in rivals]
        if len(rivals) < 2 or not any(rival is cell for rival in rivals):
            return False
        return round(cell.mean or 0, cell.decimals) == (min if self.lower_is_better else max)(means)


@dataclass(frozen=True)
class Table:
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
        return next(row for row in self.rows if row.is_summary)

    def with_methods_in_rows(self) -> "Table":
        """Turn it as the field prints it."""
        return replace(self, transposed=True) if self.metric else self


def baseline_of(columns: Sequence[TableColumn], wanted: str = "") -> int:
    """Return the place of the wanted column, or else of untrained features, AGG or the first."""
    fair = [place for place, column in enumerate(columns) if not column.oracle]
    named = [place for place in fair if columns[place].key == wanted]
    untrained = [place for place in fair if columns[place].spec.kind.is_untrained]
    # `majority` is a floor, and the question is whether a method beats ordinary training.
    trained = [place for place in fair if not columns[place].spec.kind.ignores_inputs]
    plain = [place for place in fair if columns[place].spec.kind.is_plain_training]
    return (named + untrained + plain + trained + fair)[0]


def mark(rows: list[Row], columns: Sequence[TableColumn], baseline: int, family: int) -> str:
    """Compare each row's cells with its baseline, and return the key to the marks."""
    others = [p for p, column in enumerate(columns) if p != baseline and not column.oracle]
    if not others:
        return ""
    targets = sum(not row.is_summary for row in rows)
    tested = []
    for row in rows:
        for cell in (row.cells[place] for place in others):
            corrected_for = family if row.is_summary else family * targets
            cell.comparison = cell.against(row.cells[baseline], corrected_for)
            tested += [row] if cell.comparison and cell.comparison.interval else []
    if not tested:
        if rows[0].cells[baseline].planned < 2:
            return "Bold is the best mean. One seed cannot show that two methods differ."
        return "Nothing is tested yet: no method shares two finished seeds with the baseline."
    also = f", and in a single row of the {targets} for their number too" if targets > 1 else ""
    key = (
        f"Bold is the best mean. ▲ and ▼ mark a mean above or below {columns[baseline].title}'s "
        f"by more than the noise of seeds and samples, at the {LEVEL:.0%} level, corrected for "
        f"{plural(family, 'comparison')}{also}. No mark does not mean no difference."
    )
    if rows[-1].is_summary and not tested[-1].is_summary:
        key += " The average is not tested: too few seeds have every target."
    return key
