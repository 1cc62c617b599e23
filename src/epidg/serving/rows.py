"""Rows of features as a model takes them, from a file, a DataFrame or one sample."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from epidg.data.cures import NeedsSetting
from epidg.data.input_schema import InputSchema
from epidg.data.readers.table import Columns, Table, Unlabelled
from epidg.errors import UserError
from epidg.serving import origins
from epidg.serving.origins import Origin

if TYPE_CHECKING:
    import pandas as pd

    from epidg.data.readers.parsing.frame import Frame


def of_one(sample: Any, schema: InputSchema) -> Tensor:
    """Return one sample as a tensor of the model's features.

    A dict or a Series is matched by its names, and a list, an array or a sparse row by its order.
    """
    import pandas as pd

    names = schema.feature_names
    by_name = isinstance(sample, Mapping) or (
        isinstance(sample, pd.Series) and not pd.api.types.is_integer_dtype(sample.index)
    )
    if names and by_name:
        return of_dataframe(pd.DataFrame([dict(sample)]), schema)[0]
    if hasattr(sample, "toarray"):
        return of_sparse(sample.reshape(1, -1), schema)[0]
    if schema.categories and len(sample) == len(names):
        return of_dataframe(pd.DataFrame([list(sample)], columns=names), schema)[0]
    values = np.array(list(sample.values()) if isinstance(sample, Mapping) else sample, np.float32)
    return _of_array(np.atleast_1d(values)[None], "The sample", schema)[0]


def of_sparse(matrix: Any, schema: InputSchema) -> Tensor:
    """Return a sparse matrix as a dense tensor, with zeros for any last columns that it lacks."""
    lacking = max(0, math.prod(schema.shape) - matrix.shape[1])
    return _of_array(np.pad(matrix.toarray(), [(0, 0), (0, lacking)]), "The matrix", schema)


def _of_array(samples: np.ndarray, name: str, schema: InputSchema) -> Tensor:
    """Check an array's shape against the model's, and return it as a tensor.

    Errors call the array by `name`.
    """
    table = Table(Path(name), {}, samples, np.arange(1, len(samples) + 1))
    return torch.tensor(_matched(table, schema).features)


def of_dataframe(data: "pd.DataFrame", schema: InputSchema) -> Tensor:
    """Return a DataFrame's rows as a tensor of the model's features, matched by name."""
    from epidg.data.readers.parsing.formats import arrow_table, frame_of

    if not len(data):
        return torch.empty(0, *schema.shape)
    frame = frame_of(arrow_table(data), Path("The DataFrame"))
    frame.has_header = data.columns.dtype.kind != "i"
    return torch.tensor(_matched(frame, schema).features)


def read(
    file: Path, schema: InputSchema, id_column: str = "", encoding: str = "auto"
) -> list[tuple[list[Origin], Tensor]]:
    """Read a file, and return the rows' origins and a tensor of their features for each table.

    A row is named by its place in the file, or by its value in `id_column`.
    """
    from epidg.data.readers.names import find_column
    from epidg.data.readers.parsing import formats

    with without_a_study():
        parts = formats.parse(file, Unlabelled(width=math.prod(schema.shape), encoding=encoding))
    tables = []
    for part in parts:
        if id_column and isinstance(part, Table):
            raise UserError(f"{file} has no columns, so none is called '{id_column}'.")
        ids = None
        if id_column and not isinstance(part, Table):
            ids = part.columns[find_column(part.names, id_column, file)].to_pylist()
        table = _matched(part, schema, id_column)
        if ids is None:
            which = f"{table.sheet} " if table.sheet else table.unit.removesuffix("row")
            ids = [f"{file}:{which.removesuffix('line')}{number}" for number in table.numbers]
        names = ["" if value is None else str(value) for value in ids]
        tables.append((origins.of_rows(names, part, table, schema), torch.tensor(table.features)))
    return tables


def _matched(part: "Frame | Table", schema: InputSchema, id_column: str = "") -> Table:
    """Return parsed data as a table of the model's features, in the model's order."""
    from epidg.data.readers.columns.roles import Roles
    from epidg.data.readers.reading import apply_schema

    settings = Unlabelled.model_validate(
        schema.table_settings()
        | {
            "width": math.prod(schema.shape),
            "columns": Columns(ignore=[id_column] if id_column else []),
        }
    )
    with without_a_study():
        source = part if isinstance(part, Table) else Roles(part, settings, schema=schema)
        table = apply_schema(source, schema, settings)
    if table.features is None:
        raise UserError(f"{table.file} lists images, but this model takes rows of features.")
    return table


@contextmanager
def without_a_study() -> Iterator[None]:
    """Replace a reader's advice to change the study by advice to change the file.

    A saved model's input is read without a study, so there is none to change.
    """
    try:
        yield
    except NeedsSetting as error:
        if not error.cures:
            raise
        advice = "Save the data in the form of the training data, with dates like 2024-02-01."
        raise UserError(f"{error.problem} {advice}") from None
