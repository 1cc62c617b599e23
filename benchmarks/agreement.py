"""Does the tuned step compute what the plain one does? python benchmarks/agreement.py

Both take 20 steps from the same weights, on the same batches, in float32. Rounding alone moves a
deep network's gradients, by switching a ReLU here and there. So the plain step is also compared
with itself in another memory layout, which shows how much that is.

The tests use `Trial` with small networks. As a script it takes a pretrained ResNet-18.
"""

import argparse
import math
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import plain
import torch
from measuring import CORES
from torch import Tensor, nn

from epidg import seeds
from epidg.data.batches import draw
from epidg.data.splits import Split
from epidg.methods import METHODS
from epidg.networks import NETWORKS, NetworkSettings, pretrained
from epidg.networks.network import Pretrained
from epidg.training import devices
from epidg.training.inputs.synthetic import noise_split
from epidg.training.loop import Loop
from epidg.training.settings import TrainSettings

STEPS, SEED = 20, 0


class Course(NamedTuple):
    losses: list[dict[str, float]]
    start: Tensor  # all weights, the domain-specific models' too
    end: Tensor


class Differences(NamedTuple):
    losses: float  # the largest relative one, of any term at any step
    weights: float  # the largest absolute one, after the last step
    movement: float  # the distance between the two, over how far the weights have moved


def differences(found: Course, expected: Course) -> Differences:
    losses = [
        abs(ours.get(term, math.inf) / value - 1)
        for ours, theirs in zip(found.losses, expected.losses, strict=True)
        for term, value in theirs.items()
    ]
    gap, moved = found.end - expected.end, expected.end - expected.start
    return Differences(max(losses), float(gap.abs().max()), float(gap.norm() / moved.norm()))


@dataclass
class Trial:
    method: str  # `agg` or `epi_fcr`
    network: NetworkSettings
    settings: TrainSettings
    split: Split
    weights: Pretrained | None = None
    device: str = "cpu"

    def tuned(self) -> Course:
        loop = self._loop()
        models = [loop.method.network, *loop.method.partners()]
        step, start, losses = loop.stepper(), _vector(models), []
        for number in range(STEPS):
            step.run(number)
            losses.append(step.mean_losses())
        return Course(losses, start, _vector(models))

    def untuned(self, layout: torch.memory_format = torch.contiguous_format) -> Course:
        loop = self._loop()  # for its initial weights and its normalisation

        def model(name: str) -> nn.Sequential:
            made = loop.factory.network(name).train().to(self.device, memory_format=layout)
            return nn.Sequential(made.extractor, made.classifier())

        def batches(number: int, stream: str) -> plain.Batches:
            drawn = []
            for source, rows in enumerate(self.split.train):
                at = draw(len(rows), self.settings.batch_per_domain, number, SEED, stream, source)
                x = torch.from_numpy(rows.store.inputs[rows.index[at]]).to(self.device)
                y = torch.from_numpy(rows.labels[at]).to(self.device)
                drawn.append((loop.preprocess(x).contiguous(memory_format=layout), y))
            return drawn

        shared = model("shared")
        specific = [model(f"specific {i}") for i in range(len(loop.method.partners()))]
        start, losses = _vector([shared, *specific]), []
        if specific:
            head = deepcopy(loop.method.random_heads[0])
            episodic = plain.Algorithm1(shared, specific, head, self.settings.lr)
            for n in range(STEPS):
                pair = seeds.generator(SEED, "method", "pair", n).choice(len(specific), 2, False)
                losses.append(episodic.step(batches(n, "specific"), batches(n, "main"), *pair))
        else:
            erm = plain.ERM(shared, self.settings.lr)
            losses = [erm.step(batches(n, "main")) for n in range(STEPS)]
        return Course(losses, start, _vector([shared, *specific]))

    def _loop(self) -> Loop:
        kind = METHODS[self.method]
        own = kind.Settings(warmup=0) if self.method == "epi_fcr" else kind.Settings()
        run = self.network, self.settings, self.split, SEED
        return Loop(kind, own, *run, self.weights, self.device)


def _vector(models: Iterable[nn.Module]) -> Tensor:
    return torch.cat([p.detach().flatten() for model in models for p in model.parameters()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="timm/resnet18.a1_in1k")
    parser.add_argument("--size", type=int, default=64)
    options = parser.parse_args()
    devices.configure_cpu(CORES)
    torch.backends.cudnn.allow_tf32 = False  # its ten bits would hide any difference of ours
    size = options.size
    network = NETWORKS["resnet18"](name="resnet18", weights=options.weights, image_size=size)
    settings = TrainSettings(steps=STEPS, precision="float32", micro_batch=16)
    print(f"Against the plain step: ResNet-18, {size} px, 3 x 32 random images, {STEPS} steps")
    with TemporaryDirectory() as folder:
        if path := None if options.weights == "none" else Path(folder, "weights"):
            pretrained.fetch(network, path)
        split = noise_split(Path(folder), (size, size, 3), [7], 3, 640)
        for method in ("agg", "epi_fcr"):
            trial = Trial(method, network, settings, split, pretrained.load(path), devices.choose())
            expected = trial.untuned()
            others = {"tuned": trial.tuned(), "channels-last": trial.untuned(torch.channels_last)}
            for name, course in others.items():
                found = differences(course, expected)._asdict()
                cells = "  ".join(f"{what} {value:.1e}" for what, value in found.items())
                print(f"  {method:8} {name:14} {cells}", flush=True)
