"""Benchmarks of images in class folders or a Parquet file, with or without split lists."""

from pathlib import Path

import numpy as np

from epidg.core.wording import join_truncated
from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.benchmarks.hub import read_parquet
from epidg.data.readers import folders, lists
from epidg.data.samples import Sample, natural

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


def _lacks_its_end(file: Path) -> bool:
    """Return True for a JPEG file that has no end marker, because it was cut short."""
    with file.open("rb") as raw:
        if raw.read(2) != _JPEG_START:
            return False
        raw.seek(max(0, file.stat().st_size - 4096))  # some files are padded
        return _JPEG_END not in raw.read()


class Pictures(Benchmark):
    """A benchmark of images in class folders or Parquet files."""

    def read(self, domain: str) -> list[Sample]:
        """Return a domain's images, assigned to train, val or test if the study uses split lists.

        An image that none of those lists names is then left out.
        """
        samples = self.images(domain)
        if self.entry.truncated_jpegs:
            self._mend_truncated(domain, samples)
        expected = self.entry.domains[domain]
        if isinstance(expected, dict) and not (self.unsplit or self.entry.part_folders):
            split_lists = [("", part, self.split_list(domain, part)) for part in expected]
            if len(samples) < sum(expected.values()):
                return samples  # a partial copy, which the check of the counts will report
            lists.assign_parts({domain: samples}, split_lists)
            samples = [sample for sample in samples if sample.part]  # DomainNet omits duplicates
        return sorted(samples, key=lambda sample: natural(sample.name))

    def split_list(self, domain: str, part: str) -> Path:
        """Return the file that lists the images of one part of a domain."""
        return self.require(domain, f"{{domain}}_{part}.txt")

    def _mend_truncated(self, domain: str, samples: list[Sample]) -> None:
        """Append an end marker to each truncated JPEG, so that the decoder fills in the rest.

        Pillow has a switch for this, but it would apply to every image that the process reads.
        """
        mended = []
        for sample in samples:
            if isinstance(file := sample.content, Path) and _lacks_its_end(file):
                sample.content = file.read_bytes() + _JPEG_END
                mended.append(sample.name)
        if mended:
            names = join_truncated(mended)
            self.noticed[domain] = [f"Truncated JPEGs are read as far as they go: {names}."]

    def images(self, domain: str) -> list[Sample]:
        """Return all of a domain's images, from its class folders or from Parquet files.

        The split lists, which assign images to train, val and test, are not applied here.
        """
        if self.find(domain, "{domain}/") or not self.find(domain, "*.parquet"):
            return self._from_folders(self.require(domain, "{domain}/"))
        samples = []
        names = {str(number): name for number, name in enumerate(self.entry.class_names)}
        first = self.require(domain, "*.parquet")
        for file in sorted(first.parent.glob(f"*{first.suffix}")):
            for sample in read_parquet(file, domains=self.spellings(domain, "{domain}")):
                sample.label = names.get(sample.label, sample.label)
                sample.name = f"{sample.label}/{sample.name}"  # bare names repeat across classes
                samples.append(sample)
        return samples

    def _from_folders(self, folder: Path) -> list[Sample]:
        """Return the images in the class folders of one domain's `folder`.

        If the catalog has `part_folders`, the class folders lie inside those, which say whether an
        image is for training, validation or testing.
        """
        if not self.entry.part_folders:
            samples = folders.read_domain(folder)
            if any(sample.part for sample in samples):
                raise self.incomplete(f"{folder} is split into parts")
            return samples
        children = {child.name.lower(): child for child in folders.listing(folder)[0]}
        return [
            sample
            for name, part in self.entry.part_folders.items()
            if name in children
            for sample in folders.read_classes(children[name], part, f"{name}/")
        ]


class Pacs(Pictures):
    """PACS, from image folders, Parquet files or the authors' HDF5 files."""

    def split_list(self, domain: str, part: str) -> Path:
        """Return the file that lists one part of a domain, such as `photo_train_kfold.txt`."""
        return self.require(domain, f"{{domain}}_{part.replace('val', 'crossval')}_kfold.txt")

    def read(self, domain: str) -> list[Sample]:
        """Return a PACS domain's images, from folders or Parquet, or else from the HDF5 files."""
        if self.find(domain, "{domain}/", "*.parquet") or not self.find(domain, "*_train.hdf5"):
            return super().read(domain)
        import h5py

        parts = {}
        for part in ("train", "val"):  # the test file holds these two together
            with h5py.File(self.require(domain, f"{{domain}}_{part}.hdf5")) as file:
                images = file["images"]
                if images.ndim != 4 or images.shape[-1] != 3:
                    raise ValueError(f"`images` is {images.shape}, not N x H x W x 3")
                pixels = np.empty(images.shape, np.uint8)
                for row in range(len(pixels)):  # one by one: the file may hold them as floats
                    pixels[row] = np.rint(images[row][..., ::-1])  # it is BGR
                parts[part] = pixels, np.ravel(file["labels"]).astype(int)
        first = min(int(labels.min()) for _, labels in parts.values())
        self.noticed[domain] = [
            "PACS was read from the authors' HDF5 files, whose pixels and order may differ from "
            "the image folders'."
        ]
        return [
            Sample(f"{part}/{row}", str(label - first), image, "" if self.unsplit else part)
            for part, (pixels, labels) in parts.items()
            for row, (image, label) in enumerate(zip(pixels, labels, strict=True))
        ]
