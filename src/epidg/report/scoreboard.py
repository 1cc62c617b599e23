"""The published tables beside the reference runs. Our figures come from their records alone."""

import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import PositiveFloat

from epidg.core.errors import UserError
from epidg.core.files import write_text
from epidg.core.settings import Document, Names, Settings
from epidg.core.text import read_text
from epidg.report.captions import arithmetic, copied_weights
from epidg.report.formats import markdown_text
from epidg.report.published import departures
from epidg.report.quoting import reference_cells
from epidg.report.results import Results
from epidg.report.rows import AVERAGE
from epidg.report.table import Cell
from epidg.runs import reference
from epidg.runs.papers import PublishedTable, published_tables
from epidg.runs.protocols import Heading

REPRODUCED, SHORT, NOT_RUN, NOT_JUDGED = "reproduced", "short", "not run", "not judged"
SEEDS = 3
HEADER = ("Table", "Method", "Published (quoted)", "Ours", "Verdict")
RULE = (
    "Accuracy (%) on unseen domains. Ours is the mean ± standard error over n seeds of the "
    f"full-size reference runs. A figure is {REPRODUCED} if {SEEDS} or more seeds come within the "
    f"stated margin of it, and {SHORT} if they miss it in either direction. Fewer seeds give "
    "no verdict."
)
_MARKED = re.compile(r"(?s)(<!-- scoreboard -->\n).*?(<!-- /scoreboard -->)")


class Entry(Settings):
    """A table in `reference/scoreboard.yaml`."""

    title: str
    published: str = ""  # its name in `config/papers/`, if it holds accuracies
    methods: dict[str, str] = {}  # titles, by column
    unjudged: dict[str, str] = {}  # for those of them that have no figure to reach: why
    targets: Names = []  # a figure is judged for each. By default the average is.
    each_target: bool = False  # adds a line for each target that a method has been run on
    margin: PositiveFloat = 3  # points
    lacks: str  # what its unfinished runs need


class Entries(Settings):
    format: int
    tables: list[Entry]


@dataclass(frozen=True)
class Line:
    table: str
    method: str
    published: str
    ours: str
    verdict: str
    remark: str


def lines() -> list[Line]:
    document = Document(reference.FOLDER / "scoreboard.yaml")
    entries = document.parse(Entries, document.content).tables
    return [line for entry in entries for line in _lines(entry)]


def _lines(entry: Entry) -> list[Line]:
    """The lines of each method that has a result, and then one for all the unfinished methods."""
    found: list[Line] = []
    waiting, judged = dict(entry.methods), entry.targets or [AVERAGE]
    table = published_tables()[entry.published][1] if entry.published else None
    if table and (runs := reference_cells(entry.published)):
        results, rows = runs
        if results.damaged:
            raise UserError(next(iter(results.damaged)))
        for place, heading in enumerate(results.plan.headings):
            if heading.key not in waiting:
                continue
            cells = {row.name: row.cells[place] for row in rows.values() if row.cells[place].n}
            if entry.each_target:
                found += [
                    _of_target(entry, table, results, heading, target, cells[target])
                    for target in table.targets
                    if target in cells
                ]
            if cells.keys() >= set(judged):
                del waiting[heading.key]
                found.append(_judged(entry, table, results, heading, [cells[r] for r in judged]))
    if waiting or not found:
        figures = (_figures(_quoted(table, key, judged)) for key in waiting if table)
        quoted = ", ".join(filter(None, figures))
        methods = _named(entry, ", ".join(waiting.values()))
        found.append(Line(entry.title, methods, quoted, "", NOT_RUN, f"lacks {entry.lacks}"))
    return found


def _of_target(
    entry: Entry, table: PublishedTable, results: Results, heading: Heading, target: str, cell: Cell
) -> Line:
    quoted = _quoted(table, heading.key, [target])
    remarks = [_too_few(cell.n) or "the verdict is for the average"]
    remarks += _caveats(entry, table, results, heading, target)
    method = f"{entry.methods[heading.key]} ({target})"
    return Line(
        entry.title, method, _figures(quoted), _ours([cell]), NOT_JUDGED, "; ".join(remarks)
    )


def _judged(
    entry: Entry, table: PublishedTable, results: Results, heading: Heading, cells: list[Cell]
) -> Line:
    quoted = _quoted(table, heading.key, entry.targets or [AVERAGE])
    if reason := _too_few(min(cell.n for cell in cells)) or entry.unjudged.get(heading.key):
        verdict, remarks = NOT_JUDGED, [reason]
    else:
        gaps = [(cell.mean or 0) - figure for cell, figure in zip(cells, quoted, strict=True)]
        verdict = REPRODUCED if max(map(abs, gaps)) <= entry.margin else SHORT
        remarks = [f"{' / '.join(f'{gap:+z.1f}' for gap in gaps)}, margin {entry.margin:g}"]
    remarks += _caveats(entry, table, results, heading)
    method = _named(entry, entry.methods[heading.key])
    return Line(entry.title, method, _figures(quoted), _ours(cells), verdict, "; ".join(remarks))


def _named(entry: Entry, methods: str) -> str:
    return f"{methods} (average)" if entry.each_target else methods


def _too_few(seeds: int) -> str:
    if seeds >= SEEDS:
        return ""
    return "one seed gives no verdict" if seeds == 1 else f"{seeds} seeds give no verdict"


def _caveats(
    entry: Entry, table: PublishedTable, results: Results, heading: Heading, target: str = ""
) -> list[str]:
    """How this method's runs, on one target or else on all, differ from the paper's."""
    found = [] if heading.key in entry.unjudged else departures(results.plan, heading.spec, table)
    runs = [
        results.runs[e.run.id]
        for e, _ in results.scored
        if e.spec is heading.spec and (not target or e.target == target)
    ]
    return [*found, *filter(None, [arithmetic(runs), copied_weights(runs)])]


def _ours(cells: list[Cell]) -> str:
    figures = " / ".join(str(Cell(cell.by_seed, planned=cell.n)) for cell in cells)
    return f"{figures} (n = {min(cell.n for cell in cells)})"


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


def with_scoreboard(page: Path) -> str:
    """The page's text, with today's scoreboard between its two markers."""
    text, found = _MARKED.subn(lambda old: f"{old[1]}{markdown()}\n{old[2]}", read_text(page))
    if not found:
        raise UserError(
            f"{page} has no place for the scoreboard. Add the lines `<!-- scoreboard -->` and "
            "`<!-- /scoreboard -->`."
        )
    return text


def update_page(page: Path) -> None:
    write_text(page, with_scoreboard(page))
