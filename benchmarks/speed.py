"""How fast is each piece of work? python benchmarks/speed.py [PATTERN ...]

It times the training step of each method in the papers' tables, on that table's network and size,
and also frozen features, scoring, the probe and prediction. It prints each time over the time of
its arithmetic, and over that of plain PyTorch, with the worst first. All work is on the CPU.

A PATTERN like "Table 4 *" or "*agg" chooses among the names. Run it from the checkout's folder.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from statistics import median
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from timeit import repeat

import torch
from measuring import CORES, unpack
from tabulate import tabulate
from workloads import CPU, Case, network_of, operations

from epidg.core.threads import wait_briefly
from epidg.project import Config
from epidg.study.study import Study
from epidg.training import devices

# Each table's study, the shape of a sample, the classes of each head, and the number of sources.
TABLES = {
    "Table 1": ("ixmas", [5000], [5], 4),
    "Table 2": ("vlcs", [4096], [5], 3),
    "Table 3": ("pacs_alexnet", [224, 224, 3], [7], 3),
    "Table 4": ("pacs_resnet18", [224, 224, 3], [7], 3),
    "Table 7": ("decathlon", [64, 64, 3], [100, 2, 43, 1623, 10], 5),
    "Digits": ("digits", [32, 32, 3], [10], 1),
}
# The weights are random and must not overflow, and every step must be past any warm-up.
TRAIN = {"lr": 1e-9, "steps": 10**7, "compile": "false"}


def cases(precision: str) -> Iterator[tuple[str, Case]]:
    """Yield the name and the description of each piece of work."""
    for table, (study, shape, classes, sources) in TABLES.items():
        for spec in Study.named(study, Config()).specs:
            if spec.label != spec.method or spec.kind.fits_once or spec.kind.is_untrained:
                continue  # a variant of another method, or one that takes no steps
            case = {
                "work": "step",
                "threads": CORES if spec.network.trains_large else 1,
                "method": spec.method,
                "settings": spec.settings.changed(),
                "network": spec.network.changed() | {"name": spec.network.name, "weights": "none"},
                "train": spec.train.changed() | TRAIN | {"precision": precision},
                "shape": [4096] if spec.network.frozen else shape,  # AlexNet's features
                "classes": classes,
                "sources": sources,
            }
            yield f"{table} {spec.label}", case
    for name, network in (("Features DINOv2-small", "dinov2"), ("Scoring ResNet-18", "resnet18")):
        images = {"network": {"name": network, "weights": "none"}, "shape": [224, 224, 3]}
        yield f"{name}, 32 images", {"work": "features", "samples": 32} | images
    yield "Probe of 600 samples", {"work": "probe", "samples": 600, "width": 1024, "classes": 20}
    for name, is_command in (("model.predict", False), ("epidg predict", True)):
        for samples in (1, 10_000):
            case = {"work": "prediction", "command": is_command, "samples": samples}
            yield f"{name} of {samples:,}", case


class Side:
    """A process that does the work in one way: ours, an earlier commit's, or the plain one."""

    def __init__(self, way: str, environment: dict[str, str]) -> None:
        command = [sys.executable, str(Path(__file__).with_name("workloads.py")), way]
        self.process = Popen(command, env=environment, stdin=PIPE, stdout=PIPE, text=True)

    def seconds(self, case: Case) -> float:
        """Have it do the work, and return how long that took."""
        print(json.dumps(case), file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith("seconds "):
                return float(line.split()[1])
        sys.exit(f"This work failed: {case}")


def slowdown_when_shared(case: Case, side: Side, rounds: int) -> float:
    """Return how many times longer the work takes beside one busy process than alone."""
    ratios = []
    for _ in range(rounds):
        alone = side.seconds(case)
        with Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                ratios.append(side.seconds(case) / alone)
            finally:
                busy.kill()
    return median(ratios)


@cache
def best_rate(threads: int, precision: str) -> float:
    """Return the operations per second of a large matrix product, in MKL or oneDNN."""
    torch.set_num_threads(threads)
    square, times = torch.randn(2048, 2048, dtype=getattr(torch, precision)), []
    for matrix in (square, square.to_mkldnn()):
        times += repeat(partial(torch.nn.functional.linear, matrix, matrix), number=1, repeat=10)
    rate = 2 * len(square) ** 3 / min(times)
    print(f"A product on {threads} of the cores: {rate / 1e9:.0f} GFLOP/s in {precision}.")
    return rate


def seconds_of_arithmetic(case: Case) -> float:
    """Return what the work's arithmetic would take at the best rate, or 0 if it is not counted."""
    precision = "float32"
    if case["work"] == "step":
        is_large = network_of(case).trains_large
        precision = devices.precision_for(case["train"]["precision"], CPU, is_large)
    return operations(case) / best_rate(case.get("threads", CORES), precision)


def measure(case: Case, sides: dict[str, Side], rounds: int) -> dict[str, float | None]:
    """Let the sides take turns at the work. Return our median time and its ratios."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in reversed(sides) if number % 2 else sides:
            times[name].append(sides[name].seconds(case))
    ours, arithmetic = times.pop("ours"), seconds_of_arithmetic(case)
    row = {"Seconds": median(ours), "Over arithmetic": None}
    if arithmetic:
        row["Over arithmetic"] = median(ours) / arithmetic
    for name, others in times.items():
        # Each ratio is taken within a round, where both sides met the same state of the machine.
        row[f"Over {name}"] = median(a / b for a, b in zip(ours, others, strict=True))
    return row


def main() -> None:
    """Time the chosen work, and print a table with the worst first."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--precision", default="auto", choices=["auto", "float32", "bfloat16"])
    parser.add_argument("--before", metavar="COMMIT", help="also time our code at this commit")
    parser.add_argument("--without-plain", action="store_true", help="saves most of the time")
    parser.add_argument("--busy", action="store_true", help="also time it beside a busy process")
    options = parser.parse_args()
    print(f"{devices.describe(CPU)}, {CORES} cores, torch {torch.__version__}")
    with TemporaryDirectory() as folder:
        sides = {} if options.without_plain else {"plain": Side("plain", dict(os.environ))}
        wait_briefly()  # as a launch does
        sides["ours"] = Side("ours", dict(os.environ))
        if options.before:
            source = unpack(options.before, Path(folder)) / "src"
            sides[options.before] = Side("ours", os.environ | {"PYTHONPATH": str(source)})
        rows = []
        for name, case in cases(options.precision):
            if any(fnmatchcase(name, pattern) for pattern in options.patterns):
                row = {"Work": name} | measure(case, sides, options.rounds)
                if options.busy:
                    row["Shared"] = slowdown_when_shared(case, sides["ours"], options.rounds)
                print(tabulate([row], tablefmt="plain", floatfmt=".3g"), flush=True)
                rows.append(row)
        for side in sides.values():
            side.process.communicate()
    rows.sort(key=lambda row: row["Over arithmetic"] or row.get("Over plain", 0), reverse=True)
    print(f"\nMedians of {options.rounds} rounds:\n")
    print(tabulate(rows, "keys", "pipe", floatfmt=".3g"))


if __name__ == "__main__":
    main()
