"""What every method must do."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    CPU,
    DOMAINS,
    blobs,
    encoded,
    feature_files,
    image_folders,
    own,
    plan_of,
    put,
    run_here,
    split_of,
    study,
    window_files,
)
from torch import nn
from torch.nn.modules.module import register_module_forward_hook

from epidg.methods import METHODS, Batch
from epidg.project import Config
from epidg.records.records import Records
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.training.models import model
from epidg.training.stepper import Stepper

TRAIN = {"steps": 60, "batch_per_domain": 12, "lr": 0.02, "validate_every": 20}
CONVNET = {"name": "convnet", "image_size": 16, "hidden": [32]}


def data_for(method):
    """Writes what the method can learn from, and returns the study's settings for it."""
    if not METHODS[method].Settings.needs_pixels:
        feature_files()
        return {"train": TRAIN}
    for domain in DOMAINS:
        stripes(domain)
    train = TRAIN | {"optimizer": "adam", "lr": 2e-3, "batch_per_domain": 4}
    return {"train": train, "network": CONVNET}


def stripes(domain, wrong=0):
    """A class is a shape: random filters would destroy a colour."""
    random = np.random.default_rng(list(domain.encode()))
    images, labels = random.integers(0, 50, (30, 16, 16, 3), np.uint8), np.arange(30) % 3
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        image[[np.s_[4:8], np.s_[:, 4:8], np.s_[:0]][label]] += 200
        put(f"data/mine/{domain}/{label}/{number}.png", encoded(np.rot90(image, wrong)))
    return images, labels


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"untrained", "majority"}))
def test_it_learns_repeats_loads_and_never_sees_the_target(project, method):
    settings = {"targets": ["west"], "methods": {method: {}}} | data_for(method)
    pixels = "network" in settings
    study("first", **settings)
    first = run_here("first")
    [(evaluation, score)] = first.scored
    assert score["accuracy"] > 85
    weights = first.records.weights(evaluation.run)

    features, labels = stripes("west") if pixels else blobs(2)
    predicted = model.load(weights)(torch.from_numpy(features)).argmax(1).numpy()
    assert 100 * (predicted == labels).mean() == pytest.approx(score["accuracy"])

    # Other features, other labels, another size and a new class: none of it may matter.
    random = np.random.default_rng(0)
    if pixels:
        stripes("west", wrong=1)
    else:
        np.savez("data/mine/west.npz", x=100 * random.random((31, 6)), y=random.integers(0, 5, 31))
    torch.manual_seed(123)
    study("second", **settings)
    [(again, rescored)] = run_here("second").scored
    assert rescored["accuracy"] < 60
    assert (
        Path(f"results/second/weights/{again.run.id}.safetensors").read_bytes()
        == weights.read_bytes()
    )


@pytest.fixture
def layer_types():
    """The set of the types that convolutions and linear layers return while they are trained."""
    types = set()

    def note(layer, inputs, output):
        if isinstance(layer, nn.Conv2d | nn.Linear) and output.requires_grad:
            types.add(output.dtype)

    with register_module_forward_hook(note):
        yield types


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"untrained"}))
def test_it_runs_on_a_convolutional_network_in_mixed_precision(project, layer_types, method):
    """Its layers compute in bfloat16, and its first losses are those of float32 up to rounding."""
    image_folders()
    network = {"name": "convnet", "image_size": 16, "hidden": [8], "top": [8]}
    train = {"steps": 2, "batch_per_domain": 3, "micro_batch": 2, "precision": "bfloat16"}
    study(network=network, train=train, targets="west", methods=[method])
    results = run_here()
    assert results.complete
    assert results.study.specs[0].network.frozen == METHODS[method].needs_rows
    [(evaluation, _)] = results.scored
    weights = model.load(results.records.weights(evaluation.run)).state_dict().values()
    assert not any(tensor.dtype == torch.bfloat16 for tensor in weights)
    if METHODS[method].fits_once:
        return
    assert torch.bfloat16 in layer_types

    layer_types.clear()
    exact_train = train | {"precision": "float32"}
    study("exact", network=network, train=exact_train, targets="west", methods=[method])
    [rounded], [exact] = results.runs.values(), run_here("exact").runs.values()
    assert layer_types == {torch.float32}
    assert (rounded["precision"], exact["precision"]) == ("bfloat16", "float32")
    assert rounded["curve"][0] == pytest.approx(exact["curve"][0], rel=0.05, abs=0.01)


@pytest.mark.parametrize(
    "method",
    [
        n
        for n in METHODS
        if n not in ("untrained", "majority") and not METHODS[n].Settings.needs_pixels
    ],
)
def test_it_learns_from_windows(project, method):
    window_files()
    network = {"name": "conv1d", "filters": [4], "kernel": 3, "width": 16}
    train = TRAIN | {"optimizer": "adam", "lr": 0.01}
    study(network=network, train=train, targets="west", methods=[method])
    [(_, score)] = run_here().scored
    assert score["accuracy"] > 85


@pytest.mark.parametrize("method", [name for name in METHODS if not METHODS[name].fits_once])
def test_it_takes_full_batches_of_unequal_sources(project, monkeypatch, method):
    """Each batch is a whole source, and the last sample of the larger one counts too."""
    image_folders(domains=["north"], each=4)
    image_folders(domains=["south", "west"], each=2)
    for name in ("mine", "altered"):
        train = {"steps": 2, "batches": "full", "batch_per_domain": 2}
        study(name, network=CONVNET, train=train, targets="west", methods=[method])
    real_batches, sizes = Stepper.batches, set()

    def measured(stepper, *stream):
        batches = real_batches(stepper, *stream)
        sizes.add(tuple(len(batch.y) for batch in batches))
        return batches

    def with_another_last_sample(stepper, *stream):
        (x, y), smaller = real_batches(stepper, *stream)
        return [Batch(torch.cat([x[:-1], x[:1]]), torch.cat([y[:-1], y[:1]])), smaller]

    monkeypatch.setattr(Stepper, "batches", measured)
    results = run_here()
    assert results.complete
    assert sizes == {tuple(map(len, split_of(own()).train[:2]))}

    monkeypatch.setattr(Stepper, "batches", with_another_last_sample)
    [whole], [altered] = results.runs.values(), run_here("altered").runs.values()
    assert altered["curve"] != whole["curve"]


@pytest.mark.parametrize("method", [name for name in METHODS if not METHODS[name].fits_once])
def test_stopped_after_every_step_it_resumes_to_the_same_bytes(project, method):
    """Which covers the end of a warm-up, and both sides of a change of phase."""
    settings = data_for(method)
    train = {"steps": 6, "validate_every": 2, "schedule": "cosine", "lr": 0.05}
    if "network" in settings:
        train |= {"batch_per_domain": 2, "augment": ["affine", "jitter"]}
    changes = {"pretrain_steps": 2} if method == "metacnn" else {}
    for name in ("whole", "broken"):
        study(name, targets="west", methods={method: changes}, **settings | {"train": train})
    whole, plan, steps = run_here("whole"), plan_of("broken"), []
    [run] = plan.runs.values()

    def stop(what, done, total):
        steps.append(done)
        if done < total:
            raise KeyboardInterrupt

    for _ in range(12):
        with suppress(KeyboardInterrupt):
            trainer.train_and_record(
                plan, Runtime(CPU, stop, config=Config(checkpoint_minutes=0)), run
            )
            break
    assert steps == list(range(1, 7 + run.spec.settings.earlier_steps))
    broken = Records(plan)
    assert broken.read(run) | {"seconds": 0} == whole.runs[run.id] | {"seconds": 0}
    assert broken.weights(run).read_bytes() == whole.records.weights(run).read_bytes()
    assert not broken.checkpoint(run).exists()
