"""MLDG, Reptile and MetaReg."""

import copy

import numpy as np
import pytest
import torch
from helpers import feature_files, image_folders, run_here, same_weights, study
from method_tools import build, fit, reached, some_batches, stepper_for
from safetensors.torch import load_file
from torch import nn

from epidg.methods import Batch
from epidg.methods.metareg import transfer_loss
from epidg.methods.mldg import meta_test


@pytest.mark.parametrize(("first_order", "expected"), [(False, 0.25), (True, -0.5)])
def test_mldg_on_two_parabolas(first_order, expected):
    w = torch.tensor(1.0, requires_grad=True)
    f = w**2 / 2
    (f + meta_test(f, lambda v: (v["w"] - 2) ** 2 / 2, {"w": w}, 0.5, first_order)).backward()
    assert w.grad == expected
    assert w == 1


def test_mldg_without_an_inner_step_is_agg(project):
    feature_files()
    agg = fit("agg").state_dict()
    torch.testing.assert_close(fit("mldg", alpha=0).state_dict(), agg)
    second, first = fit("mldg", alpha=0.5), fit("mldg", alpha=0.5, first_order=True)
    assert not same_weights(second, first)


def test_mldgs_inner_step_leaves_the_weights_and_a_held_out_head_learns_from_g_alone():
    method = build("mldg", classes=(3, 3, 3))
    before = copy.deepcopy(method)
    losses = method.losses(some_batches(), 1, 0.5)
    assert same_weights(method, before)
    assert "network.heads.1.weight" not in reached(method, losses["meta_train"])
    assert "network.heads.1.weight" in reached(method, losses["meta_test"])
    assert all(name.startswith("extractor") for name in method.network.shared_parameters())


def test_mldg_takes_second_derivatives_through_a_transformers_attention(project):
    image_folders(each=2)
    network = {"name": "timm/test_vit.r160_in1k", "weights": "none", "image_size": 32}
    methods = {
        "second": {"method": "mldg", "alpha": 0.5},
        "first": {"method": "mldg", "alpha": 0.5, "first_order": True},
    }
    train = {"steps": 1, "batch_per_domain": 2, "lr": 0.1}
    study(targets="west", network=network, train=train, methods=methods)
    results = run_here()
    assert results.complete
    second, first = (load_file(results.records.weights(run)) for run in results.plan.runs.values())
    attention = [name for name in second if name.endswith("attn.qkv.weight")]
    assert attention and all(second[name].isfinite().all() for name in attention)
    assert not any(torch.allclose(second[name], first[name]) for name in attention)


class InOrder:
    def __init__(self, order):
        self.order = order

    def permutation(self, count):
        return np.array(self.order)


@pytest.mark.parametrize(("order", "expected"), [((0, 1), 1.125), ((1, 0), 0.875)])
def test_reptile_on_two_parabolas(project, order, expected):
    feature_files()
    method = build("reptile")
    w = method.network.heads[0].bias
    nn.init.ones_(w)
    method.losses = lambda source, batches: {"agg": (w[0] - 2 * source) ** 2 / 2}
    step = stepper_for(method, lr=0.5, momentum=0, weight_decay=0)
    step.random = lambda stream: InOrder(order)
    step.run(0)
    assert w[0] == expected


def test_reptile_with_epsilon_one_is_sequential_sgd(project):
    feature_files()
    method = build("reptile", epsilon=1)
    plain, step = copy.deepcopy(method.network), stepper_for(method, momentum=0, weight_decay=0)
    step.run(0)
    optimizer = torch.optim.SGD(plain.parameters(), lr=0.1)
    for source in step.random("order").permutation(3):
        x, y = step.batches()[source]
        optimizer.zero_grad()
        nn.functional.cross_entropy(plain(x), y).backward()
        optimizer.step()
    assert same_weights(method.network, plain)


def test_reptile_with_epsilon_zero_moves_only_heterogeneous_heads(project):
    feature_files()
    method = build("reptile", classes=(3, 3, 3), epsilon=0)
    before = copy.deepcopy(method.network)
    stepper_for(method).run(0)
    assert same_weights(method.network.extractor, before.extractor)
    assert not any(map(same_weights, method.network.heads, before.heads))


def test_metareg_with_no_penalty_is_agg(project):
    feature_files()
    agg = fit("agg").network
    unlearnt, learnt = fit("metareg", inner_lr=0), fit("metareg")
    assert not unlearnt.regulariser["phi"].any()
    assert same_weights(unlearnt.network, agg)
    assert not same_weights(learnt.network, agg)


def test_metaregs_penalty_is_never_a_reward(project):
    feature_files()
    phi = fit("metareg").regulariser["phi"]
    assert phi.min() == 0 < phi.max()


def test_metaregs_gradient_matches_finite_differences():
    torch.manual_seed(0)
    head, phi = nn.Linear(6, 3).double(), 0.01 * torch.rand(3, 6, dtype=torch.float64)
    a, b, _ = (Batch(x.double(), y) for x, y in some_batches())
    assert torch.autograd.gradcheck(
        lambda p: transfer_loss(p, head, a, b, 0.1, 3), phi.requires_grad_()
    )
