"""All the tables and figures that a study has, including those that imitate a paper's."""

import epidg.report.papers.figures  # noqa: F401 (it adds the papers' figures to `figures_of`)
from epidg.report.papers.cost import cost_table
from epidg.report.results import Results
from epidg.report.table import Table
from epidg.report.tables.results_table import make_table
from epidg.study.keys import MAIN, TableEntry


def all_tables(results: Results) -> dict[str, Table]:
    """Make every table of a study, keyed by the stem of its file names. The main one is first."""
    tables = {}
    for name, entry in ({MAIN: TableEntry()} | results.study.settings.tables).items():
        stem = "table" if name == MAIN else f"table_{name}"
        tables[stem] = cost_table(results, entry) if entry.cost else make_table(results, name)
    return tables
