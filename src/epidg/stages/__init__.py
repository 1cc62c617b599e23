"""The stages from a download to a score. A rule, `epidg train` and the tests all call these.

A stage takes its own lock, and does nothing if its output exists, unless it is forced.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from epidg.core.files import remove
from epidg.data.images import Framing
from epidg.data.prepare import prepare as prepare_stores
from epidg.data.store import Store, opened
from epidg.errors import DownloadFailed, Unavailable, UserError
from epidg.networks import pretrained
from epidg.plan.digests import of_data
from epidg.plan.plan import Plan
from epidg.plan.runs import Input
from epidg.records import reuse, tracking
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.stages.runtime import Runtime
from epidg.stages.scoring import Evaluator
from epidg.stages.training import train_and_record
from epidg.training.inputs.features import cache_features
from epidg.training.signals import requests

_evaluator = lru_cache(maxsize=1)(Evaluator)  # it keeps the last model, for the run's next target


def download(plan: Plan, runtime: Runtime, domains: list[str], allowed: bool = True) -> None:
    """Download and unpack these domains. If downloads are not `allowed`, only unpack."""
    try:
        plan.dataset.fetch(domains, runtime.progress, allowed)
    except (Unavailable, DownloadFailed) as error:
        raise type(error)(f"{error}{_targets_at_hand(plan)}") from None


def fetch_weights(plan: Plan, runtime: Runtime, network_key: str) -> None:
    """Download a network's pretrained weights, unless it has none or they are on disk."""
    network = plan.networks[network_key]
    if (path := plan.pretrained(network)) and not path.exists():
        runtime.progress(f"fetching the weights {network.weights}", 0, 0)
        pretrained.fetch(network, path, runtime.progress)


def prepare(plan: Plan, runtime: Runtime, inputs: list[Input]) -> None:
    """Decode each input's samples, and write them to disk in the form that training reads.

    An input is one domain at the size that one network takes. Those already on disk are skipped.
    """
    together: dict[tuple[int | Framing, int], dict[str, Path]] = defaultdict(dict)
    for needed in inputs:
        if not needed.prepared.exists():
            framing = plan.networks[needed.network_key].framing
            together[framing, needed.data_seed][needed.domain] = needed.prepared
    for (framing, seed), stores in together.items():
        _refuse_changed_data(plan)
        try:
            dataset, kind = plan.dataset.for_seed(seed), plan.data.sample_kind
            prepare_stores(dataset, stores, kind, framing, runtime.threads, runtime.progress)
        finally:
            if not plan.dataset.is_in_memory:  # then its files were read again just now
                _refuse_changed_data(plan, stores.values())
        for path in stores.values():
            Store(path).verify()  # the result is cached, so that no GPU job has to wait for it


def features(plan: Plan, runtime: Runtime, inputs: list[Input]) -> None:
    """Compute and store a frozen network's features for each input that lacks them."""
    for needed in inputs:
        if not needed.store.exists():
            network, samples = plan.networks[needed.network_key], opened(needed.prepared)
            weights = pretrained.load(plan.pretrained(network))
            cache_features(
                samples, needed.store, network, weights, runtime.device, runtime.progress
            )


def train(plan: Plan, runtime: Runtime, run_id: str, force: bool = False) -> None:
    """Train a run and record it, unless it is finished or can be copied from another study.

    With `force`, it is trained in any case.
    """
    records, run = Records(plan), plan.runs[run_id]
    _evaluator.cache_clear()  # its cached model takes memory, and may be about to be replaced
    with records.locked(run):
        if force or not (records.has_model(run) or reuse.copy_run(plan, run)):
            for member in run.members:  # they have been trained first, unless that failed
                if not records.is_tracked(member):
                    train(plan, runtime, member.id)
            with requests.deferred():
                train_and_record(plan, runtime.for_method(run.spec.kind), run)
    if runtime.config.mlflow:
        tracking.log_run(runtime.config.mlflow, plan, run)


def evaluate(plan: Plan, runtime: Runtime, run_id: str, name: str, force: bool = False) -> None:
    """Score a run's evaluation `name`, unless it is done or can be copied from another study.

    With `force`, it is scored in any case.
    """
    records, evaluation = Records(plan), plan.evaluation(run_id, name)
    assert evaluation
    if not all(map(records.has, evaluation.models)):
        return  # its training failed earlier in the same job, which has reported that
    runtime.progress("scoring", 0, 0)
    with records.locked(evaluation.run, name):
        if force or not (records.is_scored(evaluation) or reuse.copy_score(plan, evaluation)):
            device = runtime.for_method(evaluation.run.spec.kind).device
            _evaluator(plan, device).evaluate(evaluation)
    if runtime.config.mlflow:
        tracking.log_score(runtime.config.mlflow, plan, evaluation)


def make_inputs(work: Work, runtime: Runtime) -> None:
    """Download and prepare all data, weights and features that the work needs, in this process."""
    plan = work.plan
    if work.domains_to_prepare:
        download(plan, runtime, work.domains_to_prepare)
    for network_key in work.pretrained.values():
        fetch_weights(plan, runtime, network_key)
    prepare(plan, runtime, [needed for needed in work.inputs if needed.needs_preparing])
    features(plan, runtime, work.inputs)


def run_all(work: Work, runtime: Runtime) -> None:
    """Do all the work in this process: make the inputs, train the runs, and score them."""
    make_inputs(work, runtime)
    for run in filter(work.needs_model, work.plan.runs.values()):
        train(work.plan, runtime, run.id, run.id in work.retrain)
    for run_id, evaluations in work.to_score.items():
        for evaluation in evaluations:
            evaluate(work.plan, runtime, run_id, evaluation.name, run_id in work.rescore)
    if work.waiting and work.to_score:
        run_all(work.rest(), runtime)


def _targets_at_hand(plan: Plan) -> str:
    """Return advice to score only the targets that are on disk, or "" if that cannot help."""
    on_disk = [domain for domain in plan.domains if not plan.dataset.missing([domain])]
    sources = {source for split in plan.splits for source in split}
    targets = [domain for domain in on_disk if domain not in sources]
    if not targets or on_disk == plan.domains or not sources <= set(on_disk):
        return ""
    return f" To score only what is on disk, write `targets: [{', '.join(targets)}]` in the study."


def _refuse_changed_data(plan: Plan, made: Iterable[Path] = ()) -> None:
    """Raise UserError if the user's data has changed since the plan was made.

    The stores in `made` are then deleted, because they may hold other samples than their names say.
    """
    if plan.dataset.by_content and of_data(plan.study, plan.dataset).digests != plan.data.digests:
        for store in made:
            remove(store)
        raise UserError(f"{plan.dataset.title} changed after the runs were planned. Start again.")
