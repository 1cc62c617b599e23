import json
import shutil
from pathlib import Path

import pytest
from helpers import (
    feature_files,
    plan_of,
    put,
    run_here,
    study,
)

from epidg.core.files import fingerprint
from epidg.errors import Unavailable, UserError
from epidg.plan import digests
from epidg.plan.plan import Plan
from epidg.project import Config, study_files
from epidg.records import default_studies
from epidg.records.pending import Work
from epidg.records.records import Records

TRAIN = {"steps": 30, "batch_per_domain": 8, "lr": 0.01, "validate_every": 10}
PINNED = json.loads(Path(__file__).with_name("stock_fingerprints.json").read_text())


def runs(**changes):
    study(**changes)
    return set(plan_of().runs)


def test_the_stock_studies_keep_their_fingerprints_with_no_data_on_disk(stock_project):
    """If this fails, users' finished runs would be trained again. New columns only add lines."""
    found = {}
    for name in study_files():
        plan = plan_of(name)
        for spec in plan.study.specs:
            ours = [[e.run.id, e.name] for e in plan.evaluations if e.spec is spec]
            found[f"{name}/{spec.label}"] = fingerprint(ours)
    assert found == PINNED


def test_the_protocols(project):
    feature_files(domains="abcd")
    study(targets=["b", "d"])
    assert plan_of().splits == {("a", "c", "d"): ["b"], ("a", "b", "c"): ["d"]}
    study(sources=["a", "b"])
    assert plan_of().splits == {("b",): ["a"], ("a",): ["b"], ("a", "b"): ["c", "d"]}
    study(protocol="fixed", sources=["c", "a"])
    assert plan_of().splits == {("a", "c"): ["b", "d"]}
    results = run_here()
    assert (len(results.runs), len(results.scored)) == (1, 2)


@pytest.mark.parametrize(
    "change",
    [
        {"methods": {"Baseline": {"method": "agg"}}},
        {"methods": {"agg": {}, "again": {"method": "agg"}}},
        {"train": TRAIN | {"momentum": 0.9, "micro_batch": 2}},
        {"title": "New", "note": "Words", "runs_per_job": 1, "split": "auto"},
        {"dataset": {"path": "data/mine/", "show_samples": True}},
    ],
    ids=str,
)
def test_what_changes_no_weight_changes_no_fingerprint(project, change):
    feature_files()
    assert runs(**change) == runs()


@pytest.mark.parametrize(
    "change",
    [
        {"train": TRAIN | {"validate_every": 5}},
        {"methods": {"agg": {"train": {"lr": 0.02}}}},
        {"methods": {"agg": {"network": {"scaling": "none"}}}},
        {"split": {"validation": 0.3}},
        {"seeds": [1]},
    ],
    ids=str,
)
def test_what_changes_the_weights_changes_every_fingerprint(project, change):
    feature_files()
    assert runs(**change).isdisjoint(runs())


def test_writing_out_the_default_warm_up_changes_nothing(project):
    feature_files()
    assert runs(methods={"epi_f": {"warmup": 5}}) == runs(methods=["epi_f"])


def test_a_project_without_its_data_plans_the_same_runs(project):
    feature_files()
    before, plan = runs(), plan_of()
    digests.record(plan.study, plan.dataset, plan.digests)
    shutil.rmtree("data")
    assert runs() == before
    with pytest.raises(Unavailable, match="data/other does not exist"):
        runs(dataset={"path": "data/other"})


def test_a_frozen_plan_ignores_later_edits(project):
    feature_files()
    before, frozen = runs(), json.dumps(plan_of().snapshot())
    study(seeds=[7])
    feature_files(rows=30)
    assert set(Plan.from_snapshot(json.loads(frozen), Config()).runs) == before


def test_lost_weights_are_trained_again_only_for_a_new_score(project):
    feature_files(domains="abc")
    study(protocol="fixed", sources=["a"], targets=["b"])
    run_here()
    shutil.rmtree("results/mine/weights")
    assert not Work(plan_of()).to_score
    study(protocol="fixed", sources=["a"])
    work = Work(plan_of())
    [scores] = work.to_score.values()
    assert work.domains_to_prepare == ["c"] and len(work.to_train) == 1
    assert [evaluation.target for evaluation in scores] == ["b", "c"]


@pytest.mark.parametrize(("content", "message"), [("{", "is damaged"), ('{"format": 99}', "newer")])
def test_an_unreadable_record_is_named(project, content, message):
    feature_files()
    study(targets="west")
    [run] = run_here().plan.runs.values()
    put(Records(plan_of()).path(run), content)
    with pytest.raises(UserError, match=f"run.json .*{message}"):
        Records(plan_of()).read(run)


def covered(accelerated, **config):
    standings = [
        default_studies.status_of(name, Config(**config), accelerated) for name in study_files()
    ]
    assert not [standing.error for standing in standings if standing.error]
    return {standing.name for standing in standings if not standing.left_out}


@pytest.mark.slow
def test_what_the_bare_command_covers(stock_project):
    feature_files()
    study()
    study("my_pacs", dataset="pacs", split="random")
    always = {"mine", *default_studies.BUILT_IN}
    assert covered(False, reproduce_papers=True) == always
    assert covered(True) == always | {"my_pacs"}
    downloadable = set(default_studies.PAPERS) - {"ixmas"}
    assert covered(True, reproduce_papers=True) == always | {"my_pacs", *downloadable}
    put("data/raw/pacs/pacs.parquet", b"")
    assert covered(False) == always | {"my_pacs"}
    put("data/raw/pacs/lists.zip", b"")
    assert "pacs_small" in covered(False)


def test_every_stock_study_has_its_place_in_the_bare_command(stock_project):
    assert sorted(study_files()) == sorted(
        default_studies.BUILT_IN
        + default_studies.CPU_SIZED
        + default_studies.PAPERS
        + default_studies.BY_NAME
    )
