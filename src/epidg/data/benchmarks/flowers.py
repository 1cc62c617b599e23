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
        with Image.open(files[samples[0].name]) as image:
            if max(image.size) < 500:  # the makers' images have 500 pixels or more on each side
                width, height = image.size
                self.noticed[domain] = [
                    f"This copy was already reduced to {width} x {height} pixels."
                ]
        return samples
