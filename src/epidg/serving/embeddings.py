"""Write batches of features to a file as they come."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from epidg.core.files import atomic
from epidg.core.text import csv_of
from epidg.errors import UserError

Batches = Iterator[tuple[list[str], np.ndarray]]


def write(batches: Batches, path: Path) -> None:
    writers = {".parquet": _parquet, ".csv": _csv, ".npz": _numpy, ".npy": _numpy}
    if path.suffix.lower() not in writers:
        raise UserError(f"{path}: name a file that ends in {', '.join(writers)}.")
    if (first := next(batches, None)) is None:
        raise UserError(f"No input could be read, so {path} is not written.")
    with atomic(path) as partial:
        writers[path.suffix.lower()](chain([first], batches), partial, path.suffix.lower())


def _parquet(batches: Batches, path: Path, _: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema({"input": pa.string(), "embedding": pa.list_(pa.float32())})
    with pq.ParquetWriter(path, schema) as writer:
        for names, features in batches:
            writer.write_table(pa.table([names, list(features)], schema=schema))


def _csv(batches: Batches, path: Path, _: str) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        for number, (names, features) in enumerate(batches):
            header = [] if number else ["input", *(f"f{n}" for n in range(features.shape[1]))]
            file.write(csv_of(header, ([n, *row] for n, row in zip(names, features, strict=True))))


def _numpy(batches: Batches, path: Path, suffix: str) -> None:
    """These formats state their length first, so the rows wait in a file of their own."""
    inputs: list[str] = []
    with TemporaryFile(dir=path.parent) as waiting, path.open("wb") as file:
        for names, features in batches:
            inputs += names
            waiting.write(features.tobytes())
        waiting.flush()
        embedding = np.memmap(waiting, np.float32, "r").reshape(len(inputs), -1)
        if suffix == ".npy":
            np.save(file, embedding)
        else:
            np.savez(file, input=inputs, embedding=embedding)
