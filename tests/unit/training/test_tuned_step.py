"""Each speed-up must leave the maths alone."""

import copy
import threading
from contextlib import suppress
from typing import ClassVar

import numpy as np
import pytest
import torch
from agreement import Trial, differences
from helpers import CPU, feature_files, image_folders, own, same_weights, split_of
from hypothesis import given
from hypothesis import strategies as st
from method_tools import MLP, build, some_batches, stepper_for
from plain import PlainStep
from torch import nn
from torch.nn.functional import conv2d
from torch.utils.flop_counter import FlopCounterMode
from torchvision.models import resnet18

from epidg.methods import METHODS, Batch
from epidg.networks import NETWORKS, NetworkSettings
from epidg.networks.bomf import largest_eigenvalue, unit
from epidg.networks.factory import Factory
from epidg.training import loop, optimizers
from epidg.training.checkpoints import Checkpoints
from epidg.training.inputs import loader
from epidg.training.inputs.synthetic import noise_split
from epidg.training.settings import TrainSettings
from epidg.training.speed import convolutions, dense, folding, winograd
from epidg.training.speed.microbatch import pieces_of

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


class Tiny(NetworkSettings):
    """Small, but tuned as a large network is."""

    large: ClassVar[bool] = True

    def cpu_micro_batch(self, precision):
        return 4

    def stages(self, shape, state):
        def layer(inputs):  # only the second has no bias, so only it is folded
            convolution = nn.Conv2d(inputs, 64, 3, 1, 1, bias=inputs == 3)
            return nn.Sequential(convolution, nn.BatchNorm2d(64), nn.Tanh())

        pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        return {"first": layer(3), "second": layer(64), "pool": pool}, 64


def fit(method, network=MLP, size=16, checkpoints=None, progress=loop.silent, **train):
    kind, split = METHODS[method], split_of(own(), size)
    settings = TrainSettings(**{"steps": 6, "batch_per_domain": 5, "lr": 0.05} | train)
    return loop.train(
        kind, kind.Settings(), network, settings, split, 0, None, CPU, progress, checkpoints
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", ["agg", "epi_fcr"])
@pytest.mark.slow
def test_twenty_tuned_steps_match_the_plain_ones(tmp_path, monkeypatch, method, device):
    calls, convolve = [], winograd.convolve
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    # The cache may hold an earlier test's answer, which is about the real processor.
    monkeypatch.setattr(dense, "onednn_is_faster", dense.onednn_is_faster.__wrapped__)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(winograd, "convolve", lambda *pair: calls.append(1) or convolve(*pair))
    settings = TrainSettings(
        steps=20, batch_per_domain=14, lr=0.02, micro_batch=3, precision="float32"
    )
    split = noise_split(tmp_path, (10, 10, 3), [4], 3, 40)
    trial = Trial(method, Tiny(name="tiny", image_size=10), settings, split, device=device)
    found = differences(trial.tuned(), trial.untuned())
    assert found.losses < 1e-4  # they are recorded to five digits
    assert found.weights < 1e-5 and found.movement < 1e-4
    assert bool(calls) == (device == "cpu")


def test_folded_batch_norms_give_a_resnets_outputs_and_gradients():
    torch.manual_seed(0)
    model, x = resnet18().double().eval(), torch.randn(4, 3, 32, 32).double()
    for norm in (layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)):
        for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            nn.init.uniform_(tensor, 0.5, 1.5)
    parameters, names = list(model.parameters()), list(model.state_dict())
    expected = torch.autograd.grad(model(x).square().sum(), parameters)
    with folding.folded(folding.pairs_in(model), parameters) as filters:
        assert len(filters) == 2 * 20
        for half in x.split(2):
            model(half).square().sum().backward(inputs=parameters + filters)
    torch.testing.assert_close([parameter.grad for parameter in parameters], list(expected))
    assert list(model.state_dict()) == names
    assert not folding.pairs_in(model.train())


@pytest.mark.parametrize("name", ["mldg", "crossgrad", "coral"])
def test_whole_batches_and_input_gradients_are_folded_to_the_plain_step(
    tmp_path, monkeypatch, name
):
    calls, forward = [], folding.Pair.forward
    monkeypatch.setattr(folding.Pair, "forward", lambda *given: calls.append(1) or forward(*given))
    settings = TrainSettings(
        steps=1, batch_per_domain=7, lr=0.5, weight_decay=1e-4, micro_batch=3, precision="float32"
    )
    kind, network = METHODS[name], Tiny(name="tiny", image_size=10)
    split = noise_split(tmp_path, (10, 10, 3), [4], 3, 40)
    run = loop.Loop(kind, kind.Settings(), network, settings, split, 0)
    start, plain_method, step = copy.deepcopy(run.method), copy.deepcopy(run.method), run.stepper()
    plain_step = PlainStep(step.batches(), settings)
    plain_step.random = step.random
    plain_method.step(plain_step)
    assert not calls
    step.run(0)
    assert calls
    torch.testing.assert_close(run.method.state_dict(), plain_method.state_dict())
    with pytest.raises(AssertionError):
        torch.testing.assert_close(run.method.state_dict(), start.state_dict())


def test_input_gradients_from_pieces_are_those_of_the_whole_batches(project):
    feature_files()
    method, batches = build("crossgrad"), some_batches(7)

    def loss(batches):
        return sum(nn.functional.cross_entropy(method.network(x), y) for x, y in batches)

    gradients = stepper_for(method, micro_batch=3).input_gradients(loss, batches)
    expected = PlainStep(batches, TrainSettings(steps=1)).input_gradients(loss, batches)
    torch.testing.assert_close(gradients, list(expected))


def test_that_comparison_notices_a_wrong_share(tmp_path, monkeypatch):
    def even(*arguments):
        pieces = pieces_of(*arguments)
        return [(1 / len(pieces), piece) for _, piece in pieces]

    monkeypatch.setattr("epidg.training.stepper.pieces_of", even)
    settings = TrainSettings(steps=20, batch_per_domain=14, lr=0.02, micro_batch=3)
    trial = Trial("agg", MLP, settings, noise_split(tmp_path, (6,), [4], 3, 40))
    found = differences(trial.tuned(), trial.untuned())
    assert found.losses > 1e-3 and found.movement > 1e-3


def test_the_resnets_stem_is_torchvisions():
    from torchvision.models import resnet18

    theirs, x = resnet18().eval(), torch.randn(2, 3, 32, 32)
    stages, _ = NETWORKS["resnet18"](name="resnet18").stages((32, 32, 3), theirs.state_dict())
    expected = theirs.maxpool(theirs.relu(theirs.bn1(theirs.conv1(x))))
    assert torch.equal(stages["stem"].eval()(x), expected)


@pytest.mark.parametrize("way", [winograd.convolve, convolutions.as_product])
@given(st.integers(1, 3), st.integers(1, 13), st.integers(1, 13), st.booleans())
def test_a_faster_convolution_and_its_gradients_are_the_plain_ones(way, count, height, width, last):
    torch.manual_seed(0)
    layout = torch.channels_last if last else torch.contiguous_format
    x = torch.randn(count, 3, height, width).double().to(memory_format=layout).requires_grad_()
    filters = torch.randn(5, 3, 3, 3).double().requires_grad_()

    def derivatives(function):
        output = function(x, filters)
        first = torch.autograd.grad(output.sin().sum(), (x, filters), create_graph=True)
        return output, first, torch.autograd.grad(sum(g.pow(2).sum() for g in first), (x, filters))

    expected = derivatives(lambda *pair: conv2d(*pair, padding=1))
    torch.testing.assert_close(derivatives(way), expected)


@pytest.mark.parametrize("way", [winograd.convolve, convolutions.as_product])
def test_a_faster_convolution_works_under_torch_func(way):
    x, filters = torch.randn(3, 2, 4, 6, 5).double(), torch.randn(2, 4, 3, 3).double()

    def transformed(function):
        each = torch.func.grad(lambda *pair: function(*pair).pow(2).sum(), (0, 1))
        slope = torch.func.jvp(function, (x[0], filters), (x[1], filters))
        return torch.vmap(each, (0, None))(x, filters), slope

    expected = transformed(lambda *pair: conv2d(*pair, padding=1))
    torch.testing.assert_close(transformed(way), expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stride": 2},
        {"dilation": 2},
        {"groups": 2},
        {"padding": 0},
        {"padding_mode": "reflect"},
    ],
    ids=str,
)
def test_any_convolution_keeps_its_meaning_and_validates_as_it_is_scored(options):
    layer, x = nn.Conv2d(64, 64, 3, **{"padding": 1} | options), torch.randn(6, 64, 12, 12)
    expected = layer(x)
    convolutions.speed_up(layer, with_winograd=True)
    torch.testing.assert_close(layer(x), expected, atol=1e-4, rtol=0)
    assert torch.equal(layer(x), expected) == bool(options)
    with torch.no_grad():
        assert torch.equal(layer(x), expected)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_a_tiny_feature_map_takes_fewer_multiplications_for_the_same_result(precision):
    layer, x = nn.Conv2d(64, 64, 3, padding=1), torch.randn(32, 64, 2, 2)

    def output_and_operations():
        rounding = torch.autocast("cpu", enabled=precision == torch.bfloat16)
        with rounding, FlopCounterMode(display=False) as counter:
            return layer(x), counter.get_total_flops()

    expected, plain = output_and_operations()
    convolutions.speed_up(layer, with_winograd=False)
    output, fewer = output_and_operations()
    torch.testing.assert_close(
        output, expected, atol=max(1e-5, torch.finfo(precision).eps * 2), rtol=0
    )
    assert fewer < 0.6 * plain


@given(st.integers(1, 40), st.integers(1, 12), st.booleans())
def test_pieces_hold_each_sample_once_with_its_share(size, micro_batch, apart):
    batches = [Batch(y, y) for y in torch.arange(3 * size).view(3, size)]
    pieces = pieces_of(batches, micro_batch, build("epi_fcr").specific_losses if apart else None)
    weights = torch.zeros(3 * size)
    for share, piece in pieces:
        assert sum(len(y) for _, y in piece) <= 3 * micro_batch
        for _, y in piece:
            weights[y] += share / max(1, len(y))
    torch.testing.assert_close(weights, torch.full((3 * size,), 1 / size))


def test_a_subclass_that_replaces_the_specific_loss_is_given_every_source():
    class Own(METHODS["epi_fcr"]):
        def specific_losses(self, batches):
            return super().specific_losses(batches)

    method = Own(Own.Settings(), Factory(MLP, (6,), (3,), sources=3))
    pieces = pieces_of(some_batches(), 2, method.specific_losses)
    assert [[len(y) for _, y in piece] for _, piece in pieces] == [[2, 2, 2]] * 2


@pytest.mark.parametrize("method", ["epi_fcr", "d_mtae"])
@pytest.mark.parametrize("images", [False, True])
def test_batches_are_the_same_kept_or_read_ahead(project, monkeypatch, method, images):
    image_folders() if images else feature_files()
    train = {"augment": ["flip", "jitter"]} if images else {}
    kept = fit(method, **train)
    waited_for, read = [], loader.Feed._read
    monkeypatch.setattr(loader, "HOST_ROOM", 0)
    monkeypatch.setattr(loader.Feed, "_read", lambda *a: waited_for.append(on_main()) or read(*a))
    assert same_weights(fit(method, **train).method, kept.method)
    assert (
        sum(waited_for) == 6 < len(waited_for)
    )  # a first batch, for three sources and two streams


def on_main():
    return threading.current_thread() is threading.main_thread()


def test_a_method_that_writes_into_its_batch_spoils_no_later_one(tmp_path):
    [rows] = noise_split(tmp_path, (6,), [2], 1, 10).train
    source, at = loader.Feed(rows, nn.Identity(), CPU, keep=True), np.arange(4)
    for tensor in source.take(at):
        tensor.zero_()
    x, y = source.take(at)
    assert np.array_equal(x, rows.store.inputs[:4]) and y.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("name", ["sgd", "adam", "adamw"])
def test_fused_optimisers_match_with_a_late_gradient_and_a_checkpoint_of_another_layout(name):
    def trained(fusable):
        torch.manual_seed(0)
        layers, x = nn.ModuleList(nn.Conv2d(3, 4, 3) for _ in range(3)), torch.randn(2, 3, 5, 5)
        settings, saved = TrainSettings(steps=1, optimizer=name, lr=0.01), None
        for fused, used in ((False, 1), (fusable, 2), (fusable, 3)):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(optimizers, "_fusable", lambda _, fused=fused: fused)
                optimizer = optimizers.optimizer_for(layers, settings, saved)
            assert bool(optimizer.param_groups[0]["fused"]) == fused
            for _ in range(2):
                sum(layer(x).pow(2).mean() for layer in layers[:used]).backward()
                optimizer.step()
                optimizer.zero_grad()
            saved = optimizer.state_dict()
            layers.to(memory_format=torch.channels_last)
        return layers.state_dict()

    torch.testing.assert_close(trained(True), trained(False))


def test_a_checkpoint_from_before_the_speed_ups_carries_on(project, tmp_path, monkeypatch):
    feature_files()
    whole, path = fit("epi_fcr"), tmp_path / "run.pt"

    def stop(what, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(optimizers, "_fusable", lambda _: False)
        fit("epi_fcr", checkpoints=Checkpoints(path), progress=stop)
    state = torch.load(path)
    del state["compiled"]
    for optimizer in state["stepper"]["optimizers"].values():
        del optimizer["settings"]["compile"]
    torch.save(state, path)
    steps = []
    resumed = fit("epi_fcr", checkpoints=Checkpoints(path), progress=lambda *a: steps.append(a[1]))
    assert steps == [4, 5, 6]
    torch.testing.assert_close(resumed.method.state_dict(), whole.method.state_dict())


@given(st.integers(1, 64), st.integers(1, 200))
def test_the_eigenvalue_that_a_gpu_takes_is_close(width, atoms):
    rows = unit(torch.randn(atoms, width, generator=torch.Generator().manual_seed(atoms)))
    gram = rows @ rows.T
    torch.testing.assert_close(
        largest_eigenvalue(gram), torch.linalg.eigvalsh(gram)[-1], rtol=1e-4, atol=0
    )
