"""A table as lines of text, the same for Markdown, LaTeX and the page."""

from dataclasses import dataclass

from epidg.report.table import Cell, Row, Table


@dataclass(frozen=True)
class Entry:
    text: str
    cell: Cell | None = None
    is_best: bool = False
    value: float | None = None  # to sort by

    @property
    def mark(self) -> str:
        return self.cell.mark if self.cell else ""


@dataclass(frozen=True)
class Line:
    entries: list[Entry]
    is_summary: bool = False
    is_beside: bool = False  # it has the reference or the published figures of the line above


def lines_of(table: Table) -> list[Line]:
    """The header comes first."""
    corner, rows, sized = Entry(table.corner), table.rows, table.has_sizes
    if table.transposed:
        lines = [Line([corner, *(Entry(row.label) for row in rows)])]
        for place, heading in enumerate(table.headings):
            lines += _lines([Entry(heading.title)], [(row, row.cells[place]) for row in rows])
        sizes = Line([Entry("Samples"), *(Entry(row.size) for row in rows)], is_summary=True)
        return [*lines, sizes] if sized else lines
    start = [corner, Entry("Samples")] if sized else [corner]
    lines = [Line([*start, *(Entry(heading.title) for heading in table.headings)])]
    for row in rows:
        start = [Entry(row.label), Entry(row.size, value=row.samples)][: len(start)]
        lines += _lines(start, [(row, cell) for cell in row.cells], row.is_summary)
    return lines


def _lines(start: list[Entry], cells: list[tuple[Row, Cell]], summary: bool = False) -> list[Line]:
    ours = [Entry(str(cell), cell, row.is_best(cell), cell.mean) for row, cell in cells]
    lines = [Line([*start, *ours], summary)]
    beside = {
        "reference": [str(cell.reference or "") for _, cell in cells],
        "quoted": [cell.quotation for _, cell in cells],
    }
    for name, texts in beside.items():
        if any(texts):
            padded = [name, *("" for _ in start[1:]), *texts]
            lines.append(Line(list(map(Entry, padded)), summary, is_beside=True))
    return lines
