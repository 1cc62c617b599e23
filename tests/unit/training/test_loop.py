import os

import numpy as np
import pytest
import torch
from helpers import CPU, feature_files, image_folders, own, same_weights, split_of
from hypothesis import given
from hypothesis import strategies as st

from epidg.data.batches import draw
from epidg.methods import METHODS
from epidg.networks import NETWORKS
from epidg.training import loop
from epidg.training.checkpoints import Checkpoints
from epidg.training.settings import TrainSettings
from epidg.training.stepper import Diverged

MLP = NETWORKS["mlp"](name="mlp", hidden=[8])


def fit(method="agg", network=MLP, size=16, seed=0, method_settings=None, device=CPU, **train):
    kind = METHODS[method]
    settings = TrainSettings(**{"steps": 20, "batch_per_domain": 6} | train)
    chosen = kind.Settings(**method_settings or {})
    split = split_of(own(), size)
    return loop.train(kind, chosen, network, settings, split, seed, device=device)


@given(st.integers(1, 30), st.integers(1, 50), st.integers(0, 5))
def test_batches_go_through_every_row_before_repeating_one(count, batch, seed):
    drawn = np.concatenate([draw(count, batch, step, seed, "main") for step in range(count)])
    assert (np.sort(drawn.reshape(batch, count)) == np.arange(count)).all()


def test_seeds_and_streams_draw_differently():
    draws = {tuple(draw(100, 8, 3, seed, stream)) for seed in (0, 1) for stream in ("a", "b")}
    assert len(draws) == 4


def test_the_first_best_checkpoint_after_the_warm_up_is_kept(project, monkeypatch):
    feature_files()
    stopped_at_15 = fit("epi_fcr", steps=15, method_settings={"warmup": 10})
    scores = {5: 99, 10: 98, 15: 70, 20: 60, 25: 70}
    monkeypatch.setattr(loop.Selection, "validate", lambda *args: {"north": scores[args[-1]]})
    trained = fit("epi_fcr", steps=25, validate_every=5, method_settings={"warmup": 10})
    assert trained.history["selected"]["step"] == 15
    assert same_weights(trained.method.network, stopped_at_15.method.network)


def test_the_last_step_is_always_validated(project):
    feature_files()
    checks = fit(steps=7, validate_every=5).history["validation"]
    assert [check["step"] for check in checks] == [5, 7]


def test_micro_batches_change_only_the_rounding(project):
    feature_files()
    whole, pieces = fit("epi_fcr"), fit("epi_fcr", micro_batch=4)
    torch.testing.assert_close(pieces.method.state_dict(), whole.method.state_dict())
    assert pieces.history["curve"][-1] == pytest.approx(whole.history["curve"][-1], rel=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"lr": 0.01},
        {"momentum": 0},
        {"weight_decay": 0.1},
        {"optimizer": "adam"},
        {"optimizer": "adamw"},
        {"schedule": "cosine"},
        {"precision": "bfloat16"},
    ],
    ids=str,
)
def test_each_setting_reaches_the_weights(project, change):
    feature_files()
    assert not same_weights(fit().method, fit(**change).method)


def test_a_loss_that_turns_nan_fails_the_run(project):
    feature_files()
    with pytest.raises(Diverged, match="Lower train.lr"):
        fit(lr=1e20)


@pytest.mark.parametrize(("mode", "moves"), [("frozen", False), ("accumulated", True)])
@pytest.mark.slow
def test_frozen_batch_norm_keeps_its_statistics_but_learns_its_scale(project, mode, moves):
    image_folders()
    network = NETWORKS["resnet18"](name="resnet18", batch_norm=mode)
    trained = fit(network=network, size=32, steps=2, batch_per_domain=2, validate_every=1, lr=1e-4)
    layer = trained.method.network.extractor.stem[1]
    assert bool(layer.running_mean.any()) == moves
    assert (layer.weight != 1).any()


@pytest.mark.slow
def test_dropout_repeats_and_is_the_same_in_agg_and_an_episodic_method_that_is_off(project):
    image_folders(domains=["north", "south"], each=3)
    short = {"size": 63, "steps": 2, "batch_per_domain": 1, "precision": "float32"}
    network = NETWORKS["alexnet"](name="alexnet")
    agg = fit(network=network, **short).method.network
    torch.manual_seed(5)
    off = fit("epi_r", network, method_settings={"lambda_r": 0}, **short).method.network
    assert same_weights(agg, off)


def test_features_are_scaled_by_the_training_rows_alone(project):
    feature_files()
    rows = np.concatenate([part.store.inputs[part.index] for part in split_of(own()).train])
    scaled = fit().preprocess(torch.from_numpy(rows))
    torch.testing.assert_close(scaled.mean(0), torch.zeros(6), atol=1e-5, rtol=0)
    torch.testing.assert_close(scaled.std(0, correction=0), torch.ones(6))


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_accelerator_agrees_with_the_cpu(project, device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"needs {device}")
    image_folders()
    network = NETWORKS["convnet"](name="convnet", hidden=[16])
    there = fit("epi_fcr", network, steps=5, device=device).method.cpu().state_dict()
    here = fit("epi_fcr", network, steps=5).method.state_dict()
    torch.testing.assert_close(there, here, atol=1e-3, rtol=1e-2)


def test_a_damaged_checkpoint_is_passed_over(tmp_path):
    checkpoints = Checkpoints(tmp_path / "run.pt")
    checkpoints.save({"weights": torch.ones(1000)})
    assert checkpoints.load()["weights"].sum() == 1000
    os.truncate(tmp_path / "run.pt", 2000)
    assert checkpoints.load() is None


def test_the_rate_drops_tenfold_at_each_listed_step():
    settings = TrainSettings(steps=100, lr=1, lr_drops=[40, 80])
    assert [settings.rate(step) for step in (39, 40, 80)] == pytest.approx([1, 0.1, 0.01])
