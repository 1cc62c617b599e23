"""A study that starts from another."""

import pytest
from helpers import feature_files, plan_of, put, study

from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import read_config

METHODS = {"agg": {}, "epi_fcr": {"lambda_f": 3, "train": {"momentum": 0.5}}}


@pytest.fixture(autouse=True)
def base(project):
    feature_files()
    study("base", methods=METHODS, seeds=[0, 1], tables={"both": ["agg", "epi_fcr"]})


def extending(text):
    put("config/studies/mine.yaml", f"extends: base\n{text}")
    return plan_of()


@pytest.mark.parametrize(
    ("text", "written_out"),
    [
        ("", {}),
        ("seeds: [7]", {"seeds": [7]}),
        (
            "Train: {LR: 0.5}",
            {"train": {"steps": 30, "batch_per_domain": 8, "lr": 0.5, "validate_every": 10}},
        ),
        ("methods: {dann: , epi_fcr: }", {"methods": METHODS | {"dann": {}}}),
        (
            "methods: [epi_fcr, erm]\ntables: ~",
            {"methods": {"epi_fcr": METHODS["epi_fcr"], "erm": {}}},
        ),
        ("methods: [agg]\ntables: {both: ~}", {"methods": ["agg"]}),
        (
            "methods: {epi_fcr: {lambda_c: 1, train: {momentum: ~}}}",
            {"methods": {"agg": {}, "epi_fcr": {"lambda_f": 3, "lambda_c": 1}}},
        ),
        ("network: {hidden: [3]}", {"network": {"name": "mlp", "hidden": [3], "image_size": 8}}),
    ],
)
def test_it_plans_the_runs_of_the_study_written_out(text, written_out):
    study("whole", **{"methods": METHODS, "seeds": [0, 1]} | written_out)
    assert extending(text).runs.keys() == plan_of("whole").runs.keys()


def test_a_frozen_plan_keeps_every_base_as_it_was():
    extending("seeds: [3]")
    put("config/studies/third.yaml", "extends: mine\ntargets: west")
    plan = plan_of("third")
    frozen = plan.snapshot()
    study("base", methods=["dann"])
    assert Plan.from_snapshot(frozen, read_config()).runs.keys() == plan.runs.keys()
    assert [run.seed for run in plan.runs.values()] == [3, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: bsae", "mine.yaml:1: extends: there is no study 'bsae'. Did you mean 'base'"),
        ("extends: mine", "mine.yaml:1: extends: these studies form a circle: mine → mine"),
        ("extends: [base]", "mine.yaml:1: extends: give the name of one study"),
        ("extends: base\n\ntrain: {lr: fast}", "mine.yaml:3: train.lr: should be a number"),
        ("extends: base\nmethods: [agg]", r"base.yaml:\d+: tables.both \(inherited by mine.yaml\)"),
    ],
)
def test_an_error_names_the_file_that_holds_the_key(text, message):
    put("config/studies/mine.yaml", text)
    with pytest.raises(UserError, match=message):
        plan_of()


def test_a_tilde_removes_a_method_and_the_title_is_not_inherited(project):
    feature_files()
    study(title="The base", methods={"agg": {}, "coral": {"gamma": 3}, "mixup": {}})
    put("config/studies/second.yaml", "extends: mine\nmethods:\n  mixup: ~\n  coral:\n  erm:\n")
    second = plan_of("second").study
    assert list(second.by_label) == ["agg", "coral", "erm"] and second.title == "second"
    assert second.by_label["coral"].settings.gamma == 3
