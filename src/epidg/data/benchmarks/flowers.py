"""Flowers-102: `image_00001.jpg` and so on, with their labels and parts in two MATLAB files."""

from PIL import Image

from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.readers.folders import samples_under
from epidg.data.samples import Sample

_PARTS = {"train": "trnid", "val": "valid"}  # the Decathlon's labelled parts


class Flowers(Benchmark):
    def read(self, domain: str) -> list[Sample]:
        """Return the Flowers-102 images, with the labels and the split in their MATLAB files.

        If the images are smaller than the originals, note that for the results.
        """
        from scipy.io import loadmat

        labels = loadmat(self.require(domain, "imagelabels.mat"))["labels"].ravel()
        numbers = loadmat(self.require(domain, "setid.mat"))
        files = {
            file.name: file for root in self.copies.roots[::-1] for file in samples_under(root)
        }
        samples = []
        for part, key in _PARTS.items():
            for number in sorted(numbers[key].ravel().tolist()):
                if (name := f"image_{number:05}.jpg") not in files:
                    raise self.incomplete(f"it has no {name}")
                samples.append(Sample(name, str(labels[number - 1]), files[name], part))
        size = size_of(samples[0])
        if max(size) < 500:  # the makers' images have 500 pixels or more on each side
            self.note_reduced(domain, *size)
        return samples

    def note_reduced(self, domain: str, width: int, height: int) -> None:
        """Note for the captions that this copy of a domain has smaller images than its makers'."""
        self.noticed[domain] = [f"This copy was already reduced to {width} x {height} pixels."]


def size_of(sample: Sample) -> tuple[int, int]:
    """Return the width and the height of the image in a sample's file."""
    with Image.open(str(sample.content)) as image:
        return image.size
