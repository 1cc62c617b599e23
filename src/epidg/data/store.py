"""A prepared domain: decoded once, then memory-mapped by every run.

inputs.bin        the samples, back to back: uint8 H x W x 3, or float32 features. Sparse
                  features are compressed rows: the rows' ends, the columns, then the values
inputs.sha256     the file's digest, where `store.json` has another: for sparse or frozen features
hashes.npy        a hash of each sample, once a run has asked for them
manifest.parquet  a row for each sample: name, label, part, group
store.json        format version, shape, type, the classes' spellings, what was skipped
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from epidg.core.files import Json, atomic, read_json, write_json
from epidg.data.hashes import Hashes
from epidg.data.leaks import hashes_of
from epidg.data.samples import Numbered, form_of
from epidg.errors import UserError

COLUMNS = ("name", "label", "part", "group")
_VALUES_HASHED_AT_ONCE = 10_000_000  # a clip has 426,000


def is_sparse(rows: np.ndarray) -> bool:
    """Return True for many features that are nearly all zero, such as the counts of words."""
    return bool(rows.shape[1] >= 100 and np.count_nonzero(rows) <= rows.size / 5)


class SparseRows:
    """A sparse matrix on disk that is indexed like an array, and returns dense rows."""

    def __init__(self, file: Path, shape: tuple[int, int]) -> None:
        """Map a file that holds a float32 matrix of this shape in CSR format into memory."""
        from scipy.sparse import csr_array

        ends = np.memmap(file, np.int64, "r", shape=shape[0] + 1)
        columns, values = np.memmap(file, np.int32, "r", ends.nbytes).reshape(2, -1)
        self._matrix, self.shape = csr_array((values.view(np.float32), columns, ends), shape), shape

    def __getitem__(self, rows: Any) -> np.ndarray:
        """Return the chosen rows as a dense array."""
        return np.asarray(self._matrix[rows].toarray())


class Store:
    """A prepared domain on disk. `inputs` holds its samples, and `manifest` describes them."""

    def __init__(self, path: Path) -> None:
        """Open the folder of a prepared domain, and map its samples into memory.

        Raise a UserError if its files are missing or cannot be opened.
        """
        self.path = path
        try:
            self.metadata = read_json(path / "store.json")
            file, shape = path / "inputs.bin", tuple(self.metadata["shape"])
            self.inputs: Any = (
                SparseRows(file, shape)
                if self.metadata.get("sparse")
                else np.memmap(file, self.metadata["dtype"], "r", shape=shape)
            )
        except (OSError, ValueError, UserError):
            raise self._damaged() from None
        self.domain: str = self.metadata["domain"]
        self.spellings: dict[str, str] = self.metadata["classes"]  # by label, as the data wrote it

    def __len__(self) -> int:
        """Return the number of samples in this prepared domain."""
        return int(self.inputs.shape[0])

    @property
    def holds_images(self) -> bool:
        """Return True if the samples are images, and not rows of features or time windows."""
        return form_of(self.inputs.shape[1:]) == "images"

    @cached_property
    def manifest(self) -> dict[str, np.ndarray]:
        """Return the columns `name`, `label`, `part` and `group`, with a text for each sample."""
        import pyarrow.parquet as pq

        try:
            table = pq.ParquetFile(self.path / "manifest.parquet").read(use_threads=False)
        except (OSError, ValueError):
            raise self._damaged() from None
        return {name: np.array(table[name].to_pylist(), dtype=object) for name in COLUMNS}

    @cached_property
    def hashes(self) -> np.ndarray:
        """Return a hash of each sample. The first call saves them in the store's folder."""
        file = self.path / "hashes.npy"
        with suppress(OSError, ValueError, EOFError):
            return np.asarray(np.load(file))
        step = max(1, _VALUES_HASHED_AT_ONCE // self.inputs[0].size)
        starts = range(0, len(self), step)
        hashes = np.concatenate([hashes_of(self.inputs[start : start + step]) for start in starts])
        with suppress(OSError), atomic(file) as partial, partial.open("wb") as raw:
            np.save(raw, hashes)
        return hashes

    def verify(self) -> None:
        """Raise a UserError if the samples do not match their digest.

        The samples are read again only if their file has changed since the last check.
        """
        digest_file = self.path / "inputs.sha256"
        if digest_file.exists():
            expected = digest_file.read_text()
        elif "input_shape" in self.metadata:
            return  # an earlier release stored frozen features without a digest
        else:
            expected = self.metadata["sha256"]
        hashes = Hashes("store", str(self.path))
        if hashes.of(self.path / "inputs.bin") != expected:
            raise self._damaged()
        hashes.save()

    def _damaged(self) -> UserError:
        """Return the error which says that this store is damaged."""
        return UserError(f"{self.path} is damaged. Delete it, and it will be prepared again.")


@cache  # the runs of one process share their data
def opened(path: Path) -> Store:
    """Open a store, and check that it is not damaged."""
    store = Store(path)
    store.verify()
    return store


class StoreWriter:
    """Writes a store's files: first add the samples, and then call `describe`."""

    def __init__(self, folder: Path) -> None:
        """Open `inputs.bin` in `folder`, to write a domain's decoded samples into it."""
        self._folder = folder
        self._inputs = (folder / "inputs.bin").open("wb")
        self._count = 0
        self._layout = {"sparse": False}
        self.digest = hashlib.sha256()

    def add(self, row: np.ndarray) -> None:
        """Append one sample."""
        self.add_all(row[None])

    def add_all(self, rows: np.ndarray) -> None:
        """Append an array of samples."""
        raw = np.ascontiguousarray(rows).data
        self._inputs.write(raw)
        self.digest.update(raw)
        self._count += len(rows)
        self._shape, self._dtype = rows.shape[1:], rows.dtype.name

    def add_sparse(self, rows: np.ndarray) -> None:
        """Write all of a domain's rows as a sparse matrix. `digest` is that of the dense rows."""
        from scipy.sparse import csr_array

        matrix = csr_array(rows)
        raw = b"".join(
            [matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data]
        )
        self._inputs.write(raw)
        (self._folder / "inputs.sha256").write_text(hashlib.sha256(raw).hexdigest())
        self.digest.update(np.ascontiguousarray(rows).data)
        self._count, self._shape, self._dtype = len(rows), rows.shape[1:], rows.dtype.name
        self._layout = {"sparse": True}

    def describe(self, manifest: Mapping[str, Iterable[str]], metadata: Json) -> None:
        """Write `manifest.parquet` and `store.json` for the samples that were added."""
        import pyarrow as pa
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        def texts(column: Any) -> pa.Array:
            """Convert a column to an Arrow array of strings, with a shortcut if all are empty."""
            is_empty = isinstance(column, list) and not any(column)  # as groups usually are
            return pa.repeat("", len(column)) if is_empty else pa.array(column, pa.string())

        columns = dict(manifest)
        if isinstance(names := columns["name"], Numbered):
            numbers = pa.array(names.numbers).cast(pa.string())
            columns["name"] = pc.binary_join_element_wise(names.start, numbers, "")
        table = pa.table({name: texts(columns[name]) for name in COLUMNS})
        file = self._folder / "manifest.parquet"
        pq.write_table(table, file, use_dictionary=list(COLUMNS[1:]), write_statistics=False)
        layout = {"shape": [self._count, *self._shape], "dtype": self._dtype}
        write_json(self._folder / "store.json", metadata | layout | self._layout)

    def add_digest(self) -> None:
        """Write the samples' digest to `inputs.sha256`, where `Store.verify` looks first."""
        (self._folder / "inputs.sha256").write_text(self.digest.hexdigest())

    def close(self) -> None:
        """Close the file that the samples were written to."""
        self._inputs.close()


@contextmanager
def writing(path: Path) -> Iterator[StoreWriter]:
    """Yield a writer for a new store, which appears at `path` only when it is complete."""
    with atomic(path) as partial:
        partial.mkdir()
        writer = StoreWriter(partial)
        try:
            yield writer
        finally:
            writer.close()
