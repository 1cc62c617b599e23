"""What the BoMF blocks add to a training step: python benchmarks/bomf_step.py

The digits network, 32 images and Adam, through the real loop's step. The two take turns, so that
both meet the same state of the machine.
"""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch

from epidg.data.splits import Rows
from epidg.methods import METHODS
from epidg.networks import NETWORKS
from epidg.networks.factory import Factory
from epidg.training import devices
from epidg.training.inputs.synthetic import noise_split
from epidg.training.settings import TrainSettings
from epidg.training.stepper import Stepper

ROUNDS, STEPS, IMAGES = 7, 5, 256


def stepper(name: str, rows: Rows, device: torch.device) -> Stepper:
    network, kind = NETWORKS["convnet"](name="convnet", hidden=[500]), METHODS[name]
    factory = Factory(network, (32, 32, 3), [10], 1)
    method = kind(kind.Settings().for_network(network), factory)
    method.to(device, memory_format=torch.channels_last)
    settings = TrainSettings(steps=100, optimizer="adam", lr=1e-4)
    return Stepper(method, factory.input().to(device), [rows], settings, 0, device)


def seconds(step: Stepper) -> float:
    started = time.perf_counter()
    for number in range(50, 50 + STEPS):  # past the warm-up, so that both losses are on
        step.run(number)
    step.mean_losses()  # waits for the device
    return (time.perf_counter() - started) / STEPS


if __name__ == "__main__":
    devices.configure_cpu(1)  # as a run of this network has
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    with TemporaryDirectory() as folder:
        [rows] = noise_split(Path(folder), (32, 32, 3), [10], 1, IMAGES).train
        steppers = [stepper(name, rows, device) for name in ("erm", "metacnn")]
        _, *rounds = ([seconds(step) for step in steppers] for _ in range(1 + ROUNDS))
    plain, blocks = (1000 * median(times) for times in zip(*rounds, strict=True))
    ratios = [ours / theirs for theirs, ours in rounds]
    print(f"{devices.describe(device)}: plain {plain:.0f} ms, with both blocks {blocks:.0f} ms")
    print(f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
