"""Further metrics, and the table of several studies."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import feature_files, made_since, plan_of, put, run_here, score_rows, stamps, study
from sklearn.metrics import cohen_kappa_score, f1_score, matthews_corrcoef

import epidg
from epidg import metrics
from epidg.cli.table import show
from epidg.errors import UserError
from epidg.records.pending import Work
from epidg.report import outputs
from epidg.report.results import Results
from epidg.report.tables.results_table import make_table

WEAK = {"steps": 5, "batch_per_domain": 8, "lr": 0.01}


@pytest.mark.slow
def test_any_metric_makes_a_table_and_predictions_agree_with_it(project):
    feature_files()
    tables = {"worst": {"metric": "worst_domain"}, "ece": {"metric": "calibration_error"}}
    methods = {"agg": {}, "better": {"method": "agg", "train": {"steps": 60}}}
    study(
        train=WEAK,
        methods=methods,
        seeds=[0, 1, 2],
        metric="macro_f1",
        tables=tables,
        figures=["confusion"],
    )
    results = run_here()
    outputs.write(results)
    rows = epidg.results().set_index(["method", "target", "seed"]).sort_index()
    assert len(rows) == 18

    said = pd.read_parquet(rows.predictions["agg", "west", 0])
    assert len(said) == 60 and said["sample"][0] == "row 1"
    f1 = 100 * f1_score(said.label, said.prediction, average="macro")
    assert make_table(results).rows[2].cells[0].by_seed[0] == pytest.approx(f1)
    assert f1 < 95
    by_class = pd.read_csv("results/mine/per_class.csv").query(
        "method == 'agg' & target == 'west' & seed == 0"
    )
    assert list(by_class.accuracy) == pytest.approx(
        100 * (said.label == said.prediction).groupby(said.label).mean()
    )
    assert pd.read_csv("results/mine/confusion.csv")["count"].sum() == 18 * 60

    worst = make_table(results, "worst").rows[-1]
    assert (worst.name, worst.cells[0].mean) == (
        "Worst",
        pytest.approx(rows.accuracy["agg"].groupby("seed").min().mean()),
    )
    errors = make_table(results, "ece").rows[-1]
    assert [errors.is_best(cell) for cell in errors.cells] == [False, True]
    text = Path("results/mine/table.md").read_text()
    assert "Macro-F1 (%)" in text and "the noise of seeds and samples" in text
    assert pd.read_csv("results/mine/table.csv").query("method == 'better'").detectable.min() > 0
    caption = Path("results/mine/table.tex").read_text().split(r"\caption")[1].splitlines()[0]
    assert "Bold is the best mean" in caption


def test_a_score_that_holds_the_accuracy_alone_stands_until_more_is_asked_for(project):
    feature_files()
    study(targets="west")
    run_here()
    [file] = stamps("accuracy-*.json")
    kept = ("format", "scorer", "target", "sha256", "accuracy", "samples")
    put(file, json.dumps({key: json.loads(file.read_text())[key] for key in kept}))
    before = stamps("*")
    outputs.write(run_here())
    assert made_since(before, "accuracy-*") == [] and epidg.results().auroc.isna().all()

    study(targets="west", metric="auroc")
    assert not Results(plan_of()).complete
    assert make_table(run_here()).rows[0].cells[0].mean > 90
    assert made_since(before) == []


@pytest.mark.slow
def test_the_table_of_methods_by_studies(project, capsys):
    feature_files()
    better = {"method": "agg", "train": {"steps": 60}}
    study("one", train=WEAK, methods={"agg": {}, "a&b": better}, seeds=list(range(6)))
    study(
        "two",
        train=WEAK,
        methods={"agg": {}, "a&b": better, "erm": {}},
        seeds=list(range(7)),
        targets="west",
    )
    for name in ("one", "two"):
        run_here(name)
    show(["one", "two"], "accuracy", "", None)
    header, _, _, ours, absent = (
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in capsys.readouterr().out.splitlines()[2:7]
    )
    assert header == ["Method", "one", "two", "Average"]
    assert ours[0] == "a&amp;b" and ours[3].startswith("**") and ours[3].endswith("** ▲")
    assert absent[1] == absent[3] == "not run"

    show(["one", "two"], "accuracy", "", Path("all.csv"))
    scores = epidg.results().query("method == 'agg' & seed < 6").groupby("study").accuracy.mean()
    found = pd.read_csv("all.csv").set_index(["target", "method"])["mean"]
    assert found["Average", "agg"] == pytest.approx(scores.mean())
    show(["one", "two"], "accuracy", "", Path("all.tex"))
    assert r"a\&b & \textbf{" in Path("all.tex").read_text()


def test_the_plotted_loss_is_not_divided_by_a_penaltys_weight(project):
    feature_files()
    study(methods={"irm": {"weight": 1e5, "anneal_steps": 1}}, targets="west")
    run_here()
    last = epidg.results(curves=True).query("step == 30").set_index("curve").value
    assert last["loss.agg"] < 1e-3 and last["training_loss"] > 0.1


@pytest.mark.parametrize("classes", [2, 4])
def test_mcc_and_kappa_are_scikit_learns(classes):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=200)
    predicted = np.where(random.random(200) < 0.6, labels, 0)
    for answers in (predicted, 0 * predicted):
        given = metrics.Predictions(np.eye(classes)[answers], answers, labels)
        found = metrics.measure(given, ["mcc", "kappa"])
        assert found["mcc"] == pytest.approx(100 * matthews_corrcoef(labels, answers))
        assert found["kappa"] == pytest.approx(100 * cohen_kappa_score(labels, answers))


def test_an_own_metric_chooses_checkpoints_and_its_edits_are_followed(project):
    code = (
        "def sure(labels, predicted, probabilities):\n    return probabilities.max(axis=1).mean()\n"
    )
    put("metrics/sure.py", "lower_is_better = True\n" + code)
    feature_files()
    train = {"steps": 30, "batch_per_domain": 8, "lr": 0.01, "validate_every": 10}
    methods = {"agg": {}, "unsure": {"method": "agg", "train": {"select_by": "Sure"}}}
    study(targets="west", metric="sure", train=train, methods=methods)
    _, unsure = score_rows(run_here())
    assert unsure["selected_step"] == 10

    put("metrics/sure.py", code)
    work = Work(plan_of())
    assert len(work.to_score) == 2 and len(work.to_train) == 1
    assert score_rows(run_here())[1]["selected_step"] == 30

    study(metric="shure")
    with pytest.raises(UserError, match=r"mine.yaml:\d+: metric: .*Did you mean 'sure'"):
        plan_of()
    put("metrics/shure.py", "def shure(labels): pass")
    with pytest.raises(UserError, match=r"metrics/shure.py should define `def shure\(labels, pred"):
        plan_of()
