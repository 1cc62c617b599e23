"""The manual's recipes, as they are written."""

import io
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from helpers import CHECKOUT, command, feature_files, patients, plan_of, put, stamps, study

import epidg
from epidg.report.results import Results

PAGE = (CHECKOUT / "docs/recipes.md").read_text()


def follow(heading):
    """Write the page's first study and this section's files, and run its commands."""
    patients([150, 120]).to_csv("patients.csv", index=False)
    start, *sections = PAGE.split("\n## ")
    [section] = [text for text in sections if text.startswith(heading)]
    said = ""
    for language, text in re.findall(r"(?s)```(\w+)\n(.*?)```", start + section):
        if language == "sh":
            said += "".join(command(*shlex.split(line)) for line in text.splitlines())
        else:
            put(text.split()[1], text)
    return said


def test_a_scikit_learn_classifier(project):
    follow("Compare any")
    assert epidg.results("classical").query("method == 'svm'").accuracy.mean() > 80


def test_a_metric_of_ones_own(project):
    follow("Judge by")
    assert "Share of missed cases (%)" in Path("results/judged/table.md").read_text()
    assert "Matthews correlation (%)" in Path("results/judged/table_mcc.md").read_text()
    for row in epidg.results("judged").itertuples():
        answers = pd.read_parquet(row.predictions)
        missed = (answers.label == "1") & (answers.prediction != "1")
        assert row.missed == pytest.approx(100 * missed.mean())


def test_quoted_figures(project):
    follow("Quote published")
    table = Path("results/quoting/table.md").read_text()
    assert re.search(r"\*85\.0 \([-+]\d", table) and "from our report of last year" in table


def test_a_setting_on_the_command_line(project):
    follow("Try a setting")
    assert {json.loads(file.read_text())["train"]["lr"] for file in stamps("run.json")} == {1e-3}
    table = Path("results/sites/table.md")
    assert "differ from the study's file: train.lr=1e-3, seeds=" in table.read_text()
    command("epidg", "train", "sites", "erm", "--set", "network.hidden=[4]")
    assert len(stamps("run.json")) == 3
    said = command("epidg", "run", "sites", "--set", "train.lrr=1", status=1)
    assert "--set: train.lrr: unknown key. Did you mean 'lr'" in said
    command("epidg", "run", "sites")
    assert "differ from" not in table.read_text()


def test_new_labelled_data(project):
    new = patients([80], seed=1)
    old = patients([150, 120]).dropna()[:7]
    pd.concat([new, old]).drop(columns="hospital").to_csv("next_year.csv", index=False)
    said = follow("Score a model")
    assert "trained or validated on 7 of the 87 samples" in said
    scores = pd.read_csv(io.StringIO(said[said.index("domain,class,metric") :]))
    overall = scores.iloc[0]
    assert overall.low < overall.value < overall.high and overall.samples + overall.left_out == 87
    assert scores["class"].dropna().tolist() == [0, 1]


def test_mlflow(project):
    from mlflow import MlflowClient

    follow("Log to MLflow")
    client, results = MlflowClient(f"sqlite:///{project}/mlflow.db"), Results(plan_of("sites"))
    runs = client.search_runs([client.get_experiment_by_name("sites").experiment_id])
    assert len(runs) == 2 and not results.runs
    for run in runs:
        folder = Path("results/sites/records", run.info.run_name)
        record, score = (
            json.loads(next(folder.glob(name)).read_text()) for name in ("run*", "acc*")
        )
        assert run.data.params["train.lr"] == "0.01" and run.data.params["seed"] == "1"
        assert run.data.metrics[f"{score['target']}/accuracy"] == pytest.approx(score["accuracy"])
        logged = client.get_metric_history(run.info.run_id, "loss.agg")
        assert sorted((p.step, p.value) for p in logged) == [
            (p["step"], p["agg"]) for p in record["curve"]
        ]


def test_a_tracker_that_is_down_fails_no_run(project, closed_port):
    feature_files()
    study(targets="west")
    said = command("epidg", "run", "mine", "--config", f"mlflow=http://127.0.0.1:{closed_port}")
    assert said.count("MLflow could not be written to") == 1 and Results(plan_of()).complete


def test_an_augmentations_parameters(project):
    follow("Change an augmentation")
    assert [str(one) for one in plan_of("turned").study.train.augment] == [
        "affine (degrees 30, scale 1)",
        "crop",
    ]
