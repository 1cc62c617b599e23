"""What the same command does after each kind of change, through real Snakemake."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
from helpers import (
    command,
    encoded,
    feature_files,
    image_folders,
    made_since,
    picture,
    put,
    run_here,
    snakemake,
    stamps,
    study,
)

from epidg.cli.verify import verify_all

TABLE = Path("results/mine/table.md")


def test_only_new_runs_are_trained(project):
    image_folders()
    methods = {"agg": {}, "epi_fcr": {}}
    study(methods=methods)
    assert "mine: 6 runs to train" in snakemake()
    assert len(stamps("*.safetensors")) == 6
    assert "Epi-FCR" in Path("results/index.html").read_text()

    # A: finished.
    before = stamps("*")
    assert "Nothing to be done" in snakemake()
    assert stamps("*") == before

    # B: one more seed and one more method, with the prepared data gone.
    shutil.rmtree("data/prepared")
    methods["epi_r"] = {}
    study(methods=methods, seeds=[0, 1])
    snakemake()
    new = made_since(before)
    assert len(new) == 12
    assert all("epi_r" in path.parts or path.name.startswith("seed1") for path in new)

    # C: one method's setting, and back.
    before, table = stamps("*"), TABLE.read_text()
    study(methods=methods | {"epi_fcr": {"lambda_f": 1}}, seeds=[0, 1])
    snakemake(str(TABLE))
    assert [path.parts[3] for path in made_since(before)] == ["epi_fcr"] * 6
    assert TABLE.read_text() != table
    assert "lambda_f 1.0" in Path("results/index.html").read_text()
    before = stamps("*")
    study(methods=methods, seeds=[0, 1])
    snakemake()
    assert made_since(before) == []
    assert TABLE.read_text() == table


def test_changed_data_retrains_what_trained_on_it_and_rescores_the_rest(project, monkeypatch):
    image = image_folders() / "west/cat/0.png"
    put(image, encoded(picture(0, np.random.default_rng(1)), "BMP"))
    study()
    run_here()

    # D: one byte, with the size and the modification time as they were.
    before, was = stamps("*"), image.stat()
    content = bytearray(image.read_bytes())
    content[-1] ^= 0xFF
    image.write_bytes(content)
    os.utime(image, ns=(was.st_atime_ns, was.st_mtime_ns))
    snakemake()
    assert [path.parent.name for path in made_since(before)] == ["north+west", "south+west"]
    scored = [path.parts[-3] for path in made_since(before, "accuracy-*.json")]
    assert scored == ["north+south", "north+west", "south+west"]

    # A touch and a move change nothing.
    image.touch()
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    before = stamps("*")
    assert "Nothing to be done" in snakemake()
    assert stamps("*") == before


def test_a_second_study_trains_only_the_runs_that_no_other_has(project):
    """Scenario I: finished before the launch, or by another study during it."""
    feature_files()
    study(targets="west", seeds=[0, 1], keep_weights="first_seed")
    run_here()
    for name in ("second", "third"):
        put(f"config/studies/{name}.yaml", "extends: mine\nmethods: [agg, epi_r]\n")
    assert "second: 2 runs to train, 2 to copy from other studies" in snakemake()
    records = stamps("run.json")
    assert len(records) == 10 and len({path.read_bytes() for path in records}) == 4
    assert len(stamps("*.safetensors")) == 5 and len(stamps("accuracy-*.parquet")) == 10
    assert "failed" not in Path("results/third/table.md").read_text()
    assert verify_all(["second", "third"], 0)


def test_a_failed_run_is_a_gap_and_the_others_finish(project):
    feature_files()
    study(methods={"agg": {}, "wild": {"method": "agg", "train": {"lr": 1e20}}})
    study("elsewhere", dataset={"path": "data/absent"})
    said = command("epidg", "run", "--cores", "1", status=1)
    assert "Lower train.lr" in said
    assert "Need data that is not here, or room for it: elsewhere" in said
    reason = "config/studies/elsewhere.yaml:1: dataset: data/absent does not exist"
    assert reason in " ".join(command("epidg", "status").split())
    assert len(said.splitlines()) < 30
    assert len(stamps("*.safetensors")) == 3
    assert TABLE.read_text().count("| failed |") == 4

    elsewhere, mine = json.loads(command("epidg", "status", "--json"))["studies"]
    assert (elsewhere["state"], mine["state"]) == ("left out", "failed")
    assert mine["runs"] == {"total": 6, "done": 3, "running": 0, "failed": 3, "waiting": 0}


def test_a_named_study_runs_or_fails(project, closed_port):
    source = {"url": f"http://127.0.0.1:{closed_port}/amazon.mat"}
    put("config/datasets.yaml", json.dumps({"office_caltech": {"files": [{"sources": [source]}]}}))
    study(dataset="office_caltech")
    said = command("epidg", "run", "mine", "--cores", "1", status=1)
    assert f"{source['url']}: no connection" in said
    assert "data/raw/office_caltech/amazon.mat" in said
    assert not TABLE.exists()


def test_a_mistake_in_a_study_is_one_line(project):
    study(methods=["epi_frc"])
    *start, last = snakemake(status=1).splitlines()
    assert last.startswith("Error: config/studies/mine.yaml:13: methods.epi_frc")
    assert "Did you mean 'epi_fc" in last
    assert start[-1] == "Building DAG of jobs..." and not Path("results").exists()


def test_a_dry_run_writes_nothing_and_forcerun_is_honoured(project):
    def files():
        found = (path for path in Path().rglob("*") if path.is_file())
        ours = (path for path in found if path.parent.name not in ("log", "iocache"))  # Snakemake's
        return {path: path.stat().st_mtime_ns for path in ours}

    feature_files()
    study()
    before = files()
    assert "mine: 3 runs to train" in snakemake("--dry-run")
    assert files() == before

    run_here()
    before, everything = stamps("*"), files()
    assert "mine: 3 runs to train" in snakemake("--dry-run", "--forcerun", "train")
    assert files() == everything
    snakemake("--forcerun", "train")
    assert len(made_since(before)) == len(made_since(before, "accuracy-*.json")) == 3
