"""Significance marks, further metrics, and the table of several studies."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import feature_files, made_since, plan_of, put, run_here, stamps, study
from scipy import stats
from sklearn.metrics import f1_score

import epidg
from epidg.cli.table import show
from epidg.report import outputs
from epidg.report.results import Results
from epidg.report.significance import compare, detectable, holm, p_value
from epidg.report.table import Cell
from epidg.report.tables import make_table

WEAK = {"steps": 5, "batch_per_domain": 8, "lr": 0.01}


def simulated(random, gains, seeds=5):
    """The marks of a row whose methods share each seed's luck, with the baseline first."""
    luck = random.normal(70, 3, seeds)
    cells = [
        Cell(dict(enumerate(luck + gain + random.normal(0, 1, seeds))), planned=seeds)
        for gain in gains
    ]
    compare(cells[1:], cells[0])
    return [cell.mark for cell in cells[1:]]


@pytest.mark.slow
def test_with_no_true_difference_marks_are_rare_and_a_large_one_is_found():
    random = np.random.default_rng(0)
    rows = [simulated(random, [0] * 6) for _ in range(3000)]
    assert np.mean([any(marks) for marks in rows]) <= 0.055  # of whole rows, so of cells too
    rows = [simulated(random, [0, 8, -8, 0, 0, 0]) for _ in range(50)]
    assert np.mean([marks[:2] == ["▲", "▼"] for marks in rows]) >= 0.95


def test_the_test_and_holms_correction_by_hand():
    assert p_value([1, 2, 4]) == pytest.approx(stats.ttest_1samp([1, 2, 4], 0).pvalue)
    assert (p_value([2.5, 2.5]), p_value([0, 0, 0]), p_value([9])) == (0.5, 1, 1)
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


@pytest.mark.parametrize(("seeds", "comparisons"), [(2, 20), (3, 1), (10, 5)])
def test_the_smallest_detectable_difference_is_found_four_times_in_five(seeds, comparisons):
    draws = np.random.default_rng(0).normal(detectable(2, seeds, comparisons), 2, (4000, seeds))
    found = stats.ttest_1samp(draws, 0, axis=1).pvalue < 0.05 / comparisons
    assert found.mean() == pytest.approx(0.8, abs=0.025)


def test_each_comparison_has_its_own_detectable_difference():
    baseline = Cell({0: 70.0, 1: 71.0, 2: 72.0})
    steady, noisy, equal, wild = cells = [
        Cell({0: 71.0, 1: 72.1, 2: 72.9}),
        Cell({0: 71.0, 1: 75.0, 2: 70.0}),
        Cell({0: 71.0, 1: 72.0, 2: 73.0}),
        Cell({0: 71.0, 1: 85.0}),
    ]
    compare(cells, baseline)
    assert steady.detectable == pytest.approx(detectable(0.1, 3, 4))
    assert noisy.detectable == pytest.approx(30 * steady.detectable)
    assert equal.detectable is wild.detectable is None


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
    assert "Macro-F1 (%)" in text and "by a t-test paired by seed" in text
    assert pd.read_csv("results/mine/table.csv").query("method == 'better'").detectable.min() > 0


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
