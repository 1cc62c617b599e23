"""`epidg train`: one run, in the foreground. It stores what a launch would."""

from collections.abc import Sequence

import torch

from epidg import metrics, stages
from epidg.cli.bar import progress_bar
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation
from epidg.project import read_config
from epidg.records import tracking
from epidg.records.one_run import Choice, chosen
from epidg.records.pending import Work
from epidg.records.record_types import Score
from epidg.records.records import Records
from epidg.stages.runtime import Runtime
from epidg.training import devices
from epidg.training.signals import Stopped, requests


def train_one(
    study: str,
    choice: Choice,
    device: str,
    threads: int | None,
    force: bool,
    changes: Sequence[str] = (),
) -> None:
    """Train and score one run of a study in this process, and print its scores."""
    config = read_config({"device": device} if device else {})
    plan = Plan.named(study, config, changes)
    evaluations = chosen(plan, choice)
    run, records = evaluations[0].run, Records(plan)
    cores = devices.usable_cores()
    if run.spec.network.trains_large:
        devices.configure_cpu(threads or cores)
    else:
        devices.configure_cpu(1)  # as in a launch, since more would change a small run's bytes
    print(f"{plan.name}: {run.id}", flush=True)
    if plan.data.read_report:
        for line in plan.data.summary_lines():
            print(f"    {line}", flush=True)
    plan.record_start()
    forced = [run.id] if force else []
    # A figure's score may need a second run's model, and this command trains one run.
    possible = [e for e in evaluations if not e.partner or records.has_model(e.partner)]
    work = Work(plan, retrain=forced, rescore=forced, only=possible)
    if work.waiting:
        raise UserError(
            f"{choice.method} takes its settings from a search that has not ended. "
            f"Run both with: epidg run {study} --method {choice.method}"
        )
    if not work.to_score:
        print("It is finished. --force trains it again.")
    if config.mlflow:
        tracking.require_extra()
    requests.listen()
    try:
        with progress_bar() as progress:
            chosen_device = torch.device(devices.choose(config.device))
            stages.run_all(work, Runtime(chosen_device, progress, min(16, cores), config))
    except Stopped:
        print("Stopped. The same command carries on.")
        raise SystemExit(130) from None
    for evaluation in evaluations:
        if "accuracy" in (score := records.score(evaluation) or {}):
            print(_score_line(evaluation, score, plan.metric))
    print(f"Record: {records.path(run)}")


def _score_line(evaluation: Evaluation, score: Score, metric: str) -> str:
    """Give a score in the study's metric, like `west: 81.25 (AUROC)`."""
    value = metrics.value(score, metric)
    figure = "undefined" if value is None else f"{value:.2f}"
    # For the metric `worst_domain`, the score of one target is its accuracy.
    about = [metrics.title_of(metrics.stored_as(metric))]
    if evaluation.scorer != "accuracy":
        about.append(evaluation.scorer)
    return f"{evaluation.target}: {figure} ({', '.join(about)})"
