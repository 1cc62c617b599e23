"""Benchmarks whose labels are in COCO-style JSON: Visual Decathlon and TerraIncognita."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from epidg.core.files import Json
from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.benchmarks.pictures import Pictures
from epidg.data.samples import Sample, natural


def annotated(file: Path) -> Iterator[tuple[Json, Json]]:
    """Yield the image's record and the category's record for each annotation in a COCO file."""
    content = json.loads(file.read_bytes())
    images = {image["id"]: image for image in content["images"]}
    categories = {category["id"]: category for category in content["categories"]}
    for annotation in content["annotations"]:
        yield images[annotation["image_id"]], categories[annotation["category_id"]]


class Decathlon(Benchmark):
    """The Visual Decathlon. Its test labels are not public, so it has only `train` and `val`."""

    def read(self, domain: str) -> list[Sample]:
        """Return the images that a domain's annotation files list, with their classes and parts.

        Raise `Unavailable` if a listed image is not on disk.
        """
        samples = []
        sizes = self.entry.domains[domain]
        parts = list(sizes) if isinstance(sizes, dict) else ["train", "val"]
        for part in parts:
            root = self.require(domain, f"{{domain}}/{part}/").parent
            for image, category in annotated(self.require(domain, f"{{domain}}_{part}.json")):
                # `data/<domain>/train/...` in the JSON; the id is 10,000,000 x domain + class.
                name = image["file_name"].partition(f"{domain}/")[2]
                samples.append(Sample(name, str(category["id"] % 10_000_000), root / name, part))
        if absent := [s for s in samples if isinstance(s.content, Path) and not s.content.exists()]:
            raise self.incomplete(
                f"{len(absent):,} images are missing, such as {domain}/{absent[0].name}"
            )
        return samples


class TerraIncognita(Pictures):
    """DomainBed's four locations and ten classes: from its folders, or from the original files."""

    def images(self, domain: str) -> list[Sample]:
        """Return the photographs of one camera location, labelled by the animal.

        They come from the location's class folders if it has any, or else from the original images
        and their annotation files.
        """
        if self.find(domain, "{domain}/"):
            return super().images(domain)
        folder = self.require(domain, "eccv_18_all_images_sm/")
        # An image with animals of two classes is a sample of each, as in DomainBed.
        labelled = {
            (category["name"], image["file_name"])
            for image, category in self._annotations
            if f"location_{image['location']}" == domain
            and category["name"] in self.entry.keep_classes
        }
        samples = [Sample(f"{label}/{name}", label, folder / name) for label, name in labelled]
        return sorted(samples, key=lambda sample: natural(sample.name))

    @cached_property
    def _annotations(self) -> list[tuple[Json, Json]]:
        """Return the (image, category) pairs from all five annotation files."""
        parts = ("train", "cis_val", "cis_test", "trans_val", "trans_test")
        return [
            pair for p in parts for pair in annotated(self.require("", f"{p}_annotations.json"))
        ]
