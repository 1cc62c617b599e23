"""A prepared domain: decoded once, then memory-mapped by every run.

inputs.bin        the samples, back to back: uint8 H x W x 3, or float32 features
inputs.sha256     their digest, where `store.json` has another: for a frozen network's features
manifest.parquet  a row for each: name, label, part, group
store.json        format version, shape, type, the classes' spellings, what was skipped
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from epidg.core.errors import UserError
from epidg.core.files import Json, atomic, read_json, write_json
from epidg.data.hashes import Hashes
from epidg.data.samples import kind_of

COLUMNS = ("name", "label", "part", "group")


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.about = read_json(path / "store.json")
            self.inputs: np.ndarray = np.memmap(
                path / "inputs.bin", self.about["dtype"], "r", shape=tuple(self.about["shape"])
            )
        except (OSError, ValueError, UserError):
            raise self._damaged() from None
        self.domain: str = self.about["domain"]
        self.spellings: dict[str, str] = self.about["classes"]  # by label, as the data wrote it

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def holds_images(self) -> bool:
        return kind_of(self.inputs.shape[1:]) == "images"

    @cached_property
    def manifest(self) -> dict[str, np.ndarray]:
        import pyarrow.parquet as pq

        try:
            table = pq.ParquetFile(self.path / "manifest.parquet").read(use_threads=False)
        except (OSError, ValueError):
            raise self._damaged() from None
        return {name: np.array(table[name].to_pylist(), dtype=object) for name in COLUMNS}

    def verify(self) -> None:
        """The samples are read again only if their file has been written since the last time."""
        own = self.path / "inputs.sha256"
        if own.exists():
            expected = own.read_text()
        elif "input_shape" in self.about:
            return  # features from before they had a digest
        else:
            expected = self.about["sha256"]
        hashes = Hashes("store", str(self.path))
        if hashes.of(self.path / "inputs.bin") != expected:
            raise self._damaged()
        hashes.save()

    def _damaged(self) -> UserError:
        return UserError(f"{self.path} is damaged. Delete it, and it will be prepared again.")


class StoreWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._inputs = (folder / "inputs.bin").open("wb")
        self._count, self.digest = 0, hashlib.sha256()

    def add(self, row: np.ndarray) -> None:
        self.add_all(row[None])

    def add_all(self, rows: np.ndarray) -> None:
        raw = np.ascontiguousarray(rows).data
        self._inputs.write(raw)
        self.digest.update(raw)
        self._count += len(rows)
        self._shape, self._dtype = rows.shape[1:], rows.dtype.name

    def describe(self, manifest: Mapping[str, Iterable[str]], about: Json) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pa.table({name: pa.array(manifest[name], pa.string()) for name in COLUMNS})
        pq.write_table(table, self._folder / "manifest.parquet")
        layout = {"shape": [self._count, *self._shape], "dtype": self._dtype}
        write_json(self._folder / "store.json", about | layout)

    def add_digest(self) -> None:
        (self._folder / "inputs.sha256").write_text(self.digest.hexdigest())

    def close(self) -> None:
        self._inputs.close()


@contextmanager
def writing(path: Path) -> Iterator[StoreWriter]:
    """The store appears at `path` only when it is complete."""
    with atomic(path) as partial:
        partial.mkdir()
        writer = StoreWriter(partial)
        try:
            yield writer
        finally:
            writer.close()
