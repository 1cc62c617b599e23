"""Compare readings of MetaCNN without a target domain: python benchmarks/metacnn_readings.py

Run it in a project that has MNIST in data/raw/digits. Each reading trains on the protocol's 10,000
images, and is scored on MNIST validation images under synthetic shifts. No other domain is opened.
Arguments: readings to run (default: all), each optionally with a seed, as in `window_3:1`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from epidg.methods import METHODS
from epidg.progress import silent
from epidg.project import read_config
from epidg.runs import stages
from epidg.runs.identities import identify
from epidg.runs.plan import Plan
from epidg.runs.study import Study
from epidg.settings import Document
from epidg.training import devices, loop
from epidg.training.inference import accuracy

STEPS, IMAGES = 500, 500
# Every setting of the block is written out, so that these do not depend on its defaults.
SPECIFIED = {
    "method": "metacnn",
    "after": ["conv1", "conv2"],
    "window": 1,
    "stride": 1,
    "atoms": 128,
    "centre": False,
    "normalise": False,
}
PIXELS = SPECIFIED | {"after": ["input", "conv2"], "window": [5, 1], "stride": [3, 1]}
CONTRAST = {"centre": [True, False], "normalise": [True, False]}
NETWORKS = {
    "plain": {"method": "agg"},
    "specified": SPECIFIED,
    "window_3": SPECIFIED | {"window": 3, "stride": 2},
    "window_5": SPECIFIED | {"window": 5, "stride": 3},
    "pixels": PIXELS,
    "pixels_centred": PIXELS | {"centre": [True, False]},
    "pixels_normalised": PIXELS | CONTRAST,
    "centred": SPECIFIED | {"centre": True},
    "normalised": SPECIFIED | {"normalise": True},
    "atoms_32": SPECIFIED | {"atoms": 32},
    "atoms_256": SPECIFIED | {"atoms": 256},
    "variable_support": SPECIFIED | {"variable_support": True},
    "variable_support_sparser": SPECIFIED | {"variable_support": True, "sparsity": 0.3},
}
RECIPES = {
    "": {},
    "+longer": {"steps": 3 * STEPS, "validate_every": 3 * STEPS},
    "+colours": {"augment": ["invert", "jitter"]},
    "+randconv": {"augment": ["randconv"]},
    "+pro_randconv": {"augment": ["pro_randconv"]},
    "+affine+randconv": {"augment": ["affine", "randconv"]},
}
READINGS = {
    name + suffix: network | {"train": recipe}
    for suffix, recipe in RECIPES.items()
    for name, network in NETWORKS.items()
    if not suffix or name in ("plain", "specified", "pixels_normalised")
}


def shifted(x: Tensor) -> dict[str, Tensor]:
    """Each changes one thing about images in [0, 1]. None is an augmentation of the recipes."""
    random = torch.Generator().manual_seed(0)

    def uniform(*shape: int) -> Tensor:
        return torch.rand(len(x), *shape, generator=random)

    def resized(images: Tensor, side: int) -> Tensor:
        return functional.interpolate(images, side, mode="bilinear")

    ink = uniform(3, 1, 1)
    clouds = 0.7 * resized(uniform(3, 4, 4), 32) + 0.3 * resized(uniform(3, 12, 12), 32)
    return {
        "clean": x,
        "faint": 0.35 + 0.3 * x,
        "recoloured": ((ink + 0.5) % 1).lerp(ink, x),
        "clouds": clouds.lerp(ink.round(), x),
        "noise": (x + 0.3 * torch.randn(x.shape, generator=random)).clamp(0, 1),
        "bold": functional.max_pool2d(x, 3, 1, 1),
        "blurred": resized(functional.avg_pool2d(x, 4), 32),
        "enlarged": resized(x[:, :, 4:28, 4:28], 32),
    }


def scores(name: str, seed: int) -> dict[str, float]:
    train = {"optimizer": "adam", "lr": 1e-3, "weight_decay": 0, "schedule": "cosine"}
    settings = {
        "dataset": "digits",
        "protocol": "fixed",
        "sources": ["mnist"],
        "network": {"name": "convnet", "hidden": [500]},
        "train": train | {"steps": STEPS, "validate_every": STEPS},
        "seeds": [seed],
        "methods": {name: READINGS[name]},
    }
    study = Study("readings", Document(Path(__file__), json.dumps(settings)))
    dataset = study.dataset(read_config())
    plan = Plan(study, dataset, identify(study, dataset))
    [run], [column] = plan.runs.values(), study.columns
    stages.prepare(plan, [(column.network, "mnist", 0)], 1, silent)
    split = stages.split_of(plan, run)
    kind = METHODS[column.method]
    trained = loop.train(kind, column.settings, column.network, column.train, split, seed)
    [rows] = split.validation
    x = trained.preprocess(torch.from_numpy(rows.store.inputs[rows.index[:IMAGES]]))
    with torch.no_grad():
        return {
            shift: accuracy(
                torch.cat([trained.method.network(piece) for piece in images.split(50)]),
                rows.labels[:IMAGES],
            )
            for shift, images in shifted(x).items()
        }


if __name__ == "__main__":
    devices.configure_cpu(1)
    for argument in sys.argv[1:] or READINGS:
        name, _, seed = argument.partition(":")
        found = scores(name, int(seed or 0))
        mean = np.mean([value for shift, value in found.items() if shift != "clean"])
        cells = "  ".join(f"{shift} {value:.1f}" for shift, value in found.items())
        print(f"{argument:36} shifts' mean {mean:.1f}  {cells}", flush=True)
