"""D-MTAE, TF-CNN and Fusion."""

import math

import numpy as np
import pytest
import torch
from helpers import feature_files, same_weights
from method_tools import build, fit, reached, some_batches, stepper_for
from torch.nn.functional import mse_loss

from epidg.data.batches import Aligned
from epidg.methods.fusion import FusedHeads
from epidg.methods.tucker import Tucker
from epidg.networks import NETWORKS


def test_d_mtaes_inputs_and_targets_share_a_class(project):
    labels = [np.array([0, 1, 2, 2]), np.array([2, 2, 1, 1, 1])]
    first, second = Aligned(labels).draw(50, step=3, seed=0)
    assert list(labels[0][first]) == list(labels[1][second])
    assert (set(first), set(second)) == ({1, 2, 3}, {0, 1, 2, 3, 4})
    feature_files()
    a, b, c = stepper_for(build("d_mtae", hidden=4)).aligned_batches()
    assert a.y.tolist() == b.y.tolist() == c.y.tolist()


def test_d_mtaes_task_trains_the_encoder_and_its_own_decoder():
    method = build("d_mtae", hidden=4)
    names = reached(method, method.task_losses(1, some_batches())["reconstruction"])
    assert {name.rpartition(".")[0] for name in names} == {
        "network.extractor.encoder.1",
        "decoders.1",
    }


def test_d_mtae_with_one_source_is_a_denoising_autoencoder():
    method, batch = build("d_mtae", hidden=4), some_batches()[0]
    torch.manual_seed(1)
    ours = method.task_losses(0, [batch])["reconstruction"]
    torch.manual_seed(1)
    noisy = batch.x * (torch.rand_like(batch.x) >= 0.3)
    assert ours == mse_loss(method.decoders[0](method.network.features(noisy)), batch.x)


def test_d_mtaes_classifier_starts_from_the_autoencoder(project):
    feature_files()
    assert not same_weights(
        fit("d_mtae", hidden=4).network, fit("d_mtae", hidden=4, noise=0).network
    )


def test_tucker_at_full_rank_is_exact_and_drops_what_is_not_there():
    torch.manual_seed(0)
    tensor = torch.randn(5, 4, 3, 3, 4)
    tucker = Tucker(tensor, error=0)
    torch.testing.assert_close(torch.stack([tucker.weight(z) for z in torch.eye(4)], -1), tensor)

    low = torch.einsum("abc,ia,jb,kc->ijk", *map(torch.randn, [(2, 3, 2), (9, 2), (8, 3), (4, 2)]))
    tucker, z, x = Tucker(low, error=0.001), torch.tensor([0.0, 1, 0, 1]), torch.randn(3, 8)
    assert (
        sum(p.numel() for p in tucker.parameters()) == math.prod([2, 3, 2]) + 2 * 9 + 3 * 8 + 2 * 4
    )
    torch.testing.assert_close(tucker.times(x, z), x @ (low @ z).T, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("name", ["mlp", "convnet"])
def test_tf_cnn_starts_from_its_models_and_collapses_to_the_shared_slice(name):
    method = build("tf_cnn", NETWORKS[name](name=name, hidden=[8]), (16, 16, 3), error=0)
    x = torch.rand(2, 3, 16, 16)
    with torch.no_grad():
        for parameter in method.specific.parameters():
            parameter += 0.02 * torch.randn_like(parameter)
        expected = {1: method.specific[1](x), None: method.network(x)}
    method.begin()
    for source, logits in expected.items():
        method.select(source)
        torch.testing.assert_close(method.factorised(x), logits, atol=1e-4, rtol=1e-4)
    with torch.no_grad():
        for parameter in method.factorised.parameters():
            parameter *= 1.05
    method.before_validation()
    torch.testing.assert_close(method.network(x), method.factorised(x), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(method.network(x), expected[None])


def test_one_domain_gives_no_gradient_to_anothers_slice():
    method = build("tf_cnn", error=0)
    method.begin()
    method.losses(some_batches()[:1])["agg"].backward()
    head = method.layers["heads.0"]
    for by_slice in (head.weights.factors[-1].grad, head.biases.grad.T):
        assert by_slice.any(dim=1).tolist() == [True, False, False, True]


def test_fusions_weights():
    torch.manual_seed(0)
    features, heads = 10 * torch.randn(7, 5), FusedHeads(5, classes=2, sources=3, alpha=0.25)
    torch.testing.assert_close(heads.weights(features).sum(1), torch.ones(7))
    assert heads.weights(features).min() >= 0.25 / 3
    each = heads.heads(features).view(7, 3, 2)
    assert not torch.allclose(heads(features), each.mean(1))
    heads.alpha = 1
    torch.testing.assert_close(heads(features), each.mean(1))

    heads.alpha = 0.25
    with torch.no_grad():
        for parameter in heads.heads.parameters():
            parameter.copy_(torch.cat([parameter[:2]] * 3))
    torch.testing.assert_close(heads(features), each[:, 0])


def test_fusion_trains_each_head_on_its_own_source():
    method, batches = build("fusion", alpha=0), some_batches()
    heads = method.network.classifier().heads.weight
    [before] = torch.autograd.grad(method.losses(batches)["agg"], heads)
    batches[2].x.mul_(2)
    [after] = torch.autograd.grad(method.losses(batches)["agg"], heads)
    assert (before != after).view(3, -1).any(dim=1).tolist() == [False, False, True]
