"""What the workflow costs around the runs: python benchmarks/launches.py [start] [tiny] [sweep]

start  a dry run of every stock study, a launch with nothing to do, and `epidg --help`
tiny   twelve tiny runs, from the files to the table
sweep  80 short runs on features

All work in a new project, on the CPU. `start` must first finish the built-in studies there.
"""

import argparse
import json
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import CORES, ratio, spread, timed

SNAKEMAKE = ("-m", "snakemake", "--cores", "all")
WITHOUT_TORCH = """
import sys
from epidg.cli.main import app
app(["--help"], standalone_mode=False)
sys.exit("torch" in sys.modules and "`epidg --help` imports torch: MISSED")
"""


def new_project(folder: Path) -> Path:
    timed("-m", "epidg", "init", str(folder))
    (folder / "config/config.yaml").write_text("device: cpu\n")
    return folder


def start(project: Path, rounds: int) -> None:
    stock = [f"results/{path.stem}/table.md" for path in project.glob("config/studies/*.yaml")]
    print(f"Starting: {CORES} cores, {len(stock)} stock studies, {rounds} rounds", flush=True)
    timed(*SNAKEMAKE, folder=project)
    commands = {
        "import torch": ("-c", "import torch"),
        "dry run of them all": (*SNAKEMAKE, "--dry-run", *stock),
        "nothing to do": SNAKEMAKE,
        "epidg --help": ("-c", WITHOUT_TORCH),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, arguments in commands.items():
            times[name].append(timed(*arguments, folder=project))
    for name, seconds in times.items():
        print(f"  {name:20} {spread(seconds)} s")
    for name, most in (("dry run of them all", 8), ("nothing to do", 1)):
        ratio(f"{name} / import torch", times[name], times["import torch"], most=most)
    print("  epidg --help does not import torch")


def tiny(project: Path, rounds: int) -> None:
    random = np.random.default_rng(0)
    (project / "features").mkdir(exist_ok=True)
    for domain in range(3):
        x, y = random.random((60, 6), np.float32), np.arange(60) % 3
        np.savez(project / f"features/domain{domain}.npz", features=x, labels=y)
    study = {
        "dataset": {"path": "features"},
        "network": {"name": "mlp", "hidden": [16]},
        "train": {"steps": 30, "batch_per_domain": 8},
        "seeds": [0, 1],
        "methods": ["agg", "epi_fcr"],
    }
    print(f"Twelve tiny runs, from the files to the table: {CORES} cores", flush=True)
    pairs = [(from_scratch(project, study), timed("-c", "import torch")) for _ in range(rounds)]
    launches, imports = zip(*pairs, strict=True)
    print(f"  {'the launch':20} {spread(launches)} s")
    ratio("the launch / import torch", launches, imports, most=3.5)


def from_scratch(project: Path, study: dict[str, object]) -> float:
    for made in ("results", "data/prepared"):
        shutil.rmtree(project / made, ignore_errors=True)
    (project / "config/studies/timed.yaml").write_text(json.dumps(study))
    return timed("-m", "epidg", "run", "timed", folder=project)


def sweep(project: Path, rounds: int) -> None:
    """Random features of Office-Caltech's size, and the recipe of its study."""
    random = np.random.default_rng(0)
    (project / "features").mkdir(exist_ok=True)
    for domain, rows in enumerate((958, 1123, 157, 295)):
        x, y = random.random((rows, 800), np.float32), np.arange(rows) % 10
        np.savez(project / f"features/domain{domain}.npz", features=x, labels=y)
    study = {
        "dataset": {"path": "features"},
        "network": {"name": "mlp", "hidden": [128], "scaling": "hellinger"},
        "train": {"steps": 300, "lr": 1e-2, "validate_every": 25},
        "seeds": list(range(10)),
        "methods": ["agg", "epi_fcr"],
    }
    print(f"80 short runs, from the files to the table: {CORES} cores", flush=True)
    seconds = [from_scratch(project, study) for _ in range(rounds)]
    print(f"  {'the launch':20} {spread(seconds, 0)} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["start", "tiny", "sweep"], metavar="PART")
    parser.add_argument("--rounds", type=int, help="by default 1 for sweep, and otherwise 7")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the projects, to reuse")
    options = parser.parse_args()
    parts = {"start": (start, 7), "tiny": (tiny, 7), "sweep": (sweep, 1)}
    if unknown := set(options.parts) - parts.keys():
        sys.exit(f"Choose start, tiny or sweep, not {min(unknown)}.")
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(TemporaryDirectory()))
        for name in options.parts:
            part, rounds = parts[name]
            part(new_project(folder / name), options.rounds or rounds)
