"""Compare readings of MetaCNN without a target domain: python benchmarks/metacnn_readings.py

Run it in a project that has MNIST in data/raw/digits. Each reading trains on the protocol's 10,000
images. It is scored on MNIST's validation images under random convolutions, which is how RandConv
chooses its checkpoints. No other domain is opened.
Arguments: readings to run (default: all), each optionally with a seed, as in `window_3:1`.
"""

import json
import sys
from pathlib import Path

from epidg import stages
from epidg.methods.metacnn import blocks_of
from epidg.plan.digests import identify
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.settings import Document
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.study.study import Study
from epidg.training import devices, loop

# Short, with a high and decaying rate that makes up for some of the missing steps.
TRAIN = {
    "steps": 500,
    "optimizer": "adam",
    "lr": 1e-3,
    "weight_decay": 0,
    "schedule": "cosine",
    "augment": ["affine", "randconv"],
    "validate_every": 500,
    "validate_augment": ["randconv"],
}
PLAIN = {"method": "erm"}
BLOCKS = {"method": "metacnn", "raw_codes": True}
READINGS = {
    "plain": PLAIN,
    "plain_unaugmented": PLAIN | {"train": {"augment": []}},
    "blocks": BLOCKS,
    "blocks_unaugmented": BLOCKS | {"train": {"augment": []}},
    "relative_codes": BLOCKS | {"raw_codes": False},
    "no_usage_bias": BLOCKS | {"usage_bias": 0},
    "window_3": BLOCKS | {"window": 3, "stride": 2},
    "normalised": BLOCKS | {"normalise": True},
    "pixels_normalised": BLOCKS
    | {"after": ["input", "conv2"], "window": [5, 1], "stride": [3, 1]}
    | {"centre": [True, False], "normalise": [True, False]},
}


def try_reading(name: str, seed: int) -> str:
    settings = {
        "dataset": "digits",
        "protocol": "fixed",
        "sources": ["mnist"],
        "network": {"name": "convnet", "hidden": [500], "pixel_mean": 0.5, "pixel_std": 0.5},
        "train": TRAIN,
        "seeds": [seed],
        "methods": {name: READINGS[name]},
    }
    study = Study("readings", Document(Path(__file__), json.dumps(settings)))
    dataset = study.dataset(read_config())
    plan = Plan(study, dataset, identify(study, dataset))
    [run], [spec] = plan.runs.values(), study.specs
    stages.prepare(plan, Runtime(), [plan.input_of(run, "mnist")])
    split = trainer.split_of(plan, run)
    trained = loop.train(spec.kind, spec.settings, spec.network, spec.train, split, seed)
    used = [int(block.usage.count_nonzero()) for block in blocks_of(trained.method.network)]
    return f"{trained.history['selected']['accuracy']:.1f}  atoms ever trained: {used}"


if __name__ == "__main__":
    devices.configure_cpu(1)
    for argument in sys.argv[1:] or READINGS:
        name, _, seed = argument.partition(":")
        print(f"{argument:24} {try_reading(name, int(seed or 0))}", flush=True)
