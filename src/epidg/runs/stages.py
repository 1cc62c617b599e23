"""The stages up to a model, as they apply to a plan: download, prepare, features, train."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from functools import cache
from itertools import product, zip_longest
from pathlib import Path

import torch

from epidg.data.images import Framing
from epidg.data.prepare import prepare as prepare_stores
from epidg.data.splits import Split, split_sources
from epidg.data.store import Store
from epidg.errors import Unavailable, UserError
from epidg.files import atomic, clear_partials, remove, sha256
from epidg.networks import pretrained
from epidg.progress import Progress
from epidg.project import LOGS
from epidg.runs import provenance
from epidg.runs.plan import Plan, Run
from epidg.runs.records import TRAINING, Records
from epidg.runs.work import Inputs, targets_at_hand, unprepared, unprepared_draws
from epidg.training import devices, loop, model
from epidg.training.board import following
from epidg.training.checkpoints import Checkpoints
from epidg.training.features import cache_features


@cache  # the runs of one job share their data
def opened(path: Path) -> Store:
    store = Store(path)
    store.verify()
    return store


def download(plan: Plan, inputs: Inputs, datasets_too: bool, progress: Progress) -> None:
    if domains := sorted({domain for _, domain in unprepared(plan, inputs)}):
        try:
            plan.dataset.fetch(domains, progress, datasets_too)
        except Unavailable as error:
            raise Unavailable(f"{error}{targets_at_hand(plan)}") from None
    for network, _ in inputs:
        if (path := plan.pretrained(network)) and not path.exists():
            progress(f"fetching the weights {network.weights}", 0, 0)
            pretrained.fetch(network, path)


def prepare(plan: Plan, inputs: Inputs, threads: int, progress: Progress) -> None:
    _refuse_changed_data(plan)
    together: dict[tuple[int | Framing, int], dict[str, Path]] = defaultdict(dict)
    for network, domain in inputs:
        for draw in unprepared_draws(plan, network, domain):
            together[network.framing, draw][domain] = plan.prepared(network, domain, draw)
    for (size, draw), stores in together.items():
        try:
            dataset = plan.dataset.drawn(draw)
            prepare_stores(dataset, stores, plan.data.kind, size, threads, progress)
        finally:
            if plan.data.kind == "images":  # a table's rows were hashed as they are in memory
                _refuse_changed_data(plan, stores.values())


def _refuse_changed_data(plan: Plan, made: Iterable[Path] = ()) -> None:
    """Stores that were `made` meanwhile may hold other samples than their names stand for."""
    if plan.dataset.by_content and plan.dataset.identity().digests != plan.data.digests:
        for store in made:
            remove(store)
        raise UserError(f"{plan.dataset.title} changed after the runs were planned. Start again.")


def features(plan: Plan, inputs: Inputs, device: torch.device, progress: Progress) -> None:
    for (network, domain), draw in product(inputs, plan.draws):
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
    records, column = Records(plan), run.column
    checkpoints = Checkpoints(records.checkpoint(run), 60 * checkpoint_minutes)
    split = split_of(plan, run)
    versions = provenance.versions()  # now: a checkout may move on while a long run trains
    board = LOGS / "tensorboard" / plan.name / run.id
    with following(board) if tensorboard else nullcontext() as follow:
        trained = loop.train(
            column.kind,
            column.settings,
            column.network,
            column.train,
            split,
            run.seed,
            pretrained.load(plan.pretrained(column.network)),
            device,
            progress,
            checkpoints,
            follow,
        )
    clear_partials(records.weights(run))
    with atomic(records.weights(run)) as partial:  # a full disk must not cost the earlier model
        model.save(model.assemble(trained, column.method, split), partial)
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
        "method": column.method,
        "seed": run.seed,
        "settings": column.settings.model_dump(mode="json"),
        "network": column.network.model_dump(mode="json"),
        "train": column.train.model_dump(mode="json"),
        "split": plan.study.settings.split.model_dump(mode="json"),
        "own_code": {c.file: c.digest for c in (column.kind.code, column.network.code) if c},
        "dataset": plan.dataset.title,
        "data": data,
        "versions": versions,
        "pretrained_source": trained.factory.pretrained.source,
        "device": device.type,
        "hardware": devices.describe(device),
        "threads": torch.get_num_threads(),
        "weights_sha256": sha256(records.weights(run)),
        **trained.history,
    }
    records.write(run, TRAINING, record)
    checkpoints.discard()


def split_of(plan: Plan, run: Run) -> Split:
    stores = [opened(plan.inputs(run.column.network, source, run.seed)) for source in run.sources]
    return split_sources(stores, plan.study.settings.split, run.seed, not plan.study.is_transfer)
