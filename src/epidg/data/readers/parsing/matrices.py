"""Find the features and labels among a file's arrays, by their shapes and their usual names."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from epidg.core.wording import join_truncated
from epidg.data.cures import NeedsSetting
from epidg.data.read_report import ReadReport
from epidg.data.readers.names import (
    CODES,
    USUAL_NAMES,
    find_column,
    looks_like_labels,
    require_labels_last,
    roles_by_name,
)
from epidg.data.readers.parsing.arrays import read_arrays
from epidg.data.readers.table import (
    Table,
    TableSettings,
    Unlabelled,
    code_text,
    column_key,
    label_text,
)
from epidg.data.samples import PARTS
from epidg.errors import UserError

_PART = re.compile(rf"(?:^|[/_]|(?<=^[xy]))({'|'.join(PARTS)})(?:$|[/_])", re.IGNORECASE)


def read_matrices(file: Path, settings: TableSettings) -> list[Table]:
    """Return one table, or one for each part if the arrays have names like `X_test`."""
    arrays = read_arrays(file)
    by_part: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name, array in arrays.items():
        match = _PART.search(name)
        short = (_PART.sub("_", name) if match else name).strip("_").rpartition("/")[2]
        group = by_part[PARTS[match[1].lower()] if match else ""]
        group[name if short in group else short] = array
    parts = {p: group for p, group in by_part.items() if p and any(map(_is_matrix, group.values()))}
    if not parts or any(name in arrays for name in settings.columns.features):
        whole = by_part[""] | {name: arrays[name] for name in arrays if _PART.search(name)}
        return [_table(whole, file, settings)]
    tables = []
    for part in sorted(parts, key=list(PARTS).index):
        tables.append(table := _table(parts[part], file, settings))
        table.text["split"] = np.full(len(table.numbers), part, object)
        table.unit = f"{part} row"
    tables[0].report.leave_out(
        "not in a training, validation or test part", (f"array {name}" for name in by_part[""])
    )
    return tables


def _is_matrix(array: np.ndarray) -> bool:
    """Return True for an array of numbers with at least two axes longer than 1."""
    return array.dtype.kind in "biuf" and sum(side > 1 for side in array.shape) >= 2


def _table(arrays: dict[str, np.ndarray], file: Path, settings: TableSettings) -> Table:
    """Pick the features, the labels and the other roles among named arrays, and make a table."""
    columns = settings.columns
    ignored = {column_key(name) for name in columns.ignore}
    report, all_names = ReadReport(), list(arrays)
    arrays = {n: a for n, a in arrays.items() if a.size > 1 and column_key(n) not in ignored}
    # `first` or `last`, if the study says that the labels are inside the matrix of features.
    label_end = columns.label if columns.label in ("first", "last") else None
    names = list(arrays)
    roles = roles_by_name(
        names, columns.model_copy(update={"label": None}) if label_end else columns, file
    )
    named = {role: names[i] for role, i in roles.items() if role != "path"}
    contents = join_truncated(
        (f"{n} ({' x '.join(map(str, a.shape))})" for n, a in arrays.items()), 12
    )

    def unclear(problem: str, role: str = "", choices: Sequence[str] = ()) -> UserError:
        """Return an error that states the `problem` and lists the file's arrays.

        It suggests a setting for each of the first three `choices` of array for this `role`.
        """
        return NeedsSetting(
            f"{file}: {problem}. It holds: {contents or 'nothing'}. Save it again.",
            {f"If they are {name}": {"columns": {role: name}} for name in choices[:3]},
        )

    matrices = [n for n in names if _is_matrix(arrays[n]) and n not in named.values()]
    if columns.features:
        matrices = [names[find_column(names, columns.features[0], file)]]
    usual = [n for n in matrices if column_key(n) in USUAL_NAMES["features"].split()]
    if "label" in named and len(usual) != 1:
        fitting = [n for n in matrices if set(arrays[n].shape) & set(arrays[named["label"]].shape)]
        matrices = fitting or matrices
    matrices = usual or matrices
    if len(matrices) > 1:
        raise unclear("several arrays could be the features", "features", matrices)
    if not matrices or arrays[matrices[0]].dtype.kind not in "biuf":
        raise unclear("no features")
    matrix = arrays[matrices[0]]
    matrix = matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix

    if "label" not in named and not label_end:
        vectors = [
            name
            for name, array in arrays.items()
            if name not in (*named.values(), matrices[0]) and array.size in matrix.shape
        ]
        likely = [
            n for n in vectors if arrays[n].dtype == object or looks_like_labels(arrays[n].ravel())
        ]
        if len(likely) > 1:
            raise unclear("several arrays could be the labels", "label", likely)
        if likely:
            named["label"] = likely[0]
    if pickled := [name for name in named.values() if arrays[name].dtype == object]:
        raise UserError(
            f"{file}: '{pickled[0]}' holds pickled objects, which are never loaded. "
            "Save it as plain text or numbers: `array.astype(str)`."
        )

    values = {role: _vector(arrays[name], matrix, file) for role, name in named.items()}
    if "label" not in values and isinstance(settings, Unlabelled):
        if math.prod(matrix.shape[1:]) == settings.width:
            return Table(file, {}, matrix, np.arange(1, len(matrix) + 1))
        if matrix.shape[0] == settings.width:
            return Table(file, {}, matrix.T, np.arange(1, len(matrix.T) + 1))
    if label_end or "label" not in values:
        matrix, values["label"] = _cut_labels(matrix, label_end, file, settings)
        named["label"] = f"the {label_end or 'last'} value of each sample"
    elif _is_transposed(matrix, len(values["label"]), file, settings):
        matrix = np.moveaxis(matrix, -1, 0)
    if odd := [role for role, vector in values.items() if len(vector) != len(matrix)]:
        raise unclear(f"there are {len(matrix)} samples but {len(values[odd[0]])} {odd[0]}s")
    text = {}
    for role, vector in values.items():
        as_text = code_text if role in CODES else label_text
        text[role] = np.array([as_text(value) for value in vector.tolist()], object)
    size = " x ".join(map(str, matrix.shape[1:]))
    report.roles = {role: [name] for role, name in named.items()}
    report.roles["samples"] = [f"{matrices[0]} ({size} values each)"]
    unused = [name for name in all_names if name not in (*named.values(), matrices[0])]
    report.leave_out("neither features nor labels", (f"array {name}" for name in unused))
    return Table(file, text, matrix, np.arange(1, len(matrix) + 1), report=report)


def _vector(array: np.ndarray, features: np.ndarray, file: Path) -> np.ndarray:
    """Return an array of labels as one value for each sample. A one-hot matrix is decoded."""
    if not _is_matrix(array):
        return array.ravel()
    for axis in (1, 0):
        one_hot = np.isin(array, (0, 1)).all() and (array.sum(axis) == 1).all()
        if one_hot and array.shape[1 - axis] in features.shape:
            return np.asarray(array.argmax(axis))
    raise UserError(
        f"{file}: the labels are a matrix, but not one-hot. Give each sample one label."
    )


def _is_transposed(matrix: np.ndarray, samples: int, file: Path, settings: TableSettings) -> bool:
    """Return True if the samples lie along the matrix's last axis, and not its first."""
    if settings.samples_in != "auto":
        return settings.samples_in == "columns"
    if matrix.shape == (samples, samples):
        raise _orientation(file)
    return len(matrix) != samples and matrix.shape[-1] == samples


def _orientation(file: Path) -> UserError:
    """Return the error that asks whether the samples are the rows or the columns."""
    return NeedsSetting(
        f"{file}: the samples could be the matrix's rows or its columns.",
        {f"If they are its {lines}": {"samples_in": lines} for lines in ("rows", "columns")},
    )


def _cut_labels(
    matrix: np.ndarray, end: str | None, file: Path, settings: TableSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Split a matrix that holds its labels too into (features, labels).

    `end` says whether the labels are `first` or `last`. With None, they must clearly be last.
    """
    if matrix.ndim != 2:
        raise UserError(f"{file} holds no labels. Add an array `labels`, one for each sample.")
    position = 0 if end == "first" else -1
    transposed = settings.samples_in == "columns"
    if settings.samples_in == "auto" and looks_like_labels(matrix[position].tolist()):
        if looks_like_labels(matrix[:, position].tolist()):
            if end is None:
                raise _orientation(file)
        else:
            transposed = True
    matrix = matrix.T if transposed else matrix
    if end is None:
        require_labels_last(matrix[:, 0].tolist(), matrix[:, -1].tolist(), "the last column", file)
    return np.delete(matrix, position, axis=1), matrix[:, position]
