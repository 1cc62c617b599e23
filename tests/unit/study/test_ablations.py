"""A search of one method's own setting, and ablations at the settings that it chose."""

import pytest
from helpers import feature_files, plan_of, run_here, study

import epidg
from epidg.errors import UserError
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.report.searches import without_trials
from epidg.training.selection import score_of

SEARCHED = {"lambda_c": 0.3, "search": {"lambda_f": [1, 3]}, "train": {"weight_decay": 0.02}}


def test_only_the_method_with_the_setting_is_searched(project):
    feature_files()
    study(methods={"agg": {}, "epi_r": {"search": {"lambda_r": [1, 2, 3]}}}, targets=["west"])
    results = run_here()
    assert sorted(run.partition("/")[0] for run in results.runs) == ["agg", *["epi_r"] * 3]
    assert "no trials for AGG" in without_trials(results)

    trials = epidg.results(trials=True)
    assert list(trials.lambda_r) == [1, 2, 3] and list(trials.trial) == [0, 1, 2]
    assert set(trials.method) == {"epi_r"} and set(trials.target) == {"west"}
    assert list(trials.source_score) == [score_of(results.runs[r]["selected"]) for r in trials.run]
    assert list(trials.run[trials.chosen]) == list(epidg.results().query("method == 'epi_r'").run)
    assert list(epidg.results(trials=True, settings=True)["settings.lambda_r"]) == [1, 2, 3]


@pytest.mark.parametrize(
    ("label", "entry", "expected"),
    [
        ("no_r", {"lambda_r": 0}, [("epi_fcr", 1, 0.3, 0), ("epi_fcr", 3, 0.3, 0)]),
        ("no_f", {"lambda_f": 0}, [("epi_fcr", 0, 0.3, 0.1)] * 2),
        ("epi_f", {"train": {"lr": 0.5}}, [("epi_f", 1, 0, 0), ("epi_f", 3, 0, 0)]),
    ],
)
def test_an_ablation_starts_from_the_other_columns_settings(project, label, entry, expected):
    feature_files()
    study(methods={"epi_fcr": SEARCHED, label: {"settings_from": "epi_fcr"} | entry})
    planned = plan_of().study
    trials = planned.trials(planned.by_label[label], 0)
    names = ["lambda_f", "lambda_c", "lambda_r"]
    assert [(trial.method, *map(trial.value, names)) for trial in trials] == expected
    assert {trial.train.weight_decay for trial in trials} == {0.02}


@pytest.mark.parametrize("select", ["validation", "leave_one_source_out"])
def test_an_ablation_is_trained_once_at_the_chosen_trial(project, select):
    feature_files()
    ablation = {"settings_from": "agg", "train": {"weight_decay": 0.1}}
    search = {"space": {"train.lr": [1e-9, 0.05, 1e-8]}, "select": select}
    study(methods={"agg": {}, "decayed": ablation}, search=search, targets=["west"])
    assert len(Work(plan_of()).waiting) == 1
    results = run_here()
    decayed = [run["train"] for run in results.runs.values() if run["train"]["weight_decay"] == 0.1]
    assert [train["lr"] for train in decayed] == [0.05]
    assert len(list(project.glob("results/mine/records/*/north+south/*"))) == 4
    assert results.complete and not Records(plan_of()).unfinished()
    assert not Work(plan_of()).to_score
    rows = epidg.results(settings=True).set_index("method")
    assert rows["train.lr"].to_dict() == {"agg": 0.05, "decayed": 0.05}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"settings_from": "epi_fc"}, "has no 'epi_fc'"),
        ({"settings_from": "agg"}, "agg has no search"),
        ({"settings_from": "less"}, "less has no search"),
        ({"settings_from": "epi_fcr", "search": {"lambda_r": [1, 2]}}, "no `search` of its own"),
    ],
)
def test_a_wrong_settings_from_is_refused(project, entry, message):
    feature_files()
    study(methods={"agg": {}, "epi_fcr": SEARCHED, "less": entry})
    with pytest.raises(UserError, match=rf"mine.yaml:\d+.*settings_from.*{message}"):
        plan_of()
