"""`epidg evaluate`, and the labels that `predict` returns."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    feature_files,
    image_folders,
    patient_study,
    patients,
    put,
    run_here,
    score_rows,
    study,
    window_files,
)
from sklearn.datasets import dump_svmlight_file

import epidg
from epidg.cli import use
from epidg.cli.use import evaluate
from epidg.errors import UserError

BRIEF = {"steps": 2, "batch_per_domain": 4}  # so that the scores are far from 100


@pytest.fixture
def scores(capsys):
    def of(model, path, **columns):
        capsys.readouterr()
        evaluate(Path(model), Path(path), "cpu", {"columns": columns})
        printed = capsys.readouterr()
        return pd.read_csv(io.StringIO(printed.out), dtype={"class": str}), printed.err

    return of


def words(root="data/mine"):
    random = np.random.default_rng(0)
    for width, name in enumerate(["north", "south", "west"]):
        y = np.arange(60) % 2
        x = random.poisson(0.2 + 0.3 * y[:, None], (60, 120 - width))
        dump_svmlight_file(x, y, str(put(f"{root}/{name}.svm", "")), zero_based=False)


@pytest.mark.parametrize(
    ("make", "network", "target"),
    [
        (image_folders, {"name": "mlp", "hidden": [4], "image_size": 8}, "west"),
        (image_folders, {"name": "lenet", "image_size": 16, "frozen": True, "top": []}, "west"),
        (feature_files, {"name": "mlp", "hidden": [4]}, "west.npz"),
        (window_files, {"name": "conv1d", "filters": [4], "kernel": 3}, "west.npz"),
        (words, {"name": "mlp", "hidden": [4], "scaling": "tfidf"}, "west.svm"),
    ],
)
def test_a_runs_own_target_gets_the_score_in_its_table(project, scores, make, network, target):
    make()
    study(targets="west", network=network, train=BRIEF)
    [row] = score_rows(run_here())
    for path in ("data/mine", f"data/mine/{target}"):
        found, said = scores(row["model"], path)
        west = found[(found.domain == "west") & found["class"].isna()].set_index("metric")
        for metric in ("accuracy", "macro_f1", "auroc", "mcc"):
            assert west.value[metric] == pytest.approx(row[metric], abs=1e-3)
            assert west.low[metric] <= west.value[metric] <= west.high[metric]
        assert ("trained or validated on" in said) == (path == "data/mine")
        assert not found[found.domain != "west"].samples.any()


def test_a_table_is_read_as_in_training_whatever_its_order_and_spelling(project, scores):
    frame = patients()
    frame["part"] = np.where(np.arange(len(frame)) % 3, "train", "test")
    frame.loc[5::11, "age"] = -999
    put("data/patients.csv", frame.to_csv(index=False))
    columns = {"label": "outcome", "domain": "hospital", "categorical": "auto", "split": "part"}
    dataset = {"path": "data/patients.csv", "columns": columns, "missing": [-999]}
    study(dataset=dataset | {"label_map": {0: "well", 1: "ill"}}, targets="site2", train=BRIEF)
    [row] = score_rows(run_here())
    new = frame.query("hospital == 'site2'").iloc[::-1, ::-1].assign(remark="x")
    new.rename(columns={"outcome": "result", "age": "AGE"}).to_csv("new.csv", sep=";", index=False)
    found, said = scores(row["model"], "new.csv", label="result")
    assert found.value[0] == pytest.approx(row["accuracy"]) and found.samples[0] == row["samples"]
    assert "only that is scored" in said and set(found["class"].dropna()) == {"ill", "well"}

    new.drop(columns="age").to_csv("new.csv", index=False)
    with pytest.raises(UserError, match="new.csv lacks the model's feature age"):
        scores(row["model"], "new.csv")
    with pytest.raises(UserError, match="holds images or clips, but this model takes rows"):
        scores(row["model"], image_folders("pictures"))


def test_rows_that_are_equal_by_chance_are_scored(project, scores):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 2, (300, 4)), columns=["a", "b", "c", "label"])
    put(
        "data/mine/all.csv",
        frame.assign(domain=["north", "south", "west"] * 100).to_csv(index=False),
    )
    study(targets="west", train=BRIEF)
    [row] = score_rows(run_here())
    found, said = scores(row["model"], "data/mine")
    assert "trained or validated" not in said and found.samples[0] == 100


def test_an_interval_covers_the_true_accuracy(project, scores):
    feature_files(rows=6000)
    study(targets="west", train=BRIEF)
    [row], west = score_rows(run_here()), np.load("data/mine/west.npz")
    for part in range(60):
        rows = np.s_[100 * part : 100 * part + 100]
        np.savez(put(f"parts/{part}.npz", ""), x=west["features"][rows], y=west["labels"][rows])
    found = scores(row["model"], "parts")[0].query("metric == 'accuracy'")
    found = found[found["class"].isna()]
    assert ((found.low <= row["accuracy"]) & (row["accuracy"] <= found.high)).mean() >= 0.9
    assert (found.high - found.low).mean() < 25


@pytest.mark.parametrize("labels", [[0, 1], [-1, 1], [0.5, 1.5], [False, True], ["007", "7a"]])
def test_predictions_compare_equal_to_the_training_datas_labels(project, labels):
    frame = patients()
    frame["outcome"] = np.array(labels)[frame.outcome]
    patient_study(frame, targets="site2", methods=["logistic"])
    [row] = score_rows(run_here())
    assert (epidg.load(row["model"]).predict(frame) == frame.outcome).mean() > 0.8


def test_an_svmlight_file_needs_no_labels(project, capsys):
    words()
    study(targets="west", methods=["logistic"])
    [row] = score_rows(run_here())
    lines = Path("data/mine/west.svm").read_text().splitlines()
    put("new.svm", "".join(line.partition(" ")[2] + "\n" for line in lines))
    capsys.readouterr()
    use.predict(Path(row["model"]), [Path("new.svm")], "cpu")
    predicted = pd.read_csv(io.StringIO(capsys.readouterr().out)).prediction
    assert predicted.tolist() == pd.read_parquet(row["predictions"]).prediction.astype(int).tolist()
