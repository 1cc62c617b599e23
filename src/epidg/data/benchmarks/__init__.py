"""A reader for each format that a benchmark comes in, by its name in `config/datasets.yaml`."""

from epidg.data.benchmark import Benchmark
from epidg.data.benchmarks.builtin import Glyphs, RotatedMnist
from epidg.data.benchmarks.cifar import Cifar10C
from epidg.data.benchmarks.coco import Decathlon, TerraIncognita
from epidg.data.benchmarks.digits import Digits
from epidg.data.benchmarks.features import Features
from epidg.data.benchmarks.pictures import Pacs, Pictures

READERS: dict[str, type[Benchmark]] = {
    "rotated_mnist": RotatedMnist,
    "glyphs": Glyphs,
    "pictures": Pictures,
    "pacs": Pacs,
    "features": Features,
    "digits": Digits,
    "cifar10c": Cifar10C,
    "decathlon": Decathlon,
    "terra_incognita": TerraIncognita,
}
