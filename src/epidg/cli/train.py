"""`epidg train`: one run, in the foreground. It stores what a launch would."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import torch

from epidg.cli.bar import progress_bar
from epidg.core.progress import Progress
from epidg.core.wording import suggest
from epidg.data.samples import name_key
from epidg.errors import UserError
from epidg.project import Config, read_config
from epidg.runs import digests, reuse, stages
from epidg.runs.pending import inputs_of
from epidg.runs.plan import Evaluation, Plan
from epidg.runs.records import Records
from epidg.runs.scoring import Scorer
from epidg.settings import keyword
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


def train_one(study: str, choice: Choice, device: str, threads: int | None, force: bool) -> None:
    config = read_config({"device": device} if device else None)
    plan = Plan.named(study, config)
    evaluations = chosen(plan, choice)
    run, records = evaluations[0].run, Records(plan)
    if run.spec.network.trains_large:
        devices.configure_cpu(threads or os.cpu_count() or 1)
    else:
        devices.configure_cpu(1)  # as in a launch, since more would change a small run's bytes
    print(f"{plan.name}: {run.id}", flush=True)
    for line in plan.data.summary_lines() if plan.data.account else ():
        print(f"    {line}", flush=True)
    digests.record(plan.study, plan.dataset, plan.digests)
    requests.listen()
    try:
        with records.locked(run), progress_bar() as progress:
            _carry_out(plan, evaluations, config, force, progress)
    except Stopped:
        print("Stopped. The same command carries on.")
        raise SystemExit(130) from None
    for evaluation in evaluations:
        if "accuracy" in (score := records.score(evaluation) or {}):
            print(f"{evaluation.target}: {score['accuracy']:.2f} ({evaluation.scorer})")
    print(f"Record: {records.path(run)}")


def _carry_out(
    plan: Plan, evaluations: list[Evaluation], config: Config, force: bool, progress: Progress
) -> None:
    run, records = evaluations[0].run, Records(plan)
    device = torch.device(devices.choose(config.device))
    unscored = {evaluation.name for evaluation in records.unscored(run)}
    if records.has(run) and not force and not any(e.name in unscored for e in evaluations):
        print("It is finished. --force trains it again.")
        return
    trains = force or not (records.has_model(run) or records.is_tracked(run))
    renewed = trains  # and so without any score
    if trains and not force:
        trains = not reuse.copy_run(plan, run)
    to_score = [
        e
        for e in evaluations
        if (renewed or e.name in unscored) and (not e.partner or records.has_model(e.partner))
    ]
    if not trains:
        to_score = [e for e in to_score if not reuse.copy_score(plan, e)]
    domains = {domain for evaluation in to_score for domain in evaluation.reads}
    domains.update(run.sources if trains else ())
    inputs = list(inputs_of(plan, run, sorted(domains)).values())
    stages.make_inputs(plan, inputs, device, min(16, os.cpu_count() or 1), progress)
    if trains:
        with requests.deferred():
            stages.train(plan, run, device, progress, config.checkpoint_minutes, config.tensorboard)
    scorer = Scorer(plan, device)
    for done, evaluation in enumerate(to_score):
        progress("scoring", done, len(to_score))
        scorer.evaluate(evaluation)


def chosen(plan: Plan, choice: Choice) -> list[Evaluation]:
    """Those of one run. Of its targets, only the chosen one is scored, if one is chosen."""
    found = [e for e in plan.evaluations if not e.serves]

    def narrow(what: str, wanted: object, values: Callable[[Evaluation], list[str]]) -> None:
        nonlocal found
        key = keyword if what == "method" else name_key
        known = dict.fromkeys(value for e in found for value in values(e) if value)
        exact = [value for value in known if value == str(wanted)]
        alike = exact or [value for value in known if key(value) == key(str(wanted))]
        if not alike:
            hint = suggest(str(wanted), known)
            raise UserError(f"{plan.study.document.path} has no {what} '{wanted}' here. {hint}")
        found = [e for e in found if alike[0] in values(e)]

    narrow("method", choice.method, lambda e: [e.spec.label])
    if choice.seed is not None:
        narrow("seed", choice.seed, lambda e: [str(e.run.seed)])
    narrow("trial", choice.trial, lambda e: [str(e.trial)])
    if choice.source:
        narrow("source", choice.source, lambda e: list(e.run.sources))
    if choice.target:
        narrow("target", choice.target, lambda e: [e.target])
    wanted = found[0].target if choice.target else None
    of_run = plan.evaluations_of[found[0].run.id]
    return [e for e in of_run if wanted is None or e.target in (wanted, "") or e.serves]
