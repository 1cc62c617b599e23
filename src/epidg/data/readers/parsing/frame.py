"""A parsed table whose columns have no roles yet, and the search for its header row."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from epidg.data.read_report import ReadReport
from epidg.data.readers.names import ROLES, USUAL_NAMES, NoTable
from epidg.data.readers.numbers import is_number
from epidg.data.readers.table import Columns, column_key
from epidg.errors import UserError

HEAD = 60  # rows to work out the layout from

Row = tuple[int, list[str]]  # a line's number and its cells


@dataclass
class Frame:
    """The named columns of one file or sheet, as they were parsed."""

    file: Path
    names: list[str]
    columns: list[pa.ChunkedArray]
    numbers: np.ndarray  # of each row, as the user's editor counts them
    unit: str = "row"
    has_header: bool = True
    delimiter: str = ""
    sheet: str = ""
    report: ReadReport = field(default_factory=ReadReport)
    declared: dict[str, str] = field(default_factory=dict)  # `category` or `index`, by column

    def place(self, row: int) -> str:
        """Say where a row is, for a message: `sites.xlsx, sheet north, row 7`."""
        sheet = f", sheet {self.sheet}" if self.sheet else ""
        return f"{self.file}{sheet}, {self.unit} {self.numbers[row]}"


class Grid:
    """The layout of a CSV file or a sheet: its header, its width and where its samples start."""

    def __init__(self, file: Path, head: list[Row], columns: Columns, unit: str, cure: str) -> None:
        """Find a table's header, its width and its first line of samples from its first rows.

        `head` holds those rows. `unit` is "line" or "row". `cure` is the advice that ends the
        message for a row of the wrong width.
        """
        if not head:
            raise NoTable(f"{file} holds no samples. Fill it or remove it.")
        self.file, self.unit, self._cure, self.report = file, unit, cure, ReadReport()
        self.header, self.first_line = _find_header(head, columns)
        above = [line for line, _ in head if line < self.first_line]
        if self.header:
            above = above[:-1]
        self.report.leave_out("above the table", (f"{file.name} {unit} {n}" for n in above))
        body = [cells for line, cells in head if line >= self.first_line]
        if self.header and body and all(len(c) == len(self.header) + 1 and c[-1] for c in body):
            if not all(re.fullmatch(r"\d+", cells[0]) for cells in body):
                raise self.misfit(self.first_line, len(body[0]), len(self.header))
            self.header = ["", *self.header]  # R writes no name above its row numbers
        self.width = max(map(used, [self.header] if self.header else body[:5]))

    def frame(self, columns: list[pa.ChunkedArray], numbers: np.ndarray) -> Frame:
        """Make a frame of the rows under the header, without empty ones and repeated headers."""
        is_empty = _rows_like(columns, [""] * self.width)
        is_header = _rows_like(columns, self.header) if self.header else np.zeros_like(is_empty)
        repeated = (f"{self.file.name} {self.unit} {number}" for number in numbers[is_header])
        self.report.leave_out("a repeat of the header", repeated)  # of files that were joined
        if not (kept := ~(is_empty | is_header)).all():
            columns, numbers = [column.filter(kept) for column in columns], numbers[kept]
        names = self.header[: self.width] or [f"column {n + 1}" for n in range(self.width)]
        has_header = bool(self.header)
        return Frame(self.file, names, columns, numbers, self.unit, has_header, report=self.report)

    def misfit(self, line: int, count: int, width: int) -> UserError:
        """Return the error for a line that has `count` values where `width` are expected."""
        return UserError(
            f"{self.file}, {self.unit} {line}: {count} values "
            f"where {width} are expected{self._cure}"
        )


def _rows_like(columns: list[pa.ChunkedArray], cells: list[str]) -> np.ndarray:
    """Flag the rows that repeat these cells, as a repeated header does.

    In a column of numbers, the row's cell must be empty instead.
    """
    alike = np.ones(len(columns[0]), bool)
    for column, cell in zip(columns, cells, strict=False):
        if alike.any():
            equal = pc.equal(column, cell) if column.type == "string" else column.is_null()
            alike &= equal.to_numpy()
    return alike


def _find_header(head: list[Row], columns: Columns) -> tuple[list[str], int]:
    """Return the header's cells, or [] if there is none, and the line where the samples start."""
    known = {name for role in ROLES for name in USUAL_NAMES[role].split()}
    known |= {column_key(getattr(columns, role) or "label") for role in ROLES}
    usual_width = sorted(_filled(cells) for _, cells in head)[len(head) * 2 // 3]
    above: Row | None = None  # the last row of words that is wide enough to be the header
    for place, (line, cells) in enumerate(head):
        filled, number_count = _filled(cells), sum(map(is_number, cells))
        names = [cell for cell in cells if cell and not is_number(cell)]
        is_sample = _recurs(cells, [later for _, later in head[place + 1 :] if later != cells])
        is_full = number_count and used(cells) >= max(2, usual_width)
        if (
            filled <= max(1, usual_width / 2)
            and number_count <= filled / 2
            and not (is_sample or is_full)
        ):
            continue  # a title
        numbers = [cell for cell in cells if cell and cell not in names]
        # pandas calls unnamed columns 0, 1, 2...
        is_numbering = len(numbers) > 1 and all(
            cell == str(int(numbers[0] == "1") + i) for i, cell in enumerate(numbers)
        )
        has_known_name = any(column_key(name) in known for name in names)
        is_wide = filled >= usual_width - 1 or (len(cells) >= usual_width and len(names) > 2)
        if is_wide and (
            (has_known_name and (is_numbering or not number_count))
            or (is_numbering and len(numbers) > 4)
        ):
            return cells, line + 1
        if number_count or is_sample:
            return (above[1], above[0] + 1) if above else ([], line)
        above = (line, cells) if filled >= usual_width - 1 else above
    first_line, first = next((row for row in head if _filled(row[1]) >= usual_width), head[0])
    return first, first_line + 1


def _recurs(cells: list[str], below: list[list[str]]) -> bool:
    """Return True if a word of this row comes again in its column below, as a class's name does."""
    words = [(n, cell) for n, cell in enumerate(cells) if cell and not is_number(cell)]
    alike = [later for later in below if len(later) == len(cells) > 1]
    return any(sum(later[n] == cell for later in alike) > 1 for n, cell in words)


def _filled(cells: list[str]) -> int:
    """Count the cells that are not empty."""
    return sum(map(bool, cells))


def used(cells: list[str]) -> int:
    """Return a row's number of cells, without the empty ones that spreadsheets add at its end."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)
