"""What a launch says that it will cost. The timings are made up, so nothing here is timed."""

from pathlib import Path

import pytest
import torch
from helpers import feature_files, image_folders, plan_of, put, run_here, study

from epidg.checks.estimate import before_launch, timing
from epidg.checks.estimate.before_launch import Remaining, describe_cost
from epidg.checks.estimate.cost import Overheads
from epidg.project import read_config
from epidg.records.default_studies import Lack, StudyStatus
from epidg.records.records import Records
from epidg.workflow.progress.terminal import list_left_out
from epidg.workflow.resources import Machine

ONE_CORE = Machine(1, 0, "cpu")
MINUTE_A_STEP = timing.Cost(60 / 16, 0, 0, 0, 0, 10**7, 0)  # with two sources of 8 samples each
TEN_STEPS = {"steps": 10, "batch_per_domain": 8}


@pytest.fixture(autouse=True)
def timed(project, monkeypatch):
    """Give every run ten minutes and a model of 10 MB. Return the methods that were timed."""
    methods = []

    def of_run(method, *_):
        methods.append(method.__name__)
        return MINUTE_A_STEP

    monkeypatch.setattr(timing, "of_run", of_run)
    monkeypatch.setattr(timing, "slowness", lambda: 1)
    monkeypatch.setattr("epidg.checks.estimate.cost.OVERHEADS", Overheads(120, *7 * [0]))
    feature_files()
    return methods


def cost(*names, machine=ONE_CORE, is_dry_run=False, **config):
    studies = [(plan_of(name).snapshot(), set(), set()) for name in names or ["mine"]]
    return describe_cost(Remaining(studies, read_config(config), machine, is_dry_run))


def test_it_adds_up_the_studies_and_a_dry_run_adds_the_start():
    study(train=TEN_STEPS)
    study("other", train=TEN_STEPS, seeds=[1])
    assert cost().startswith("Cost: about 30 min on 1 core, and 31 MB of disk (")
    assert cost(is_dry_run=True).startswith("Cost: about 32 min")
    assert cost("mine", "other", is_dry_run=True).startswith("Cost: about 62 min")
    assert cost(machine=Machine(3, 0, "cpu")).startswith("Cost: about 10 min on 3 cores")
    assert not Path("results").exists()


def test_it_counts_only_the_part_that_was_asked_for():
    study(train=TEN_STEPS, methods=["agg", "coral"], seeds=[0, 1])
    part = {"methods": ["coral"], "targets": ["west"]}
    assert cost(part=part).startswith("Cost: about 20 min on 1 core, and 21 MB")


def test_finished_runs_and_the_steps_of_a_checkpoint_are_not_counted():
    study(train=TEN_STEPS, targets=["west"])
    run_here()
    study(train=TEN_STEPS, targets=["west"], seeds=[0, 1])
    assert cost().startswith("Cost: about 10 min")
    records = Records(plan_of())
    [unfinished] = records.unfinished()
    torch.save({"done": 4}, put(records.checkpoint(unfinished), ""))
    assert cost().startswith("Cost: about 6 min")


def test_an_ablation_counts_once_and_a_search_at_every_trial():
    searched = {"search": {"train.lr": [0.1, 0.2, 0.3]}}
    ablation = {"settings_from": "agg", "train": {"weight_decay": 0.1}}
    study(train=TEN_STEPS, targets=["west"], methods={"agg": searched, "decayed": ablation})
    assert cost().startswith("Cost: about 40 min")


def test_once_the_budget_is_spent_the_other_methods_count_as_average_ones(timed, monkeypatch):
    monkeypatch.setattr(before_launch, "BUDGET", -1)
    study(train=TEN_STEPS, targets=["west"], methods=["agg", "coral", "mixup"])
    assert cost().startswith("Cost: about 30 min") and timed == ["AGG"]


def test_a_method_that_cannot_be_timed_is_named(monkeypatch):
    monkeypatch.setattr(timing, "of_run", lambda *_: 1 / 0)
    study()
    assert cost().endswith("Not counted: agg.")


def test_the_decoding_of_images_is_timed_on_the_data_itself(monkeypatch):
    monkeypatch.setattr(timing, "_seconds", lambda decode, _: 20 * len(decode()))
    image_folders("data/photos")  # 45 images
    study(dataset={"path": "data/photos"}, train=TEN_STEPS)
    assert cost().startswith("Cost: about 45 min")


def test_a_cluster_is_told_only_the_disk():
    study(train=TEN_STEPS)
    text = cost(machine=Machine.of_cluster(read_config({"device": "cuda"}), True))
    assert text.startswith("Cost: about 31 MB of disk") and "The time depends on the nodes" in text


def test_it_warns_of_a_disk_that_is_too_small(monkeypatch):
    monkeypatch.setattr(timing, "of_run", lambda *_: timing.Cost(1, 0, 0, 0, 0, 10**16, 0))
    study()
    assert "\nWarning: the disk is too small." in cost()


def test_any_number_of_left_out_studies_takes_five_lines(capsys):
    studies = [StudyStatus(f"{lack.name}{n}", None, lack=lack) for n in range(9) for lack in Lack]
    list_left_out(studies)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) <= 5
    for lack, line in zip(Lack, lines[1:], strict=True):
        assert line == f"  {lack.value}: {', '.join(f'{lack.name}{n}' for n in range(9))}"
