"""A reader for each format that a benchmark comes in, by its name in `config/datasets.yaml`."""

from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.benchmarks.builtin import Glyphs, RotatedMnist
from epidg.data.benchmarks.cifar import Cifar10C
from epidg.data.benchmarks.coco import Decathlon, TerraIncognita
from epidg.data.benchmarks.decathlon_small import DecathlonSmall
from epidg.data.benchmarks.digits import Digits
from epidg.data.benchmarks.dsads import Dsads
from epidg.data.benchmarks.features import Features
from epidg.data.benchmarks.flowers import Flowers
from epidg.data.benchmarks.ixmas import IxmasClips
from epidg.data.benchmarks.mnist_variants import (
    ColoredMnist,
    PackagedColoredMnist,
    RotatedMnistSubset,
)
from epidg.data.benchmarks.pictures import Pacs, Pictures
from epidg.data.benchmarks.readmission import Readmission

READERS: dict[str, type[Benchmark]] = {
    "rotated_mnist": RotatedMnist,
    "glyphs": Glyphs,
    "pictures": Pictures,
    "pacs": Pacs,
    "features": Features,
    "digits": Digits,
    "colored_mnist": ColoredMnist,
    "packaged_colored_mnist": PackagedColoredMnist,
    "rotated_mnist_subset": RotatedMnistSubset,
    "dsads": Dsads,
    "ixmas_clips": IxmasClips,
    "flowers": Flowers,
    "readmission": Readmission,
    "cifar10c": Cifar10C,
    "decathlon": Decathlon,
    "decathlon_small": DecathlonSmall,
    "terra_incognita": TerraIncognita,
}
