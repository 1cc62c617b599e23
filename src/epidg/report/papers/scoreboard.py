"""The scoreboard: a verdict for the main methods of each published table.

`reference/scoreboard.yaml` lists the tables, their methods and their margins.
"""

from dataclasses import dataclass

from epidg.plan.departures import departures
from epidg.records import reference
from epidg.records.reference import Entry
from epidg.report.papers.runs import Runs, reference_runs
from epidg.report.table import AVERAGE, Cell
from epidg.report.tables.captions import arithmetic
from epidg.report.tables.quoting import NOT_JUDGED, SEEDS, quoted_by_row, verdict_on
from epidg.study.papers import PublishedTable, Stated, published_tables
from epidg.study.protocols import TableColumn

NOT_RUN = "not run"
RULE = (
    f"A result is reproduced if its mean over {SEEDS} or more seeds is within the stated margin of "
    "the published figure. Otherwise the verdict says how many points the mean is above or below "
    "that figure. A result that cannot be judged gives the reason, such as too few seeds."
)


@dataclass(frozen=True)
class Line:
    """A row of the scoreboard. Its figures are text, as they are printed."""

    table: str
    method: str
    published: str
    ours: str  # with the standard error and the number of seeds
    verdict: str
    remark: str
    mean: str = ""  # ours, without the error
    seeds: int = 0
    is_one_target: bool = False  # if so, another line has the method's verdict


def lines() -> list[Line]:
    """Return the lines of the scoreboard, the table that compares our results with published ones.

    It uses only the reference runs that come with epidg, and never a project's own.
    """
    return [line for entry in reference.scoreboard() for line in _lines_of_reference(entry)]


def _lines_of_reference(entry: Entry) -> list[Line]:
    """Return the scoreboard's lines that compare epidg's reference runs with one published table.

    Methods that have a result come first. One last line lists those that have not been run in full.
    """
    if not entry.published and entry.unjudged:
        reasons = "; ".join(entry.unjudged.values())
        return [Line(entry.title, ", ".join(entry.methods.values()), "", "", NOT_JUDGED, reasons)]
    if not entry.published:
        return [Line(entry.title, "", "", "", NOT_RUN, f"lacks {entry.lacks}")]
    table = published_tables()[entry.published][1]
    runs = reference_runs(entry.study or table.study)
    by_method = judge(entry, runs) if runs else {}
    entry_lines = [line for method_lines in by_method.values() for line in method_lines]
    unfinished = [
        key for key in entry.methods if all(line.is_one_target for line in by_method.get(key, []))
    ]
    if unfinished:
        figures = [_joined(_quoted(table, key, entry.targets or [AVERAGE])) for key in unfinished]
        methods = ", ".join(entry.methods[key] for key in unfinished)
        if entry.each_target:
            methods += " (average)"
        quoted = ", ".join(filter(None, figures))
        entry_lines.append(Line(entry.title, methods, quoted, "", NOT_RUN, f"lacks {entry.lacks}"))
    return entry_lines


def judge(entry: Entry, runs: Runs) -> dict[str, list[Line]]:
    """Compare some runs with an entry's published figures, and return the lines of each method.

    A method gets a line with its verdict once it has a result for every target that is judged.
    """
    table = published_tables()[entry.published][1]
    by_method = {}
    for key, column in runs.columns.items():
        if key not in entry.methods:
            continue
        shown = [entry.targets or [AVERAGE]]
        if entry.each_target:
            shown = [*([target] for target in table.targets), *shown]
        by_method[key] = [
            _line(entry, runs, key, column, rows)
            for rows in shown
            if all(runs.cell(row, key).n for row in rows)
        ]
    return by_method


def _line(entry: Entry, runs: Runs, key: str, column: TableColumn, rows: list[str]) -> Line:
    """Make the line that compares a method's cells in these rows with the published ones."""
    table, results = published_tables()[entry.published][1], runs.results
    cells = [runs.cell(row, key) for row in rows]
    quoted, means = _quoted(table, key, rows), [cell.mean or 0 for cell in cells]
    seeds = min(cell.n for cell in cells)
    is_one_target = rows != (entry.targets or [AVERAGE])

    differences = departures(results.plan, column.spec, table)
    unavoidable = {table.departure, table.by_column.get(key, Stated()).departure}
    has_own_targets = AVERAGE in rows and not runs.has_all_targets(table)
    verdict = NOT_JUDGED
    if entry.reduced:
        remark = "the protocol is reduced"
    elif not entry.differs and (set(differences) - unavoidable or has_own_targets):
        remark = "the protocol is not the paper's"
    elif seeds >= SEEDS and is_one_target:
        remark = "the verdict is for the average"
    elif seeds >= SEEDS and key in entry.unjudged:
        remark = entry.unjudged[key]
    else:
        gaps = [mean - figure for mean, figure in zip(means, quoted, strict=False)]
        verdict, remark = verdict_on(gaps, entry.margin, seeds)

    if entry.differs or key in entry.unjudged:
        differences = [entry.differs]
    records = [
        results.runs[evaluation.run.id]
        for evaluation, _ in results.scored
        if evaluation.spec is column.spec and (AVERAGE in rows or evaluation.target in rows)
    ]
    method = entry.methods[key]
    if entry.each_target:
        method += f" ({rows[0].lower()})"
    ours = " / ".join(str(Cell(cell.estimates, planned=cell.n)) for cell in cells)
    return Line(
        entry.title,
        method,
        _joined(quoted),
        f"{ours} (n = {seeds})",
        verdict,
        "; ".join(filter(None, [remark, *differences, arithmetic(records)])),
        mean=_joined(means),
        seeds=seeds,
        is_one_target=is_one_target,
    )


def _quoted(table: PublishedTable, key: str, rows: list[str]) -> list[float]:
    """Return the figures that a table prints for one column, in those of these rows that it has."""
    by_row = quoted_by_row(table, key)
    return [by_row[row] for row in rows if row in by_row]


def _joined(values: list[float]) -> str:
    """Print several figures side by side, like `56.3 / 79.4`."""
    return " / ".join(f"{value:.1f}" for value in values)
