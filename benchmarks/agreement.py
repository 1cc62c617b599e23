"""Does the tuned step compute what the plain one does? python benchmarks/agreement.py

Both take 20 steps from the same weights, on the same batches, in float32. The tests call `compare`
with small networks. As a script it takes ResNet-18, with the weights that --weights names.
"""

import argparse
import math
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import plain
import torch
from measuring import CORES
from torch import nn
from torch.nn.utils import parameters_to_vector

from epidg import seeds
from epidg.data.batches import draw
from epidg.data.splits import Split
from epidg.methods import METHODS
from epidg.networks import NETWORKS, NetworkSettings, pretrained
from epidg.networks.network import Pretrained
from epidg.training import devices
from epidg.training.loop import Loop
from epidg.training.noise import noise_split
from epidg.training.settings import TrainSettings

STEPS, SEED = 20, 0


class Differences(NamedTuple):
    losses: float  # the largest relative one, of any term at any step
    weights: float  # the largest absolute one, after the last step
    movement: float  # the distance between the two, over the distance that the plain one has moved


def compare(
    name: str,
    network: NetworkSettings,
    settings: TrainSettings,
    split: Split,
    weights: Pretrained | None = None,
    device: torch.device | str = "cpu",
) -> Differences:
    """`name` is `agg` or `epi_fcr`."""
    kind = METHODS[name]
    own = kind.Settings(warmup=0) if name == "epi_fcr" else kind.Settings()
    loop = Loop(kind, own, network, settings, split, SEED, weights, device)

    def untuned(label: str) -> nn.Sequential:
        made = loop.factory.network(label).train()
        return nn.Sequential(made.extractor, made.classifier()).to(device)

    def batches(number: int, stream: str) -> plain.Batches:
        drawn = []
        for source, rows in enumerate(split.train):
            at = draw(len(rows), settings.batch_per_domain, number, SEED, stream, source)
            x = torch.from_numpy(rows.store.inputs[rows.index[at]]).to(device)
            y = torch.from_numpy(rows.labels[at]).to(device)
            drawn.append((loop.preprocess(x).contiguous(), y))
        return drawn

    partners = [untuned(f"specific {i}") for i in range(len(loop.method.partners()))]
    theirs = nn.ModuleList([untuned("shared"), *partners])
    ours = nn.ModuleList([loop.method.network, *loop.method.partners()])
    start = _vector(theirs)
    if partners:
        head = deepcopy(loop.method.random_heads[0])
        reference = plain.Algorithm1(theirs[0], partners, head, settings.lr)
    else:
        reference = plain.ERM(theirs[0], settings.lr)

    step, worst = loop.stepper(), 0.0
    for number in range(STEPS):
        step.run(number)
        arguments = [batches(number, "main")]
        if partners:
            random = seeds.generator(SEED, "method", "pair", number)
            i, j = random.choice(len(partners), size=2, replace=False)
            arguments = [batches(number, "specific"), *arguments, int(i), int(j)]
        expected, found = reference.step(*arguments), step.mean_losses()
        gaps = (abs(found.get(term, math.inf) / value - 1) for term, value in expected.items())
        worst = max(worst, *gaps)
    gap = _vector(ours) - (end := _vector(theirs))
    return Differences(worst, float(gap.abs().max()), float(gap.norm() / (end - start).norm()))


def _vector(module: nn.Module) -> torch.Tensor:
    return parameters_to_vector(p.detach().contiguous() for p in module.parameters())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="timm/resnet18.a1_in1k")
    parser.add_argument("--size", type=int, default=112)
    options = parser.parse_args()
    devices.configure_cpu(CORES)
    torch.backends.cudnn.allow_tf32 = False  # its ten bits would hide any difference of ours
    network = NETWORKS["resnet18"](
        name="resnet18", weights=options.weights, image_size=options.size
    )
    settings, device = TrainSettings(steps=STEPS, precision="float32"), devices.choose()
    print(f"Tuned against plain: ResNet-18, {options.size} px, 3 x 32 images, {STEPS} steps")
    with TemporaryDirectory() as folder:
        if path := None if options.weights == "none" else Path(folder, "weights"):
            pretrained.fetch(network, path)
        split = noise_split(Path(folder), (options.size, options.size, 3), [7], 3, 640)
        for name in ("agg", "epi_fcr"):
            found = compare(name, network, settings, split, pretrained.load(path), device)
            print(f"  {name:8}", *(f"{k} {v:.1e} " for k, v in found._asdict().items()), flush=True)
