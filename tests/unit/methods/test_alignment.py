"""CCSA, DANN, DSN, MMD-AAE and CrossGrad."""

import copy

import pytest
import torch
from helpers import feature_files, same_weights
from method_tools import build, fit, reached, some_batches, stepper_for
from torch.nn.functional import cross_entropy

from epidg.methods import crossgrad
from epidg.methods.ccsa import pair_loss
from epidg.methods.dann import ramp
from epidg.methods.dsn import difference_loss, scale_invariant_error
from epidg.methods.mmd_aae import gaussian_kernel, mmd, prior_like


@pytest.mark.parametrize(
    ("method", "off"),
    [("ccsa", {"alpha": 0}), ("dann", {"lambda_max": 0}), ("crossgrad", {"epsilon": 0})],
)
def test_switched_off_it_is_agg(project, method, off):
    feature_files()
    agg = fit("agg").network.state_dict()
    torch.testing.assert_close(fit(method, **off).network.state_dict(), agg, rtol=0, atol=1e-7)
    with pytest.raises(AssertionError):
        torch.testing.assert_close(fit(method).network.state_dict(), agg, rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("same", "distance", "expected"),
    [(True, 2, 2), (False, 0.4, 0.18), (False, 1, 0), (False, 0, 0.5)],
)
def test_ccsas_pair_loss(same, distance, expected):
    a = torch.tensor([[distance, 0.0]], requires_grad=True)
    loss = pair_loss(a, torch.tensor([0]), torch.zeros(1, 2), torch.tensor([0 if same else 1]), 1)
    loss.backward()
    assert loss.item() == pytest.approx(expected, abs=1e-3)
    assert a.grad.isfinite().all()


def test_ccsa_pairs_only_different_domains():
    method, batches = build("ccsa", unit_length=False, margin=3), some_batches()
    codes = [
        (d, method.network.features(x[None])[0], y)
        for d, b in enumerate(batches)
        for x, y in zip(*b, strict=True)
    ]
    terms = [
        0.5 * ((a - b).norm() if y == z else (3 - (a - b).norm()).clamp(min=0)) ** 2
        for i, a, y in codes
        for j, b, z in codes
        if i != j
    ]
    torch.testing.assert_close(
        method.losses(batches)["alignment"], 0.25 * 3 * torch.stack(terms).mean()
    )


def test_dann_reverses_the_gradient_for_the_extractor_only():
    method, batches = build("dann"), some_batches()
    extractor, discriminator = (
        list(method.network.extractor.parameters()),
        list(method.discriminator.parameters()),
    )
    plain = sum(
        cross_entropy(method.discriminator(method.network.features(x)), torch.full_like(y, domain))
        for domain, (x, y) in enumerate(batches)
    )
    forward = torch.autograd.grad(plain, extractor + discriminator)
    ours = torch.autograd.grad(method.losses(batches, 0.3)["domain"], extractor + discriminator)
    signs = [-0.3] * len(extractor) + [1] * len(discriminator)
    torch.testing.assert_close(
        list(ours), [sign * g for sign, g in zip(signs, forward, strict=True)]
    )
    assert (ramp(0), ramp(0.1), ramp(1)) == pytest.approx((0, 0.4621, 1), abs=1e-4)


def test_dsns_reconstruction_loss_ignores_a_constant():
    x, rebuilt = torch.zeros(1, 2), torch.tensor([[1.0, 3.0]])
    assert (
        scale_invariant_error(rebuilt, x)
        == scale_invariant_error(rebuilt + 7, x)
        == 10 / 2 - 16 / 4
    )


def test_dsns_difference_loss_is_zero_for_uncorrelated_codes():
    private, shared = torch.tensor([[1.0], [1], [-1], [-1]]), torch.tensor([[1.0], [-1], [1], [-1]])
    assert difference_loss(private + 5, 3 * shared) == 0
    assert difference_loss(private, private) == 16


def test_dsns_private_encoders_have_no_part_in_classifying():
    method, batches = build("dsn"), some_batches()
    losses = method.losses(batches, warm=True)
    assert all(name.startswith("network.") for name in reached(method, losses["agg"]))
    assert "private.0.0.weight" in reached(method, losses["reconstruction"])
    assert "similarity" not in method.losses(batches, warm=False)
    before = method.network(batches[0].x)
    torch.nn.init.zeros_(method.private[0][0].weight)
    assert torch.equal(method.network(batches[0].x), before)


def test_mmd():
    a, b, _ = (x for x, _ in some_batches())

    def linear(first, second):
        both = torch.cat([first, second])
        return 2 * mmd(both @ both.T, [4, 4])  # two of the four ordered pairs count

    torch.testing.assert_close(linear(a, b), (a.mean(0) - b.mean(0)).pow(2).sum())
    torch.testing.assert_close(linear(a, b), linear(b, a))
    assert mmd(gaussian_kernel(torch.cat([a, a])), [4, 4]) == pytest.approx(0, abs=1e-6)


def test_the_mmd_has_a_gradient_on_wide_codes_and_the_prior_has_variance_one():
    torch.manual_seed(0)
    codes = prior_like(torch.zeros(64, 2000)).requires_grad_()
    mmd(gaussian_kernel(codes), [32, 32]).backward()
    assert codes.grad.norm() > 1e-4
    assert codes.var().item() == pytest.approx(1, abs=0.03)
    assert codes.abs().mean().item() == pytest.approx(2**-0.5, abs=0.01)  # a Gaussian's is 0.8


def test_mmd_aaes_players_move_only_themselves(project):
    feature_files()
    method = build("mmd_aae")
    step, moved = stepper_for(method), []
    update = step.update

    def watched(*arguments, **options):
        before = copy.deepcopy(method.state_dict())
        update(*arguments, **options)
        moved.append(
            {k.split(".")[0] for k, v in method.state_dict().items() if not v.equal(before[k])}
        )

    step.update = watched
    step.run(0)
    assert moved == [{"network", "decoder", "autoencoder"}, {"discriminator"}]


def test_crossgrad_perturbs_the_label_network_by_the_domain_networks_gradient(project):
    feature_files()
    method = build("crossgrad", epsilon=30, alpha=1)
    plain, domain_network = copy.deepcopy(method.network), copy.deepcopy(method.domain_network)
    step = stepper_for(method, momentum=0, weight_decay=0)
    step.run(0)

    x = torch.cat([x for x, _ in step.batches()]).requires_grad_()
    cross_entropy(domain_network(x), torch.arange(3).repeat_interleave(4)).backward()
    moved = x.detach() + 30 * x.grad.clamp(-crossgrad.CLIP, crossgrad.CLIP)
    (3 * cross_entropy(plain(moved), torch.cat([y for _, y in step.batches()]))).backward()
    torch.optim.SGD(plain.parameters(), lr=0.1).step()
    torch.testing.assert_close(method.network.state_dict(), plain.state_dict())
    assert not same_weights(method.domain_network, domain_network)
