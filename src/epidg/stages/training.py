"""Train one of a plan's runs, and store its model and its record."""

from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from itertools import zip_longest
from weakref import WeakKeyDictionary

import torch

from epidg import metrics
from epidg.core.files import atomic, clear_partials, sha256
from epidg.data.splits import Split, split_sources
from epidg.data.store import opened
from epidg.methods import Member
from epidg.networks import pretrained
from epidg.networks.codebooks import Codebooks
from epidg.plan.overlap import splits_jointly
from epidg.plan.plan import Plan
from epidg.plan.runs import Run
from epidg.project import LOGS
from epidg.records import provenance, trained_on
from epidg.records.record_types import RunRecord, SourceData, read_as
from epidg.records.records import TRAINING, Records
from epidg.stages.runtime import Runtime
from epidg.training import devices, loop
from epidg.training.checkpoints import Checkpoints
from epidg.training.inputs.bag_of_words import encoded_split, fit_codebooks
from epidg.training.models import model
from epidg.training.selection import score_of
from epidg.training.tensorboard import following

_BAGS: WeakKeyDictionary[Plan, dict[object, tuple[Codebooks, Split]]] = WeakKeyDictionary()
_REMEMBERED_BAGS = 20


def train_and_record(plan: Plan, runtime: Runtime, run: Run) -> None:
    """Train a run, or resume it from its checkpoint, and write its model and its record."""
    records, spec, device = Records(plan), run.spec, runtime.device
    devices.set_deterministic(runtime.config.deterministic)
    checkpoints = Checkpoints(records.checkpoint(run), 60 * runtime.config.checkpoint_minutes)
    split, codebooks = split_of(plan, run), None
    if plan.data.sample_kind.uses_codebooks:
        runtime.progress("fitting codebooks", 0, 0)
        codebooks, split = _bag_of_words(plan, run)
    versions = provenance.versions()  # read now, since the code may change while a long run trains
    board = LOGS / "tensorboard" / plan.name / run.id
    with following(board) if runtime.config.tensorboard else nullcontext() as follow:
        trained = loop.train(
            spec.kind,
            spec.settings,
            spec.network,
            spec.train,
            split,
            run.seed,
            pretrained.load(plan.pretrained(spec.network)),
            device,
            runtime.progress,
            checkpoints,
            follow,
            [_as_member(records, member) for member in run.members],
        )
    clear_partials(records.weights(run))
    with atomic(records.weights(run)) as file:  # a full disk must not cost the earlier model
        assembled = model.assemble(trained, spec.method, split, plan.data.sample_kind, codebooks)
        model.save(assembled, file, records.weights_folder)
        records.forget(run)
    digest = sha256(records.weights(run))
    if plan.dataset.by_content:  # a user's data may change, unlike a benchmark's
        trained_on.keep(plan, run, split, digest)
    for rows in split.train:
        records.note_domain(run, rows.store)
    data: dict[str, SourceData] = {
        rows.store.domain: {
            "digest": plan.data_of(run.seed).digests[rows.store.domain],
            "sha256": rows.store.metadata["sha256"],
            "train": len(rows),
            "validation": len(held_out or ()),
        }
        for rows, held_out in zip_longest(split.train, split.validation)
    }
    record: RunRecord = {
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
        "weights_sha256": digest,
        "decision": asdict(trained.decision),
        **trained.history,
    }
    records.write(run, TRAINING, record)
    checkpoints.discard()
    for member in run.members:
        records.drop_spare_weights(member)


def _bag_of_words(plan: Plan, run: Run) -> tuple[Codebooks, Split]:
    """Fit codebooks to a run's source videos. Return them and the videos as word counts.

    The result is cached, so that other methods with the same sources and seed reuse it.
    """
    known = _BAGS.setdefault(plan, {})
    if run.codebooks_key not in known:
        clips = split_of(plan, run)
        codebooks = fit_codebooks(clips, run.spec.network.words, run.seed)
        known[run.codebooks_key] = codebooks, encoded_split(clips, codebooks)
        if len(known) > _REMEMBERED_BAGS:
            del known[next(iter(known))]
    return known[run.codebooks_key]


def _as_member(records: Records, run: Run) -> Member:
    """Describe a finished run to a method that combines runs: its id, its score and its weights."""
    records.verify(run)
    score = score_of(read_as(RunRecord, records.path(run))["selected"])
    load = partial(model.load, records.weights(run), False, records.plan.study.code, False)
    merit = metrics.merit(score, run.spec.train.select_by)
    return Member(run.id, merit, lambda: load().network.state_dict())


def split_of(plan: Plan, run: Run, frozen_features: bool = True) -> Split:
    """Divide a run's sources into training and validation rows.

    For a frozen network the rows are its cached features, or the decoded samples if
    `frozen_features` is False.
    """
    inputs = [plan.input_of(run, source) for source in run.sources]
    stores = [opened(source.store if frozen_features else source.prepared) for source in inputs]
    jointly = splits_jointly(plan.data, plan.split, run.sources)
    split = split_sources(stores, plan.split, run.seed, plan.protocol.shares_classes, jointly)
    # Prefer the names in the data as it is now, since columns may have been renamed meanwhile.
    names = plan.data.schema.feature_names or stores[0].metadata.get("feature_names", [])
    schema = replace(plan.data.schema, feature_names=names)
    # A store holds windows as flat rows. It knows the shape of any other input itself.
    shape = plan.data.input_shape(run.spec.network) if run.spec.network.needs_windows else ()
    return replace(split, positive=plan.positive_of(run.sources), shape=shape, schema=schema)
