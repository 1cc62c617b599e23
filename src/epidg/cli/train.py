"""`epidg train`: one run, in the foreground. It stores what a launch would."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from epidg import metrics, stages
from epidg.cli.bar import progress_bar
from epidg.core.wording import suggest
from epidg.data.samples import name_key
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation
from epidg.project import read_config
from epidg.records import tracking
from epidg.records.pending import Work
from epidg.records.record_types import Score
from epidg.records.records import Records
from epidg.settings import keyword
from epidg.stages.runtime import Runtime
from epidg.training import devices
from epidg.training.signals import Stopped, requests


@dataclass(frozen=True)
class Choice:
    """Which of a study's runs. What is not given is the study's first."""

    method: str
    target: str = ""
    source: str = ""
    seed: int | None = None
    trial: int = 0


def train_one(
    study: str,
    choice: Choice,
    device: str,
    threads: int | None,
    force: bool,
    changes: Sequence[str] = (),
) -> None:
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
    for line in plan.data.summary_lines() if plan.data.read_report else ():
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
    # One target's share in `worst_domain` is its accuracy.
    about = [metrics.title_of(metrics.stored_as(metric))]
    if evaluation.scorer != "accuracy":
        about.append(evaluation.scorer)
    return f"{evaluation.target}: {figure} ({', '.join(about)})"


def chosen(plan: Plan, choice: Choice) -> list[Evaluation]:
    """Return the evaluations of one run, without those on targets other than a chosen one."""
    evaluations = Records(plan).ablations().evaluations
    found = [e for e in evaluations if not e.cv_fold_of]

    def narrow(what: str, wanted: object, values: Callable[[Evaluation], list[str]]) -> None:
        nonlocal found
        key = keyword if what == "method" else name_key
        known = dict.fromkeys(value for e in found for value in values(e) if value)
        exact = [value for value in known if value == str(wanted)]
        alike = exact or [value for value in known if key(value) == key(str(wanted))]
        if not alike:
            hint = suggest(str(wanted), known)
            raise UserError(f"{plan.study.file} has no {what} '{wanted}' here. {hint}")
        found = [e for e in found if alike[0] in values(e)]

    narrow("method", choice.method, lambda e: [e.spec.label])
    if choice.seed is not None:
        narrow("seed", choice.seed, lambda e: [str(e.run.seed)])
    if not found[0].spec.settings_from:  # an ablation has only the trial that was chosen
        narrow("trial", choice.trial, lambda e: [str(e.trial)])
    if choice.source:
        narrow("source", choice.source, lambda e: list(e.run.sources))
    if choice.target:
        narrow("target", choice.target, lambda e: [e.target])
    wanted = found[0].target if choice.target else None
    run, column = found[0].run, found[0].spec
    of_run = [e for e in evaluations if e.run is run and e.spec is column]
    of_run = list({e.name: e for e in of_run}.values())  # equal trials are one run
    return [e for e in of_run if wanted is None or e.target in (wanted, "") or e.cv_fold_of]
