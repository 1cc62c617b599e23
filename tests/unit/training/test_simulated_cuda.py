"""Every method trains, resumes and is scored on a device whose tensors cannot meet the CPU's."""

import shutil
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from helpers import CHECKOUT, image_folders, patient_study, patients, plan_of, study
from simulated_cuda import CUDA, simulated_cuda

import epidg
from epidg import stages
from epidg.methods import METHODS
from epidg.networks import NETWORKS, Network
from epidg.project import Config
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.stages.scoring import Evaluator
from epidg.training.inputs import loader
from epidg.training.inputs.augment import AUGMENTATIONS
from epidg.training.inputs.synthetic import noise_split
from epidg.training.loop import Loop
from epidg.training.settings import TrainSettings

NETWORK = {"name": "lenet", "image_size": 16, "hidden": [8], "top": [8]}
TRAIN = {"steps": 3, "batch_per_domain": 3, "validate_every": 2}


def run_with_a_stop():
    plan, stopped = plan_of(), set()

    def stop(what, done, total):
        if done == total - 1 and run.id not in stopped:
            stopped.add(run.id)
            raise KeyboardInterrupt

    with simulated_cuda():
        stages.make_inputs(Work(plan), Runtime(CUDA))
        for run in plan.runs.values():
            with suppress(KeyboardInterrupt):
                trainer.train_and_record(
                    plan, Runtime(CUDA, stop, config=Config(checkpoint_minutes=0)), run
                )
            if not Records(plan).has(run):
                assert Records(plan).checkpoint(run).exists()
                trainer.train_and_record(plan, Runtime(CUDA), run)
        for evaluation in plan.evaluations:
            Evaluator(plan, CUDA).evaluate(evaluation)
    assert not Records(plan).unfinished()
    assert {Records(plan).read(run)["device"] for run in plan.runs.values()} == {"cuda"}


@pytest.mark.slow
@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"untrained"}))
def test_a_method(project, method):
    image_folders()
    study(targets="west", network=NETWORK, train=TRAIN, methods=[method])
    run_with_a_stop()


@pytest.mark.slow
def test_augmentation_reading_ahead_mixed_precision_and_the_analyses(project, monkeypatch):
    image_folders()
    monkeypatch.setattr(loader, "GPU_SHARE", 0)
    train = TRAIN | {"augment": list(AUGMENTATIONS), "precision": "bfloat16", "micro_batch": 2}
    figures = {"routing": {}, "weight_noise": {"draws": 1}, "atoms": {"methods": ["metacnn"]}}
    methods = ["agg", "epi_fcr", "metacnn"]
    study(targets="west", network=NETWORK, train=train, methods=methods, figures=figures)
    run_with_a_stop()


def test_transfer(project):
    image_folders(each=10)
    sources = ["north", "south"]
    study(protocol="transfer", sources=sources, network=NETWORK, train=TRAIN, methods=["epi_r"])
    run_with_a_stop()


def test_a_table_with_gaps_and_an_algorithm_of_domainbeds(project):
    shutil.copytree(CHECKOUT / "tests/lookalike", "fork")
    theirs = {"method": "domainbed", "checkout": "fork", "hparams": {"switch_at": 1}}
    patient_study(patients(), targets="site0", train=TRAIN, methods={"erm": {}, "Restless": theirs})
    run_with_a_stop()


def test_tf_cnn_selects_its_slices_without_waiting(tmp_path):
    kind, split = METHODS["tf_cnn"], noise_split(tmp_path, (6,), [3], 3, 12)
    network, settings = NETWORKS["mlp"](name="mlp", hidden=[8]), TrainSettings(steps=4)
    with simulated_cuda() as device:
        loop = Loop(kind, kind.Settings(), network, settings, split, 0, None, CUDA)
        loop.method.begin()
        (step := loop.stepper()).run(0)
        device.waits.clear()
        step.run(1)
    assert not device.waits


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.nn.Linear(3, 3)(x),
        lambda x: torch.ones(3)[x.long()],
        lambda x: (x * 2).numpy(),
    ],
)
def test_a_mistake_would_be_noticed(mistake):
    with simulated_cuda(), pytest.raises((RuntimeError, TypeError), match="cuda"):
        mistake(torch.ones(3).to(CUDA))


@pytest.mark.parametrize("algorithm", ["Restless", "Noisy"])
def test_a_domainbed_algorithm_resumes_and_its_scores_repeat(project, algorithm):
    image_folders()
    shutil.copytree(CHECKOUT / "tests/lookalike", "fork")
    methods = {algorithm: {"method": "domainbed", "checkout": "fork"}}
    study(targets="west", network=NETWORK, train=TRAIN | {"steps": 5}, methods=methods)
    run_with_a_stop()
    [file] = Path("results").rglob("*.safetensors")
    with simulated_cuda():
        model, x = epidg.load(file, ".").to(CUDA), torch.zeros(2, 16, 16, 3).to(CUDA)
        assert torch.equal(model(x), model(x))


def test_a_deterministic_run_times_nothing_and_no_score_uses_tf32(project, monkeypatch):
    def noting(*arguments):
        backends = torch.backends
        modes = backends.cudnn.conv.fp32_precision, backends.cudnn.benchmark
        seen.add((torch.is_grad_enabled(), *modes, torch.are_deterministic_algorithms_enabled()))
        return features(*arguments)

    image_folders()
    study(targets="west", network=NETWORK, train=TRAIN)
    seen, features = set(), Network.features
    monkeypatch.setattr(Network, "features", noting)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    for wanted in (True, False):
        seen.clear()
        with simulated_cuda():
            work = Work(plan := plan_of(), plan.runs, plan.runs)
            stages.run_all(work, Runtime(CUDA, config=Config(deterministic=wanted)))
        assert seen == {(True, "tf32", not wanted, wanted), (False, "ieee", not wanted, wanted)}
