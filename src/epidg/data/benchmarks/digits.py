"""The single-source Digits benchmark: MNIST, and the test sets of MNIST-M, SVHN, SYN and USPS."""

import bz2
import gzip
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.benchmarks.hub import read_parquet
from epidg.data.readers.lists import read_list
from epidg.data.samples import Content, Sample

Labelled = Iterable[tuple[Content, int]]


class Digits(Benchmark):
    """Reads each digit dataset from whichever of its usual formats is on disk."""

    def read(self, domain: str) -> list[Sample]:
        """Return a digit dataset's samples, from whichever of its formats is on disk.

        `mnist` has training, validation and test parts. Every other domain is only a test set.
        """
        if domain == "mnist":
            return self._mnist()
        files = [p for need in self.entry.files if domain in need.domains for p in need.found_by]
        file = self.require(domain, *files)
        suffixes = "".join(file.suffixes).lower()
        labelled: Labelled
        if suffixes.endswith(".parquet"):
            labelled = [(sample.content, int(sample.label)) for sample in read_parquet(file)]
        elif suffixes.endswith(".mat"):
            labelled = _svhn(file)
        elif suffixes.endswith(".txt"):  # MNIST-M: a list of labels beside a folder of images
            folder = file.with_name("mnist_m_test")
            labelled = [(folder / entry.path, int(entry.label)) for entry in read_list(file)]
        else:
            labelled = _usps(file)
        return _samples(labelled, "test")

    def _mnist(self) -> list[Sample]:
        """Return MNIST: the first training images for `train`, the next for `val`, and `test`."""
        sizes = self.entry.domains["mnist"]
        assert isinstance(sizes, dict)
        train, test = (
            list(zip(*read_mnist(self, name), strict=True)) for name in ("train", "t10k")
        )
        end = sizes["train"]
        return (
            _samples(train[:end], "train")
            + _samples(train[end : end + sizes["val"]], "val")
            + _samples(test, "test")
        )


def read_mnist(dataset: Benchmark, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the images and labels of MNIST's `train` or `t10k` files."""
    images = read_idx(dataset.require("mnist", f"{name}-images?idx3-ubyte*"))
    labels = read_idx(dataset.require("mnist", f"{name}-labels?idx1-ubyte*"))
    if len(images) != len(labels):
        raise ValueError(f"{len(images):,} images have {len(labels):,} labels")
    return images, labels


def _samples(labelled: Labelled, part: str) -> list[Sample]:
    """Turn (image, digit) pairs into samples that belong to `part`, such as `train`.

    Raise ValueError if a label is not a digit.
    """
    samples = [
        Sample(f"{part}/{row}", str(label), image, part)
        for row, (image, label) in enumerate(labelled)
    ]
    if odd := {sample.label for sample in samples} - set("0123456789"):
        raise ValueError(f"label {odd.pop()} is not a digit")
    return samples


def _inflated(file: Path) -> bytes:
    """Return a file's bytes, decompressed if they are gzip or bzip2."""
    raw = file.read_bytes()
    if raw.startswith(b"\x1f\x8b"):
        return gzip.decompress(raw)
    return bz2.decompress(raw) if raw.startswith(b"BZh") else raw


def read_idx(file: Path) -> np.ndarray:
    """Read an array of bytes from a file in MNIST's IDX format, which may be compressed."""
    raw = _inflated(file)
    if raw[:3] != b"\0\0\x08":
        raise ValueError(f"{file} is not an IDX file of bytes")
    shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4)
    return np.frombuffer(raw, np.uint8, offset=4 + 4 * raw[3]).reshape(shape)


def _svhn(file: Path) -> Labelled:
    """Return the (image, digit) pairs in a MATLAB file of SVHN or SYN, where 10 stands for 0."""
    from epidg.data.readers.parsing.arrays import read_arrays

    arrays = read_arrays(file)
    images = np.ascontiguousarray(np.moveaxis(arrays["X"], -1, 0), np.uint8)
    return zip(images, arrays["y"].ravel().astype(int) % 10, strict=True)


def _usps(file: Path) -> Labelled:
    """Return the (image, digit) pairs in a USPS file: HDF5, LIBSVM text or plain text."""
    if file.suffix.lower() == ".h5":
        from epidg.data.readers.parsing.arrays import read_arrays

        arrays = read_arrays(file)
        values, labels = arrays["test/data"], arrays["test/target"]
    else:
        lines = [line.split() for line in _inflated(file).decode().splitlines() if line.strip()]
        values, labels = np.zeros((len(lines), 256)), np.array([float(line[0]) for line in lines])
        is_libsvm = ":" in lines[0][1]
        for row, line in enumerate(lines):
            for position, cell in enumerate(line[1:], 1):
                index, _, value = cell.rpartition(":")
                values[row, int(index or position) - 1] = float(value)
        values = (values + 1) / 2
        if is_libsvm:  # its label is the digit + 1
            labels = labels - 1
    images = np.rint(255 * values.clip(0, 1)).astype(np.uint8).reshape(-1, 16, 16)
    return zip(images, labels.astype(int), strict=True)
