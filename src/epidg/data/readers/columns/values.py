"""What a column's cells are, and their values as numbers: gaps as NaN, dates as days."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from epidg.core.files import Json
from epidg.data.cures import NeedsSetting
from epidg.data.readers import numbers
from epidg.data.readers.parsing.frame import Frame
from epidg.data.readers.table import TableSettings, label_text
from epidg.data.samples import FEW_CATEGORIES, MISSING, category_code, name_key
from epidg.errors import UserError

_DAY_OR_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?\d{4}")
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|(\d\d?[-/.] ?){2}\d{4}|\d\d?\.?[ -][a-z]{3,9}[ -.,]+\d{4}"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})([ T,]+\d.*)?",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Za-z]{1,3}[-_]?\d[\w.]*")  # like the diagnosis V57


def kind_of(column: pa.ChunkedArray) -> str:
    """Return what a column's cells hold: `number`, `date`, `words` or `levels`.

    `levels` is a mixture like `1`, `2`, `3+`. A column of numbers with a stray word is still
    `number`, so that parsing it reports the word as an error.
    """
    if column.type != pa.string():
        return "number"
    sample = column.take(np.arange(0, len(column), 1 + len(column) // 5000))
    with suppress(pa.ArrowInvalid):
        sample.cast(pa.float32())
        return "number"
    counts = {row["values"]: row["counts"] for row in sample.value_counts().to_pylist()}
    counts = {text: n for text, n in counts.items() if text.lower() not in MISSING}
    words = {text: n for text, n in counts.items() if not numbers.is_value(text)}
    if sum(n for text, n in words.items() if _DATE.fullmatch(text)) > sum(counts.values()) / 2:
        return "date"
    among_numbers = any(map(numbers.is_number, counts))
    are_codes = sum(bool(_CODE.fullmatch(text)) for text in words) >= 3
    are_levels = len(counts) <= FEW_CATEGORIES and sum(words.values()) > max(1, len(sample) / 20)
    are_mostly_words = len(words) > 2 and sum(words.values()) > sum(counts.values()) / 2
    if (words and not among_numbers) or are_codes or are_mostly_words:
        return "words"
    return "levels" if are_levels and len(counts) < sum(counts.values()) else "number"


def category_text(value: object, with_na: bool = False) -> str:
    """Return the form in which a category is compared, or "" for a gap.

    With `with_na`, the text `NA` is a category and not a gap.
    """
    text = name_key(label_text(value))
    return "" if text in MISSING and not (with_na and text == "na") else text


def has_category_na(columns: list[pa.ChunkedArray], marks_gaps: bool) -> bool:
    """Return True if `NA` in these cells is a category, such as North America, and not a gap.

    It is one if the cells write gaps in another way. It also is one among codes like `EU`, unless
    `marks_gaps` says that other columns use `NA` for gaps.
    """
    texts = {str(value or "") for column in columns for value in column.unique().to_pylist()}
    others = texts - {"NA", "Na", "na"}
    are_codes = all(re.fullmatch("[A-Z][A-Za-z]?[A-Z]*", text) and text[1:] for text in others)
    has_gaps = any(text.lower() in MISSING for text in others)
    return others != texts and (has_gaps or (are_codes and not marks_gaps))


def categories(column: pa.ChunkedArray, with_na: bool) -> tuple[np.ndarray, dict[float, str]]:
    """Return each row's category as a code, and each code's category as the file spells it."""
    cells, places = numbers.distinct(column)
    texts = [category_text(cell, with_na) for cell in cells]
    codes = [category_code(text) if text else np.nan for text in texts]
    spellings = {
        code: label_text(cell) for code, text, cell in zip(codes, texts, cells, strict=True) if text
    }
    return np.array(codes)[places], spellings


def days(frame: Frame, position: int, order: str) -> np.ndarray:
    """Return a column of dates as days since 1970, with gaps as NaN.

    `order` says whether the `day` or the `month` comes first, in case the cells do not show it.
    """
    import pandas as pd

    cells, places = numbers.distinct(frame.columns[position])
    order = date_order(cells) or order
    unclear = [row for row, cell in enumerate(cells) if _DAY_OR_MONTH.match(cell)]
    if unclear and order == "auto":
        raise NeedsSetting(
            f"{frame.place(list(places).index(unclear[0]))}: in '{cells[unclear[0]]}', the day "
            "or the month could come first.",
            {f"If it is the {first}": {"date_order": first} for first in ("day", "month")},
        )
    day_first = bool(unclear) and order == "day"
    dates = pd.to_datetime(cells, errors="coerce", format="mixed", dayfirst=day_first, utc=True)
    for place, (cell, is_gap) in enumerate(zip(cells, dates.isna(), strict=True)):
        if cell.lower() not in MISSING and (is_gap or not _DATE.fullmatch(cell)):
            raise _unreadable(frame, position, int(np.argmax(places == place)), "a date")
    return np.asarray(
        ((dates - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(days=1))[places]
    )


def date_order(cells: list[str]) -> str:
    """Return `day` or `month` if some date shows which comes first, and otherwise ""."""
    for cell in cells:
        if match := _DAY_OR_MONTH.match(cell):
            first, separator, second = match.groups()
            if int(second) > 12:
                return "month"
            if int(first) > 12 or separator == ".":
                return "day"
    return ""


def decimal_mark(frame: Frame, chosen: list[int], settings: TableSettings) -> str:
    """Return the decimal mark, `.` or `,`, of the frame's columns at the `chosen` positions.

    If the cells can be read both ways, raise an error that asks for the setting `decimal`.
    """
    if settings.decimal != "auto":
        return "." if settings.decimal == "point" else ","
    texts = [frame.columns[n] for n in chosen if frame.columns[n].type == pa.string()]

    def cells() -> Iterator[str]:
        """Yield cells that may show the decimal mark: the first 100 rows, then ones with a mark."""
        for row in range(min(100, len(frame.numbers))):
            yield from (column[row].as_py() for column in texts)
        for column in texts:  # the first rows did not tell
            marked = column.filter(pc.match_substring_regex(column, "[.,]"))
            yield from marked.unique()[:10_000].to_pylist()

    mark, doubtful = numbers.decimal_mark(cells())
    if doubtful and ("," in doubtful or frame.delimiter == ";"):
        first_rows = (
            pc.index(pc.match_substring(column, doubtful), True).as_py() for column in texts
        )
        raise NeedsSetting(
            f"{frame.place(min((row for row in first_rows if row >= 0), default=0))}: '{doubtful}' "
            "could have a decimal mark or a thousands separator.",
            {f"If decimals follow a {sign}": {"decimal": sign} for sign in ("point", "comma")},
        )
    return mark or "."


def floats(frame: Frame, position: int, mark: str) -> np.ndarray:
    """Return a column as numbers, with `mark` as the decimal mark. Lists become a matrix."""
    column, name = frame.columns[position], frame.names[position]
    if column.type == pa.string():
        try:
            return numbers.parse_column(column, mark)
        except ValueError as error:
            cell, wanted = column[error.args[0]].as_py(), "a number"
            if numbers.is_number(cell):
                wanted += f" with `{mark}` as its decimal mark"
                if numbers.has_unit(cell):
                    wanted += ", in the unit of the rows above it"
            raise _unreadable(frame, position, error.args[0], wanted) from None
    try:
        if not pa.types.is_nested(column.type):
            return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
        widths = pc.list_value_length(column).fill_null(0).to_numpy()
        if len(odd := np.flatnonzero(widths != widths[0])):
            raise UserError(
                f"{frame.place(odd[0])}: '{name}' holds {widths[odd[0]]} values, but "
                f"{widths[0]} in row 1. All samples need the same features."
            )
        flat = pc.list_flatten(column).cast(pa.float32(), safe=False)
        return np.asarray(flat.to_numpy()).reshape(len(column), -1)
    except pa.ArrowException:
        raise _unreadable(frame, position, 0, "a number") from None


def _unreadable(frame: Frame, position: int, row: int, wanted: str) -> UserError:
    """Return the error for a cell that is not what is `wanted`, such as "a number"."""
    cell, name = str(frame.columns[position][row].as_py()), frame.names[position]
    cures: dict[str, Json] = {"If the column is not a feature": {"columns": {"ignore": [name]}}}
    if frame.columns[position].type == pa.string():
        cures["If it holds categories"] = {"columns": {"categorical": [name]}}
        if len(cell) <= 40:
            cures["If that marks a gap"] = {"missing": {name: [cell]}}
    return NeedsSetting(
        f"{frame.place(row)}: '{cell[:40]}' in '{name}' is not {wanted}. Correct it.", cures
    )
