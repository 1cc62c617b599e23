"""A table's cells and their statistics."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import sqrt
from statistics import fmean, stdev

from epidg.runs.protocols import Heading

LEVEL = 0.05  # of significance
TOO_FEW = 30  # samples. An accuracy on fewer can be 18 points off by chance, at that level.


@dataclass
class Cell:
    by_seed: dict[int, float] = field(default_factory=dict)
    failed: set[int] = field(default_factory=set)
    planned: int = 0
    decimals: int = 1
    quoted: float | None = None  # the published figure
    comparable: bool = False  # whether ours follows the published protocol
    gain: float | None = None  # the mean difference from the baseline, paired by seed
    p: float | None = None  # its p-value, after Holm's correction
    detectable: float | None = None  # the smallest true difference that this test would find
    reference: "Cell | None" = None  # the same cell of the reference runs
    rival: bool = True  # false for an oracle's cell, which cannot be the best
    undefined: set[int] = field(default_factory=set)  # seeds whose samples do not admit the metric

    @property
    def mark(self) -> str:
        if self.p is None or self.gain is None or self.p >= LEVEL:
            return ""
        return "▲" if self.gain > 0 else "▼"

    @property
    def n(self) -> int:
        return len(self.by_seed)

    @property
    def mean(self) -> float | None:
        return fmean(self.by_seed.values()) if self.n else None

    @property
    def standard_error(self) -> float | None:
        return stdev(self.by_seed.values()) / sqrt(self.n) if self.n > 1 else None

    @property
    def complete(self) -> bool:
        return self.n + len(self.undefined) == self.planned

    @property
    def difference(self) -> float | None:
        if self.comparable and self.mean is not None and self.quoted is not None:
            return self.mean - self.quoted
        return None

    @property
    def quotation(self) -> str:
        ours = "" if self.difference is None else f" ({self.difference:+z.{self.decimals}f})"
        return "" if self.quoted is None else f"{self.quoted:.{self.decimals}f}{ours}"

    def __str__(self) -> str:
        if self.mean is None:
            return "failed" if self.failed else "undefined" if self.undefined else "not run"
        error = "" if self.n < 2 else f" ± {self.standard_error:.{self.decimals}f}"
        failed = f", {len(self.failed)} failed" if self.failed else ""
        gaps = "" if self.n == self.planned else f" (n = {self.n}{failed})"
        return f"{self.mean:.{self.decimals}f}{error}{gaps}"


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[Cell]
    is_summary: bool = False
    covers: str = ""  # what an average is over, if not over all that it might be
    ranked: bool = True  # whether any cell is the best
    lower_is_better: bool = False
    samples: int = 0  # that are scored, if the table shows it

    @property
    def label(self) -> str:
        return f"{self.name} ({self.covers})" if self.covers else self.name

    @property
    def size(self) -> str:
        if not self.samples:
            return ""
        return f"{self.samples:,}†" if self.samples < TOO_FEW else f"{self.samples:,}"

    @property
    def has_reference(self) -> bool:
        return any(cell.reference for cell in self.cells)

    def is_best(self, cell: Cell) -> bool:
        """Among the cells that have all their seeds, as printed."""
        rivals = [c for c in self.cells if c.complete and c.n and c.rival and self.ranked]
        means = [round(c.mean or 0, c.decimals) for c in rivals]
        if len(rivals) < 2 or not any(rival is cell for rival in rivals):
            return False
        return round(cell.mean or 0, cell.decimals) == (min if self.lower_is_better else max)(means)


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[Heading]
    rows: list[Row]
    caption: str
    notes: list[str]
    corner: str = "Target"  # what the rows are
    transposed: bool = False  # written with the headings down the side
    measure: str = "accuracy"
    details: str = ""  # of the protocol. The caption is short, and names only what departs from it.
    warnings: list[str] = field(default_factory=list)
    footnotes: list[str] = field(default_factory=list)  # those of the notes that explain a cell
    by_worst: bool = False  # whether the metric is the worst target's, and not the average
    baseline: int = 0  # its place among the headings

    @property
    def average(self) -> Row:
        return next(row for row in self.rows if row.is_summary)

    @property
    def has_sizes(self) -> bool:
        return any(row.samples for row in self.rows)


def for_papers(table: Table) -> Table:
    """With methods in rows and targets in columns, as the field prints it."""
    return table if table.corner == "Cost" else replace(table, transposed=True, corner="Method")


def average(cells: list[Cell], combine: Callable[[list[float]], float] = fmean) -> Cell:
    """Combined within each seed first: the targets of one seed are not independent samples.

    A seed that lacks a target is left out, or an easy or hard target's absence would move it.
    A target where the metric is undefined is left out of every column alike.
    """
    defined = [cell for cell in cells if cell.n or cell.failed or not cell.undefined]
    if not defined:
        return Cell(planned=cells[0].planned, undefined=cells[0].undefined)
    seeds = [seed for seed in defined[0].by_seed if all(seed in c.by_seed for c in defined)]
    values = {seed: combine([cell.by_seed[seed] for cell in defined]) for seed in seeds}
    failed = set().union(*(cell.failed for cell in cells))
    return Cell(values, failed, cells[0].planned, rival=all(cell.rival for cell in cells))
