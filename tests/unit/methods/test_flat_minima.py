"""SAM, SAGM, LP-FT and DiWA, against their equations, and what they need of the loop."""

import copy
from pathlib import Path

import pytest
import torch
from helpers import feature_files, plan_of, put, run_here, study, training_jobs
from method_tools import build, stepper_for
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy

from epidg.cli.train import train_one
from epidg.errors import UserError
from epidg.methods import Member
from epidg.records.one_run import Choice
from epidg.records.pending import Work
from epidg.report import outputs
from epidg.workflow.resources import Machine

PLAIN_SGD = {"lr": 0.1, "momentum": 0, "weight_decay": 0}


def gradient_at(network, weights, batches):
    """Of the mean loss, with all weights as one vector."""
    twin = copy.deepcopy(network)
    torch.nn.utils.vector_to_parameters(weights, twin.parameters())
    loss = cross_entropy(
        twin(torch.cat([x for x, _ in batches])), torch.cat([y for _, y in batches])
    )
    return torch.cat([part.flatten() for part in torch.autograd.grad(loss, twin.parameters())])


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("name", ["sam", "sagm"])
def test_a_step_follows_the_papers_equations(project, name, reduction):
    feature_files()
    method = build(name, rho=0.5, **({"alpha": 0.2} if name == "sagm" else {}))
    step = stepper_for(method, reduction=reduction, micro_batch=3, **PLAIN_SGD)
    network, batches = method.network, step.batches()
    start = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
    plain = gradient_at(network, start, batches)
    scale = 0.5 / plain.norm() - (0.2 if name == "sagm" else 0)
    sharp = gradient_at(network, start + scale * plain, batches)
    direction = (sharp if name == "sam" else (plain + sharp) / 2) * (3 if reduction == "sum" else 1)
    step.run(0)
    found = torch.nn.utils.parameters_to_vector(network.parameters())
    torch.testing.assert_close(found, start - 0.1 * direction)


def test_the_probe_moves_only_the_head(project):
    feature_files()
    method = build("lp_ft")
    before = copy.deepcopy(method.network.state_dict())
    stepper_for(method).run(0, earlier=True)
    after = method.network.state_dict()
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    assert moved == {"heads.0.weight", "heads.0.bias"}


def test_a_logged_value_is_a_curve_and_moves_nothing(project):
    feature_files()
    code = """
from epidg.methods.agg import AGG

class Telling(AGG):
    def step(self, step):
        step.log({"size": self.network.classifier().weight.sum() * 0 + 5, "gap": float("nan")})
        super().step(step)
"""
    put("methods/telling.py", code)
    study(targets="west", methods=["agg", "telling"])
    plain, telling = run_here().runs.values()
    assert [point | {"size": 5} for point in plain["curve"]] == telling["curve"]


@pytest.mark.slow
def test_diwa_is_the_mean_of_the_searchs_own_trials_and_trains_no_more(project):
    feature_files()
    search = {"space": {"train.lr": [0.003, 0.01, 0.03]}}
    study(targets="west", methods=["erm", "diwa"], search=search)
    outputs.write(results := run_here())
    *trials, averaged = (load_file(results.records.weights(r)) for r in results.plan.runs.values())
    assert len(trials) == 3
    for name, value in averaged.items():
        torch.testing.assert_close(value, torch.stack([trial[name] for trial in trials]).mean(0))
    assert "3 runs of ERM that differ in train.lr" in Path("results/mine/table.md").read_text()

    study(targets="west", methods=["erm", "diwa"], search={"space": {"train.lr": [0.01, 0.03]}})
    assert [run.split("/")[0] for run in Work(plan_of()).to_train] == ["diwa"]


def test_restricted_it_skips_a_trial_that_makes_the_average_worse():
    method = build("diwa", selection="restricted")
    state = method.network.state_dict()

    def member(name, merit, value):
        return Member(name, merit, lambda: {k: torch.full_like(v, value) for k, v in state.items()})

    def nearness_to_two():
        return -abs(method.network.classifier().bias[0].item() - 2)

    members = [member("far", 80, 9), member("best", 90, 1), member("useful", 70, 3)]
    assert method.combine(members, nearness_to_two) == {"members": ["best", "useful"]}
    assert nearness_to_two() == 0


def test_members_come_first_and_keep_their_weights_until_they_have_served(project):
    feature_files()
    study(targets="west", methods=["diwa"], seeds=[0, 1], keep_weights="first_seed")
    jobs = training_jobs(plan_of(), Machine(4, 0, "cpu", cluster=True))
    members, built = (runs for runs, _ in jobs)
    assert (len(members), len(built)) == (12, 2)
    assert {member.id for run in built for member in run.members} == {run.id for run in members}
    train_one("mine", Choice("diwa", seed=1), "", None, False)
    assert not list(Path("results").rglob("*.safetensors"))
    assert len(list(Path("results").rglob("run.json"))) == 7
    assert run_here().complete and not Work(plan_of()).to_score


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"of": "logistic"}, "not a method that trains the study's network"),
        ({"search": {"network.hidden": [[4], [8]]}}, "start from the same weights"),
        ({"search": {"train.lr": [0.1]}}, "needs several trials"),
    ],
)
def test_diwa_refuses_what_has_no_average(project, entry, message):
    feature_files()
    study(methods={"diwa": entry})
    with pytest.raises(UserError, match=message):
        plan_of()
