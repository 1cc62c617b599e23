"""Launches that run a part of a study, or an ablation after its search."""

from pathlib import Path

import pytest
from helpers import command, feature_files, made_since, put, stamps, study

import epidg

pytestmark = pytest.mark.slow


def run(*arguments, **options):
    return command("epidg", "run", "mine", *arguments, "--cores", "1", **options)


def test_the_whole_study_reuses_the_runs_of_a_part(project):
    feature_files()
    study(methods=["agg", "epi_r"], seeds=[0, 1], targets=["south", "west"])
    put("config/config.yaml", "device: cpu")  # with the estimate of the cost
    said = run("--method", "epi_r", "--target", "west", "--seed", "0", "--seed=1")
    assert "mine: 2 runs to train and 2 to score" in said and "finished" not in said
    assert said.index("Cost: about") < said.index("Results:")
    rows = epidg.results(partial=True)[["method", "target", "seed"]]
    assert rows.to_numpy().tolist() == [["epi_r", "west", 0], ["epi_r", "west", 1]]
    assert Path("results/mine/table.md").exists() and not Path("results/mine/variants").exists()
    dry_run = run("-n")
    assert "mine: 6 runs to train and 6 to score (2 finished)" in dry_run
    assert dry_run.count("Cost: about") == 1
    assert "Cost:" not in run("--method", "epi_r", "--target", "west", "-n")  # it is finished


def test_one_launch_trains_the_ablation_after_its_search_though_a_trial_fails(project):
    feature_files()
    searched = {"search": {"train.lr": [1e-9, 1e30, 0.05]}}
    ablation = {"settings_from": "agg", "train": {"weight_decay": 0.1}}
    study(methods={"agg": searched, "decayed": ablation}, targets=["west"])
    before = stamps("run.json")
    assert "and then 1 run with the chosen settings" in run(status=1)
    assert len(made_since(before, "run.json")) == 3
    rows = epidg.results(settings=True).set_index("method")
    assert rows["train.lr"].to_dict() == {"agg": 0.05, "decayed": 0.05}
    assert "as the search chose them for AGG" in Path("results/mine/table.md").read_text()
