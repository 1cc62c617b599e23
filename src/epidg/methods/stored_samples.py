"""Tell whether a fitted estimator holds its training rows, so that sharing it would share them."""

from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType

import numpy as np

# scikit-learn's classes that keep rows. They are looked for by name too, because a pipeline may
# transform the rows first, and because the rows of a loaded model are not known.
_KEEP_ROWS = {
    "BaseLabelPropagation",
    "BaseLibSVM",
    "BallTree",
    "GaussianProcessClassifier",
    "Isomap",
    "KDTree",
    "KNNImputer",
    "KernelDensity",
    "KernelPCA",
    "KernelRidge",
    "NeighborsBase",
    "Nystroem",
}


def holds_samples(estimator: object, rows: np.ndarray | None = None) -> bool:
    """Return True if a fitted estimator stores training rows, or a value for each of them.

    Every object that it refers to is searched for classes that are known to keep rows. If the
    training `rows` are given, its arrays are compared with them too.
    """
    known_rows = set()
    if rows is not None:
        known_rows = {row.tobytes() for row in _as_float32(rows) if row.any()}
    for part in _parts_of(estimator):
        if any(kind.__name__ in _KEEP_ROWS for kind in type(part).__mro__):
            return True
        if rows is None or (array := _as_array(part)) is None:
            continue
        if array.ndim == 2 and len(array) == len(rows) != rows.shape[1]:
            return True  # something for each sample, such as its transformed row
        if array.shape[-1] == rows.shape[1]:
            candidates = _as_float32(array.reshape(-1, rows.shape[1]))
            if any(row.tobytes() in known_rows for row in candidates):
                return True
    return False


def _as_float32(rows: np.ndarray) -> np.ndarray:
    """Convert an array to float32, with no warning about values that overflow."""
    with np.errstate(over="ignore"):
        return rows.astype(np.float32)


def _as_array(part: object) -> np.ndarray | None:
    """Convert an array, sparse matrix, DataFrame or list of floats to NumPy, or return None."""
    if isinstance(part, list | tuple):
        values = part if part and all(isinstance(value, float) for value in part) else None
    elif hasattr(part, "toarray"):
        values = part.toarray()
    else:
        values = part if hasattr(part, "__array__") else None  # type: ignore[assignment]
    array = np.asarray(values)
    return array if array.ndim and array.size and array.dtype.kind in "fiu" else None


def _parts_of(root: object) -> Iterator[object]:
    """Yield an object, its attributes and the items of its containers, at any depth."""
    waiting, visited = [root], {}
    while waiting:
        part = waiting.pop()
        if id(part) in visited or isinstance(part, type | ModuleType | FunctionType | float | int):
            continue
        visited[id(part)] = part
        yield part
        if isinstance(part, Mapping):
            waiting += part.values()
        elif isinstance(part, list | tuple | set):
            waiting += part
        elif isinstance(part, np.ndarray) and part.dtype == object:
            waiting += part.ravel().tolist()
        else:
            waiting += getattr(part, "__dict__", {}).values()
