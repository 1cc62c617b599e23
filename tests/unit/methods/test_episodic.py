"""The episodic losses against plain transcriptions of the paper's equations."""

import copy

import pytest
import torch
from helpers import CPU, feature_files, own, same_weights, split_of
from method_tools import build, fit, some_batches
from torch.nn.functional import cross_entropy

from epidg.methods import METHODS, Batch
from epidg.networks import NETWORKS
from epidg.settings import Refused
from epidg.training.settings import TrainSettings
from epidg.training.stepper import Stepper

WEIGHTS = {"lambda_f": 2.0, "lambda_c": 0.5, "lambda_r": 0.25}
OFF = dict.fromkeys(WEIGHTS, 0)
DOMAIN, PARTNER = 2, 0


@pytest.fixture
def batches():
    return some_batches()


def transcription(method, batches, i, j):
    theta, psi = method.network.extractor, method.network.classifier()
    thetas = [model.extractor for model in method.specific]
    psis = [model.classifier() for model in method.specific]
    psi_r, (x_i, y_i) = method.random_heads[0], batches[i]
    return {
        "agg": sum(cross_entropy(psi(theta(x)), y) for x, y in batches),
        "ds": sum(cross_entropy(psis[k](thetas[k](x)), y) for k, (x, y) in enumerate(batches)),
        "epi_f": 2.0 * cross_entropy(psis[j](theta(x_i)), y_i),
        "epi_c": 0.5 * cross_entropy(psi(thetas[j](x_i)), y_i),
        "epi_r": 0.25 * sum(cross_entropy(psi_r(theta(x)), y) for x, y in batches),
    }


def all_losses(method, batches):
    return method.losses(batches, (DOMAIN, PARTNER), True) | method.specific_losses(batches)


def test_each_loss_equals_its_equation(batches):
    method = build("epi_fcr", **WEIGHTS)
    expected = transcription(method, batches, DOMAIN, PARTNER)
    torch.testing.assert_close(all_losses(method, batches), expected)


@pytest.mark.parametrize(
    ("term", "reached"),
    [
        ("agg", ("network.",)),
        ("epi_f", ("network.extractor",)),
        ("epi_c", ("network.heads",)),
        ("epi_r", ("network.extractor",)),
        ("ds", ("specific.",)),
    ],
)
def test_each_gradient_reaches_exactly_the_papers_modules(batches, term, reached):
    method = build("epi_fcr", **WEIGHTS)
    all_losses(method, batches)[term].backward()
    moved = {name for name, p in method.named_parameters() if p.grad is not None}
    assert moved == {name for name, _ in method.named_parameters() if name.startswith(reached)}


def test_steps_follow_algorithm_1(project):
    feature_files()
    settings = TrainSettings(steps=6, batch_per_domain=4, lr=0.05, weight_decay=0.01)
    ours = build("epi_fcr", **WEIGHTS, warmup=2)
    plain = copy.deepcopy(ours)
    stepper = Stepper(ours, torch.nn.Identity(), split_of(own()).train, settings, 0, CPU)
    shared, specific = (
        torch.optim.SGD(module.parameters(), lr=0.05, momentum=0.9, weight_decay=0.01)
        for module in (plain.network, plain.specific)
    )
    pairs = set()
    for number in range(settings.steps):
        stepper.run(number)
        i, j = stepper.random("pair").choice(3, size=2, replace=False)
        pairs.add((i, j))
        plain.zero_grad()
        transcription(plain, stepper.batches("specific"), i, j)["ds"].backward()
        specific.step()
        plain.zero_grad()
        terms = transcription(plain, stepper.batches(), i, j)
        episodic = terms["epi_f"] + terms["epi_c"] + terms["epi_r"]
        (terms["agg"] + (episodic if number >= 2 else 0)).backward()
        shared.step()
    assert len(pairs) > 1
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
    assert same_weights(ours.random_heads, build("epi_fcr", **WEIGHTS).random_heads)


def test_with_no_term_it_is_agg_and_with_any_one_it_is_not(project):
    feature_files()
    agg = fit("agg").network
    assert same_weights(fit("epi_fcr", **OFF).network, agg)
    for weight in WEIGHTS:
        assert not same_weights(fit("epi_fcr", **OFF | {weight: 0.1}).network, agg)


def test_the_domain_specific_models_learn_from_their_own_loss_only(project):
    feature_files()
    assert same_weights(fit("epi_f").specific, fit("epi_fcr", lambda_c=3.0).specific)


@pytest.mark.parametrize("terms", ["f", "c", "r", "fc"])
def test_an_ablation_is_the_full_method_with_terms_off(project, terms):
    feature_files()
    off = {f"lambda_{term}": 0 for term in "fcr" if term not in terms}
    assert same_weights(fit(f"epi_{terms}"), fit("epi_fcr", **off))


def test_a_term_that_is_off_builds_no_partner():
    assert len(build("epi_r").specific) == 0
    assert len(build("epi_c").specific) == 3


def test_a_partner_gathers_no_statistics_of_other_domains():
    resnet = NETWORKS["resnet18"](name="resnet18", batch_norm="accumulated")
    method = build("epi_fcr", network=resnet, shape=(32, 32, 3)).train()
    before = copy.deepcopy(method.specific)
    batches = [Batch(torch.randn(2, 3, 32, 32), torch.tensor([0, 1]))] * 3
    method.losses(batches, (DOMAIN, PARTNER), True)
    assert same_weights(method.specific, before)


def test_the_warm_up_must_end_before_the_run_does():
    settings = METHODS["epi_fcr"].Settings
    assert settings().for_run(3001).warmup == 500
    assert settings().for_run(1).warmup == 0
    with pytest.raises(Refused, match="would never come on"):
        settings(warmup=500).for_run(500)
