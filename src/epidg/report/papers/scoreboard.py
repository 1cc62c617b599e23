"""The published tables beside the reference runs. Our figures come from their records alone."""

import re
from dataclasses import dataclass
from pathlib import Path

from epidg.core.files import write_text
from epidg.core.text import read_text
from epidg.errors import UserError
from epidg.plan.departures import departures
from epidg.records import reference
from epidg.records.reference import Entry
from epidg.report.results import Results
from epidg.report.table import AVERAGE, Cell
from epidg.report.tables.captions import arithmetic
from epidg.report.tables.formats import markdown_text
from epidg.report.tables.quoting import NOT_JUDGED, REPRODUCED, SEEDS, reference_cells, verdict_on
from epidg.study.papers import PublishedTable, published_tables
from epidg.study.protocols import TableColumn

NOT_RUN = "not run"
HEADER = ("Table", "Method", "Published (quoted)", "Ours", "Verdict")
RULE = (
    "Accuracy (%) on unseen domains. Ours is the mean ± standard error over n seeds of the "
    f"full-size reference runs. A figure is {REPRODUCED} if {SEEDS} or more seeds come within the "
    "stated margin of it. Otherwise the verdict says how many points above or below it they are. "
    "Fewer seeds give no verdict."
)
_MARKED = re.compile(r"(?s)(<!-- (brief )?scoreboard -->\n).*?(<!-- /scoreboard -->)")


@dataclass(frozen=True)
class Line:
    table: str
    study: str  # the stock study that makes the table
    method: str
    published: str
    ours: str
    verdict: str
    remark: str
    brief: str = ""  # the means beside the published ones, on a line that sums its method up


def lines() -> list[Line]:
    return [line for entry in reference.scoreboard() for line in _lines(entry)]


def _lines(entry: Entry) -> list[Line]:
    """Return the lines of each method that has a result, then one for the unfinished methods."""
    found: list[Line] = []
    waiting, judged = dict(entry.methods), entry.targets or [AVERAGE]
    table = published_tables()[entry.published][1] if entry.published else None
    if table and (runs := reference_cells(entry.study or table.study)):
        results, rows = runs
        if results.damaged:
            raise UserError(next(iter(results.damaged)))
        for place, column in enumerate(results.plan.columns):
            if column.key not in waiting:
                continue
            cells = {row.name: row.cells[place] for row in rows.values() if row.cells[place].n}
            shown = [[target] for target in table.targets if entry.each_target and target in cells]
            if cells.keys() >= set(judged):
                del waiting[column.key]
                shown.append(judged)
            found += [
                _line(entry, table, results, column, {name: cells[name] for name in names})
                for names in shown
            ]
    if waiting or not found:
        figures = (_figures(_quoted(table, key, judged)) for key in waiting if table)
        methods = ", ".join(waiting.values()) + " (average)" * entry.each_target
        study, quoted = (
            entry.study or (table.study if table else ""),
            ", ".join(filter(None, figures)),
        )
        found.append(Line(entry.title, study, methods, quoted, "", NOT_RUN, f"lacks {entry.lacks}"))
    return found


def _line(
    entry: Entry,
    table: PublishedTable,
    results: Results,
    column: TableColumn,
    cells: dict[str, Cell],
) -> Line:
    """Set a method's cells, by the names of their rows, beside the published ones."""
    quoted, seeds = _quoted(table, column.key, list(cells)), min(c.n for c in cells.values())
    verdict, remark = NOT_JUDGED, entry.unjudged.get(column.key, "")
    if entry.reduced:
        remark = "a reduced protocol"
    elif seeds >= SEEDS and list(cells) != (entry.targets or [AVERAGE]):
        remark = "the verdict is for the average"
    elif seeds < SEEDS or not remark:
        gaps = [(c.mean or 0) - figure for c, figure in zip(cells.values(), quoted, strict=False)]
        verdict, remark = verdict_on(gaps, entry.margin, seeds)
    runs = [
        results.runs[e.run.id]
        for e, _ in results.scored
        if e.spec is column.spec and (AVERAGE in cells or e.target in cells)
    ]
    remarks = [entry.differs]
    if not (entry.differs or column.key in entry.unjudged):
        remarks = departures(results.plan, column.spec, table)
    remark = "; ".join(filter(None, [remark, *remarks, arithmetic(runs)]))
    method = entry.methods[column.key] + f" ({min(cells).lower()})" * entry.each_target
    ours = " / ".join(str(Cell(cell.estimates, planned=cell.n)) for cell in cells.values())
    figures = _figures(quoted), f"{ours} (n = {seeds})"
    brief = ""
    if list(cells) == (entry.targets or [AVERAGE]):
        means = _figures([cell.mean or 0 for cell in cells.values()])
        brief = f"{entry.methods[column.key]} {means}" + f" (*{figures[0]}*)" * bool(quoted)
    return Line(entry.title, results.plan.name, method, *figures, verdict, remark, brief)


def _quoted(table: PublishedTable, key: str, rows: list[str]) -> list[float]:
    if key not in table.columns:
        return []
    by_row = dict(zip([*table.targets, AVERAGE], table.columns[key], strict=True))
    return [figure for row in rows if (figure := by_row[row]) is not None]


def _figures(values: list[float]) -> str:
    return " / ".join(f"{value:.1f}" for value in values)


def markdown() -> str:
    rows, previous = [list(HEADER), [":--"] * len(HEADER)], ""
    for line in lines():
        verdict = line.verdict if line.verdict in (NOT_RUN, NOT_JUDGED) else f"**{line.verdict}**"
        rows.append(
            [
                "" if line.table == previous else markdown_text(line.table),
                markdown_text(line.method),
                line.published and f"*{line.published}*",
                line.ours,
                f"{verdict}: {markdown_text(line.remark)}",
            ]
        )
        previous = line.table
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + f"\n\n{RULE}"


def brief_markdown() -> str:
    """Return one line for each table that has been run."""
    rows = [["Table", "Ours (*published, quoted*)", "Verdict"], [":--"] * 3]
    for entry in reference.scoreboard():
        if run := [line for line in _lines(entry) if line.brief]:
            figures = ", ".join(line.brief for line in run)
            rows.append([markdown_text(entry.title), figures, _brief_verdict(entry, run)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _brief_verdict(entry: Entry, run: list[Line]) -> str:
    judged: dict[str, list[str]] = {}  # the methods, by their verdict
    for line in run:
        if line.verdict != NOT_JUDGED:
            judged.setdefault(line.verdict, []).append(line.method)
    if not judged:
        parts = [f"{NOT_JUDGED}: {run[0].remark.partition(';')[0]}"]
    elif len(next(iter(judged.values()))) == len(run):
        parts = list(judged)
    else:
        parts = [f"{' and '.join(methods)}: {verdict}" for verdict, methods in judged.items()]
    return markdown_text("; ".join(filter(None, [*parts, entry.differs])))


def with_scoreboard(page: Path) -> str:
    """Return the page's text, with today's scoreboard between its two markers."""

    def renewed(old: re.Match[str]) -> str:
        return f"{old[1]}{brief_markdown() if old[2] else markdown()}\n{old[3]}"

    text, found = _MARKED.subn(renewed, read_text(page))
    if not found:
        raise UserError(
            f"{page} has no place for the scoreboard. Add the lines `<!-- scoreboard -->` and "
            "`<!-- /scoreboard -->`."
        )
    return text


def update_page(page: Path) -> None:
    write_text(page, with_scoreboard(page))
