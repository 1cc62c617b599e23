"""Dense layers through oneDNN, which is switched on here whatever the CPU is."""

import pytest
import torch
from agreement import Trial, differences
from helpers import CPU
from torch import nn

from epidg.networks import NETWORKS
from epidg.training import devices
from epidg.training.inference import predicting
from epidg.training.inputs.synthetic import noise_split
from epidg.training.settings import TrainSettings
from epidg.training.speed import dense

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture
def products(monkeypatch):
    """The shapes of the inputs that reach oneDNN's operator, which is private to PyTorch."""
    shapes, operator = [], torch.ops.mkldnn._linear_pointwise

    def counted(x, *arguments):
        shapes.append(tuple(x.shape))
        return operator(x, *arguments)

    monkeypatch.setattr(dense, "onednn_is_faster", lambda: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", counted)
    return shapes


def wide(bias=True):
    torch.manual_seed(0)
    layers = nn.Linear(300, 256, bias), nn.ReLU(inplace=True), nn.Linear(256, 260, bias)
    return nn.Sequential(*layers, nn.Tanh(), nn.Linear(260, 3))


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(20, 300), (4, 5, 300)])
def test_outputs_and_first_and_second_derivatives_are_pytorchs(products, shape, bias):
    model, x = wide(bias), torch.randn(shape, requires_grad=True)

    def derivatives():
        output, tensors = model(x), [x, *model.parameters()]
        first = torch.autograd.grad(output.square().mean(), tensors, create_graph=True)
        second = torch.autograd.grad(sum(each.square().sum() for each in first), tensors)
        return output, first, second

    expected = derivatives()
    assert not products
    with dense.faster(CPU):
        torch.testing.assert_close(derivatives(), expected, rtol=1e-4, atol=1e-6)
    assert products[:2] == [(20, 300), (20, 256)] and len(products) > 6


def test_other_calls_are_left_to_pytorch(products):
    model, x = wide(), torch.randn(20, 300)
    with dense.faster(CPU):
        model(x[:2])
        with torch.autocast("cpu"):
            assert model(x).dtype == torch.bfloat16
        assert torch.vmap(model)(torch.stack([x, x])).shape == (2, 20, 3)
        with pytest.raises(RuntimeError, match="cannot be multiplied"):
            model(torch.randn(40, 299))
        assert model.double()(x.double()).dtype == torch.float64
    assert not products


def test_predictions_use_it_also_through_an_exported_model(products):
    model, x = wide().eval(), torch.randn(20, 600)[:, ::2]
    expected, exported = model(x), torch.export.export(model, (x,)).module()
    with predicting(CPU):
        torch.testing.assert_close(model(x), expected)
        torch.testing.assert_close(exported(x), expected)
    assert products[:2] == [(20, 300), (20, 256)]


@pytest.mark.parametrize("method", ["agg", "epi_fcr"])
def test_twenty_steps_match_the_plain_ones(products, tmp_path, method):
    settings = TrainSettings(steps=20, batch_per_domain=16, lr=0.002)
    network = NETWORKS["mlp"](name="mlp", hidden=[256])
    trial = Trial(method, network, settings, noise_split(tmp_path, (256,), [4], 3, 40))
    difference = differences(trial.tuned(), trial.untuned())
    assert difference.losses < 1e-4 and difference.weights < 1e-5
    assert len(products) >= 2 * 20


@pytest.mark.parametrize(
    ("is_amd", "instructions", "is_used"),
    [(True, "AVX512", True), (True, "AVX2", False), (False, "AVX512", False)],
)
def test_it_is_used_on_amd_with_avx512(monkeypatch, is_amd, instructions, is_used):
    monkeypatch.setattr(devices, "is_amd", lambda: is_amd)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    assert dense.onednn_is_faster.__wrapped__() == is_used
