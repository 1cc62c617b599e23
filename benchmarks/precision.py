"""Does mixed precision cost accuracy? python benchmarks/precision.py STUDY

Run it in a project that has the study's data. It trains the study's AGG and Epi-FCR in float32 and
in bfloat16, and gives the differences in target accuracy beside the seeds' own spread. Nothing is
written to results/.

On a CPU without bfloat16, convolutions and products take bfloat16 values, add them up in float32
and round the result, as the hardware does. PyTorch's own fallback would take days.
"""

import argparse
from collections import defaultdict
from contextlib import nullcontext
from statistics import fmean, stdev
from typing import Any

import torch
from measuring import CORES
from scipy.stats import t
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from epidg import stages
from epidg.data.splits import target_rows
from epidg.data.store import opened
from epidg.networks import pretrained
from epidg.plan.plan import Plan
from epidg.plan.runs import Run
from epidg.project import read_config
from epidg.records.pending import Work
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.training import devices, loop
from epidg.training.inference import accuracy, outputs

DEVICE = torch.device(devices.choose())
EMULATED = devices.precision_for("auto", DEVICE, True) != "bfloat16"
aten = torch.ops.aten


class Emulation(TorchDispatchMode):
    slow = {aten.convolution, aten.convolution_backward, aten.mm, aten.addmm, aten.bmm}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kinds = {leaf.dtype for leaf in tree_leaves(args) if isinstance(leaf, torch.Tensor)}
        if func.overloadpacket not in self.slow or kinds != {torch.bfloat16}:
            return func(*args, **kwargs or {})
        result = func(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs or {})
        return tree_map_only(torch.Tensor, torch.Tensor.bfloat16, result)


def score(plan: Plan, run: Run, precision: str) -> float:
    """The mean over its targets."""
    spec, split = run.spec, trainer.split_of(plan, run)
    settings = spec.train.model_copy(update={"precision": precision})
    weights = pretrained.load(plan.pretrained(spec.network))
    with Emulation() if EMULATED and precision == "bfloat16" else nullcontext():
        trained = loop.train(
            spec.kind, spec.settings, spec.network, settings, split, run.seed, weights, DEVICE
        )
    model, scores = torch.nn.Sequential(trained.preprocess, trained.method.network), []
    for target in plan.splits[run.sources]:
        store = opened(plan.input_of(run, target).store)
        rows = target_rows(store, plan.split, run.seed, list(split.classes[0]))
        scores.append(accuracy(outputs(model, rows, DEVICE), rows.labels))
    return fmean(scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("--threads", type=int, default=CORES)
    options = parser.parse_args()
    plan = Plan.named(options.study, read_config())
    runs = [run for run in plan.runs.values() if run.spec.label in ("agg", "epi_fcr")]
    if not runs or len(plan.study.settings.seeds) < 2 or plan.study.search:
        parser.error("the study needs a column `agg` or `epi_fcr`, two seeds, and no search")
    stages.make_inputs(Work(plan, retrain=plan.runs), Runtime(DEVICE, threads=options.threads))
    devices.configure_cpu(options.threads)
    print(
        f"{plan.name}: {devices.describe(DEVICE)}, {'emulated' if EMULATED else 'native'} bfloat16"
    )

    found: dict[str, dict[int, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        pair = [score(plan, run, precision) for precision in ("float32", "bfloat16")]
        found[run.spec.label][run.seed].append(pair)
        print(f"  {run.id:64} {pair[0]:.1f} {pair[1]:.1f}", flush=True)
    for label, by_seed in found.items():
        full, mixed = ([fmean(p[i] for p in pairs) for pairs in by_seed.values()] for i in (0, 1))
        gaps = [b - a for a, b in zip(full, mixed, strict=True)]
        margin = t.ppf(0.975, len(gaps) - 1) * stdev(gaps) / len(gaps) ** 0.5
        print(
            f"{label}: float32 {fmean(full):.2f}, bfloat16 {fmean(mixed):.2f}, difference "
            f"{fmean(gaps):+.2f} ± {margin:.2f} (95%). The seeds' deviation is {stdev(full):.2f}."
        )
