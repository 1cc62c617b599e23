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
    labels_are_last,
    looks_like_labels,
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
        found = _PART.search(name)
        short = (_PART.sub("_", name) if found else name).strip("_").rpartition("/")[2]
        group = by_part[PARTS[found[1].lower()] if found else ""]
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
    return array.dtype.kind in "biuf" and sum(side > 1 for side in array.shape) >= 2


def _table(arrays: dict[str, np.ndarray], file: Path, settings: TableSettings) -> Table:
    columns = settings.columns
    ignored = {column_key(name) for name in columns.ignore}
    report, given = ReadReport(), list(arrays)
    arrays = {n: a for n, a in arrays.items() if a.size > 1 and column_key(n) not in ignored}
    inside = columns.label if columns.label in ("first", "last") else None
    names = list(arrays)
    roles = roles_by_name(
        names, columns.model_copy(update={"label": None}) if inside else columns, file
    )
    named = {role: names[i] for role, i in roles.items() if role != "path"}
    contents = join_truncated(
        (f"{n} ({' x '.join(map(str, a.shape))})" for n, a in arrays.items()), 12
    )

    def unclear(problem: str, role: str = "", choices: Sequence[str] = ()) -> UserError:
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
    if len(matrices := usual or matrices) != 1 or arrays[matrices[0]].dtype.kind not in "biuf":
        if matrices[1:]:
            raise unclear("several arrays could be the features", "features", matrices)
        raise unclear("no features")
    matrix = arrays[matrices[0]]
    matrix = matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix

    if "label" not in named and not inside:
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
        named |= {"label": likely[0]} if likely else {}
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
    if inside or "label" not in values:
        matrix, values["label"] = _cut_labels(matrix, inside, file, settings)
        named["label"] = f"the {inside or 'last'} value of each sample"
    elif _is_transposed(matrix, len(values["label"]), file, settings):
        matrix = np.moveaxis(matrix, -1, 0)
    if odd := [role for role, vector in values.items() if len(vector) != len(matrix)]:
        raise unclear(f"there are {len(matrix)} samples but {len(values[odd[0]])} {odd[0]}s")
    text = {
        role: np.array(
            list(map(code_text if role in CODES else label_text, vector.tolist())), object
        )
        for role, vector in values.items()
    }
    size = " x ".join(map(str, matrix.shape[1:]))
    report.roles = {role: [name] for role, name in named.items()}
    report.roles["samples"] = [f"{matrices[0]}, each {size}"]
    unused = [name for name in given if name not in (*named.values(), matrices[0])]
    report.leave_out("neither features nor labels", (f"array {name}" for name in unused))
    return Table(file, text, matrix, np.arange(1, len(matrix) + 1), report=report)


def _vector(array: np.ndarray, features: np.ndarray, file: Path) -> np.ndarray:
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
    if settings.samples_in != "auto":
        return settings.samples_in == "columns"
    if matrix.shape == (samples, samples):
        raise _orientation(file)
    return len(matrix) != samples and matrix.shape[-1] == samples


def _orientation(file: Path) -> UserError:
    return NeedsSetting(
        f"{file}: the samples could be the matrix's rows or its columns.",
        {f"If they are its {lines}": {"samples_in": lines} for lines in ("rows", "columns")},
    )


def _cut_labels(
    matrix: np.ndarray, end: str | None, file: Path, settings: TableSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Split a matrix that holds its labels too."""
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
        labels_are_last(matrix[:, 0].tolist(), matrix[:, -1].tolist(), "the last column", file)
    return np.delete(matrix, position, axis=1), matrix[:, position]
