"""The pieces of work that speed.py times, each in our way and in plain PyTorch.

speed.py starts this as `python workloads.py ours` or `plain`, because our code sets up the whole
process. For each line that it reads, which describes a piece of work, it does that work and prints
the seconds that it took.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch
from measuring import CORES
from plain import PlainStep
from torch.utils.flop_counter import FlopCounterMode

import epidg
from epidg.evaluation.probe import ProbeSettings, choose_c
from epidg.methods import METHODS, Batch
from epidg.networks import NETWORKS
from epidg.networks.factory import Factory, backbone
from epidg.networks.network import Pretrained
from epidg.training import devices
from epidg.training.inference import outputs
from epidg.training.loop import Loop
from epidg.training.settings import TrainSettings

try:
    from epidg.training.inputs.synthetic import noise_split
except ImportError:  # `--before` runs this file on an earlier commit's code
    from epidg.training.synthetic import noise_split

Case = dict[str, Any]
Work = Callable[[], object]
CPU = torch.device("cpu")
LEAST_SECONDS = 0.3  # shorter work is repeated


def our_step(case: Case, folder: Path) -> Work:
    """Return a method's training step as a run takes it, with the drawing of its batches."""
    kind, network = METHODS[case["method"]], network_of(case)
    split = noise_split(folder, case["shape"], case["classes"], case["sources"], 256)
    settings = TrainSettings(**case["train"])
    loop = Loop(kind, kind.Settings(**case["settings"]), network, settings, split, 0)
    if loop.earlier:
        loop.method.begin()
    step, numbers = loop.stepper(), count(settings.steps // 2)  # past any warm-up
    return lambda: step.run(next(numbers))


def plain_step(case: Case, folder: Path, device: torch.device = CPU) -> Work:
    """Return the same method's step in a plain loop, on batches that are ready."""
    kind, network, train = METHODS[case["method"]], network_of(case), TrainSettings(**case["train"])
    factory = Factory(network, case["shape"], case["classes"], case["sources"])
    method = kind(kind.Settings(**case["settings"]).for_run(train.steps), factory).train()
    if method.settings.earlier_steps:
        method.begin()
    x = torch.randn(train.batch_per_domain, *reversed(case["shape"]), device=device)
    y = torch.arange(len(x), device=device) % min(case["classes"])
    step = PlainStep([Batch(x.clone(), y) for _ in range(case["sources"])], train)
    return partial(method.to(device).step, step)


def our_features(case: Case, folder: Path) -> Work:
    """Return a network's pass over stored images, which frozen features and scoring both make."""
    rows = noise_split(folder, case["shape"], [2], 1, case["samples"]).train[0]
    return partial(outputs, backbone(network_of(case), case["shape"], Pretrained()), rows, CPU)


def plain_features(case: Case, folder: Path, device: torch.device = CPU) -> Work:
    """Return the same network's pass over ready batches of 32 images."""
    extractor = Factory(network_of(case), case["shape"], [2], 1).network().extractor
    extractor.eval().requires_grad_(False).to(device)
    images = torch.randn(case["samples"], *reversed(case["shape"]), device=device)
    return lambda: [extractor(batch) for batch in images.split(32)]


def our_probe(case: Case, folder: Path) -> Work:
    """Return the cross-validation that chooses the C of the probe's SVM."""
    x, y = probe_data(case)
    return partial(choose_c, x, y, case["classes"], ProbeSettings())


def plain_probe(case: Case, folder: Path) -> Work:
    """Return scikit-learn's own search over the same values of C."""
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import LinearSVC

    x, y = probe_data(case)
    search = GridSearchCV(LinearSVC(), {"C": ProbeSettings().c}, cv=3, refit=False)
    return partial(search.fit, (x / x.norm(dim=1).mean()).numpy(), y.numpy())


def probe_data(case: Case) -> tuple[torch.Tensor, torch.Tensor]:
    """Return features of overlapping classes, and their labels."""
    random = torch.Generator().manual_seed(0)
    y = torch.arange(case["samples"]) % case["classes"]
    centres = 0.15 * torch.randn(case["classes"], case["width"], generator=random)
    return centres[y] + torch.randn(len(y), case["width"], generator=random), y


def our_prediction(case: Case, folder: Path) -> Work:
    """Return `model.predict` on a DataFrame, or `epidg predict` on a CSV file."""
    model, table = trained_model(), rows_to_predict(case["samples"])
    if not case["command"]:
        return partial(epidg.load(model).predict, table)
    table.to_csv(folder / "rows.csv", index=False)
    return partial(python, "-m", "epidg", "predict", str(model), str(folder / "rows.csv"))


def plain_prediction(case: Case, folder: Path) -> Work:
    """Return the same prediction with only pandas and PyTorch, and no check of the input."""
    table = rows_to_predict(case["samples"])
    if not case["command"]:
        names: dict[str, Any] = {}
        exec(PLAIN_PREDICT, names)
        return partial(names["predict"], table)
    table.to_csv(folder / "rows.csv", index=False)
    script = PLAIN_PREDICT + "print(predict(pd.read_csv(sys.argv[1])).to_csv())"
    return partial(python, "-c", script, str(folder / "rows.csv"))


PLAIN_PREDICT = """
import sys, pandas as pd, torch
from torch.nn import Linear, ReLU, Sequential
model = Sequential(Linear(20, 128), ReLU(), Linear(128, 64), ReLU(), Linear(64, 3))
@torch.no_grad()
def predict(table):
    return pd.Series(model(torch.tensor(table.to_numpy("float32"))).argmax(1), table.index)
"""


def rows_to_predict(samples: int) -> pd.DataFrame:
    """Return a table of 20 random features."""
    values = np.random.default_rng(0).normal(size=(samples, 20)).round(4)
    return pd.DataFrame(values).add_prefix("x")


@lru_cache
def trained_model() -> Path:
    """Train a small MLP on such a table, and return the path of its file."""
    table = rows_to_predict(300).assign(label=np.arange(300) % 3, domain=np.repeat([*"ab"], 150))
    study = {
        "network": {"name": "mlp", "hidden": [128, 64]},
        "train": {"steps": 10},
        "methods": ["erm"],
        "seeds": [0],
    }
    project = Path(SCRATCH.name, "project")
    return project / epidg.run(study, table, name="timed", project=project).model.iloc[0]


def python(*arguments: str) -> None:
    """Run Python with these arguments, and drop its output."""
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def network_of(case: Case) -> Any:
    """Return the settings of the case's network."""
    return NETWORKS[case["network"]["name"]](**case["network"])


WORK: dict[str, dict[str, Callable[..., Work]]] = {
    "step": {"ours": our_step, "plain": plain_step},
    "features": {"ours": our_features, "plain": plain_features},
    "probe": {"ours": our_probe, "plain": plain_probe},
    "prediction": {"ours": our_prediction, "plain": plain_prediction},
}
SCRATCH = TemporaryDirectory()


def operations(case: Case) -> int:
    """Count the operations of the plain work's matrix products and convolutions, or return 0.

    Only steps and features can be counted.
    """
    if case["work"] not in ("step", "features"):
        return 0
    # The meta device computes nothing, which saves minutes, but MetaCNN cannot run on it.
    device = torch.device("meta") if network_of(case).trains_large else CPU
    work = WORK[case["work"]]["plain"](case, Path(SCRATCH.name), device)
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def serve(side: str) -> None:
    """Time the work that each line of the input describes, on this side: "ours" or "plain"."""
    current, work = "", None
    for line in sys.stdin:
        if line != current:
            current, case, work = line, json.loads(line), None  # which frees the last one's memory
            set_threads = devices.configure_cpu if side == "ours" else torch.set_num_threads
            set_threads(case.get("threads", CORES))
            folder = TemporaryDirectory()
            work = WORK[case["work"]][side](case, Path(folder.name))
            work()  # the first call sets things up, and is not counted
        started, repeats = time.perf_counter(), 0
        while (seconds := time.perf_counter() - started) < LEAST_SECONDS:
            work()
            repeats += 1
        print("seconds", seconds / repeats, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
