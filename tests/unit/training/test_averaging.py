"""SWAD, and the metrics that checkpoints are chosen by."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import feature_files, plan_of, run_here, study
from sklearn import metrics as reference

from epidg import metrics
from epidg.metrics.decision import Decision
from epidg.project import Config
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.training.averaging import Averaging
from epidg.training.settings import AverageSettings, TrainSettings


@pytest.mark.parametrize(
    ("losses", "steps", "finished"),
    [
        # The valley starts at the loss 1, and its threshold is 1.5 x mean(1, 3) = 3.
        ([9, 1, 3, 4, 2, 4, 5, 1], [3, 10], True),
        ([9, 1, 3, 2, 2, 4], [3, 10], False),  # the run ends above the threshold
        ([9, 8, 7], [5, 6], False),  # it never starts
    ],
)
def test_swad_averages_every_step_of_the_valley(losses, steps, finished):
    network = torch.nn.Linear(1, 1)
    settings = AverageSettings(use="swad", optimum_patience=2, overfit_patience=2, tolerance=1.5)
    averaging = Averaging(settings, network)
    for step in range(1, 2 * len(losses) + 1):
        if not averaging.finished:
            network.weight.data.fill_(step**2)
            averaging.add(step)
            if step % 2 == 0:
                averaging.validated(losses[step // 2 - 1])
    assert (averaging.apply(), averaging.finished) == (steps, finished)
    assert network.weight.item() == pytest.approx(np.mean(np.arange(steps[0], steps[1] + 1) ** 2))


@pytest.mark.parametrize("method", ["epi_fcr", "tf_cnn"])
def test_averaging_combines_with_other_methods(project, method):
    feature_files()
    averaged = {"method": method, "train": {"average": "swad"}}
    study(targets="west", methods={method: {}, "averaged": averaged})
    results = run_here()
    plain, ours = results.runs.values()
    assert ours["validation"] == plain["validation"]  # the same path, and another end
    assert ours["selected"]["averaged"] == [21, 30]
    assert ours["weights_sha256"] != plain["weights_sha256"]
    assert ours["selected"]["accuracy"] > 60


def measure(logits, labels):
    found = metrics.measure(Decision().predictions(logits, labels, 1), metrics.FURTHER)
    return {name: values[0] for name, values in found.items()}


def test_the_metrics_are_scikit_learns():
    random = np.random.default_rng(0)
    labels = random.choice(4, 300, p=[0.6, 0.2, 0.15, 0.05])
    logits = torch.tensor(random.integers(0, 3, (300, 4)) + np.eye(4)[labels])  # with many ties
    found, said, chances = measure(logits, labels), logits.argmax(1).numpy(), logits.softmax(1)
    expected = {
        "balanced_accuracy": reference.balanced_accuracy_score(labels, said),
        "macro_f1": reference.f1_score(labels, said, average="macro"),
        "auroc": reference.roc_auc_score(labels, chances, multi_class="ovr"),
        "worst_class": reference.recall_score(labels, said, average=None).min(),
    }
    assert {name: found[name] / 100 for name in expected} == pytest.approx(expected)


def test_calibration_and_an_unseen_class_by_hand():
    logits = torch.tensor([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.3, 0.7]]).log()
    found = measure(logits, np.array([0, 2, 1, 1]))
    assert found["calibration_error"] == pytest.approx((90 - 50) / 2 + (100 - 70) / 2)
    assert (found["balanced_accuracy"], found["worst_class"]) == (pytest.approx(200 / 3), 0)
    assert np.isnan(measure(logits, np.zeros(4, int))["auroc"])


@pytest.mark.parametrize(("metric", "best"), [("calibration_error", min), ("worst_domain", max)])
def test_any_metric_can_choose_the_checkpoint(project, metric, best):
    feature_files()
    study(targets="west", train={"steps": 12, "lr": 0.02, "validate_every": 1, "select_by": metric})
    [run] = run_here().runs.values()
    assert run["selected"] == best(run["validation"], key=lambda check: check["score"])
    assert len({check["score"] for check in run["validation"]}) > 2
    if metric == "worst_domain":
        assert all(c["score"] == min(c["by_source"].values()) for c in run["validation"])


def test_the_rate_warms_up():
    settings = TrainSettings(steps=9, lr=1, lr_warmup=3)
    assert [settings.rate(step) for step in range(5)] == [0.25, 0.5, 0.75, 1, 1]


def test_tensorboard_can_follow_a_run(project):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    feature_files()
    study(targets="west")
    [record], plan = run_here().runs.values(), plan_of()
    [run] = plan.runs.values()
    trainer.train_and_record(plan, Runtime(config=Config(tensorboard=True)), run)
    events = EventAccumulator(str(Path("logs/tensorboard/mine", run.id))).Reload()
    assert [event.step for event in events.Scalars("validation/accuracy on north")] == [10, 20, 30]
    losses = [point["agg"] for point in record["curve"]]
    assert [event.value for event in events.Scalars("loss/agg")] == pytest.approx(losses)
