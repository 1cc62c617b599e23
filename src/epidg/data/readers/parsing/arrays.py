"""The named arrays in a MATLAB, NumPy or HDF5 file. Nothing is ever unpickled."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import scipy.sparse

from epidg.errors import UserError

MAX_VALUES = 2_000_000_000  # in one array: a small sparse or compressed file can stand for more

Arrays = Iterator[tuple[str, Any]]


def read_arrays(file: Path) -> dict[str, np.ndarray]:
    """Return the arrays in a MATLAB, NumPy or HDF5 file by name, with sparse ones made dense.

    The format is recognised by the content, because a `.mat` file of version 7.3 is HDF5.
    """
    try:
        with file.open("rb") as raw:
            start = raw.read(8)
        if h5py.is_hdf5(file):
            with h5py.File(file) as opened:
                return _dense(_hdf5(opened, "", file), file)
        if start.startswith(b"PK"):
            return _dense(_npz(file), file)
        if start.startswith(b"\x93NUMPY"):
            return _dense(iter([("data", np.load(file, mmap_mode="r", allow_pickle=False))]), file)
        content = scipy.io.loadmat(file, spmatrix=False)
        return _dense((a for name, value in content.items() for a in _mat(name, value)), file)
    except UserError:
        raise
    except Exception as error:  # three parsers, and a damaged file can fail each in many ways
        raise UserError(
            f"{file} cannot be read as MATLAB, NPZ or HDF5 ({str(error)[:100]}). "
            "It may be cut short or hold pickled objects: save it again, as plain arrays."
        ) from None


def _dense(arrays: Arrays, file: Path) -> dict[str, np.ndarray]:
    """Collect named arrays into a dict, and convert sparse matrices to dense float32."""
    dense = {}
    for name, array in arrays:
        refuse_if_huge(array.shape, name, file)
        if scipy.sparse.issparse(array):
            if hasattr(array, "check_format"):
                array.check_format()  # indices from a damaged file would be followed unchecked
            array = array.astype(np.float32).toarray()
        dense[name] = np.asarray(array)
    return dense


def refuse_if_huge(shape: tuple[int, ...], name: str, file: Path) -> None:
    """Raise a UserError if an array of this shape would have more than MAX_VALUES values."""
    if np.prod(shape, dtype=float) > MAX_VALUES:
        raise UserError(
            f"{file}: '{name}' is {' x '.join(map(str, shape))}, over the limit of "
            f"{MAX_VALUES:,} values in an array. Use fewer samples or features."
        )


def _npz(file: Path) -> Arrays:
    """Yield the name and the content of each array in an NPZ file."""
    arrays = {}
    with zipfile.ZipFile(file) as archive:
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with archive.open(member) as raw:
                major, _ = np.lib.format.read_magic(raw)
                header = getattr(np.lib.format, f"read_array_header_{min(major, 2)}_0")
                shape, _, dtype = header(raw)
                refuse_if_huge(shape, name, file)
                raw.seek(0)
                # A pickled array is left unread. Its name remains, so that it can be refused.
                arrays[name] = (
                    np.empty(shape, object) if dtype.hasobject else np.lib.format.read_array(raw)
                )
    if {"format", "shape", "data"} <= arrays.keys():  # written by scipy.sparse.save_npz
        yield "features", scipy.sparse.load_npz(file)
        layout = {"format", "shape", "data", "indices", "indptr", "row", "col", "_is_array"}
        arrays = {name: array for name, array in arrays.items() if name not in layout}
    yield from arrays.items()


def _mat(name: str, value: Any) -> Arrays:
    """Yield the usable arrays in one MATLAB variable. A struct's are named `name/field`."""
    if name.startswith("__"):
        return
    if value.dtype.names and value.size == 1:  # a struct
        for field in value.dtype.names:
            yield from _mat(f"{name}/{field}", value[field].item())
    elif value.dtype == object:  # a cell array: of use if it holds a word or number per sample
        cells = [np.ravel(cell) for cell in value.ravel()]
        if all(cell.size <= 1 for cell in cells):
            yield name, np.array([str(cell[0]) if cell.size else "" for cell in cells])
    elif not value.dtype.names:
        yield name, value


def _hdf5(group: h5py.Group, prefix: str, file: Path) -> Arrays:
    """Yield the arrays in an HDF5 group at any depth, named by their paths after `prefix`."""
    for key in group:
        if key.startswith("#") or not isinstance(group.get(key, getlink=True), h5py.HardLink):
            continue  # MATLAB's own bookkeeping, or a link out of this file
        item, name = group[key], prefix + key
        matlab = item.attrs.get("MATLAB_class")
        if isinstance(item, h5py.Dataset):
            if item.shape:
                refuse_if_huge(item.shape, name, file)
                yield name, _matlab_array(item, matlab) if matlab else _plain_array(item)
        elif "MATLAB_sparse" in item.attrs:
            shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
            parts = item["data"][()], item["ir"][()].astype(int), item["jc"][()].astype(int)
            yield name, scipy.sparse.csc_array(parts, shape)
        elif {"data", "indices", "indptr"} <= item.keys():
            by_column = "csc" in str(item.attrs.get("encoding-type", item.attrs.get("format")))
            kind = scipy.sparse.csc_array if by_column else scipy.sparse.csr_array
            size = item.attrs["shape"] if "shape" in item.attrs else item["shape"][()]
            parts = item["data"][()], item["indices"][()], item["indptr"][()]
            yield name, kind(parts, tuple(size))
        else:
            yield from _hdf5(item, f"{name}/", file)


def _plain_array(item: h5py.Dataset) -> np.ndarray:
    """Read an HDF5 dataset that MATLAB did not write, and decode it if it is text."""
    if h5py.check_string_dtype(item.dtype):
        return np.array(item.asstr("utf-8", errors="replace")[()].tolist())
    return np.asarray(item[()])


def _matlab_array(item: h5py.Dataset, kind: bytes | str) -> np.ndarray:
    """Read an array of the MATLAB class `kind` from a file of version 7.3.

    That version stores matrices transposed, text as UTF-16 codes and cells as references.
    """
    values = np.asarray(item[()]).T
    if kind in (b"char", "char"):
        return np.array(["".join(map(chr, row)) for row in np.atleast_2d(values)])
    if kind in (b"cell", "cell"):
        cells = [item.file[reference] for reference in values.ravel()]
        arrays = [_matlab_array(cell, cell.attrs.get("MATLAB_class")) for cell in cells]
        return np.array([str(array.ravel()[0]) if array.size == 1 else "" for array in arrays])
    return values
