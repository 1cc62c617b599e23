"""CIFAR-10, and CIFAR-10-C with a domain for each corruption and severity."""

import pickletools
from pathlib import Path

import numpy as np

from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.benchmarks.hub import read_parquet
from epidg.data.samples import Content, Sample

SEVERITIES = 5
_KEYS = (b"data", b"labels", b"fine_labels", b"coarse_labels", b"filenames", b"batch_label")


class Cifar10C(Benchmark):
    """The domain `cifar10` is the clean data, and one like `fog_3` is a corrupted test set."""

    def read(self, domain: str) -> list[Sample]:
        """Return the clean images for the domain `cifar10`, or else a corrupted test set.

        For example, the domain `fog_3` is the test images with fog of severity 3.
        """
        if domain == "cifar10":
            return [
                Sample(f"{part}/{row}", label, image, part)
                for part in ("train", "test")
                for row, (image, label) in enumerate(self._clean(part))
            ]
        corruption, _, severity = domain.rpartition("_")
        file = self.require(domain, f"{corruption}.npy")
        images = np.load(file, mmap_mode="r", allow_pickle=False)
        labels = np.load(file.with_name("labels.npy"), allow_pickle=False)
        if images.dtype != np.uint8 or len(images) != len(labels):
            raise ValueError(f"{file} should hold an image of bytes for each label")
        block = len(images) // SEVERITIES
        start = (int(severity) - 1) * block
        return [
            Sample(f"test/{row}", str(labels[start + row]), images[start + row], "test")
            for row in range(block)
        ]

    def _clean(self, part: str) -> list[tuple[Content, str]]:
        """Return the (image, label) pairs of CIFAR-10's `train` or `test` part."""
        if parquet := self.find("cifar10", f"*{part}*.parquet"):
            return [(sample.content, sample.label) for sample in read_parquet(parquet)]
        names = [f"data_batch_{n}" for n in range(1, 6)] if part == "train" else ["test_batch"]
        return [pair for name in names for pair in read_batch(self.require("cifar10", name))]


def read_batch(file: Path) -> list[tuple[Content, str]]:
    """Return the (image, label) pairs in a batch file of CIFAR-10 or CIFAR-100.

    The file is a pickle, which could run code. So we only scan its opcodes for pixels and labels.
    """
    key, labels, pixels = "", [], b""
    for opcode, value, _ in pickletools.genops(file.read_bytes()):
        if isinstance(value, str | bytes | bytearray):
            raw = value.encode("latin1") if isinstance(value, str) else bytes(value)
            if raw in _KEYS:
                key = raw.decode()
            elif key == "data" and len(raw) > len(pixels):
                pixels = raw
        elif key in ("labels", "fine_labels") and "INT" in opcode.name:
            labels.append(str(value))
    images = np.frombuffer(pixels, np.uint8).reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return list(zip(images, labels, strict=True))
