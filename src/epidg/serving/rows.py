"""Rows of features as a model takes them: read as in training, and matched to its columns."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from epidg.core.files import Json
from epidg.core.wording import join_truncated
from epidg.data.readers.table import Columns, Table, Unlabelled, column_key
from epidg.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from epidg.data.readers.frame import Frame


def of_one(sample: Any, metadata: Json) -> Tensor:
    import pandas as pd

    from epidg.data.readers.numbers import is_number

    names = metadata.get("feature_names")
    by_name = isinstance(sample, Mapping) or (
        isinstance(sample, pd.Series) and not pd.api.types.is_integer_dtype(sample.index)
    )
    if names and by_name:
        return of_dataframe(pd.DataFrame([dict(sample)]), metadata)[0]
    if hasattr(sample, "toarray"):
        return of_sparse(sample.reshape(1, -1), metadata)[0]
    if metadata.get("categories") and len(sample) == len(names or ()):
        return of_dataframe(pd.DataFrame([list(sample)], columns=names), metadata)[0]
    values = np.array(list(sample.values()) if isinstance(sample, Mapping) else sample, np.float32)
    marks = list(filter(is_number, metadata.get("reading", {}).get("missing", [])))
    values[np.isin(values, np.array(marks, np.float32))] = np.nan
    shape = metadata["input_shape"]
    is_flat_form = 1 in (values.ndim, len(shape)) and values.size == math.prod(shape)
    return torch.from_numpy(values.reshape(shape) if is_flat_form else values)


def of_sparse(matrix: Any, metadata: Json) -> Tensor:
    """A sparse matrix may be narrower than the model, as when no row has the last word."""
    width = math.prod(metadata["input_shape"])
    if matrix.shape[1] > width:
        raise UserError(f"The matrix has {matrix.shape[1]} features, but the model takes {width}.")
    rows = np.pad(matrix.toarray().astype(np.float32), [(0, 0), (0, width - matrix.shape[1])])
    return torch.from_numpy(rows).reshape(-1, *metadata["input_shape"])


def of_dataframe(data: "pd.DataFrame", metadata: Json) -> Tensor:
    from epidg.data.readers.formats import arrow_table, frame_of

    if not len(data):
        return torch.empty(0, *metadata["input_shape"])
    frame = frame_of(arrow_table(data), Path("The DataFrame"))
    frame.has_header = data.columns.dtype.kind != "i"
    return of_table(_table(frame, metadata), metadata)


def read(
    file: Path, metadata: Json, id_column: str = "", encoding: str = "auto"
) -> list[tuple[list[str], Tensor]]:
    """For each table in the file: its rows' names, or their values in `id_column`, and the rows."""
    from epidg.data.readers import formats
    from epidg.data.readers.names import find_column
    from epidg.data.readers.reading import reorder

    found, width = [], math.prod(metadata["input_shape"])
    for part in formats.parse(file, Unlabelled(width=width, encoding=encoding)):
        table = part if isinstance(part, Table) else _table(part, metadata, id_column)
        if table.is_sparse:
            reorder(table, metadata.get("feature_names") or [str(n + 1) for n in range(width)])
        which = f"{table.sheet} " if table.sheet else table.unit.removesuffix("row")
        names = [f"{file}:{which.removesuffix('line')}{number}" for number in table.numbers]
        if id_column and isinstance(part, Table):
            raise UserError(f"{file} has no columns, so none is called '{id_column}'.")
        if id_column and not isinstance(part, Table):
            ids = part.columns[find_column(part.names, id_column, file)].to_pylist()
            names = ["" if value is None else str(value) for value in ids]
        found.append((names, of_table(table, metadata)))
    return found


def of_table(table: Table, metadata: Json) -> Tensor:
    from epidg.data.readers.reading import floats_of

    shape, missing = metadata["input_shape"], metadata.get("reading", {}).get("missing", [])
    rows = np.zeros((1, 0), np.float32) if table.features is None else floats_of(table, missing)
    if rows[0].size != math.prod(shape):
        raise UserError(
            f"{table.file} has {rows[0].size} features, but the model takes {math.prod(shape)}."
        )
    if 1 not in (rows.ndim - 1, len(shape)) and list(rows.shape[1:]) != shape:
        raise UserError(f"{table.file} has samples of {rows.shape[1:]}, not {tuple(shape)}.")
    return torch.tensor(rows.reshape(-1, *shape))


def _table(frame: "Frame", metadata: Json, id_column: str = "") -> Table:
    """Named features are matched by name, and others by their place."""
    from epidg.data.readers.features import fill, survey
    from epidg.data.readers.roles import Roles

    names, keys = metadata.get("feature_names", []), set(map(column_key, frame.names))
    width, lacking = (
        math.prod(metadata["input_shape"]),
        [name for name in names if name not in keys],
    )
    coded = [int(place) for place in metadata.get("categories", {})]
    if names and not lacking:
        columns = Columns(features=names, categorical=[names[place] for place in coded])
    elif names and frame.has_header and (coded or len(lacking) < len(names)):
        raise UserError(
            f"{frame.file} lacks the model's feature {join_truncated(lacking)}. "
            "Add it, or rename one."
        )
    elif len(frame.names) == width and not id_column:
        columns = Columns(features=frame.names, categorical=[frame.names[n] for n in coded])
    else:
        columns = Columns(ignore=[id_column] if id_column else [])
    reading = {key: value for key, value in metadata.get("reading", {}).items() if key != "levels"}
    with_na = [
        names[int(at)] for at, known in metadata.get("categories", {}).items() if "na" in known
    ]
    settings = Unlabelled(width=width, columns=columns, with_na=with_na, **reading)
    frames = [Roles(frame, settings)]
    fill(frames, survey(frames, settings, lambda domain: True), settings)
    return frames[0].table
