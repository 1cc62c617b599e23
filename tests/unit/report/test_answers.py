"""What a practitioner asks: is it better than something simple, and where does it fail?"""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import patient_study, patients, plan_of, put, run_here, score_rows
from sklearn import metrics as reference
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from epidg.cli.check import examine
from epidg.cli.table import show
from epidg.data.batches import Balanced
from epidg.methods import METHODS, Batch
from epidg.networks import NETWORKS
from epidg.networks.factory import Factory
from epidg.report import sentences
from epidg.report.answer import Answer
from epidg.report.tables import formats
from epidg.report.tables.results_table import beside_majority, make_table


@pytest.mark.parametrize("classes", [2, 4])
def test_the_baselines_give_scikit_learns_probabilities(classes):
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 5)).round(1).astype("f4")
    y = (x[:, :classes] + random.normal(size=(300, classes))).argmax(1)
    trees = {"max_iter": 20, "max_depth": 5, "min_samples_leaf": 10, "early_stopping": False}
    for name, settings, theirs in (
        ("logistic", {"c": [0.1]}, LogisticRegression(C=0.1)),
        ("boosting", {"rounds": [50, 20]}, HistGradientBoostingClassifier(**trees)),
    ):
        kind, factory = METHODS[name], Factory(NETWORKS["mlp"](name="mlp"), (5,), [classes], 1)
        method = kind(kind.Settings(**settings), factory)
        list(method.fit(lambda limit: [Batch(torch.tensor(x), torch.tensor(y))]))
        ours = method.network(torch.tensor(x + 0.05)).softmax(1).detach()
        np.testing.assert_allclose(ours, theirs.fit(x, y).predict_proba(x + 0.05), atol=1e-4)


def test_balanced_batches_have_each_class_as_often():
    labels = np.array([2] * 97 + [0, 0, 5])
    drawn = [Balanced(labels).draw(9, step, 0, "main") for step in range(30)]
    assert all(Counter(labels[rows]) == {0: 3, 2: 3, 5: 3} for rows in drawn)
    assert len(set(np.concatenate(drawn))) > 50


@pytest.mark.slow
def test_a_table_warns_of_columns_that_do_not_beat_the_majority_class(project):
    frame = patients()
    weak = {"method": "erm", "title": "Barely trained", "train": {"lr": 1e-9}}
    patient_study(frame, methods={"majority": {}, "logistic": {}, "weak": weak}, seeds=[0, 1])
    results = run_here()
    table, share = make_table(results), 100 - 100 * frame.groupby("hospital").outcome.mean().mean()
    assert table.average.cells[0].mean == pytest.approx(share)
    [warning] = table.warnings
    assert warning.startswith("Barely trained does not beat") and f"{share:.1f}%" in warning
    assert warning in formats.markdown(table) and table.caption.count(". ") == 0
    answer = Answer(results, table)
    assert sentences.summary(answer)[0].startswith("Logistic regression did best")
    said = sentences.reasons(answer)
    assert min(table.rows[:3], key=lambda row: row.cells[1].mean).name in said["On these domains"]
    assert said["Simple models"] == (
        f"Always giving the commonest answer has {share:.1f}% accuracy, against "
        f"{table.average.cells[1].mean:.1f}% for Logistic regression."
    )


def test_the_metrics_of_a_rare_outcome_and_what_balancing_does_to_them(project):
    balanced = {"method": "logistic", "train": {"balance": "classes"}}
    patient_study(patients(), methods={"logistic": {}, "even": balanced}, targets="site0")
    plain, even = score_rows(run_here())
    said = pd.read_parquet(plain["predictions"])
    truth, guess = said.label == "1", said.prediction == "1"
    expected = {
        "average_precision": reference.average_precision_score(truth, said["p(1)"]),
        "sensitivity": reference.recall_score(truth, guess),
        "specificity": reference.recall_score(~truth, ~guess),
    }
    assert {name: plain[name] / 100 for name in expected} == pytest.approx(expected)
    assert even["sensitivity"] > plain["sensitivity"] and even["specificity"] < plain["specificity"]


def test_an_undefined_metric_says_why_and_the_average_what_it_covers(project, capsys):
    frame = patients()
    frame.loc[frame.hospital == "site2", "outcome"] = 0
    train = {"steps": 30, "select_by": "auroc"}
    patient_study(frame, methods=["logistic"], metric="auroc", train=train)
    examine("mine")
    assert "site2 has one class, so its AUROC is undefined" in capsys.readouterr().out
    table = make_table(run_here())
    first, second, third, mean = (row.cells[0] for row in table.rows)
    assert str(third) == "undefined" and mean.mean == pytest.approx((first.mean + second.mean) / 2)
    assert table.average.label == "Average (2 of 3 targets)"
    assert "undefined on a target with one class, and in no average: site2" in table.key


@pytest.mark.slow
def test_sixty_unequal_domains_take_five_runs(project):
    sizes = np.geomspace(6, 3000, 60).round().astype(int)
    patient_study(
        patients(sizes), protocol="k_fold", folds=5, methods=["logistic"], metric="accuracy"
    )
    splits = plan_of().splits
    assert sorted(sum(splits.values(), [])) == sorted(f"site{number}" for number in range(60))
    assert all(
        len({*sources, *targets}) == 60 == len(sources) + 12 for sources, targets in splits.items()
    )
    results = run_here()
    assert len(results.runs) == 5
    said = pd.concat(pd.read_parquet(row["predictions"]) for row in score_rows(results))
    for metric, pooled in (
        ("accuracy", reference.accuracy_score),
        ("balanced_accuracy", reference.balanced_accuracy_score),
    ):
        rows = {row.name: row for row in make_table(results, metric=metric).rows}
        assert rows["Pooled"].cells[0].mean == pytest.approx(
            100 * pooled(said.label, said.prediction)
        )
        assert rows["Worst"].cells[0].mean == min(row[metric] for row in score_rows(results))
    assert [rows[name].size for name in ("site0", "site59")] == ["6†", "3,000"]
    assert rows["Pooled"].samples == sizes.sum()


@pytest.mark.slow
def test_a_table_for_a_paper_has_methods_in_rows(project, capsys):
    patient_study(patients(), methods=["majority", "logistic"])
    run_here()
    show(["mine"], "", "", None, targets=True, bare=True)
    lines = [line for line in capsys.readouterr().out.splitlines() if not line.startswith("%")]
    assert (lines[0], lines[-1]) == (r"\begin{tabular}{lcccc}", r"\end{tabular}")
    assert lines[2].split() == [
        r"Method",
        r"&",
        r"site0",
        r"&",
        r"site1",
        r"&",
        r"site2",
        r"&",
        r"Average",
        r"\\",
    ]
    assert lines[5].startswith("  Logistic regression & ")


@pytest.mark.slow
def test_the_majority_class_is_counted_for_each_seed_whose_data_is_drawn_anew(stock_project):
    put(
        "config/studies/mine.yaml",
        "{extends: colored_digits, methods: [majority], claims: [], split: auto}",
    )
    results = run_here()
    answers = {pd.read_parquet(row["predictions"]).prediction[0] for row in score_rows(results)}
    assert len(answers) == 2
    _, expected, trained = beside_majority(results, "accuracy")
    assert expected == pytest.approx(trained["majority"])
