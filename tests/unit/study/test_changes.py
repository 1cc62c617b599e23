"""Settings that are changed by `--set`, or by `set:` in config/config.yaml."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import (
    DOMAINS,
    blobs,
    command,
    feature_files,
    patient_study,
    patients,
    plan_of,
    put,
    study,
)

import epidg
from epidg.cli.deploy import deploy
from epidg.cli.train import train_one
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.records.one_run import Choice
from epidg.report.results import Results


@pytest.fixture
def configured(project):
    feature_files()
    study(targets="west")
    put("config/config.yaml", "device: cpu\nset: {mine: [train.lr=0.5, train.steps=4]}")


def train(*changes, method="agg", name="mine"):
    train_one(name, Choice(method), "", None, False, changes)


def recipes(plan):
    return {(run.spec.train.lr, run.spec.train.steps) for run in plan.runs.values()}


def test_train_and_a_launch_apply_the_configs_changes_and_then_their_own(configured):
    train()
    assert Results(plan_of()).complete and recipes(plan_of()) == {(0.5, 4)}
    train("train.lr=0.25")
    launched = Plan.named("mine", read_config({"set": {"mine": ["train.lr=0.25"]}}))
    assert Results(launched).complete and recipes(launched) == {(0.25, 4)}
    assert recipes(Plan.named("mine", read_config({"set": {"other": ["seeds=[1]"]}}))) == {(0.5, 4)}


@pytest.mark.slow
def test_deploy_applies_the_configs_changes(configured):
    deploy("mine", "agg", Path("model.safetensors"), changes=["train.steps=3"])
    assert recipes(plan_of("mine_deploy")) == {(0.5, 3)}


@pytest.mark.slow
def test_a_study_that_is_given_other_data_keeps_the_configs_changes(configured):
    frame = pd.DataFrame(blobs(0)[0]).add_prefix("x")
    epidg.run("mine", frame.assign(label=blobs(0)[1], domain=sorted(DOMAINS * 20)), name="framed")
    assert recipes(plan_of("framed")) == {(0.5, 4)}


@pytest.mark.slow
def test_check_takes_changes(configured):
    said = command("epidg", "check", "mine", "--no-estimate", "--set", "seeds=[0,1,2]")
    assert "3 seeds" in said
    assert "unknown key" in command("epidg", "check", "mine", "--set", "train.lrr=1", status=1)


def test_train_prints_the_studys_metric(project, capsys):
    patient_study(patients(), methods=["logistic"], metric="auroc", targets="site0")
    train(method="logistic")
    [(_, score)] = Results(plan_of()).scored
    assert f"site0: {score['metrics']['auroc']:.2f} (AUROC)" in capsys.readouterr().out
