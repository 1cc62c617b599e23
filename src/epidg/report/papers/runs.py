"""The runs that can stand beside a paper's figures: the project's, and the reference runs."""

from collections.abc import Iterator
from functools import cached_property

from epidg.errors import UserError
from epidg.records import reference
from epidg.report.results import Results
from epidg.report.table import Cell, Row
from epidg.report.tables.rows import covered, rows_of
from epidg.settings import keyword
from epidg.study.keys import TableEntry
from epidg.study.papers import PublishedTable


class Runs:
    """The accuracies of one study, looked up by the names that `config/papers/` uses."""

    def __init__(self, results: Results, is_reference: bool) -> None:
        """Wrap one study's results, so that they can be compared with a paper's tables.

        `is_reference` is True for the runs that come with epidg, and False for the project's.
        """
        self.results, self.is_reference = results, is_reference
        self.study = results.plan.name
        self.columns = {keyword(column.key): column for column in results.plan.columns}

    @cached_property
    def _rows(self) -> dict[str, Row]:
        """Return the rows of the study's table of accuracies, by their names."""
        rows = rows_of(self.results, TableEntry(), list(self.columns.values()), "accuracy")
        return {row.name: row for row in rows}

    def cell(self, row: str, column: str) -> Cell:
        """Return a cell by its target and its column's key. It is empty if the study lacks it."""
        if row not in self._rows or column not in self.columns:
            return Cell()
        return self._rows[row].cells[list(self.columns).index(column)]

    @property
    def targets(self) -> list[str]:
        """Return the names of the rows that the study's average is taken over."""
        return [name for name, row in self._rows.items() if not row.is_summary]

    def has_all_targets(self, table: PublishedTable) -> bool:
        """Return True if the study's average is over the same targets as the published one."""
        return set(self.targets) == set(table.targets) and not covered(self.results.plan)


def reference_runs(study: str) -> Runs | None:
    """Return the runs of a stock study that come with epidg, if there are any."""
    if not (plan := reference.plan_of(study)):
        return None
    results = Results(plan)
    if results.damaged:
        raise UserError(next(iter(results.damaged)))
    return Runs(results, is_reference=True)


class AllRuns:
    """The runs of a project's stock studies, and the reference runs. Each is read only once."""

    def __init__(self, project: list[Results]) -> None:
        """Collect the project's runs on benchmarks, and the reference runs that come with epidg.

        `project` holds the results of each study that the project has started.
        """
        # A study that has a stock study's name, but reads the user's files, reproduces nothing.
        stock = [results for results in project if isinstance(results.study.source, str)]
        self._runs = [Runs(results, is_reference=False) for results in stock]
        self._runs += filter(None, map(reference_runs, reference.names()))

    def __iter__(self) -> Iterator[Runs]:
        """Iterate over each study's runs: first the project's, then those that come with epidg."""
        return iter(self._runs)

    def of(self, studies: list[str]) -> list[Runs]:
        """Return the runs of these studies, with the project's before the reference runs."""
        return [runs for runs in self._runs if runs.study in studies]
