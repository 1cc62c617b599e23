"""A whole short run of AGG against a bare PyTorch loop.

python benchmarks/small_runs.py [small] [wide]

Ours is all that a job does for it: 1,000 steps of 3 x 32 rows, validation, the choice of a
checkpoint, the model's file and the record. The bare loop takes the same batches, and only steps.
"""

import json
import os
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from measuring import ratio, spread, timed
from torch import nn

from epidg import stages
from epidg.data.batches import draw
from epidg.plan.plan import Plan
from epidg.plan.runs import Run
from epidg.project import read_config
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.training import devices
from epidg.workflow.new_project import create

CPU, ROWS, CLASSES, STEPS, BATCH = torch.device("cpu"), 500, 5, 1000, 32
# Features, hidden units, the target and the rounds.
SIZES = {"small": (64, [64], 1.5, 7), "wide": (4096, [1024, 128], 1.1, 3)}


def planned(features: int, hidden: list[int]) -> tuple[Plan, Run]:
    folder = Path(f"rows{features}")
    folder.mkdir()
    for domain in range(4):
        x = np.random.default_rng(domain).normal(size=(ROWS, features)).astype(np.float32)
        np.savez(folder / f"domain{domain}.npz", features=x, labels=x[:, :CLASSES].argmax(1))
    study = {
        "dataset": {"path": folder.name},
        "targets": ["domain3"],
        "network": {"name": "mlp", "hidden": hidden},
        "train": {"steps": STEPS, "batch_per_domain": BATCH},
        "methods": ["agg"],
    }
    Path("config/studies/timed.yaml").write_text(json.dumps(study))
    plan = Plan.named("timed", read_config())
    stages.make_inputs(Work(plan), Runtime())
    return plan, plan.evaluations[0].run


def ours(plan: Plan, run: Run) -> float:
    started = time.process_time()
    trainer.train_and_record(plan, Runtime(), run)
    return time.process_time() - started


def in_a_launch(plan: Plan, run: Run) -> float:
    """The seconds in the run's own record, when a fresh launch has trained it."""
    records = Records(plan)
    timed("-m", "snakemake", "--cores", "1", "--force", str(records.path(run)))
    return records.read(run)["seconds"]


def bare(plan: Plan, run: Run, widths: list[int]) -> float:
    sources, train = trainer.split_of(plan, run).train, run.spec.train
    x = torch.cat([torch.from_numpy(rows.store.inputs[rows.index]) for rows in sources])
    y = torch.cat([torch.from_numpy(rows.labels) for rows in sources])
    size, batches = len(sources[0]), []
    for step in range(STEPS):
        drawn = [draw(size, BATCH, step, 0, "main", source) + source * size for source in range(3)]
        batches.append(torch.from_numpy(np.concatenate(drawn)))
    started = time.process_time()
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    model = nn.Sequential(*layers, nn.Linear(widths[-1], CLASSES))
    optimizer = torch.optim.SGD(
        model.parameters(), train.lr, train.momentum, 0, train.weight_decay, train.nesterov
    )
    for rows in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimizer.step()
    return time.process_time() - started


if __name__ == "__main__":
    devices.configure_cpu(1)
    torch.optim.SGD([torch.zeros(1)])  # its first use imports much of PyTorch
    with TemporaryDirectory() as project:
        create(Path(project), only_to_run=True)
        os.chdir(project)
        for name in sys.argv[1:] or SIZES:
            features, hidden, most, rounds = SIZES[name]
            plan, run = planned(features, hidden)
            pairs = [(ours(plan, run), bare(plan, run, [features, *hidden])) for _ in range(rounds)]
            whole, loop = zip(*pairs, strict=True)
            print(f"{features} features, {hidden} units: {spread(whole)} s, bare {spread(loop)} s")
            ratio("the whole run / the bare loop", whole, loop, most=most)
            launched = [in_a_launch(plan, run) for _ in range(3)]
            ratio("its record in a fresh launch / the bare loop", launched, loop[-3:], most=most)
