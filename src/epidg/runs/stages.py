"""The stages up to a model, as they apply to a plan: download, prepare, features, train."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path

import torch

from epidg.core.files import atomic, clear_partials, remove, sha256
from epidg.core.progress import Progress
from epidg.data.images import Framing
from epidg.data.prepare import prepare as prepare_stores
from epidg.data.splits import Split, split_sources
from epidg.data.store import Store
from epidg.errors import Unavailable, UserError
from epidg.methods import Member
from epidg.networks import pretrained
from epidg.project import LOGS
from epidg.runs import provenance
from epidg.runs.digests import of_data
from epidg.runs.pending import Input, unprepared
from epidg.runs.plan import Plan, Run
from epidg.runs.records import TRAINING, Records
from epidg.training import devices, loop, metrics, model
from epidg.training.checkpoints import Checkpoints
from epidg.training.features import cache_features
from epidg.training.selection import score_of
from epidg.training.tensorboard import following


@cache  # the runs of one job share their data
def opened(path: Path) -> Store:
    store = Store(path)
    store.verify()
    return store


def download(plan: Plan, inputs: list[Input], allowed: bool, progress: Progress) -> None:
    """Unless it is `allowed`, what is on disk is unpacked and nothing is downloaded."""
    if domains := sorted({i.domain for i in unprepared(plan, inputs)}):
        try:
            plan.dataset.fetch(domains, progress, allowed)
        except Unavailable as error:
            raise Unavailable(f"{error}{_targets_at_hand(plan)}") from None


def _targets_at_hand(plan: Plan) -> str:
    """The way out, as a sentence, when the sources and only some targets are on disk."""
    there = [domain for domain in plan.domains if not plan.dataset.missing([domain])]
    sources = {source for split in plan.splits for source in split}
    targets = [domain for domain in there if domain not in sources]
    if not targets or there == plan.domains or not sources <= set(there):
        return ""
    return f" To score only what is on disk, write `targets: [{', '.join(targets)}]` in the study."


def fetch_weights(plan: Plan, inputs: list[Input], progress: Progress) -> None:
    for network, _, _ in inputs:
        if (path := plan.pretrained(network)) and not path.exists():
            progress(f"fetching the weights {network.weights}", 0, 0)
            pretrained.fetch(network, path)


def make_inputs(
    plan: Plan, inputs: list[Input], device: torch.device, threads: int, progress: Progress
) -> None:
    """All the stages before training, one after another."""
    download(plan, inputs, True, progress)
    fetch_weights(plan, inputs, progress)
    prepare(plan, inputs, threads, progress)
    features(plan, inputs, device, progress)


def prepare(plan: Plan, inputs: list[Input], threads: int, progress: Progress) -> None:
    _refuse_changed_data(plan)
    together: dict[tuple[int | Framing, int], dict[str, Path]] = defaultdict(dict)
    for network, domain, draw in unprepared(plan, inputs):
        together[network.framing, draw][domain] = plan.prepared(network, domain, draw)
    for (size, draw), stores in together.items():
        try:
            dataset = plan.dataset.drawn(draw)
            prepare_stores(dataset, stores, plan.data.kind, size, threads, progress)
        finally:
            if plan.data.kind == "images":  # a table's rows were hashed as they are in memory
                _refuse_changed_data(plan, stores.values())
        for path in stores.values():
            Store(path).verify()  # it is remembered, so that no job does it while it holds a GPU


def _refuse_changed_data(plan: Plan, made: Iterable[Path] = ()) -> None:
    """Stores that were `made` meanwhile may hold other samples than their names stand for."""
    if plan.dataset.by_content and of_data(plan.study, plan.dataset).digests != plan.data.digests:
        for store in made:
            remove(store)
        raise UserError(f"{plan.dataset.title} changed after the runs were planned. Start again.")


def features(plan: Plan, inputs: list[Input], device: torch.device, progress: Progress) -> None:
    for network, domain, draw in inputs:
        if not (path := plan.inputs(network, domain, draw)).exists():
            weights = pretrained.load(plan.pretrained(network))
            source = opened(plan.prepared(network, domain, draw))
            cache_features(source, path, network, weights, device, progress)


def train(
    plan: Plan,
    run: Run,
    device: torch.device,
    progress: Progress,
    checkpoint_minutes: float = 10,
    tensorboard: bool = False,
) -> None:
    records, spec = Records(plan), run.spec
    for member in run.members:  # a launch has trained them first, unless it failed to
        with records.locked(member):
            if not (records.has_model(member) or records.is_tracked(member)):
                train(plan, member, device, progress, checkpoint_minutes, tensorboard)
    checkpoints = Checkpoints(records.checkpoint(run), 60 * checkpoint_minutes)
    split = split_of(plan, run)
    versions = provenance.versions()  # now: a checkout may move on while a long run trains
    board = LOGS / "tensorboard" / plan.name / run.id
    with following(board) if tensorboard else nullcontext() as follow:
        trained = loop.train(
            spec.kind,
            spec.settings,
            spec.network,
            spec.train,
            split,
            run.seed,
            pretrained.load(plan.pretrained(spec.network)),
            device,
            progress,
            checkpoints,
            follow,
            [_as_member(records, member) for member in run.members],
        )
    clear_partials(records.weights(run))
    with atomic(records.weights(run)) as file:  # a full disk must not cost the earlier model
        model.save(model.assemble(trained, spec.method, split), file)
        records.forget(run)
    for rows in split.train:
        records.note_domain(run, rows.store)
    data = {
        rows.store.domain: {
            "digest": plan.data_of(run.seed).digests[rows.store.domain],
            "sha256": rows.store.about["sha256"],
            "train": len(rows),
            "validation": len(held_out or ()),
        }
        for rows, held_out in zip_longest(split.train, split.validation)
    }
    record = {
        "run": run.id,
        "method": spec.method,
        "seed": run.seed,
        "settings": spec.settings.model_dump(mode="json"),
        "network": spec.network.model_dump(mode="json"),
        "train": spec.train.model_dump(mode="json"),
        "split": plan.split.model_dump(mode="json"),
        "own_code": {c.file: c.digest for c in (spec.kind.code, spec.network.code) if c},
        "dataset": plan.dataset.title,
        "data": data,
        "versions": versions,
        "pretrained_source": trained.factory.pretrained.source,
        "device": device.type,
        "hardware": devices.describe(device),
        "threads": torch.get_num_threads(),
        "weights_sha256": sha256(records.weights(run)),
        "decision": asdict(trained.decision),
        **trained.history,
    }
    records.write(run, TRAINING, record)
    checkpoints.discard()
    for member in run.members:
        records.drop_spare_weights(member)


def _as_member(records: Records, run: Run) -> Member:
    records.verify(run)
    score = score_of((records.read(run) or {})["selected"])
    load = partial(model.load, records.weights(run), False, records.plan.study.code, False)
    merit = metrics.merit(score, run.spec.train.select_by)
    return Member(run.id, merit, lambda: load().network.state_dict())


def split_of(plan: Plan, run: Run) -> Split:
    stores = [opened(plan.inputs(run.spec.network, source, run.seed)) for source in run.sources]
    split = split_sources(stores, plan.split, run.seed, not plan.study.is_transfer)
    # The data's own word comes first: its columns may have been renamed since it was prepared.
    names = plan.data.account.get("feature_keys") or stores[0].about.get("feature_names", [])
    shape = plan.data.shape if run.spec.network.needs_windows else ()
    split = replace(split, positive=plan.positive_of(run.sources), reading=plan.data.reading)
    return replace(split, shape=shape, feature_names=names)
