"""`epidg train`: one run, in the foreground. It stores what a launch would."""

from collections.abc import Sequence

import torch

from epidg import metrics, stages
from epidg.cli.bar import progress_bar
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Run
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
    alone = [e for e in evaluations if not e.partner]
    work = Work(plan, retrain=forced, rescore=forced, only=alone)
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
            runtime = Runtime(chosen_device, progress, min(16, cores), config)
            stages.run_all(work, runtime)
            # We look only now, because another process may have trained the second run meanwhile.
            if paired := _paired_with_a_trained_run(plan, run):
                stages.run_all(Work(plan, only=paired), runtime)
    except Stopped:
        print("Stopped. The same command carries on.")
        raise SystemExit(130) from None
    for evaluation in evaluations:
        if "accuracy" in (score := records.score(evaluation) or {}):
            print(_score_line(evaluation, score, plan.metric))
    print(f"Record: {records.path(run)}")


def _paired_with_a_trained_run(plan: Plan, run: Run) -> list[Evaluation]:
    """List the scores that need this run's model and a second run's, if both are on disk."""
    records = Records(plan)
    return [e for e in plan.users_of[run.id] if e.partner and all(map(records.has_model, e.models))]


def _score_line(evaluation: Evaluation, score: Score, metric: str) -> str:
    """Give a score in the study's metric, like `west: 81.25 (AUROC)`."""
    value = metrics.value(score, metric)
    figure = "undefined" if value is None else f"{value:.2f}"
    # For the metric `worst_domain`, the score of one target is its accuracy.
    about = [metrics.title_of(metrics.stored_as(metric))]
    if evaluation.scorer != "accuracy":
        about.append(evaluation.scorer)
    return f"{evaluation.target}: {figure} ({', '.join(about)})"
