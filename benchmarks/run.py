"""Where a real run's time and memory go: python benchmarks/run.py [--pacs FOLDER]

Epi-FCR as in `pacs_resnet18`, through the pipeline's own stage: a few steps, a checkpoint after
each, two validations, and the model's file. FOLDER holds PACS as <domain>/<class>/<image>. Without
it, generated images of the same number stand in, which cost the same once they are prepared.
"""

import argparse
import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from measuring import CORES, PeakMemory, verdict
from prepare import make_images

from epidg import stages
from epidg.plan.digests import identify
from epidg.plan.plan import Plan
from epidg.project import Config, read_config
from epidg.settings import Document
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.study.study import Study
from epidg.training import devices
from epidg.training.stepper import Stepper

DEVICE = torch.device(devices.choose())
STEPS = 8 if DEVICE.type == "cpu" else 500
SPENT = {"run": 0.0, "batches": 0.0}


def clock(name: str) -> None:
    """Adds up the time in one of the stepper's methods."""
    original = getattr(Stepper, name)

    def clocked(*arguments: object, **options: object) -> object:
        started = time.perf_counter()
        result = original(*arguments, **options)
        SPENT[name] += time.perf_counter() - started
        return result

    setattr(Stepper, name, clocked)


def plan_for(images: Path) -> Plan:
    settings = {
        "dataset": {"path": str(images)},
        "split": {"validation": 0.1},
        "network": {"name": "resnet18", "weights": "none"},
        # The weights are random, and must not overflow.
        "train": {"steps": STEPS, "lr": 1e-7, "validate_every": STEPS // 2},
        "methods": {"epi_fcr": {"warmup": 1}, "agg": {}},
    }
    study = Study("run", Document(Path(__file__), json.dumps(settings)))
    dataset = study.dataset(read_config())
    return Plan(study, dataset, identify(study, dataset))


def forget_cached(folder: Path) -> None:
    """So that batches come from the disk, as in a first epoch."""
    os.sync()
    for path in folder.rglob("inputs.bin") if hasattr(os, "posix_fadvise") else ():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(pacs: Path | None) -> None:
    if not pacs:
        make_images(Path("images"), 9991)
    plan = plan_for(pacs or Path("images"))
    sources = next(iter(plan.splits))
    stages.prepare(plan, Runtime(threads=CORES), [i for i in plan.inputs if i.domain in sources])
    forget_cached(Path("data"))
    devices.configure_cpu(CORES)
    memory = PeakMemory(os.getpid())
    for name in SPENT:
        clock(name)
    data = "PACS" if pacs else "generated images in the place of PACS"
    print(f"A run of {STEPS} steps: {devices.describe(DEVICE)}, {CORES} cores, {data}")
    for run in (run for run in plan.runs.values() if run.sources == sources):
        SPENT.update(run=0, batches=0)
        minutes = 0 if DEVICE.type == "cpu" else 0.1
        trainer.train_and_record(
            plan, Runtime(DEVICE, config=Config(checkpoint_minutes=minutes)), run
        )
        share, name = 100 * SPENT["batches"] / SPENT["run"], run.spec.method
        what = f"{name}: share of the steps spent on batches"
        print(f"  {what:52} {f'{share:.1f}%':24} {verdict(share, most=3)}")
        if name == "epi_fcr":
            what, peak = f"{name}: peak private memory", memory.gigabytes
            print(f"  {what:52} {f'{peak:.2f} GB':24} {verdict(peak, most=3)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pacs", type=lambda text: Path(text).resolve(), metavar="FOLDER")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        measure(options.pacs)
