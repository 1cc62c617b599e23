"""Hand each format to the library that parses it."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from epidg.core.errors import UserError
from epidg.core.text import decode
from epidg.data.account import Account
from epidg.data.tables.delimited import read_delimited
from epidg.data.tables.frame import HEAD, Frame, Grid
from epidg.data.tables.names import NoTable
from epidg.data.tables.suffixes import ARRAYS, PARQUET, WORKBOOKS
from epidg.data.tables.table import Table, TableSettings, label_text, setting_hint

if TYPE_CHECKING:
    import pandas as pd

MAX_UNPACKED = 2_000_000_000  # bytes of text in a compressed file
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SVMLIGHT = re.compile(r"(#.*\n|\s)*[-+.\d]+([ \t]+(qid|\d+):[-+.\deE]+)+[ \t]*(#.*)?(\n|$)")
_ARFF = re.compile(r"(%.*\n|\s)*@relation\b", re.IGNORECASE)


def parse(file: Path, settings: TableSettings) -> list[Frame] | list[Table]:
    """Frames, or tables if the format itself says what the labels are."""
    suffix = file.suffix.lower()
    if suffix in (".pkl", ".pickle", ".pt", ".pth"):
        raise UserError(f"{file}: pickles can run code, and are not read. Save it as CSV or NPZ.")
    if suffix in ARRAYS:
        from epidg.data.tables.matrices import read_matrices

        return read_matrices(file, settings)
    if suffix in PARQUET:
        import pyarrow.parquet as pq

        with _parsing(file, "Parquet"):
            return [frame_of(pq.ParquetFile(file).read(), file)]
    if suffix in WORKBOOKS:
        return _sheets(file, settings)
    text, encoding = decode(_unpacked(file), file, settings.encoding)
    if _SVMLIGHT.match(text[:1_000_000]):
        return [_svmlight(text, file)]
    frame = _arff(text, file) if _ARFF.match(text) else read_delimited(text, file, settings)
    frame.account.encodings.append(encoding)
    if encoding == "cp1252" and settings.encoding == "auto":
        frame.account.remarks.append(
            f"Text that is not UTF-8 is read as cp1252. For another, {setting_hint('encoding:')}."
        )
    return [frame]


def arrow_table(data: "pd.DataFrame") -> pa.Table:
    """A column of mixed values becomes text, as in a CSV file."""
    columns = []
    for _, values in data.items():
        try:
            columns.append(pa.array(values, from_pandas=True))
        except pa.ArrowException:
            columns.append(pa.array(values.astype("string"), from_pandas=True))
    return pa.table(columns, list(map(str, data.columns)))


def frame_of(table: pa.Table, file: Path) -> Frame:
    columns = [column.combine_chunks() for column in table.columns]
    columns = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in columns]
    for number, column in enumerate(columns):
        kinds = pa.types.is_string, pa.types.is_large_string, pa.types.is_temporal, pa.types.is_null
        if any(is_kind(column.type) for is_kind in kinds):
            columns[number] = column.cast(pa.string()).fill_null("")
    return Frame(file, table.column_names, columns, range(1, len(table) + 1))


@contextmanager
def _parsing(file: Path, name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # a damaged file can fail a parser in any way
        reason = str(error)[:150] or type(error).__name__
        raise UserError(f"{file} cannot be read as {name} ({reason}). Save it again.") from None


def _unpacked(file: Path) -> bytes:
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
    from python_calamine import CalamineWorkbook

    with _parsing(file, "a workbook"):
        book = CalamineWorkbook.from_path(file)
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    frames = []
    for name, cells in sheets.items():
        texts = ([str(cell).strip() for cell in row] for row in cells)
        if rows := [(number, row) for number, row in enumerate(texts, 1) if any(row)]:
            cure = f", in sheet {name}. Mend or remove the row."
            frames.append(
                Grid(file, rows[:HEAD], settings.columns, "row", cure).frame_of_rows(rows)
            )
            frames[-1].sheet = name
    if not frames:
        raise NoTable(f"{file} holds no samples. Fill it or remove it.")
    return frames


def _arff(text: str, file: Path) -> Frame:
    from scipy.io.arff import loadarff

    with _parsing(file, "ARFF, with dense rows of numeric and nominal attributes"):
        data, about = loadarff(io.StringIO(text))
        columns = {
            name.strip("'\""): data[name].astype(str) if kind == "nominal" else data[name]
            for name, kind in zip(about.names(), about.types(), strict=True)
        }
        return frame_of(pa.table({name: column.tolist() for name, column in columns.items()}), file)


def _svmlight(text: str, file: Path) -> Table:
    from sklearn.datasets import load_svmlight_file

    from epidg.data.tables.arrays import refuse_if_huge

    with _parsing(file, "svmlight"):
        matrix, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    refuse_if_huge(matrix.shape, "the matrix", file)
    first = 0 if (matrix.indices == 0).any() else 1
    names = [str(index) for index in range(first, matrix.shape[1])]
    account = Account({"label": ["the first value of each line"]})
    texts = {"label": list(map(label_text, labels))}
    features, rows = matrix[:, first:].astype("float32").toarray(), range(1, len(labels) + 1)
    return Table(file, texts, features, rows, "row", names, account, is_sparse=True)
