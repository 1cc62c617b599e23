"""Parse CSV and other delimited text, with the flaws that people and spreadsheets leave in it."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from epidg.data.readers.parsing.frame import HEAD, Frame, Grid, Row
from epidg.data.readers.table import TableSettings, column_key

# In order of preference: where semicolons and commas both fit, the commas are decimal ones.
_DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_DECIMAL = re.compile(r"-?\d+\.\d+(e[-+]\d+)?")


def read_delimited(raw: bytes, file: Path, settings: TableSettings) -> Frame:
    """Parse delimited UTF-8 text into a frame.

    The delimiter and the header are worked out from the first lines. Arrow parses the rest.
    """
    start = b"".join(islice(io.BytesIO(raw), 4 * HEAD))
    name = settings.delimiter if settings.delimiter != "auto" else _sniff(start)
    delimiter = _DELIMITERS[name]
    cure = f", with {name} as the delimiter. Mend or remove the line, or choose a `delimiter`."
    head = _head(start, delimiter)
    grid = Grid(file, head, settings.columns, "line", cure)
    raw, offset = _plain(raw, delimiter), 0
    for _ in range(grid.first_line - 1):
        offset = raw.find(b"\n", offset) + 1 or len(raw)
    if delimiter == "," and b'"' not in raw and settings.decimal != "comma":
        with suppress(pa.ArrowInvalid):  # further down, one of these columns holds text
            return _frame(raw, offset, delimiter, grid, _measurements(head, grid, settings))
    return _frame(raw, offset, delimiter, grid, [])


def _measurements(head: list[Row], grid: Grid, settings: TableSettings) -> list[int]:
    """Return the positions of the columns that Arrow may parse directly as floats.

    They have many different decimal numbers. Categories stay text, since 7.1 and 7.10 may differ.
    """
    codes = set(map(column_key, [*settings.columns.categorical, settings.columns.group or ""]))
    columns = zip(*(cells for line, cells in head if line >= grid.first_line), strict=False)
    return [
        place
        for place, (name, cells) in enumerate(zip(grid.header, columns, strict=False))
        if len({cell for cell in cells if _DECIMAL.fullmatch(cell)}) > 0.9 * HEAD
        and column_key(name) not in codes
    ]


def _frame(raw: bytes, offset: int, delimiter: str, grid: Grid, numeric: list[int]) -> Frame:
    """Parse the text from byte `offset` on into a frame, with each row's line number.

    The columns at the positions in `numeric` become floats, and the others text.
    """
    types = {str(n): "float64" if n in numeric else "string" for n in range(grid.width)}
    table, misfits = _parse(raw, offset, delimiter, types)
    if misfits:  # take off the empty cells that spreadsheets add on the right, and try again
        mark, cell = re.escape(delimiter), f'(?:"[^"\\n]*"|[^{re.escape(delimiter)}\\n])*+'
        padded = rf"(?m)^(?:((?:{cell}{mark}){{{grid.width - 1}}}{cell})|)[{mark} ]*$"
        raw = re.sub(padded.encode(), rb"\1", raw[offset:])
        table, misfits = _parse(raw, 0, delimiter, types, in_order=True)
    lines = grid.first_line + np.arange(len(table))
    if b'"' in raw:  # a quoted cell may span several lines
        inside = sum(pc.count_substring(column, "\n").to_numpy() for column in table.columns)
        lines[1:] += np.cumsum(inside)[:-1]
    if misfits:
        before = misfits[0].number - 1
        line = lines[before - 1] + 1 if before else grid.first_line
        raise grid.misfit(line, misfits[0].actual_columns, grid.width)
    frame = grid.frame(table.columns, lines)
    frame.delimiter = delimiter
    return frame


def _plain(raw: bytes, delimiter: str) -> bytes:
    """Remove comments and stray characters that Arrow cannot parse, but keep every line."""
    mark = re.escape(delimiter).encode()
    if delimiter == " ":
        raw = re.sub(rb"(?m)^ ?(# )?| $", b"", re.sub(rb"[ \t]+", b" ", raw))
    if b"\xef" in raw or b"\x1a" in raw:  # the marks at the ends of files that were joined
        raw = raw.replace("\ufeff".encode(), b"").replace(b"\x1a", b"")
    if b'"' in raw:
        raw = re.sub(rb'(?m)(^|%b) +"' % mark, rb'\1"', raw)
    if b"#" in raw or b"`" in raw or raw[:4].lower() == b"sep=":
        raw = re.sub(rb'(?mi)^ *"?(#|```|sep=)[^%b\n]*[%b ]*$' % (mark, mark), b"", raw)
    return raw


def _parse(
    raw: bytes, offset: int, delimiter: str, types: dict[str, str], in_order: bool = False
) -> tuple[pa.Table, list[Any]]:
    """Parse text with Arrow. Return the table, and a list with the first row of a wrong width.

    Such rows are skipped. Arrow knows their numbers only if it parses `in_order`, in one thread.
    """
    names = list(types)
    misfits: list[Any] = []

    def note_misfit(row: Any) -> str:
        """Remember the first row with a wrong number of cells, and tell Arrow to skip each."""
        if not misfits:
            misfits.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.py_buffer(raw)[offset:] if offset < len(raw) else pa.py_buffer(b"\n"),
        pyarrow.csv.ReadOptions(use_threads=not in_order, block_size=1 << 22, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=b'"' in raw,
            ignore_empty_lines=False,
            invalid_row_handler=note_misfit,
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types, null_values=[""]),
    )
    if not raw.isascii() or raw.find(b" ", offset) >= 0 or (delimiter != "\t" and b"\t" in raw):
        trim = pc.utf8_trim_whitespace
        table = pa.table([trim(c) if c.type == "string" else c for c in table.columns], names)
    return table, misfits


def _head(start: bytes, delimiter: str) -> list[Row]:
    """Split the first lines into cells, whatever their number, to find the delimiter and header."""
    reader = csv.reader(io.StringIO(_plain(start, delimiter).decode()), delimiter=delimiter)
    line, rows = 1, []
    with suppress(csv.Error):  # with the wrong delimiter, a long line is one huge cell
        for raw in reader:
            if any(cells := [cell.strip() for cell in raw]):
                rows.append((line, cells))
            if len(rows) == HEAD:
                break
            line = reader.line_num + 1
    return rows


def _sniff(start: bytes) -> str:
    """Return the name of the delimiter that splits these first lines most evenly."""

    def fit(delimiter: str) -> float:
        """Return the share of the lines that this delimiter splits into the commonest width."""
        widths = [len(cells) for _, cells in _head(start, delimiter)]
        split = Counter(width for width in widths if width > 1)
        share = max(split.values(), default=0) / max(1, len(widths))
        return share / 2 if delimiter == " " else share  # any text has spaces in it

    fits = {name: fit(delimiter) for name, delimiter in _DELIMITERS.items()}
    return next(name for name in fits if fits[name] >= 0.75 * max(fits.values()))
