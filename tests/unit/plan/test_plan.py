import json
import shutil
from pathlib import Path

import pytest
from helpers import (
    feature_files,
    image_folders,
    plan_of,
    put,
    run_here,
    scoring_demands,
    study,
    training_jobs,
)

from epidg.core.files import fingerprint
from epidg.errors import Unavailable, UserError
from epidg.plan import digests
from epidg.plan.plan import Plan
from epidg.project import Config, study_files
from epidg.records import default_studies
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.workflow.packs import Packs
from epidg.workflow.progress.launch_dir import LaunchDir
from epidg.workflow.resources import JobResources, Machine, at_once, for_features, for_preparing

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


def test_a_cluster_gets_few_jobs_with_the_resources_that_the_study_asks_for(project):
    image_folders()
    network = {"name": "convnet", "frozen": True}
    study(network=network, seeds=list(range(20)), resources={"train": {"minutes": 5}})
    config = Config(resources={"train": {"minutes": 9, "mem_mb": 100}, "prepare": {"threads": 3}})
    plan, cluster = plan_of(), Machine(4, 0, "cuda", True, config.resources)
    assert for_preparing(plan, cluster) == JobResources(0, 3, 0, 8000, 240)
    assert for_features(plan, cluster) == JobResources(1, 4, 1, 8000, 240)
    training = [(len(runs), demand) for runs, demand in training_jobs(plan, cluster)]
    assert training == [(30, JobResources(1, 1, 1, 100, 5))] * 2
    assert set(scoring_demands(plan, cluster)) == {JobResources(0, 1, 0, 16000, 240)}
    packs = Packs(folder := LaunchDir("now"), cluster)
    packs.add(Work(plan))
    assert len(packs.scoring) == 2 and [len(pack) for pack in folder.packs.values()] == [30] * 4

    cpus = Machine(4, 0, "cpu", True)
    demands = [for_features(plan, cpus), *(demand for _, demand in training_jobs(plan, cpus))]
    assert not any(demand.gpu_slots for demand in demands)


def test_every_stock_study_has_its_place_in_the_bare_command(stock_project):
    assert sorted(study_files()) == sorted(
        default_studies.BUILT_IN
        + default_studies.CPU_SIZED
        + default_studies.PAPERS
        + default_studies.BY_NAME
    )


def test_jobs_share_the_machine(stock_project):
    plan = plan_of("pacs_small")
    large = training_jobs(plan, Machine(32, 0, "cpu"))
    assert [(len(runs), asked.threads, asked.gpu_slots) for runs, asked in large] == [(1, 4, 0)] * 8
    assert {asked.whole_gpus for _, asked in training_jobs(plan, Machine(32, 4, "cuda"))} == {1}
    short = training_jobs(plan := plan_of("vlcs"), Machine(32, 0, "cpu"))
    assert [asked.threads for _, asked in short] == [1] * 32
    assert sorted(run.id for runs, _ in short for run in runs) == sorted(plan.runs)


def test_only_small_networks_share_a_gpu(stock_project):
    machine = Machine(32, 2, "cuda", jobs_per_gpu=4)
    for name, shares, slots in (
        ("rotated_mnist", True, 8),
        ("digits", True, 8),
        ("pacs_small", False, 2),
    ):
        training = [asked for _, asked in training_jobs(plan_of(name), machine)]
        assert {(d.gpu_slots, d.whole_gpus) for d in training} == {(1, 0) if shares else (4, 1)}
        assert at_once(training, machine) == slots <= len(training)


@pytest.mark.slow
def test_thousands_of_long_runs_share_jobs_on_one_machine_and_not_on_a_cluster(stock_project):
    plan = plan_of("domainbed_pacs")
    here, there = (
        [[run.id for run in runs] for runs, _ in training_jobs(plan, machine)]
        for machine in (Machine(32, 5, "cuda", jobs_per_gpu=4), Machine(4, 0, "cuda", True))
    )
    assert (len(here), len(there)) == (50, 2400)
    assert sorted(run for runs in here for run in runs) == sorted(plan.runs)
