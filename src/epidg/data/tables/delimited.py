"""CSV and its relatives, as people and spreadsheets really save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from epidg.core.errors import UserError
from epidg.data.tables.frame import HEAD, Frame, Grid, Row, used
from epidg.data.tables.table import TableSettings, setting_hint

# In order of preference: where semicolons and commas both fit, the commas are decimal ones.
_DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_LINE = re.compile(r"[^\n]+\n?|\n")


def read_delimited(text: str, file: Path, settings: TableSettings) -> Frame:
    name = settings.delimiter if settings.delimiter != "auto" else _sniff(text, file)
    delimiter, remarks = _DELIMITERS[name], set[int]()
    cure = (
        f", with {name} as the delimiter. Mend or remove the line, or {setting_hint('delimiter:')}."
    )
    head = list(islice(_rows(text, delimiter, file, remarks), HEAD))
    grid = Grid(file, head, settings.columns, "line", cure)
    frame = _regular(text, delimiter, grid) or grid.frame_of_rows(
        _rows(text, delimiter, file, remarks)
    )
    frame.account.leave_out("a comment", (f"{file.name} line {line}" for line in sorted(remarks)))
    frame.delimiter = delimiter
    return frame


def _regular(text: str, delimiter: str, grid: Grid) -> Frame | None:
    """At pyarrow's speed, if every line under the header is one whole sample."""
    start = next(islice(_LINE.finditer(text), grid.first_line - 1, None), None)
    body = text[start.start() :].rstrip("\n").encode() if start else b""
    odd = (f'{delimiter} "', f"\n{delimiter * (grid.width - 1)}\n", "\ufeff", "\x1a")
    if delimiter == " " or any(sign.encode() in body for sign in odd):
        return None
    names = list(map(str, range(grid.width)))
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        columns = [column.combine_chunks() for column in table.columns]
        if not body.isascii() or b" " in body or b"\t" in body:
            columns = list(map(pc.utf8_trim_whitespace, columns))
        signs = [pc.match_substring_regex(columns[0], "^(#|```)")]
        signs += [pc.equal(columns[-1], grid.header[grid.width - 1])] if grid.header else []
        is_empty = not any(column[-1].as_py() for column in columns)
        is_whole = len(table) == body.count(b"\n") + 1 and not is_empty
        if is_whole and not any(pc.any(sign).as_py() for sign in signs):
            return grid.frame(columns, range(grid.first_line, grid.first_line + len(table)))
    return None


def _rows(text: str, delimiter: str, file: Path, remarks: set[int]) -> Iterator[Row]:
    """All rows but the empty ones, and the comments, whose lines are added to `remarks`."""
    lines = (found[0].replace("\x1a", "").lstrip("\ufeff") for found in _LINE.finditer(text))
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if used(cells) == 1 and cells[0].lower().startswith(("#", "sep=", "```")):
                remarks.add(line)
            elif any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{file}, line {line}: not valid CSV ({error}). Look for a quote that is never closed."
        ) from None


def _sniff(text: str, file: Path) -> str:
    def fit(delimiter: str) -> float:
        widths = []
        with suppress(UserError):  # with the wrong delimiter, a long line is one huge cell
            for _, cells in islice(_rows(text, delimiter, file, set()), HEAD):
                widths.append(len(cells))
        split = Counter(width for width in widths if width > 1)
        share = max(split.values(), default=0) / max(1, len(widths))
        return share / 2 if delimiter == " " else share  # any text has spaces in it

    fits = {name: fit(delimiter) for name, delimiter in _DELIMITERS.items()}
    return next(name for name in fits if fits[name] >= 0.75 * max(fits.values()))
