"""The BoMF block's mathematics, and MetaCNN's use of it."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from method_tools import CONVNET, build, reached, some_images
from torch.func import functional_call

from epidg.methods import METHODS
from epidg.methods.metacnn import blocks_of
from epidg.networks import NETWORKS
from epidg.networks.bomf import BoMF, bias, ista, unit
from epidg.networks.factory import Factory
from epidg.networks.windows import Windows


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def fitted(block, p):
    """Rows through a block with windows of one position."""
    return block(p[:, :, None, None]).flatten(1)


def test_with_orthonormal_atoms_one_step_is_soft_thresholding():
    atoms, p = torch.linalg.qr(torch.randn(6, 6)).Q, torch.randn(5, 6)
    z = p @ atoms.T
    expected = z.sign() * (z.abs() - 0.4).clamp(min=0)
    assert 0 < (expected == 0).sum() < expected.numel()
    torch.testing.assert_close(ista(atoms @ atoms.T, z, 0.4, 1), expected)


def test_ista_takes_the_textbook_steps_and_its_objective_never_rises():
    atoms, p = unit(torch.randn(20, 8).double()), unit(torch.randn(7, 8).double())
    gram, correlation = atoms @ atoms.T, p @ atoms.T
    largest = torch.linalg.matrix_norm(atoms, 2) ** 2
    code, objective = torch.zeros(7, 20).double(), torch.full((7,), 0.5)
    for steps in range(1, 12):
        z = code + (p - code @ atoms) @ atoms.T / largest
        code = z.sign() * (z.abs() - 0.1 / largest).clamp(min=0)
        torch.testing.assert_close(ista(gram, correlation, 0.1, steps), code)
        now = (p - code @ atoms).pow(2).sum(1) / 2 + 0.1 * code.abs().sum(1)
        assert (now <= objective).all()
        objective = now
    assert not ista(gram, correlation, float(correlation.abs().max()), 5).any()


def test_composition_is_a_least_squares_projection():
    block = BoMF(8, atoms=20, selected=3, ridge=0).double().eval()
    p, atoms = torch.randn(50, 8).double(), unit(block.dictionary)
    chosen, _ = block.address(p, atoms @ atoms.T, p @ atoms.T)
    composed = fitted(block, p)
    assert (atoms[chosen] @ (p - composed)[:, :, None]).abs().max() < 1e-10
    assert (composed.norm(dim=1) < p.norm(dim=1)).all()

    block = BoMF(8, atoms=3, selected=3, ridge=0).double().eval()
    inside = torch.randn(50, 3).double() @ block.dictionary
    torch.testing.assert_close(fitted(block, inside), inside)


@given(size=st.integers(1, 5), stride=st.integers(1, 5), shape=st.tuples(*[st.integers(1, 9)] * 4))
def test_fold_undoes_unfold_up_to_the_borders(size, stride, shape):
    windows, x = Windows(size, min(stride, size)), torch.randn(shape)
    torch.testing.assert_close(windows.fold(windows.unfold(x), x.shape), x)


def test_reconstruction_trains_the_selected_atoms_and_nothing_else():
    method = build("metacnn", CONVNET, (16, 16, 3), window=1)
    classification, reconstruction = method.losses(some_images(1)[:1])
    dictionaries = {f"network.extractor.bomf{n}.dictionary" for n in (1, 2)}
    assert reached(method, reconstruction) == dictionaries
    for block in blocks_of(method.network):
        assert (block.usage == 0).any()
        assert torch.equal(block.dictionary.grad.any(1), block.usage > 0)
    assert reached(method, classification) == set(dict(method.named_parameters()))


def test_the_usage_bias():
    assert bias(torch.tensor([3, 1, 0])).tolist() == [0.25, 0.75, 1]
    assert bias(torch.zeros(3, dtype=torch.int64)).tolist() == [1, 1, 1]
    block = BoMF(2, atoms=2, selected=1, sparsity=0)
    block.dictionary.data, block.usage[0] = torch.eye(2), 100
    p = torch.tensor([[1.0, 0.8]])  # scores of 0.7 x 1 + 0.3 x 0, and 0.7 x 0.8 + 0.3 x 1
    assert fitted(block.eval(), p)[0].tolist() == pytest.approx([1, 0], abs=1e-3)
    assert block.usage.tolist() == [100, 0]
    assert fitted(block.train(), p)[0].tolist() == pytest.approx([0, 0.8], abs=1e-3)
    assert block.state_dict()["usage"].tolist() == [100, 1]


def test_raw_codes_leave_the_usage_bias_its_weight():
    """The codes are (0.5, 0.2), or (1, 0.4) as shares of the largest. The bias adds (0, 0.3)."""
    p = torch.tensor([[1.0, 0.65]])
    for raw_codes, chosen in ((False, 0), (True, 1)):
        block = BoMF(2, atoms=2, selected=1, sparsity=0.34, raw_codes=raw_codes)
        block.dictionary.data, block.usage[0] = torch.eye(2), 100
        assert fitted(block.train(), p)[0].abs().argmax() == chosen


@pytest.mark.parametrize("options", [{}, {"window": 3, "centre": True, "normalise": True}])
def test_at_test_time_an_image_does_not_depend_on_its_batch(options):
    block, x = BoMF(4, atoms=12, **options).double(), torch.randn(5, 4, 6, 6).double()
    block(x)
    block = copy.deepcopy(block).eval()
    torch.testing.assert_close(block(x)[:1], block(x[:1]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window": 2, "stride": 2, "centre": True, "normalise": True},
        {"variable_support": True, "sparsity": 0.5},
    ],
)
def test_gradients_in_float64(options):
    block = BoMF(3, atoms=6, selected=2, ridge=1e-2, usage_bias=0, **options).double()
    x = torch.randn(2, 3, 3, 3, dtype=torch.float64, requires_grad=True)

    def output(x, dictionary):
        return functional_call(block, {"dictionary": dictionary}, (x,))

    def loss(dictionary):
        output(x, dictionary)
        return block.reconstruction_loss

    assert torch.autograd.gradcheck(output, (x, block.dictionary))
    assert torch.autograd.gradcheck(loss, (block.dictionary,))


def test_variable_support_uses_only_the_atoms_that_ista_kept():
    p, outputs = torch.tensor([[1.0, 0.05, 0]]), []
    for variable in (False, True):
        block = BoMF(3, atoms=3, selected=2, ridge=0, variable_support=variable).eval()
        block.dictionary.data = torch.eye(3)
        outputs += fitted(block, p)[0].tolist()
    assert outputs == pytest.approx([1, 0.05, 0, 1, 0, 0])


@pytest.mark.parametrize("spread", [0, 1e-6, 1e-3])
def test_collinear_atoms_and_blank_windows_are_harmless(spread):
    block = BoMF(16, atoms=32, selected=8)
    block.dictionary.data = torch.randn(16) + spread * torch.randn(32, 16)
    p = torch.cat([torch.zeros(1, 16), 10 * torch.randn(99, 16)]).requires_grad_()
    composed = fitted(block, p)
    (composed.sum() + block.reconstruction_loss).backward()
    assert not composed[0].any()
    assert (composed.norm(dim=1) <= 1.001 * p.norm(dim=1)).all()
    assert p.grad.isfinite().all() and block.dictionary.grad.isfinite().all()


def test_the_block_cannot_undo_an_inversion():
    """The docs' argument for why it does not replace augmentation."""
    block, x = (
        BoMF(3, window=3, centre=True, normalise=True).double().eval(),
        torch.rand(2, 3, 8, 8),
    )
    torch.testing.assert_close(block(1 - x.double()), -block(x.double()))


def test_the_loss_weights_of_table_3():
    settings = METHODS["metacnn"].Settings
    at = [settings().alphas(done) for done in (0, 0.1, 0.5, 1)]
    assert sum(at, ()) == pytest.approx((2, 0, 1.951057, 0.5, 1, 1, 0, 1))
    assert settings(alpha1="constant", alpha2="off").alphas(0.7) == (2, 0)
    assert settings(alpha1="constant", alpha2="constant").alphas(0) == (2, 1)


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("convnet", "conv1 bomf1 conv2 bomf2"),
        ("wrn16_4", "stem bomf1 layer1 bomf2"),
        ("resnet18", "stem bomf1 layer1 bomf2"),
        ("resnet50", "stem bomf1 layer1 bomf2"),
    ],
)
def test_blocks_join_the_very_network_that_erm_starts_from(name, stages):
    network = NETWORKS[name](name=name, weights="none", image_size=32)
    ours = build("metacnn", network, (32, 32, 3)).network.eval()
    assert list(dict(ours.extractor.named_children()))[:4] == stages.split()
    assert ours(torch.rand(2, 3, 32, 32)).shape == (2, 3)
    plain = Factory(network, (32, 32, 3), [3], 1).network().state_dict()
    assert all(torch.equal(ours.state_dict()[key], value) for key, value in plain.items())


def test_the_sizes_of_the_single_source_networks():
    def weights(name, **settings):
        network = Factory(NETWORKS[name](name=name, **settings), (32, 32, 3), [10], 1).network()
        return sum(parameter.numel() for parameter in network.parameters())

    assert weights("convnet", hidden=[500]) == 1_815_302
    assert weights("wrn16_4") == 2_748_890
