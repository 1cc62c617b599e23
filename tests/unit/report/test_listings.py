"""`epidg.results`, and the files that list scores and samples."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import feature_files, patient_study, patients, plan_of, put, run_here, study

import epidg
from epidg.cli.train import train_one
from epidg.records.one_run import Choice
from epidg.report import outputs, stamps
from epidg.report.results import Results


@pytest.mark.slow
def test_a_method_that_lacks_a_target_is_left_out_unless_asked_for(project):
    feature_files()
    study(methods=["agg", "coral"], targets="west")
    run_here()
    study(methods=["agg"])
    run_here()
    study(methods=["agg", "coral"])
    with pytest.warns(UserWarning, match="coral of mine. Pass `partial=True`"):
        assert list(epidg.results().method) == ["agg"] * 3
        assert set(epidg.results(curves=True).method) == {"agg"}
    so_far = epidg.results(partial=True, settings=True)
    assert list(so_far.complete) == [True] * 3 + [False] and so_far["train.lr"].notna().all()
    outputs.write(Results(plan_of()))
    assert list(pd.read_csv("results/mine/results.csv").complete) == list(so_far.complete)


def test_a_method_that_was_run_with_set_has_rows_under_a_name_of_its_own(project):
    feature_files()
    study(methods=["agg", "coral"], targets="west")
    train_one("mine", Choice("agg"), "", None, False, ["train.lr=0.5"])
    assert list(epidg.results().method) == ["agg (train.lr=0.5)"]
    run_here()
    train_one("mine", Choice("coral"), "", None, False, ["methods.coral.gamma=3"])
    rates = epidg.results("mine", settings=True).set_index("method")["train.lr"].sort_index()
    assert list(rates.items()) == [
        ("agg", 0.01),
        ("agg (train.lr=0.5)", 0.5),
        ("coral", 0.01),
        ("coral (methods.coral.gamma=3)", 0.01),
    ]


def test_only_models_that_exist_are_named(project):
    feature_files()
    study(targets="west", seeds=[0, 1], keep_weights="first_seed")
    outputs.write(run_here())
    for scores in (pd.read_csv("results/mine/results.csv"), epidg.results()):
        assert Path(scores.model[0]).exists() and pd.isna(scores.model[1])
    Path(scores.model[0]).unlink()
    assert not stamps.is_current(Results(plan_of())) and epidg.results().model.isna().all()


@pytest.mark.slow
def test_a_mistake_is_named_by_its_line_in_the_file(project):
    frame = patients().sample(frac=1, random_state=0)
    frame.loc[frame.index[:9], "outcome"] = None  # these rows are not used
    patient_study(frame, methods=["logistic"], targets="site1")
    runs = run_here().runs.keys()
    page = Path("results/mine/predictions/mistakes.html")
    for title in ("", "# Exported on Monday\n\n"):  # it moves every line, and changes no run
        lines = put("data/patients.csv", title + frame.to_csv(index=False)).read_text().split("\n")
        outputs.write(results := Results(plan_of()))
        assert results.complete and results.runs.keys() == runs
        shown = re.findall(
            r"patients.csv line (\d+)</strong>.*\s+<br>age ([\d.]+)", page.read_text()
        )
        assert len(shown) > 3
        for number, age in shown:
            assert lines[int(number) - 1].split(",")[1:3] == ["site1", str(float(age))]
        predictions = pd.read_parquet(epidg.results().predictions[0])
        placed = predictions.merge(pd.read_csv(page.with_name("places.csv")))
        labels = [lines[int(place.split()[-1]) - 1].split(",")[-1] for place in placed.place]
        assert list(map(float, labels)) == list(map(float, predictions.label))

    plan_of().record_start()
    shutil.move("data/patients.csv", "elsewhere.csv")
    outputs.write(Results(plan_of()))
    assert re.search(r"row \d+ of this domain", page.read_text())
    assert not page.with_name("places.csv").exists()
