"""What `epidg check` says that a study will cost. No test depends on a real timing."""

import re
from pathlib import Path

import pytest
from helpers import CPU, feature_files, image_folders, plan_of, put, run_here, study

from epidg.checks.estimate import timing
from epidg.checks.estimate.cost import Estimate, Overheads
from epidg.checks.estimate.sizes import Sizes, expected_sizes
from epidg.cli.check import examine
from epidg.methods import METHODS
from epidg.networks import NETWORKS
from epidg.records.pending import Work
from epidg.training.settings import TrainSettings
from epidg.workflow.resources import Machine

SIZES = Sizes(
    dict.fromkeys(["north", "south", "west"], {"train": 12, "val": 3}),
    dict.fromkeys(["north", "south", "west"], 3),
    0,
)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(timing, "SECONDS", 1e-9)


def test_it_times_each_method_and_writes_nothing(project, capsys):
    feature_files()
    study(methods=["agg", "tf_cnn", "dica"], seeds=[0, 1])
    examine("mine", estimate=True)
    said = capsys.readouterr().out
    assert re.search(r"agg +6 runs of \d+ \w+, in \d+ MB\n +tf_cnn +6 runs of", said)
    assert re.search(r"dica +6 runs of", said)
    assert re.search(r"Time: about [^(]*\nMemory: about .*\nDisk: about", said)
    assert not Path("results").exists() and not Path("data/prepared").exists()


def test_finished_runs_cost_nothing(project, capsys):
    feature_files()
    study()
    run_here()
    examine("mine", estimate=True)
    assert "Nothing is left to run." in capsys.readouterr().out


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.slow
def test_the_disk_is_what_the_study_then_takes(project, frozen):
    image_folders()
    network = {"name": "convnet", "image_size": 16, "hidden": [300], "frozen": frozen, "top": [64]}
    study(
        network=network,
        train={"steps": 2},
        methods=["agg", "epi_fcr"],
        seeds=[0, 1],
        keep_weights="first_seed",
    )
    found = Estimate(Work(plan_of()), SIZES, Machine(2, 0, "cpu"))
    run_here()
    for expected, pattern in ((found.models, "*.safetensors"), (found.data, "inputs.bin")):
        taken = sum(path.stat().st_size for path in Path().rglob(pattern))
        assert expected == pytest.approx(taken, rel=0.02)


def test_time_adds_up_steps_validations_and_scores_over_the_machine(project, monkeypatch):
    image_folders()
    study(
        train={"steps": 30, "batch_per_domain": 8, "validate_every": 20},
        seeds=[0, 1],
        runs_per_job=1,
    )
    monkeypatch.setattr(timing, "of_run", lambda *_: timing.Cost(1, 0, 0.5, 0.2, 1e9, 0, 0))
    monkeypatch.setattr("epidg.checks.estimate.cost.OVERHEADS", Overheads(*8 * [0]))
    monkeypatch.setattr(timing, "of_decoding", lambda *_: 0)
    monkeypatch.setattr(
        "epidg.training.inputs.loader.fits", lambda *_: False
    )  # the GPUs are pretended
    run, score = 30 * 8 * 2 + 0.5 * 6 * 2, 0.2 * 15
    for machine, seconds, at_once in (
        (Machine(3, 0, "cpu"), 2 * (run + score), 3),
        (Machine(64, 0, "cpu"), run, 6),
        (Machine(64, 2, "cuda"), 3 * run, 2),
    ):
        found = Estimate(Work(plan_of()), SIZES, machine)
        assert (found.seconds, found.at_once) == (pytest.approx(seconds), at_once)


@pytest.mark.parametrize(("method", "grows"), [("coral", True), ("agg", False)])
def test_memory_scaled_from_a_small_batch_is_that_of_the_whole_one(monkeypatch, method, grows):
    def memory(batch):
        kind, network = METHODS[method], NETWORKS["convnet"](name="convnet", hidden=[8])
        settings = TrainSettings(steps=9, batch_per_domain=batch, micro_batch=4)
        return timing.of_run(
            kind, kind.Settings(), network, settings, (32, 32, 3), [3], 2, CPU
        ).memory

    measured = memory(32)
    monkeypatch.setattr(timing, "CPU_VALUES", 8 * 2 * 32 * 32 * 3)
    assert memory(32) == pytest.approx(measured, rel=0.15)
    assert (measured > 2 * memory(8)) == grows


def test_a_benchmark_that_is_not_here_is_estimated_from_its_expected_counts(stock_project, capsys):
    study(dataset="pacs", network={"name": "mlp", "image_size": 100, "hidden": [2]})
    assert expected_sizes(plan_of()).parts["sketch"] == {"train": 3531, "val": 398}
    examine("mine", estimate=True)
    said = capsys.readouterr().out
    assert "The data was not checked." in said
    assert "downloads 191 MB, prepared data 300 MB" in said


def test_a_study_can_be_checked_away_from_its_gpu(project, capsys, monkeypatch):
    feature_files()
    study()
    put("config/config.yaml", "device: cuda")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    examine("mine", estimate=True)
    assert "No estimate: the device is set to cuda" in capsys.readouterr().out


def test_it_warns_when_the_machine_is_too_small(project, capsys, monkeypatch):
    feature_files()
    study()
    monkeypatch.setattr(timing, "of_run", lambda *_: timing.Cost(1, 0, 1, 1, 1e15, 10**16, 0))
    examine("mine", estimate=True)
    said = capsys.readouterr().out
    assert re.search(r"Warning: that is too much memory.*micro_batch", said)
    assert "Warning: the disk is too small." in said


def test_a_method_that_fails_at_the_studys_size_is_named_with_its_line(project, capsys):
    feature_files()
    code = """\
from epidg.methods.agg import AGG

class Picky(AGG):
    def losses(self, batches):
        assert len(batches[0].y) != 11
        return super().losses(batches)
"""
    put("methods/picky.py", code)
    study(methods=["agg", "picky"], train={"steps": 5, "batch_per_domain": 11})
    examine("mine", estimate=True)
    assert re.search(
        r"agg +3 runs.*\n +picky +not timed: methods/picky.py:5", capsys.readouterr().out
    )
