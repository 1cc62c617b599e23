"""Hyperparameter searches: the budget, the choice, and what the choice must not see."""

from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from helpers import CPU, blobs, feature_files, plan_of, run_here, score_rows, study

from epidg.errors import UserError
from epidg.project import read_config
from epidg.records import default_studies
from epidg.records.records import StoredRun
from epidg.report import outputs
from epidg.report.results import Results
from epidg.report.tables.results_table import make_table
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.stages.scoring import Evaluator

TRAIN = {"steps": 8, "batch_per_domain": 8, "lr": 0.01}
RATES = {"train.lr": {"log_uniform": [1e-3, 0.1]}}


def searched(search, name="mine", **changes):
    study(name, **{"train": TRAIN, "search": search, "targets": "west"} | changes)
    return plan_of(name)


def test_methods_share_their_draws_seeds_do_not_and_a_larger_budget_keeps_them(project):
    feature_files()
    methods = {"agg": {}, "epi_r": {"search": {"warmup": {"uniform": [0, 8], "integer": True}}}}
    small = searched({"trials": 3, "space": RATES}, methods=methods, seeds=[0, 1])
    large = searched({"trials": 5, "space": RATES}, methods=methods, seeds=[0, 1])
    assert (len(small.runs), len(large.runs)) == (12, 20) and small.runs.keys() < large.runs.keys()

    def rates(label, seed):
        return [trial.train.lr for trial in large.study.trials(large.study.by_label[label], seed)]

    assert rates("agg", 0) == rates("epi_r", 0) != rates("agg", 1)
    assert rates("agg", 0)[0] == 0.01 and all(1e-3 <= rate <= 0.1 for rate in rates("agg", 1))


def test_a_grid_and_draws_from_one_repeat_no_point(project):
    feature_files()
    space = {"train": {"lr": [0.1, 0.2, 0.3]}, "network.hidden": [[4], [4, 4]]}
    points = {
        (r.spec.train.lr, *r.spec.network.hidden) for r in searched({"space": space}).runs.values()
    }
    assert points == {(lr, *hidden) for lr in (0.1, 0.2, 0.3) for hidden in ([4], [4, 4])}
    assert len(searched({"space": space, "trials": 7}).runs) == 7


@pytest.mark.parametrize("written", [0.01, 0.03])
def test_as_many_trials_as_the_grid_has_points_try_each_once(project, written):
    feature_files()
    rates, earlier = ["1e-2", 0.1, 0.2, 0.3], set()
    for trials in range(1, 7):
        search = {"space": {"train.lr": rates}, "trials": trials}
        plan = searched(search, train=TRAIN | {"lr": written}, seeds=list(range(8)))
        for seed in range(8):
            tried = [trial.train.lr for trial in plan.study.trials(plan.study.specs[0], seed)]
            assert len(tried) == len(set(tried)) == min(trials, len({written, 0.01, 0.1, 0.2, 0.3}))
            assert trials < 4 or set(tried) >= set(map(float, rates))
        assert {run.id for run in earlier if run.spec.train.lr != 0.03} <= plan.runs.keys()
        earlier = plan.runs.values()


@pytest.mark.parametrize("select", ["validation", "leave_one_source_out"])
@pytest.mark.slow
def test_changing_the_targets_labels_changes_no_choice_but_the_oracles(project, select):
    feature_files(domains=["north", "south", "east", "west"])
    search = {"trials": 4, "space": RATES, "select": select, "oracle": "agg"}
    found = []
    for name in ("right", "wrong"):
        # Every domain is left out in turn, so runs that did see `west` lie beside these.
        searched(search, name, seeds=[0, 1], targets=["west", "north"])
        rows = pd.DataFrame(score_rows(run_here(name))).query("target == 'west'")
        found.append(rows.set_index(["method", "seed"]))
        features, labels = blobs(3)
        np.savez("data/mine/west.npz", features=features, labels=(labels + 1) % 3)
    right, wrong = found
    assert list(right.run["agg"]) == list(wrong.run["agg"])
    assert right.accuracy["agg"].min() > wrong.accuracy["agg"].max()
    assert list(right.run["agg/oracle"]) != list(wrong.run["agg/oracle"])


@pytest.mark.slow
def test_the_choice_is_the_best_on_validation_and_the_report_shows_it(project):
    feature_files()
    searched({"space": {"train.lr": [1e-6, 1e20, 0.05]}, "oracle": "agg"})
    plan = plan_of()
    slow, wild, good = plan.runs.values()
    with pytest.raises(UserError, match="NaN"):
        run_here()
    for run in (slow, good):
        trainer.train_and_record(plan, Runtime(), run)
    assert str(make_table(Results(plan)).rows[0].cells[0]) == "not run"  # a trial is outstanding

    StoredRun(plan.name, wild.id).fail("run", "NaN")
    for run in (slow, good):
        Evaluator(plan, CPU).evaluate(*plan.evaluations_of[run.id])
    results = Results(plan)
    outputs.write(results)
    assert [row["run"] for row in score_rows(results)] == [good.id] * 2
    table = Path("results/mine/table.md").read_text()
    assert "AGG (oracle)" in table and "**" not in table
    assert "best of 3 trials (a grid)" in table and "1 trial failed" in table
    assert "train.lr 0.05" in Path("results/mine/search.md").read_text()
    assert list(pd.read_csv("results/mine/trials.csv").chosen) == [False, False, True]
    assert Path("results/mine/figures/search.png").exists()


def test_leaving_a_source_out_ranks_by_the_mean_over_the_sources(project):
    feature_files()
    searched({"space": {"train.lr": [1e-3, 0.05]}, "select": "leave_one_source_out"})
    results = run_here()
    assert {run.sources for run in results.plan.runs.values()} == {
        ("north", "south"),
        ("north",),
        ("south",),
    }
    [choice] = results.choices.values()
    held_out = [(e.trial, e.target, score["accuracy"]) for e, score in results.planned("held_out")]
    assert [line[:2] for line in held_out] == [
        (0, "north"),
        (0, "south"),
        (1, "north"),
        (1, "south"),
    ]
    assert choice.scores == {n: fmean(s for trial, _, s in held_out if trial == n) for n in (0, 1)}
    assert choice.ranking == [1, 0]


@pytest.mark.parametrize(
    ("search", "methods", "message"),
    [
        ({"space": RATES}, ["agg"], "a range has no grid"),
        ({"trials": 2}, ["agg"], "nothing to search"),
        (
            {"space": {"train.lr": [1, 2]}},
            {"agg": {}, "epi_r": {"search": {"lambda_r": [1, 2]}}},
            r"agg 2, epi_r 4.*trials: 4",
        ),
        ({"space": {"lr": [1, 2]}}, ["agg"], "write `train.lr`"),
        ({"space": {"train.rl": [1]}}, ["agg"], "(?s)train.rl 1 is not valid.*unknown key"),
        ({"space": {"train.steps": {"uniform": [3, 9]}}, "trials": 2}, ["agg"], "integer: true"),
        ({"space": {"train.lr": {"log_uniform": [0, 1]}}}, ["agg"], "greater than 0"),
        ({"space": RATES, "trials": 10**9}, ["agg"], "over the limit"),
        ({"space": RATES, "trials": 2, "select": "leave_one_source_out"}, ["epi_fcr"], "too few"),
        ({"space": RATES, "trials": 2, "select": "target"}, ["agg"], "should be 'validation'"),
    ],
)
def test_planning_refuses(project, search, methods, message):
    feature_files()
    with pytest.raises(UserError, match=message) as raised:
        searched(search, methods=methods)
    assert str(raised.value).startswith("config/studies/mine.yaml:")


def test_domainbeds_protocol_is_planned_only_when_it_is_named(stock_project):
    config = read_config()
    assert default_studies.status_of("domainbed_pacs", config, True).plan is None
    plan = default_studies.status_of("domainbed_pacs", config, True, named=True).plan
    assert len(plan.runs) == 10 * 4 * 3 * 20
    assert {run.spec.train.batch_per_domain for run in plan.runs.values()} <= set(range(8, 46))


def test_a_simple_baseline_gets_the_trials_of_the_settings_that_affect_it(project):
    feature_files()
    space = {"network.scaling": ["standard", "none"], "train.lr": [0.01, 0.1]}
    methods = {"majority": {}, "logistic": {}, "agg": {}}
    plan = searched({"space": space}, methods=methods)
    tried = Counter(run.spec.method for run in plan.runs.values())
    assert tried == {"majority": 1, "logistic": 2, "agg": 4}
    table = make_table(run_here())
    assert "no trials for majority class" in table.caption.lower()
    assert "Logistic regression (2)" in table.details
    assert "Logistic regression is run with a search for network.scaling." in table.notes


def test_a_note_says_what_differs_and_only_what_applies(project):
    feature_files()
    raw = {"method": "logistic", "network": {"scaling": "none", "hidden": [3]}, "train": {"lr": 1}}
    study(methods={"logistic": {}, "raw": raw}, targets="west")
    table = make_table(run_here())
    assert table.notes[0] == "raw is the method logistic with scaling none."
    assert "mlp" not in table.details and "steps" not in table.details


def test_all_splits_of_a_seed_share_their_draws(project):
    feature_files()
    plan = searched({"trials": 3, "space": RATES}, targets=["north", "west"])
    assert Counter(Counter(run.spec.train.lr for run in plan.runs.values()).values()) == {2: 3}
