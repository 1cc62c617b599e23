"""`epidg train`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import standins
from helpers import feature_files, plan_of, put, snakemake, stamps, study

from epidg.errors import UserError
from epidg.records.one_run import Choice, chosen
from epidg.report.results import Results

PAUSED = """\
from epidg.methods import AGG

class Paused(AGG):
    def step(self, step):
        if step.number == 2:
            breakpoint()
            raise KeyError("my own mistake")
        super().step(step)
"""


def train(*arguments, typed=""):
    command = [sys.executable, "-X", "importtime", "-m", "epidg", "train", *arguments]
    return subprocess.run(command, input=typed, capture_output=True, text=True, timeout=600)


def test_it_stores_what_a_launch_would_without_snakemake_or_dvc(project):
    feature_files()
    study(methods=["agg", "epi_fcr"], seeds=[0, 1])
    done = train("mine", "Epi-FCR", "--target", "South", "--seed", "1")
    assert done.returncode == 0, done.stderr[-2000:]
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "torch" in imported and not imported & {"snakemake", "dvc"}
    assert Path("results/mine/data.json").exists()

    shutil.move("results/mine", "trained")  # or the launch would copy the run
    study("launched", methods=["epi_fcr"], seeds=[1], targets="south")
    snakemake("results/launched/table.md")
    [(_, score)] = Results(plan_of("launched")).scored
    assert f"south: {score['accuracy']:.2f}" in done.stdout
    kept = ("records", "weights", "predictions", "domains")
    stored = [path for path in stamps("*") if path.parts[2:3] and path.parts[2] in kept]
    for name in ("mistakes.html", "places.csv"):  # these are parts of the report
        stored.remove(Path("results/launched/predictions", name))
    assert {path.parts[2] for path in stored} == set(kept)
    for theirs in stored:
        ours = Path("trained", *theirs.parts[2:])
        if ours.name == "run.json":
            first, second = (json.loads(f.read_text()) | {"seconds": 0} for f in (ours, theirs))
            assert first == second
        else:
            assert ours.read_bytes() == theirs.read_bytes()
    assert len(list(Path("trained").rglob("*.safetensors"))) == 1


def test_a_breakpoint_works_and_an_error_has_its_traceback(project):
    feature_files()
    put("methods/paused.py", PAUSED)
    study(methods=["paused"])
    done = train("mine", "paused", typed="p 1000 + step.number\ncontinue\n")
    assert "(Pdb) 1002" in done.stdout and done.returncode == 1
    assert 'File "methods/paused.py", line 7, in step' in done.stderr


def test_the_choice_of_a_run(project):
    feature_files()
    study(protocol="single_source", seeds=[4, 5], search={"space": {"train.lr": [0.1, 0.2]}})
    plan = plan_of()

    def described(**choice):
        found = chosen(plan, Choice("agg", **choice))
        return [(*e.run.sources, e.target, e.run.seed, e.run.spec.train.lr) for e in found]

    assert described() == [("north", "south", 4, 0.1), ("north", "west", 4, 0.1)]
    assert described(source="west", target="south", seed=5, trial=1) == [("west", "south", 5, 0.2)]
    for choice, message in [
        (Choice("agh"), "no method 'agh' here. Did you mean 'agg'"),
        (Choice("agg", seed=0), "no seed '0' here. Choose from: 4, 5"),
        (Choice("agg", "west", "west"), "no target 'west' here. Choose from: north, south"),
    ]:
        with pytest.raises(UserError, match=message):
            chosen(plan, choice)


def test_it_runs_from_the_source_alone_with_the_cores_that_it_may_use(project, tmp_path):
    """As on a borrowed GPU machine, where nothing can be installed."""
    standins.place("pacs", standins.folders(standins.PACS_DOMAINS, standins.PACS_CLASSES))
    standins.resize("pacs", domains=dict.fromkeys(standins.PACS_DOMAINS, 21))
    network = {"name": "resnet18", "weights": "none", "image_size": 32}
    study(
        dataset="pacs", split="random", network=network, train={"steps": 1, "batch_per_domain": 2}
    )
    program = """
import importlib.metadata, os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
for absent in "gdown requests snakemake dvc matplotlib sklearn skops threadpoolctl".split():
    sys.modules[absent] = None
from epidg.records import provenance
provenance.STOCK = provenance.STOCK / "no checkout"
provenance.distribution = lambda name: importlib.metadata.distribution("not installed")
from epidg.cli.main import main
main()
"""
    arguments = [sys.executable, "-c", program, "train", "mine", "agg"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    [record] = (json.loads(file.read_text()) for file in stamps("run.json"))
    assert (record["threads"], record["versions"]["commit"]) == (1, None)
