"""The one comparison: how often it errs, what it covers, and that everything agrees with it."""

import json
import re
from pathlib import Path

import false_claims
import numpy as np
import pandas as pd
import pytest
import torch
from false_claims import Domains, Targets
from helpers import (
    DOMAINS,
    feature_files,
    made_up_run,
    patient_study,
    patients,
    plan_of,
    put,
    run_here,
    score_rows,
    stamps,
    steady_score,
    study,
)
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from epidg import metrics
from epidg.metrics.decision import Decision
from epidg.records.records import TRAINING, Records
from epidg.report import outputs, sentences, statistics
from epidg.report.answer import Answer
from epidg.report.results import Results
from epidg.report.statistics import Comparison, Noise
from epidg.report.tables.results_table import make_table


@pytest.mark.slow
@pytest.mark.parametrize(
    "null",
    [
        Targets(seeds=3, samples=30, domains=3, steady=0.1),
        Targets(seeds=10, samples=100, domains=3, steady=0.5),
        Targets(seeds=10, samples=200, domains=3, steady=0.1, group=10),
        Domains(seeds=3, domains=3),
        Domains(seeds=10, domains=30),
    ],
    ids=str,
)
def test_equal_methods_are_rarely_called_different_though_seeds_alone_often_say_so(null):
    ours, by_seeds_alone = false_claims.rates(null, 500)
    assert ours <= 6.5 < 25 < by_seeds_alone


def test_seeds_that_vary_are_covered_too_and_a_real_difference_is_found():
    assert false_claims.rates(Targets(3, 100, 3, steady=0.1, luck=0.1, methods=6), 300)[0] <= 6.5
    assert false_claims.rates(Targets(3, 300, 3), 100, gain=5)[0] >= 85
    assert false_claims.rates(Domains(3, 10), 100, gain=5)[0] >= 95


def test_choosing_is_not_optimistic_and_the_range_holds_the_next_domain():
    holds, of_choosing, of_the_best = false_claims.choosing(Domains(3, 4, methods=12), 1000)
    assert 93.5 <= holds <= 98 and abs(of_choosing) < 0.1 < 1 < of_the_best


@given(
    st.floats(-30, 30, allow_subnormal=False),
    st.floats(0.01, 5),
    st.floats(0.01, 5),
    st.integers(1, 20),
)
def test_an_interval_and_its_mark_agree(difference, of_seeds, of_samples, family):
    test = Comparison(difference, 3, (Noise(of_seeds, 2), Noise(of_samples, 30)), family)
    low, high = test.interval
    assert test.sign == (1 if low > 0 else -1 if high < 0 else 0)


@pytest.mark.parametrize(("seeds", "family"), [(3, 1), (3, 5), (10, 5)])
def test_the_smallest_detectable_difference_is_found_about_four_times_in_five(seeds, family):
    size = Comparison(0, seeds, (Noise(2 / seeds**0.5, seeds - 1),), family).detectable
    draws = np.random.default_rng(0).normal(size, 2, (500, seeds, 1)) + np.zeros(statistics.WIDTH)
    found = [statistics.on_these_domains(one, 0 * one, 10**6, family).sign for one in draws]
    assert np.mean(found) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("classes", [2, 4])
def test_each_metric_without_a_block_is_scikit_learns_on_the_other_samples(classes):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=400)
    logits = (random.normal(size=(400, classes)) + np.eye(classes)[labels]).round()  # with ties
    blocks = metrics.blocks_of(map(str, range(400)))
    answers = Decision().predictions(torch.tensor(logits), labels, 0, blocks)
    ours = metrics.measure(answers, ["accuracy", *metrics.FURTHER])
    for place, kept in ((0, blocks >= 0), (1 + 7, blocks != 7)):
        y, said, p = labels[kept], answers.predicted[kept], answers.probabilities[kept]
        positives = [0] if classes == 2 else range(classes)
        expected = {
            "accuracy": reference.accuracy_score(y, said),
            "balanced_accuracy": reference.balanced_accuracy_score(y, said),
            "macro_f1": reference.f1_score(y, said, average="macro"),
            "auroc": np.mean([reference.roc_auc_score(y == c, p[:, c]) for c in range(classes)]),
            "average_precision": np.mean(
                [reference.average_precision_score(y == c, p[:, c]) for c in positives]
            ),
            "sensitivity": reference.recall_score(y, said, labels=positives, average="macro"),
        }
        assert {name: ours[name][place] / 100 for name in expected} == pytest.approx(expected)


def margin_against_the_majority(frame, **columns):
    put("data/patients.csv", frame.to_csv(index=False))
    columns |= {"label": "outcome", "domain": "hospital", "features": ["age"]}
    dataset = {"path": "data/patients.csv", "columns": columns}
    study(dataset=dataset, methods=["logistic", "majority"], seeds=[0, 1, 2], targets="site0")
    return make_table(run_here()).average.cells[1].comparison.margin


@pytest.mark.slow
def test_ten_rows_of_each_patient_are_no_more_evidence_than_one(project):
    frame = patients((200, 200, 200), effect=4).rename(columns={"id": "person"})
    repeated = frame.loc[frame.index.repeat(10)]
    repeated = repeated.assign(age=repeated.age + np.linspace(0, 0.01, len(repeated)))
    one, ten = (margin_against_the_majority(rows, group="person") for rows in (frame, repeated))
    assert ten == pytest.approx(one, rel=0.25)
    assert margin_against_the_majority(repeated.drop(columns="person")) < 0.7 * ten


@pytest.mark.slow
def test_marks_verdicts_and_comparisons_are_one_test_and_older_scores_get_a_wider_one(project):
    claims = [{"text": "It learns", "beats": {"logistic": "majority"}}]
    methods = ["majority", "logistic", "erm"]
    frame = patients((600, 500, 400), effect=6)
    patient_study(frame, methods=methods, seeds=[0, 1, 2], baseline="majority", claims=claims)
    outputs.write(run_here())

    def read(name, query):
        return pd.read_csv(f"results/mine/{name}.csv").query(query).iloc[0]

    here = read("comparisons", "method == 'logistic' & scope == 'these_domains'")
    new = read("comparisons", "method == 'logistic' & scope == 'new_domain'")
    cell, claim = (
        read("table", "method == 'logistic' & target == 'Average'"),
        read("claims", "n > 0"),
    )
    assert (here.low, here.high) == (cell.low, cell.high) == (claim.low, claim.high)
    assert here.p == cell.p < 0.05 and claim.verdict == "supported"
    assert new.low <= here.low and new.high >= here.high
    assert cell.title == "Logistic regression"

    for file in stamps("accuracy-*.json"):
        score = json.loads(file.read_text())
        del score["without_each_block"]
        put(file, json.dumps(score))
    outputs.write(Results(plan_of()))
    older = read("comparisons", "method == 'logistic' & scope == 'these_domains'")
    assert older.difference == here.difference and 0 < older.low < here.low
    assert "--forcerun evaluate" in Path("results/mine/table.md").read_text()


def answer_for(scores, **changes):
    """The answer for made-up scores, by method and domain. Each seed adds a little to AGG's."""
    feature_files()
    study(methods=list(scores), seeds=[0, 1, 2], **changes)
    plan = plan_of()
    for e in plan.evaluations:
        luck = 0.2 * (e.run.seed - 1) * (e.spec.label == "agg")
        Records(plan).write(e.run, TRAINING, made_up_run())
        score = steady_score(scores[e.spec.label][DOMAINS.index(e.target)] + luck)
        Records(plan).write(e.run, e.name, score)
    return Answer(results := Results(plan), make_table(results))


def words_of(answer):
    """The reasons by their headings, and the summary under an empty one."""
    return {"": " ".join(sentences.summary(answer))} | sentences.reasons(answer)


def test_the_answer_quotes_the_score_of_choosing_and_keeps_its_two_questions_apart(project):
    answer = answer_for({"agg": [70, 70, 70], "coral": [85, 68, 69]})
    # Without north, AGG is the better. Without either of the others, CORAL is.
    assert answer.choosing.mean() == pytest.approx((70 + 68 + 69) / 3)
    said = words_of(answer)
    assert "CORAL did best, with 74.0% accuracy" in said[""] and "clearly beats AGG" in said[""]
    assert "A fairer figure to quote is 69.0%" in said[""]
    assert "from the baseline, AGG, by +4.0" in said["On these domains"]
    assert "cannot say whether CORAL beats AGG there" in said["At a new domain"]


def test_a_baseline_that_wins_by_little_is_tied_and_few_domains_give_no_range(project):
    scores = {"agg": [90, 50, 70], "coral": [90, 50, 69.7], "mixup": [60, 30, 40]}
    said = words_of(answer_for(scores))
    assert "CORAL (0.1 behind) may be just as good as AGG." in said["On these domains"]
    assert "The scores vary too much to say" in said[""] and "quote" not in said[""]
    said = words_of(answer_for(scores, targets="west"))
    assert "fewer than 3 domains were tested" in said[""] and "At a new domain" not in said
    assert "With one test domain we cannot say" in said["Picking the best"]


@pytest.mark.parametrize(
    ("scores", "best", "tie"),
    [
        ({"agg": [69.96] * 3, "coral": [70.02] * 3}, "CORAL", "AGG (0.1 behind)"),
        (
            {"agg": [70.0] * 3, "coral": [70.0] * 3},
            "No method beat the baseline, AGG",
            "CORAL (level)",
        ),
        ({"agg": [70.02] * 3, "majority": [69.96] * 3}, "No method beats", "AGG (0.1 ahead)"),
    ],
)
def test_the_answer_gives_a_ties_true_direction(project, scores, best, tie):
    said = words_of(answer_for(scores))
    assert said[""].startswith(best) and f"{tie} may be just as good" in said["On these domains"]


def test_a_method_that_is_level_with_another_has_no_lead(project):
    scores = {"coral": [70.02] * 3, "agg": [70] * 3}
    assert sentences.summary(answer_for(scores))[0].endswith(", but AGG is level with it.")
    study(methods=[*scores, "mixup"], seeds=[0, 1, 2])
    so_far = sentences.summary(Answer(results := Results(plan_of()), make_table(results)))[1]
    assert so_far.startswith("So far, CORAL and AGG are level, with 70.0% accuracy")


def test_the_majority_class_is_on_the_plots_scale_if_it_is_near(project):
    answer = answer_for({"agg": [54] * 3, "coral": [80] * 3, "majority": [50] * 3})
    least, most = answer.scale_of_differences()
    assert least < -4 and most > 26


@pytest.mark.slow
def test_the_range_for_a_new_domain_covers_the_sampling_noise_of_one_domain(project):
    """Three copies of one hospital score alike, but a new one of that size would not."""
    one = patients([200])
    copies = [one.assign(hospital=name, age=one.age + n / 100) for n, name in enumerate(DOMAINS)]
    patient_study(pd.concat(copies).drop(columns="id"), methods=["logistic"], metric="auroc")
    results = run_here()
    said = words_of(Answer(results, make_table(results)))["At a new domain"]
    low, high = map(float, re.search(r"between ([\d.]+)% and ([\d.]+)%", said).groups())
    rows = score_rows(results)
    assert np.ptp([row["auroc"] for row in rows]) < 1
    scored, random = pd.read_parquet(rows[0]["predictions"]), np.random.default_rng(0)
    draws = (scored.sample(frac=1, replace=True, random_state=random) for _ in range(200))
    resampled = [100 * reference.roc_auc_score(draw.label == "1", draw["p(1)"]) for draw in draws]
    width = np.ptp(np.percentile(resampled, [2.5, 97.5]))
    assert width < high - low < 2 * width


def test_an_unfinished_study_gives_no_figure_to_quote_and_no_range(project):
    answer_for({"agg": [70, 71, 72], "coral": [73, 74, 75]})
    study(methods=["agg", "coral", "mixup"], seeds=[0, 1, 2])
    said = words_of(Answer(results := Results(plan_of()), make_table(results)))
    assert said[""] == (
        "This study is not finished, with 18 of 27 runs done. So far, CORAL is ahead, with 74.0% "
        "accuracy on domains that it never saw in training. There is no score yet for the method "
        "Mixup."
    )
    assert list(said) == ["", "On these domains"]


def test_a_part_of_a_study_shows_what_exists_and_names_what_is_missing(project):
    answer_for({"agg": [70, 71, 72]}, targets="west")
    study(methods=["agg", "coral"], seeds=[0, 1, 2, 3])
    table = make_table(results := Results(plan_of()))
    *_, so_far, missing = sentences.summary(Answer(results, table))
    assert so_far == "So far, AGG has 72.0% accuracy on west."
    assert missing == (
        "There is no score yet for the method CORAL, or for the targets north and south, or for "
        "the seed 3."
    )
    assert table.notes[-1].endswith(missing)


@pytest.mark.parametrize(
    ("difference", "sign", "text"), [(-1.97, -1, "-2.0 [-3.9, -0.0]"), (-1.95, 0, "[-3.9, +0.0]")]
)
def test_an_interval_that_ends_next_to_zero_shows_on_which_side(difference, sign, text):
    test = Comparison(difference, 3, (Noise(1, 10_000),))
    assert test.sign == sign and str(test).endswith(text)
