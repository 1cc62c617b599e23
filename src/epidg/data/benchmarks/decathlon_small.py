"""Five of the Visual Decathlon's data sets, each read from the files that its own makers offer."""

from epidg.data.benchmarks.cifar import read_batch
from epidg.data.benchmarks.flowers import Flowers, size_of
from epidg.data.readers.folders import listing, read_classes
from epidg.data.samples import Sample


class DecathlonSmall(Flowers):
    """CIFAR-100, GTSRB, Omniglot, some classes of DTD, and Flowers-102. Only the last has parts."""

    def read(self, domain: str) -> list[Sample]:
        """Return the images of one of the five data sets."""
        readers = {
            "cifar100": self._cifar100,
            "gtsrb": self._gtsrb,
            "omniglot": self._omniglot,
            "dtd": self._dtd,
            "vgg-flowers": super().read,
        }
        return readers[domain](domain)

    def _cifar100(self, domain: str) -> list[Sample]:
        """Return CIFAR-100's training images, from class folders or from the makers' batch file."""
        if folder := self.find(domain, "cifar*100*/train/"):
            return read_classes(folder)
        batch = read_batch(self.require(domain, "cifar-100-python/train"))
        return [Sample(str(row), label, image) for row, (image, label) in enumerate(batch)]

    def _gtsrb(self, domain: str) -> list[Sample]:
        """Return GTSRB's training images. The frames of one physical sign form a group."""
        samples = read_classes(self.require(domain, "Final_Training/Images/"))
        for sample in samples:
            sample.group = sample.name.rpartition("_")[0]  # the name is <class>/<track>_<frame>
        # In the makers' files a sign grows from frame to frame, as the car comes closer.
        sizes = {size_of(sample) for sample in samples if sample.group == samples[0].group}
        if len(sizes) == 1:
            self.note_reduced(domain, *sizes.pop())
        return samples

    def _omniglot(self, domain: str) -> list[Sample]:
        """Return the drawings of all Omniglot's alphabets. Each character is a class."""
        samples = []
        for half in ("images_background/", "images_evaluation/"):
            alphabets, _ = listing(self.require(domain, half))
            for alphabet in alphabets:
                for sample in read_classes(alphabet, prefix=f"{alphabet.name}/"):
                    sample.label = f"{alphabet.name}/{sample.label}"
                    samples.append(sample)
        return samples

    def _dtd(self, domain: str) -> list[Sample]:
        """Return DTD's images of the classes that the catalog names under `keep_classes`."""
        samples = read_classes(self.require(domain, "dtd/images/"))
        return [sample for sample in samples if sample.label in self.entry.keep_classes]
