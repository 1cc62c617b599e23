"""A Parquet table: features in columns of numbers, or in one column of lists."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from epidg.core.errors import UserError
from epidg.core.wording import join_truncated
from epidg.data.tables.numbers import is_value
from epidg.data.tables.table import (
    Table,
    TableSettings,
    column_key,
    feature_columns,
    find_roles,
    label_text,
    labels_are_last,
    lists_images,
    setting_hint,
)


def read_parquet(file: Path, settings: TableSettings) -> Table:
    try:
        table = pq.ParquetFile(file).read()
    except (OSError, ValueError) as error:
        raise UserError(f"{file} cannot be read as Parquet ({error}). Save it again.") from None
    names, notes = table.column_names, []
    roles = find_roles(names, settings.columns, file)
    chosen = feature_columns(names, roles, settings.columns, file)
    if "label" not in roles and not settings.lacks_labels(len(chosen)):
        ends = [table[i] for i in chosen[:1] + chosen[-1:]]
        values: list[list[object]] = [
            [] if pa.types.is_nested(end.type) else end.to_pylist() for end in ends
        ]
        first, last = values or ([], [])
        labels_are_last(first, last, file)
        roles["label"] = chosen.pop()
        notes.append(f"The labels are the last column, {names[roles['label']]}.")
    if not settings.columns.features and len(table):
        words = [i for i in chosen if _is_text(table[i])]
        chosen = [i for i in chosen if i not in words]
        flat = not any(pa.types.is_nested(table[i].type) for i in chosen)
        if (
            flat
            and "path" in roles
            and lists_images(file, str(table[roles["path"]][0]), len(chosen))
        ):
            chosen = []
        elif words:
            notes.append(f"Not used, being text: column {join_truncated(names[i] for i in words)}.")
    if not (chosen or "path" in roles):
        raise UserError(f"{file} has neither features nor a `path` column. Add one of them.")
    text = {
        role: [str(v or "") if role == "path" else label_text(v) for v in table[i].to_pylist()]
        for role, i in roles.items()
    }
    blocks = [_numbers(table[i], names[i], file) for i in chosen] if len(table) else []
    features = np.hstack(blocks) if blocks else None
    keys = [column_key(names[i]) for i in chosen] if all(b.shape[1] == 1 for b in blocks) else []
    return Table(file, text, features, range(1, len(table) + 1), "row", keys, notes)


def _is_text(column: pa.ChunkedArray) -> bool:
    first = column.drop_null()[:100].to_pylist()
    return bool(first) and all(isinstance(value, str) and not is_value(value) for value in first)


def _numbers(column: pa.ChunkedArray, name: str, file: Path) -> np.ndarray:
    try:
        values = column
        if pa.types.is_nested(column.type):
            widths = pc.list_value_length(column).fill_null(0).to_numpy()
            if len(odd := np.flatnonzero(widths != widths[0])):
                raise UserError(
                    f"{file}, row {odd[0] + 1}: '{name}' holds {widths[odd[0]]} values, but "
                    f"{widths[0]} in row 1. All samples need the same features."
                )
            values = pc.list_flatten(column)
        numbers: np.ndarray = values.cast(pa.float32(), safe=False).to_numpy()
        return numbers.reshape(len(column), -1)
    except pa.ArrowException:
        raise UserError(
            f"{file}: column '{name}' does not hold numbers. If it is no feature, "
            f"{setting_hint(f'columns: {{ignore: [{name}]}}')}."
        ) from None
