"""The paper's layout: a row for each target, a column for each method, and the average."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import sqrt
from statistics import fmean, stdev

from epidg.report.captions import caption, notes
from epidg.report.results import Results

AVERAGE = "Average"


@dataclass
class Cell:
    by_seed: dict[int, float] = field(default_factory=dict)
    failed: set[int] = field(default_factory=set)
    planned: int = 0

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
        return self.n == self.planned

    def __str__(self) -> str:
        if self.mean is None:
            return "failed" if self.failed else "not run"
        error = "" if self.standard_error is None else f" ± {self.standard_error:.1f}"
        failed = f", {len(self.failed)} failed" if self.failed else ""
        return f"{self.mean:.1f}{error}" + ("" if self.complete else f" (n = {self.n}{failed})")


@dataclass(frozen=True)
class Heading:
    label: str
    title: str


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[Cell]
    is_summary: bool = False

    def is_best(self, cell: Cell) -> bool:
        """Among the cells that have all their seeds, as printed."""
        means = [round(c.mean, 1) for c in self.cells if c.complete and c.mean is not None]
        return len(means) > 1 and cell.complete and round(cell.mean or 0, 1) == max(means)


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[Heading]
    rows: list[Row]
    caption: str
    notes: list[str]


def average(cells: list[Cell]) -> Cell:
    """Averaged within each seed first: the targets of one seed are not independent samples.

    A seed that lacks a target is left out, or an easy or hard target's absence would move it.
    """
    seeds = [seed for seed in cells[0].by_seed if all(seed in cell.by_seed for cell in cells)]
    means = {seed: fmean(cell.by_seed[seed] for cell in cells) for seed in seeds}
    return Cell(means, set().union(*(cell.failed for cell in cells)), cells[0].planned)


def main_table(results: Results) -> Table:
    cells: dict[tuple[str, str], Cell] = defaultdict(Cell)
    for outcome in results.outcomes:
        evaluation = outcome.evaluation
        cell = cells[evaluation.target, evaluation.column.label]
        cell.planned += 1
        if outcome.score:
            cell.by_seed[evaluation.run.seed] = outcome.score["accuracy"]
        elif outcome.failure:
            cell.failed.add(evaluation.run.seed)
    headings = [Heading(column.label, column.title) for column in results.study.columns]
    targets = [d for d in results.plan.domains if (d, headings[0].label) in cells]
    rows = [Row(target, [cells[target, h.label] for h in headings]) for target in targets]
    means = [average([row.cells[i] for row in rows]) for i in range(len(headings))]
    rows.append(Row(AVERAGE, means, is_summary=True))
    return Table(results.study.title, headings, rows, caption(results), notes(results))
