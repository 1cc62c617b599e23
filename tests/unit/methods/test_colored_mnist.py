"""The stock study's columns against its protocol, written out in plain PyTorch."""

from pathlib import Path

import numpy as np
import pytest
import standins
import torch
from helpers import plan_of, put
from method_tools import build, some_batches
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as risk

from epidg import stages
from epidg.methods.fishr import gradient_variance
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.training.loop import Loop

STEPS, ANNEAL, WEIGHT = 5, 2, 91257.18613115903
L2, RATE = 0.00110794568, 0.0004898536566546834


def irm(network, sources):
    scale = torch.ones((), requires_grad=True)
    risks = [risk(scale * network(x), y) for x, y in sources]
    return sum(torch.autograd.grad(r, scale, create_graph=True)[0] ** 2 for r in risks) / 2


def vrex(network, sources):
    first, second = (risk(network(x), y) for x, y in sources)
    return (first - second) ** 2


def fishr(network, sources):
    def variance(x, y):
        last = list(network[-1].parameters())
        each = [
            torch.autograd.grad(risk(z, label), last, create_graph=True)
            for z, label in zip(network(x), y, strict=True)
        ]
        return torch.stack([torch.cat([w[0], b]) for w, b in each]).var(0, correction=0)

    v = torch.stack([variance(x, y) for x, y in sources])
    return (v - v.mean(0)).pow(2).sum()


@pytest.mark.parametrize(
    ("label", "width", "l2", "rate", "penalty"),
    [
        ("erm", 256, 1e-3, 1e-3, None),
        ("grey", 83, 0.0008602868865288383, 0.0028171488133821726, None),
        ("irm", 390, L2, RATE, irm),
        ("vrex", 390, L2, RATE, vrex),
        ("fishr", 390, L2, RATE, fishr),
    ],
)
def test_a_column_takes_its_papers_steps(stock_project, label, width, l2, rate, penalty):
    standins.mnist_variants()
    file = Path("config/studies/colored_mnist.yaml")
    put(file, file.read_text().replace("anneal_steps: 190", f"anneal_steps: {ANNEAL}"))
    plan = plan_of("colored_mnist")
    run = next(run for run in plan.runs.values() if run.spec.label == label)
    spec = run.spec
    stages.prepare(plan, Runtime(), [plan.input_of(run, source) for source in run.sources])
    split = trainer.split_of(plan, run)
    loop = Loop(spec.kind, spec.settings, spec.network, spec.train, split, 0)

    sources = []
    for rows in split.train:
        x = torch.tensor(np.array(rows.store.inputs)).permute(0, 3, 1, 2)[:, :2] / 255
        x = x.sum(1) if label == "grey" else x
        sources.append((x.flatten(1), torch.tensor(rows.labels).float()[:, None]))
    layers = nn.Linear(sources[0][0].shape[1], width), nn.Linear(width, width), nn.Linear(width, 1)
    theirs = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    start = nn.utils.parameters_to_vector(loop.method.network.parameters()).detach()
    nn.utils.vector_to_parameters(start.clone(), theirs.parameters())
    for layer in layers:  # Xavier's bound, and not PyTorch's smaller one
        assert 0.9 < layer.weight.abs().max() / (6 / sum(layer.weight.shape)) ** 0.5 < 1.001
        assert not layer.bias.any()

    stepper, optimizer = loop.stepper(), torch.optim.Adam(theirs.parameters(), rate)
    for step in range(STEPS):
        loss = sum(risk(theirs(x), y) for x, y in sources) / 2
        loss = loss + l2 * sum(p.pow(2).sum() for p in theirs.parameters())
        if penalty:
            weight = WEIGHT if step >= ANNEAL else 1
            loss = (loss + weight * penalty(theirs, sources)) / weight
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        stepper.run(step)
    ours, expected = (
        nn.utils.parameters_to_vector(network.parameters()) - start
        for network in (loop.method.network, theirs)
    )
    assert (ours - expected).norm() < 1e-3 * expected.norm()


def test_fishrs_variance_is_that_of_each_samples_gradient():
    (x, y), head = some_batches(9)[0], nn.Linear(6, 3)
    each = [
        torch.autograd.grad(nn.functional.cross_entropy(z, label), [*head.parameters()], None, True)
        for z, label in zip(head(x), y, strict=True)
    ]
    expected = torch.stack([torch.cat([w.flatten(), b]) for w, b in each]).var(0, correction=0)
    errors = head(x).softmax(1) - nn.functional.one_hot(y, 3)
    torch.testing.assert_close(gradient_variance(x, errors), expected)


def test_fishrs_moving_average_keeps_the_batchs_gradient_whole():
    method = build("fishr", ema=0.75)
    first = torch.ones_like(method.running)
    second = (3 * first).requires_grad_()
    method.smoothed(first)
    smoothed = method.smoothed(second)
    smoothed.sum().backward()
    assert smoothed.unique().tolist() == [0.75 * 1 + 3] and second.grad.unique().tolist() == [1]
