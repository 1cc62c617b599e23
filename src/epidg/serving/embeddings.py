"""Write the features of `epidg embed` to a file, with each sample's name, class and domain."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from epidg.core.files import atomic
from epidg.core.text import csv_of
from epidg.errors import UserError
from epidg.serving.origins import Origin

Columns = dict[str, list[str]]  # `input`, and `class` and `domain` if any sample has them

_ROWS_AT_ONCE = 1024


def write(batches: Iterator[tuple[list[Origin], np.ndarray]], path: Path) -> None:
    """Write batches of samples and their float32 features, in the format of `path`'s ending.

    The features wait in a temporary file until all are known, so they need not fit into memory.
    """
    writers = {".parquet": _parquet, ".csv": _csv, ".npz": _npz, ".npy": _npy}
    if path.suffix.lower() not in writers:
        raise UserError(f"{path}: name a file that ends in {', '.join(writers)}.")
    samples: list[Origin] = []
    with atomic(path) as partial, TemporaryFile(dir=path.parent) as waiting:
        for origins, features in batches:
            samples += origins
            waiting.write(features.tobytes())
        if not samples:
            raise UserError(f"No input could be read, so {path} is not written.")
        waiting.flush()
        embedding = np.memmap(waiting, np.float32, "r").reshape(len(samples), -1)
        writers[path.suffix.lower()](_columns_of(samples), embedding, partial)


def _columns_of(samples: list[Origin]) -> Columns:
    """Return the column `input`, and the columns `class` and `domain` unless they are empty."""
    names, labels, domains = map(list, zip(*samples, strict=True))
    optional = {"class": labels, "domain": domains}
    return {"input": names} | {key: values for key, values in optional.items() if any(values)}


def _in_pieces(columns: Columns, embedding: np.ndarray) -> Iterator[tuple[Columns, np.ndarray]]:
    """Yield the columns and the features in consecutive pieces that fit into memory."""
    for start in range(0, len(embedding), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield {key: values[rows] for key, values in columns.items()}, np.asarray(embedding[rows])


def _parquet(columns: Columns, embedding: np.ndarray, path: Path) -> None:
    """Write a Parquet file with the columns, and each sample's features as a list `embedding`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema(dict.fromkeys(columns, pa.string()) | {"embedding": pa.list_(pa.float32())})
    with pq.ParquetWriter(path, schema) as writer:
        for texts, features in _in_pieces(columns, embedding):
            writer.write_table(pa.table([*texts.values(), list(features)], schema=schema))


def _csv(columns: Columns, embedding: np.ndarray, path: Path) -> None:
    """Write a CSV file with the columns, and then a column `f0`, `f1`, ... for each feature."""
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(csv_of([*columns, *(f"f{n}" for n in range(embedding.shape[1]))], []))
        for texts, features in _in_pieces(columns, embedding):
            rows = zip(*texts.values(), features, strict=True)
            file.write(csv_of([], ([*cells, *numbers] for *cells, numbers in rows)))


def _npz(columns: Columns, embedding: np.ndarray, path: Path) -> None:
    """Write a NumPy archive with an array for each column, and the array `embedding`."""
    arrays: dict[str, Any] = {**columns, "embedding": embedding}
    with path.open("wb") as file:
        np.savez(file, **arrays)


def _npy(columns: Columns, embedding: np.ndarray, path: Path) -> None:
    """Write the features alone as one NumPy array, which has no room for the columns."""
    with path.open("wb") as file:
        np.save(file, embedding)
