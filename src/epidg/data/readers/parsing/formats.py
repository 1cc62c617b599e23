"""Hand each format to the library that parses it."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from epidg.core.text import decode
from epidg.data.read_report import BY_THE_STUDY, ReadReport
from epidg.data.readers.names import NoTable
from epidg.data.readers.parsing.delimited import read_delimited
from epidg.data.readers.parsing.frame import HEAD, Frame, Grid, used
from epidg.data.readers.suffixes import ARRAYS, PARQUET, WORKBOOKS
from epidg.data.readers.table import Table, TableSettings, Unlabelled, label_text
from epidg.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

MAX_UNPACKED = 2_000_000_000  # bytes of text in a compressed file
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SVMLIGHT = re.compile(
    r"(#.*\n|\s|[-+.\d]+[ \t]*\n)*+[-+.\d]+([ \t]+(qid|\d+):[-+.\deE]+)+[ \t]*(#.*)?(\n|$)"
)
_ARFF = re.compile(r"(%.*\n|\s)*@relation\b", re.IGNORECASE)


def parse(file: Path, settings: TableSettings) -> list[Frame] | list[Table]:
    """Parse a file of any supported format, with one result for each sheet or part.

    The results are frames, or tables for array and svmlight files, whose labels are found here.
    """
    suffix = file.suffix.lower()
    if suffix in (".pkl", ".pickle", ".pt", ".pth"):
        raise UserError(f"{file}: pickles can run code, and are not read. Save it as CSV or NPZ.")
    if suffix in ARRAYS:
        from epidg.data.readers.parsing.matrices import read_matrices

        return read_matrices(file, settings)
    if suffix in PARQUET:
        import pyarrow.parquet as pq

        with _parsing(file, "Parquet"):
            return [_parquet(pq.ParquetFile(file).read(), file)]
    if suffix in WORKBOOKS:
        return _sheets(file, settings)
    raw, encoding = _unpacked(file), "utf-8"
    # Converting takes as long as parsing, and a large table is usually in plain ASCII already.
    if not raw.isascii() or b"\0" in raw or settings.encoding != "auto":
        text, encoding = decode(raw, file, settings.encoding)
        raw = text.encode()
    elif b"\r" in raw:
        raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    start = raw[:1_000_000].decode(errors="ignore")
    if isinstance(settings, Unlabelled) and re.match(r"(#.*\n|\s)*\d+:[-+.\d]", start):
        # A model's input needs no labels, but the parser does.
        raw = re.sub(rb"(?m)^(?!#|\Z)", b"0 ", raw)
        start = raw[:1_000_000].decode(errors="ignore")
    if _SVMLIGHT.match(start):
        return [_svmlight(raw, file)]
    frame = _arff(raw.decode(), file) if _ARFF.match(start) else read_delimited(raw, file, settings)
    frame.report.encodings.append(encoding)
    if encoding == "cp1252" and settings.encoding == "auto":
        frame.report.remarks.append(
            "Text that is not UTF-8 is read as cp1252. The study's `encoding` can name another."
        )
    return [frame]


def is_prose(file: Path) -> bool:
    """Return True for a `.txt` file with so few digits that it cannot be a table of samples."""
    if file.suffix.lower() != ".txt":
        return False
    start = file.read_bytes()[:100_000]
    return len(re.findall(rb"\d", start)) <= len(start) / 10


def arrow_table(data: "pd.DataFrame") -> pa.Table:
    """Convert a pandas DataFrame to an Arrow table. A column of mixed types becomes text."""
    columns = []
    for _, values in data.items():
        try:
            columns.append(pa.array(values, from_pandas=True))
        except pa.ArrowException:
            columns.append(pa.array(values.astype("string"), from_pandas=True))
    return pa.table(columns, list(map(str, data.columns)))


def frame_of(table: pa.Table, file: Path, declared: dict[str, str] | None = None) -> Frame:
    """Turn an Arrow table into a frame. Words and dates become text, as in a CSV file.

    `declared` says which columns the file itself calls a `category` or an `index`.
    """
    kinds = pa.types.is_string, pa.types.is_large_string, pa.types.is_temporal, pa.types.is_null
    columns = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        is_text = any(is_kind(column.type) for is_kind in kinds)
        columns.append(column.cast(pa.string()).fill_null("") if is_text else column)
    numbers = np.arange(1, len(table) + 1)
    return Frame(file, table.column_names, columns, numbers, declared=declared or {})


def _parquet(table: pa.Table, file: Path) -> Frame:
    """Turn a Parquet file's table into a frame, with the categories and index that pandas saved."""
    of_pandas = table.schema.pandas_metadata or {"columns": [], "index_columns": []}
    declared = {
        column["field_name"]: "category"
        for column in of_pandas["columns"]
        if column["pandas_type"] == "categorical"
    }
    declared |= {name: "index" for name in of_pandas["index_columns"] if isinstance(name, str)}
    return frame_of(table, file, declared)


@contextmanager
def _parsing(file: Path, name: str) -> Iterator[None]:
    """Turn any error inside the block into a UserError that the file is not in format `name`."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # a damaged file can fail a parser in any way
        reason = str(error)[:150] or type(error).__name__
        raise UserError(f"{file} cannot be read as {name} ({reason}). Save it again.") from None


def _unpacked(file: Path) -> bytes:
    """Return a file's bytes, decompressed if it is a gz, bz2, xz or one-file zip archive."""
    suffix = file.suffix.lower()
    if suffix not in (".zip", *_OPENERS):
        return file.read_bytes()
    with _parsing(file, "a compressed table"):
        if suffix == ".zip":
            archive = zipfile.ZipFile(file)
            members = [m for m in archive.namelist() if not re.search("^__MACOSX|/$", m)]
            if len(members) != 1:
                raise NoTable(f"{file} holds {len(members)} files, not one table. Unpack it.")
        with archive.open(members[0]) if suffix == ".zip" else _OPENERS[suffix](file) as opened:
            raw = bytearray()
            while (block := opened.read(1 << 24)) and len(raw) <= MAX_UNPACKED:
                raw += block
    if len(raw) > MAX_UNPACKED:
        raise UserError(f"{file} unpacks to over {MAX_UNPACKED:,} bytes. Unpack it yourself.")
    return bytes(raw)


def _sheets(file: Path, settings: TableSettings) -> list[Frame]:
    """Return a frame for each sheet of a workbook that is not empty, hidden or skipped."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with _parsing(file, "a workbook"):
        book = CalamineWorkbook.from_path(file)
        hidden = [s.name for s in book.sheets_metadata if s.visible != SheetVisibleEnum.Visible]
        skipped = [name for name in book.sheet_names if settings.skips(name)]
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in book.sheet_names
            if name not in hidden + skipped
        }
    frames = []
    for name, cells in sheets.items():
        texts = ([str(cell).strip() for cell in row] for row in cells)
        if rows := [(number, row) for number, row in enumerate(texts, 1) if any(row)]:
            cure = f", in sheet {name}. Mend or remove the row."
            grid = Grid(file, rows[:HEAD], settings.columns, "row", cure)
            numbers = [number for number, _ in rows if number >= grid.first_line]
            for number, row in rows:
                if number >= grid.first_line and any(row[grid.width :]):
                    raise grid.misfit(number, used(row), grid.width)
            columns = [
                _column([cells[n - 1][place] for n in numbers]) for place in range(grid.width)
            ]
            frames.append(replace(grid.frame(columns, np.array(numbers, int)), sheet=name))
    if not frames:
        raise NoTable(f"{file} holds no samples. Fill it or remove it.")
    frames[0].report.leave_out("hidden", (f"sheet {name}" for name in hidden))
    frames[0].report.leave_out(BY_THE_STUDY, (f"sheet {name}" for name in skipped))
    return frames


def _column(cells: list[Any]) -> pa.ChunkedArray:
    """Return a sheet's column as floats if all its cells are numbers or empty, or else as text."""
    if all(type(cell) in (int, float) or cell == "" for cell in cells) and any(cells):
        return pa.chunked_array([[None if cell == "" else cell for cell in cells]], pa.float64())
    return pa.chunked_array([[str(cell).strip() for cell in cells]], pa.string())


def _arff(text: str, file: Path) -> Frame:
    """Parse the text of an ARFF file. Its nominal attributes are declared as categories."""
    import arff

    # The library knows no dates, so they are read as text.
    text = re.sub(r"""(?mi)^(@attribute\s+('.*?'|".*?"|\S+))\s+date\b.*""", r"\1 string", text)
    with _parsing(file, "ARFF"):
        content = arff.loads(text)
        names = [name for name, _ in content["attributes"]]
        table = pa.table(list(map(pa.array, zip(*content["data"], strict=True))), names)
    nominal = {name: "category" for name, kind in content["attributes"] if isinstance(kind, list)}
    return frame_of(table, file, nominal)


def _svmlight(raw: bytes, file: Path) -> Table:
    """Parse svmlight (LIBSVM) text into a dense table, whose features are named by index."""
    from sklearn.datasets import load_svmlight_file

    from epidg.data.readers.parsing.arrays import refuse_if_huge

    with _parsing(file, "svmlight"):
        matrix, labels = load_svmlight_file(io.BytesIO(raw), zero_based=True)
    refuse_if_huge(matrix.shape, "the matrix", file)
    first = 0 if (matrix.indices == 0).any() else 1
    names = [str(index) for index in range(first, matrix.shape[1])]
    report = ReadReport({"label": ["the first value of each line"]})
    texts = {"label": np.array(list(map(label_text, labels)), object)}
    features, rows = matrix[:, first:].astype("float32").toarray(), np.arange(1, len(labels) + 1)
    return Table(file, texts, features, rows, "row", names, report, is_sparse=True)
