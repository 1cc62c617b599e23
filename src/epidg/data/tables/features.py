"""A frame's feature columns as one matrix: numbers, gaps as NaN, and categories as codes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from epidg.core.errors import UserError
from epidg.data.samples import MISSING, category_code, name_key
from epidg.data.tables import numbers
from epidg.data.tables.frame import Frame
from epidg.data.tables.table import (
    Columns,
    Table,
    TableSettings,
    column_key,
    label_text,
    setting_hint,
)

FEW_CATEGORIES = 50  # for `categorical: auto`
MAX_CATEGORIES = 1000


def is_text(column: pa.Array) -> bool:
    return column.type == pa.string() and numbers.holds_text(column)


def has_few_words(column: pa.Array) -> bool:
    """Numbers may be among them, as in `1`, `2`, `3+`. One word among many rows is damage."""
    if column.type != pa.string() or len(column[:1000].unique()) > FEW_CATEGORIES:
        return False
    counts = {row["values"]: row["counts"] for row in column.value_counts().to_pylist()}
    counts = {text: n for text, n in counts.items() if text.lower() not in MISSING}
    words = sum(n for text, n in counts.items() if not numbers.is_value(text))
    repeats = len(counts) < sum(counts.values()) or len(counts) < 3
    mostly_words = is_text(column) or words > max(1, len(column) / 20)
    return len(counts) <= FEW_CATEGORIES and repeats and mostly_words


def categorical(frame: Frame, chosen: list[int], columns: Columns) -> list[int]:
    named, auto = set(map(column_key, columns.categorical)), "auto" in columns.categorical
    return [
        position
        for position in chosen
        if column_key(frame.names[position]) in named
        or (auto and has_few_words(frame.columns[position]))
    ]


def fill(
    table: Table, frame: Frame, chosen: list[int], coded: list[int], settings: TableSettings
) -> None:
    mark = _decimal_mark(frame, [n for n in chosen if n not in coded], settings)
    blocks = []
    for position in chosen:
        if position in coded:
            codes, table.categories[column_key(frame.names[position])] = _codes(frame, position)
            blocks.append(codes)
        else:
            with np.errstate(over="ignore"):
                blocks.append(_numbers(frame, position, mark).astype(np.float32))
    table.features = np.column_stack(blocks)
    names = [frame.names[position] for position in chosen]
    table.account.features += names
    table.account.categorical += [frame.names[position] for position in coded]
    is_named = frame.has_header or coded or settings.columns.features
    if is_named and table.features.shape[1] == len(names):
        table.names = list(map(column_key, names))
    pairs = zip(names, blocks, strict=True)
    table.account.gaps += [name for name, block in pairs if np.isnan(block).any()]


def category_text(value: object) -> str:
    """Nothing, for a gap."""
    text = name_key(label_text(value))
    return "" if text in MISSING else text


def _codes(frame: Frame, position: int) -> tuple[np.ndarray, dict[float, str]]:
    encoded = frame.columns[position].dictionary_encode(null_encoding="encode")
    texts = list(map(category_text, encoded.dictionary.to_pylist()))
    by_code = {category_code(text): text for text in texts if text}
    if len(by_code) > MAX_CATEGORIES or len(by_code) < len(set(texts) - {""}):
        raise UserError(
            f"{frame.file}: column '{frame.names[position]}' has too many categories to tell "
            f"apart ({len(by_code):,}; the limit is {MAX_CATEGORIES:,}). Merge the rare ones, or "
            "take it out of `columns: {categorical: [...]}`."
        )
    codes = np.array([category_code(text) if text else np.nan for text in texts], np.float32)
    return codes[encoded.indices.to_numpy()], by_code


def _decimal_mark(frame: Frame, chosen: list[int], settings: TableSettings) -> str:
    if settings.decimal != "auto":
        return "." if settings.decimal == "point" else ","
    texts = [frame.columns[n] for n in chosen if frame.columns[n].type == pa.string()]

    def cells() -> Iterator[str]:
        for row in range(min(100, len(frame.numbers))):
            yield from (column[row].as_py() for column in texts)
        for column in texts:  # the first rows did not tell
            marked = column.filter(pc.match_substring_regex(column, "[.,]"))
            yield from marked.unique()[:10_000].to_pylist()

    mark, doubtful = numbers.decimal_mark(cells())
    if doubtful and ("," in doubtful or frame.delimiter == ";"):
        found = (pc.index(pc.match_substring(column, doubtful), True).as_py() for column in texts)
        raise UserError(
            f"{frame.place(min((row for row in found if row >= 0), default=0))}: '{doubtful}' "
            "could have a decimal mark or a thousands separator. To say which, "
            f"{setting_hint('decimal: point')}, or `decimal: comma`."
        )
    return mark or "."


def _numbers(frame: Frame, position: int, mark: str) -> np.ndarray:
    column, name = frame.columns[position], frame.names[position]
    ignore = f"if the column is no feature, {setting_hint(f'columns: {{ignore: [{name}]}}')}"
    if column.type == pa.string():
        try:
            return numbers.parse_column(column, mark)
        except ValueError as error:
            cell = column[error.args[0]].as_py()[:40]
            like = f" with `{mark}` as its decimal mark" if numbers.is_number(cell) else ""
            raise UserError(
                f"{frame.place(error.args[0])}: '{cell}' in '{name}' is not a number{like}. "
                f"Correct it or, {ignore}. For categories, `columns: {{categorical: [{name}]}}`."
            ) from None
    try:
        values = column
        if pa.types.is_nested(column.type):
            widths = pc.list_value_length(column).fill_null(0).to_numpy()
            if len(odd := np.flatnonzero(widths != widths[0])):
                raise UserError(
                    f"{frame.place(odd[0])}: '{name}' holds {widths[odd[0]]} values, but "
                    f"{widths[0]} in row 1. All samples need the same features."
                )
            values = pc.list_flatten(column)
        floats = values.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
        return np.asarray(floats).reshape(len(column), -1)
    except pa.ArrowException:
        raise UserError(
            f"{frame.file}: column '{name}' does not hold numbers. Save it again or, {ignore}."
        ) from None
