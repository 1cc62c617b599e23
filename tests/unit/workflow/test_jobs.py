"""How a launch divides its runs among jobs, and what each job asks for."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import (
    image_folders,
    plan_of,
    put,
    scoring_demands,
    study,
    training_jobs,
)

from epidg.project import Config, read_config
from epidg.records.disk import lack_of_room
from epidg.records.pending import Work
from epidg.workflow.packs import Packs
from epidg.workflow.progress.launch_dir import LaunchDir
from epidg.workflow.request import Request
from epidg.workflow.resources import JobResources, Machine, at_once, for_features, for_preparing
from epidg.workflow.snakemake_patches import StockRules


def test_large_networks_are_scored_on_the_gpu_and_scikit_learn_holds_none(project):
    image_folders()
    small = {"method": "erm", "network": {"name": "convnet"}}
    methods = {"erm": {}, "logistic": {}, "small": small}
    study(targets="west", network={"name": "resnet18", "weights": "none"}, methods=methods)
    plan, machine = plan_of(), Machine(8, 1, "cuda", jobs_per_gpu=4)
    assert [asked.gpu_slots for _, asked in training_jobs(plan, machine)] == [4, 0, 1]
    assert [asked.gpu_slots for asked in scoring_demands(plan, machine)] == [1, 0, 0]


def on_a_cluster(**overrides):
    workflow = SimpleNamespace(
        non_local_exec=True,
        dag_settings=SimpleNamespace(targets=["all"]),
        resource_settings=SimpleNamespace(
            _parsed_overwrite_resources=overrides, _parsed_default_resources={}
        ),
        modifier=SimpleNamespace(is_main_snakefile=lambda: True, modify_rulename=str),
        globals={"checkpoints": None},
    )
    return Request(workflow, StockRules(workflow), read_config())


def test_scoring_asks_for_no_gpu_in_a_partition_that_may_have_none(stock_project):
    put("config/config.yaml", "device: auto")
    moved = {"slurm_partition": "gpu"}
    for overrides, gpus in (({"train": moved}, {0}), ({"train": moved, "evaluate": moved}, {1})):
        demands = scoring_demands(plan_of("pacs_small"), on_a_cluster(**overrides).machine)
        assert {asked.whole_gpus for asked in demands} == gpus


def test_the_bare_command_leaves_out_what_the_disk_cannot_hold(stock_project, monkeypatch):
    put("config/config.yaml", "reproduce_papers: true")
    for file in Path("config/studies").iterdir():
        if file.stem not in ("domainnet", "pacs_resnet18"):
            file.unlink()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=50e9))
    assert "needs about 1" in lack_of_room([Work(plan_of("domainnet"))])
    request = on_a_cluster()
    assert request.covered == ["pacs_resnet18"]
    assert "50.0 GB free" in request.status("domainnet").left_out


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


def test_jobs_share_the_machine(stock_project):
    plan = plan_of("pacs_small")
    large = training_jobs(plan, Machine(192, 0, "cpu"))
    assert [(len(runs), job.threads, job.gpu_slots) for runs, job in large] == [(1, 4, 0)] * 48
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
