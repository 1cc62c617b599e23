"""Today's baselines, each against a value worked out by hand from its paper."""

import math

import pytest
import torch
from helpers import feature_files, plan_of, same_weights, study
from method_tools import CONVNET, build, fit, some_batches, stepper_for
from torch import nn, tensor
from torch.nn.functional import cross_entropy

from epidg.methods import METHODS, Batch
from epidg.methods.coral import distance
from epidg.methods.irm import slope
from epidg.methods.mixstyle import mixed

LOG2, LOG3 = math.log(2), math.log(3)


def transparent(name, width=2, **settings):
    """A method whose features and logits are its input."""
    method = build(name, classes=(width,), **settings)
    method.network.extractor = nn.Identity()
    method.network.heads[0] = head = nn.Linear(width, width, bias=False)
    head.weight.data = torch.eye(width)
    return method


def with_risks(*risks):
    """A batch of two for each source, whose cross-entropy is the given one."""
    return [Batch(tensor([[0, math.log(math.exp(r) - 1)]] * 2), tensor([0, 0])) for r in risks]


def test_coral():
    a = tensor([[1.0, 0], [-1, 0]])  # mean (0, 0), covariance diag(2, 0)
    b = tensor([[1.0, 2], [1, -2]])  # mean (1, 0), covariance diag(0, 8)
    assert distance(a, b).item() == 1 / 2 + (2**2 + 8**2) / 4
    batches = [Batch(x, tensor([0, 0])) for x in (a, b, a)]
    losses = transparent("coral", gamma=2).losses(batches)
    assert losses["coral"].item() == pytest.approx(3 * 2 * (17.5 + 17.5 + 0) / 3)


def test_group_dro():
    method, batches = transparent("groupdro", eta=LOG2), with_risks(1, 2, 3)
    assert method.losses(batches)["agg"].item() == pytest.approx(3 * (1 + 2 * 2 + 4 * 3) / 7)
    method.losses(batches)
    assert method.log_q.exp().tolist() == pytest.approx([1 / 21, 4 / 21, 16 / 21])


def test_irm():
    # Logits (0, log 3) give the chances (1/4, 3/4), so the slope is 3/4 log 3 less the true logit.
    batch = Batch(tensor([[0, LOG3]] * 2), tensor([0, 1]))
    losses = transparent("irm", rescale=False).losses([batch, batch], weight=10)
    assert losses["penalty"].item() == pytest.approx(2 * 10 * (0.75 * LOG3) * (-0.25 * LOG3))
    (logits, y), w = some_batches()[0], torch.ones((), requires_grad=True)
    [gradient] = torch.autograd.grad(cross_entropy(w * logits, y), w)
    torch.testing.assert_close(slope(logits, y).mean(), gradient)


def test_vrex():
    losses = transparent("vrex").losses(with_risks(1, 2, 3), weight=10)
    assert [value.item() for value in losses.values()] == pytest.approx([6 / 10, 3 * 2 / 3])


def test_the_penalty_jumps_with_a_fresh_optimiser(project):
    feature_files()
    method, weights = build("vrex", anneal_steps=2, weight=7), []
    losses = method.losses
    method.losses = lambda batches, weight: weights.append(weight) or losses(batches, weight)
    stepper = stepper_for(method, optimizer="adam")
    for number in range(3):
        stepper.run(number)
    assert weights == [1, 1, 7]
    assert stepper.state()["optimizers"]["network"]["state"]["state"][0]["step"] == 1


def test_mixup():
    a, b = (
        Batch(tensor([[4.0, 0]]), tensor([0])),
        Batch(tensor([[0.0, 4 + 4 * LOG3 / 3]]), tensor([1])),
    )
    method = transparent("mixup")
    blend = method.blend(a, b, 0.25)
    assert blend.x[0].tolist() == pytest.approx([1, 3 + LOG3])
    chance = 1 / (1 + 3 * math.exp(2))
    expected = -0.25 * math.log(chance) - 0.75 * math.log(1 - chance)
    assert method.losses([blend])["agg"].item() == pytest.approx(expected)


def test_mixups_runs_with_full_batches_alone_are_named_anew(project, monkeypatch):
    feature_files()
    for batches in ("full", "aligned"):
        study(batches, methods=["mixup"], train={"steps": 1, "batches": batches})
    full, aligned = set(plan_of("full").runs), set(plan_of("aligned").runs)
    monkeypatch.setattr(METHODS["mixup"], "full_batch_version", 1)
    assert not full & set(plan_of("full").runs)
    assert aligned == set(plan_of("aligned").runs)


def test_mixstyle():
    x = tensor([[-1.0, 1], [14, 6]]).view(2, 1, 1, 2).requires_grad_()  # styles (0, 1), (10, 4)
    y = mixed(x, tensor([1, 0]), tensor(0.75))
    assert y.flatten().tolist() == pytest.approx([2.5 - 1.75, 2.5 + 1.75, 7.5 + 3.25, 7.5 - 3.25])
    y[0].sum().backward()
    assert x.grad.flatten().tolist() == pytest.approx([1.75, 1.75, 0, 0])

    network, images = (
        build("mixstyle", CONVNET, (16, 16, 3), chance=1).network,
        torch.rand(8, 3, 16, 16),
    )
    plain = build("agg", CONVNET, (16, 16, 3)).network(images)
    assert torch.equal(network.eval()(images), plain)
    assert not torch.allclose(network.train()(images), plain)


def test_rsc():
    # The true logit's gradient is largest for the true class's own feature. Muting it costs the
    # first sample the least confidence and the last the most. Like DomainBed, the default mutes
    # a third of the samples.
    z, y = tensor([[0.1, 0, 0], [0, 2, 0], [0, 0, 3]]), tensor([0, 1, 2])
    assert transparent("rsc", width=3).mask(z, y).tolist() == [[1, 1, 1], [1, 1, 1], [1, 1, 0]]
    method = transparent("rsc", width=3, spared=1 / 3)
    assert method.mask(z, y).tolist() == [[1, 1, 1], [1, 0, 1], [1, 1, 0]]
    expected = (math.log(math.exp(0.1) + 2) - 0.1 + 2 * LOG3) / 3
    assert method.losses([Batch(z, y)])["agg"].item() == pytest.approx(expected)


@pytest.mark.parametrize(("name", "off"), [("coral", {"gamma": 0}), ("rsc", {"features": 0})])
def test_switched_off_it_is_agg(project, name, off):
    feature_files()
    assert same_weights(fit(name, **off).network, fit("agg").network)
