"""Every algorithm of a DomainBed checkout, through the adapter.

python benchmarks/domainbed_algorithms.py CHECKOUT [ALGORITHM...]

Each trains a small convolutional network on generated images, once without a break and once
stopped after every step. The two models must have the same bytes. The model is then scored and
exported. At the end, DomainBed's ERM is compared with ours, and timed against a bare loop.
"""

import contextlib
import io
import json
import os
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from measuring import ratio

import epidg
from epidg import stages
from epidg.core.files import Json
from epidg.core.own_code import OwnCode, user_traceback
from epidg.errors import UserError
from epidg.methods.domainbed.checkout import checkout_at
from epidg.plan.plan import Plan
from epidg.plan.runs import Run
from epidg.project import Config, read_config
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.serving.export import export
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.stages.scoring import Evaluator
from epidg.training.loop import Loop
from epidg.workflow.new_project import create

CPU = torch.device("cpu")
STEPS = 8
# So that each algorithm's later phase begins within those steps.
PHASES = ("anneal_iters", "burnin_iters", "linear_steps")


def write_images() -> None:
    """Four domains of three classes: a bar across, a bar down, or none."""
    Path("images").mkdir()
    for domain in range(4):
        images = np.random.default_rng(domain).integers(0, 50, (60, 16, 16, 3), np.uint8)
        images[0::3, 4:8] += 200
        images[1::3, :, 4:8] += 200
        np.savez(f"images/domain{domain}.npz", images=images, labels=np.arange(60) % 3)


def planned(name: str, method: Json, **changes: object) -> tuple[Plan, Run]:
    study = {
        "dataset": {"path": "images"},
        "targets": ["domain3"],
        "network": {"name": "convnet", "image_size": 16, "hidden": [16]},
        "train": {"steps": STEPS, "batch_per_domain": 6, "lr": 1e-3, "validate_every": 4},
        "methods": {"tried": method},
    }
    Path(f"config/studies/{name}.yaml").write_text(json.dumps(study | changes))
    plan = Plan.named(name, read_config())
    stages.make_inputs(Work(plan), Runtime())
    return plan, plan.evaluations[0].run


def stop(what: str, done: int, total: int) -> None:
    if done < total:
        raise KeyboardInterrupt


def try_out(checkout: str, algorithm: str) -> str:
    defaults = checkout_at(checkout, OwnCode()).registry.default_hparams(algorithm, "PACS")
    hparams = {name: 3 for name in defaults if name.endswith(PHASES) or name == "iters"}
    method = {"method": "domainbed", "algorithm": algorithm, "checkout": checkout}
    method |= {"hparams": hparams, "train": {"checkpoint": "last"}}
    whole, run = planned("whole", method)
    trainer.train_and_record(whole, Runtime(), run)
    broken, again = planned("broken", method)
    for _ in range(STEPS):
        with contextlib.suppress(KeyboardInterrupt):
            trainer.train_and_record(
                broken, Runtime(CPU, stop, config=Config(checkpoint_minutes=0)), again
            )
    model = Records(whole).weights(run)
    if model.read_bytes() != Records(broken).weights(again).read_bytes():
        return "FAILED: it resumes to other bytes"
    Evaluator(whole, CPU).evaluate(whole.evaluations[0])
    try:
        export(epidg.load(model, project="."), Path("model.pt2"))
    except UserError:
        return "trains, resumes to the same bytes and is scored, but cannot be exported"
    return "trains, resumes to the same bytes, is scored and exports"


def compare_erm(checkout: str) -> None:
    train = {"steps": 50, "batch_per_domain": 6, "optimizer": "adam", "reduction": "mean"}
    theirs = {"method": "domainbed", "algorithm": "ERM", "checkout": checkout}
    logits, x = [], torch.from_numpy(np.load("images/domain3.npz")["images"])
    for method in (theirs, {"method": "erm"}):
        plan, run = planned("erm", method, train=train | {"checkpoint": "last"})
        trainer.train_and_record(plan, Runtime(), run)
        logits.append(epidg.load(Records(plan).weights(run), project=".")(x).detach())
    gap, size = (logits[0] - logits[1]).abs().max(), logits[1].abs().max()
    print(f"\nERM against ours after 50 steps: logits of up to {size:.1f} differ by {gap:.0e}.")


def time_erm(checkout: str, rounds: int = 7) -> None:
    """DomainBed's own loop loads in other processes, so it gets batches that are ready."""
    network = {"name": "resnet18", "weights": "none", "image_size": 64}
    method = {"method": "domainbed", "algorithm": "ERM", "checkout": checkout}
    plan, run = planned("timed", method, network=network, train={"steps": 1000})
    spec = run.spec
    loop = Loop(spec.kind, spec.settings, spec.network, spec.train, trainer.split_of(plan, run), 0)
    step, algorithm = loop.stepper(), loop.method.network.get_submodule("algorithm")
    ready = [(x.contiguous(), y) for x, y in step.batches()]
    ours, bare = [], []
    for number in range(rounds + 1):
        started = time.perf_counter()
        step.run(number)
        ours.append((middle := time.perf_counter()) - started)
        algorithm.update(ready, None)
        bare.append(time.perf_counter() - middle)
    print("A step of ResNet-18 on 3 x 32 images of 64 px, one thread:")
    ratio("through the adapter / `update` alone", ours[1:], bare[1:], most=1.05)


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    path = str(Path(sys.argv[1]).resolve())
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as folder:
        create(Path(folder), only_to_run=True)
        os.chdir(folder)
        write_images()
        print("| Algorithm | Through the adapter |\n|---|---|")
        for name in sys.argv[2:] or checkout_at(path, OwnCode()).algorithms.ALGORITHMS:
            try:
                with contextlib.redirect_stdout(io.StringIO()):
                    outcome = try_out(path, name)
            except UserError as refusal:
                outcome = f"refused: {refusal}"
            except Exception as error:
                outcome = f"FAILED: {user_traceback(error) or repr(error)}"
            print(f"| {name} | {outcome} |", flush=True)
        if not sys.argv[2:]:
            compare_erm(path)
            time_erm(path)
