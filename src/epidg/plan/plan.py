"""Every run and evaluation of a study, each named by a fingerprint of what it depends on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from pathlib import Path

import numpy as np

from epidg import metrics
from epidg.core.files import Json, fingerprint
from epidg.core.own_code import OwnCode
from epidg.core.text import slug
from epidg.data.benchmarks import catalog
from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.dataset import Dataset, Identity
from epidg.evaluation import accuracy, atoms, probe, routing, weight_noise
from epidg.metrics import own_metrics
from epidg.networks import NetworkSettings, pretrained
from epidg.plan import digests, gitignore, overlap
from epidg.plan.digests import Digests, identify
from epidg.project import RESULTS, Config
from epidg.study import class_balance, extending, validation, variants
from epidg.study.specs import MethodSpec
from epidg.study.study import Study
from epidg.training import loop


@dataclass(frozen=True)
class Run:
    """One method trained on one split with one seed."""

    id: str
    spec: MethodSpec
    sources: tuple[str, ...]
    seed: int
    members: tuple["Run", ...] = ()  # the runs that it is built from


@dataclass(frozen=True)
class Evaluation:
    """One run scored on one domain. Columns with equal settings share the run and the score."""

    name: str
    run: Run
    spec: MethodSpec
    target: str
    scorer: str
    partner: Run | None = None  # a second run whose model it needs
    trial: int = 0
    cv_fold_of: tuple[str, ...] = ()  # for a held-out source: the split whose trials it ranks

    @property
    def models(self) -> list[Run]:
        """Return the runs whose models it needs."""
        return [self.run, self.partner] if self.partner else [self.run]

    @property
    def reads(self) -> tuple[str, ...]:
        """Return the domains that it needs. Validation data is split from all sources together."""
        reads_validation = not self.target or self.scorer == "validation"
        return self.run.sources if reads_validation else (self.target,)


@dataclass(frozen=True)
class Input:
    """A domain, as one network reads it."""

    domain: str
    network_key: str
    data_seed: int  # 0, unless the dataset is generated for each seed
    prepared: Path  # the store of its samples
    store: Path  # what training and scoring read: that one, or a frozen network's features

    @property
    def needs_preparing(self) -> bool:
        return not (self.store.exists() or self.prepared.exists())


class Plan:
    def __init__(
        self, study: Study, dataset: Dataset, digests: Digests, root: Path = RESULTS
    ) -> None:
        self.study, self.dataset, self.digests = study, dataset, digests
        self.name, self.data, self.protocol = study.name, digests.data, study.protocol
        self.folder = root / study.name
        self.splits = self.protocol.splits(list(self.data.digests))
        validation.validate(study, self.splits, self.data)
        overlap.refuse_emptied_targets(study, self.splits, self.data)
        self.split = study.settings.split
        if not study.protocol.has_target and (self.split.test or self.data.has_test_parts):
            self.split = self.split.for_deployment()
        self.class_counts = self._count(set(chain(*self.splits)))  # in the sources of any split
        self.metric = study.settings.metric or class_balance.suitable_metric(self.class_counts)
        self._named_positive = validation.positive_label(study, self.class_counts)
        self.columns = self.protocol.columns(self.data.sample_kind)
        self._fitted: dict[tuple[int, tuple[str, ...], int], tuple[MethodSpec, str]] = {}
        self._seeded: dict[int, Identity] = {}
        self._names: dict[tuple[object, ...], str] = {}  # of evaluations
        self._inputs: dict[tuple[str, str, int], Input] = {}
        self.runs: dict[str, Run] = {}
        self.evaluations = [
            evaluation
            for spec, sources, seed in product(study.specs, self.splits, study.settings.seeds)
            for number, trial in enumerate(study.trials(spec, seed))
            for evaluation in self._evaluations(self._run(trial, sources, seed), spec, number)
        ]

    @classmethod
    def named(cls, name: str, config: Config, changes: Sequence[str] = ()) -> "Plan":
        return cls.of(Study.named(name, config, changes), config)

    @classmethod
    def of(cls, study: Study, config: Config) -> "Plan":
        dataset = study.dataset(config)
        return cls(study, dataset, identify(study, dataset))

    def snapshot(self) -> Json:
        """Return all that is needed to make this plan again, whatever is edited meanwhile."""
        entry = self.dataset.entry.changed() if isinstance(self.dataset, Benchmark) else None
        document = self.study.document
        study: Json = {"name": self.name, "file": str(document.path), "text": document.text}
        if bases := extending.bases_of(document):
            study["bases"] = bases
        return {**study, "code": self.study.code.used, "entry": entry, **self.digests.to_json()}

    @classmethod
    def from_snapshot(cls, snapshot: Json, config: Config) -> "Plan":
        document = extending.from_texts(
            [(snapshot["file"], snapshot["text"]), *snapshot.get("bases", [])]
        )
        study = Study(snapshot["name"], document, OwnCode(snapshot.get("code", {})))
        entry = catalog.Entry.model_validate(snapshot["entry"]) if snapshot["entry"] else None
        return cls(study, study.dataset(config, entry), Digests.from_json(snapshot))

    def record_start(self) -> None:
        """Write what must be on disk before the work starts. Planning itself writes nothing."""
        self.keep_data_out_of_git()
        digests.record(self.study, self.dataset, self.digests)
        variants.record(self.study)

    def keep_data_out_of_git(self) -> None:
        gitignore.update(data=gitignore.paths_of(self.dataset, self.data.sample_kind))

    def data_seed(self, seed: int) -> int:
        """Return the seed that generates this seed's data. Most datasets are the same for all."""
        return seed if self.dataset.per_seed else 0

    @cached_property
    def data_seeds(self) -> list[int]:
        return sorted({self.data_seed(seed) for seed in self.study.settings.seeds})

    def data_of(self, seed: int) -> Identity:
        if not self.dataset.per_seed:
            return self.data
        if seed not in self._seeded:
            self._seeded[seed] = self.data.for_seed(seed)
        return self._seeded[seed]

    def describe(self, spec: MethodSpec, sources: tuple[str, ...], seed: int = 0) -> Json:
        """What a run's weights depend on, besides its seed. The target is no part of it."""
        data = self.data_of(seed)
        described: Json = {
            "method": spec.method,
            "versions": [spec.kind.version, loop.VERSION]
            + ([spec.kind.code.digest] if spec.kind.code else []),
            "settings": spec.settings.changed(),
            "network": self._with_digest(spec.network, spec.network.changed()),
            "train": spec.train.identity(),
            "split": self.split.changed()
            | ({} if self.protocol.shares_classes else {"heads": "own"}),
            "data": [data.prepared(source, spec.network.framing) for source in sources],
        }
        if overlap.splits_jointly(data, self.split, sources):
            described["groups"] = "across sources"
        if spec.network.needs_windows:
            described["window"] = data.shape
        # Earlier releases averaged batch norm's statistics too, so their runs are not these.
        averages = spec.member or (spec.train.average.use != "none" and spec.trains_network)
        if averages and spec.network.learns_batch_statistics:
            described["batch_statistics"] = "recomputed"
        # As with any setting, only a departure counts: from the rarer class for the model's
        # threshold, and from the second class for the choice of a checkpoint.
        positive = self.positive_of(sources)
        selects = spec.train.select_by in metrics.OF_THE_POSITIVE
        if positive != class_balance.positive_place(self._count(sources)) or (
            selects and positive != 1
        ):
            described["positive"] = positive
        return described

    def left_out(self, sources: tuple[str, ...], target: str) -> np.ndarray:
        """Return the rows of a target that are not scored, since these sources have them."""
        return self.data.seen_in(() if target in sources else sources, target)

    def positive_of(self, sources: tuple[str, ...]) -> int:
        """Return the place of the positive class in a model of these sources."""
        return class_balance.positive_place(self._count(sources), self._named_positive)

    def positive_for(self, evaluation: Evaluation) -> int:
        """A table's scores share one positive class. One that ranks trials has its split's."""
        counts = self._count(evaluation.cv_fold_of) if evaluation.cv_fold_of else self.class_counts
        return class_balance.positive_place(counts, self._named_positive)

    def _count(self, sources: Iterable[str]) -> dict[str, int]:
        return class_balance.count(self.data, sources) if self.protocol.shares_classes else {}

    def _for_sources(self, spec: MethodSpec, sources: tuple[str, ...]) -> MethodSpec:
        """Fill in `select_by` from this split's sources, so that its target has no say in it."""
        named = "select_by" in spec.train.model_fields_set
        if named or self.study.settings.metric in metrics.FROM_ACCURACY or not self.split.validates:
            return spec
        suitable = class_balance.suitable_metric(self._count(sources))
        return replace(spec, train=spec.train.model_copy(update={"select_by": suitable}))

    @cached_property
    def needs_metrics(self) -> set[str]:
        """Name what the study shows of a score besides the accuracy. Older scores hold less."""
        settings = self.study.settings
        shown = {self.metric, *(table.metric for table in settings.tables.values())}
        counted = {"macro_f1"} if settings.figures.confusion else set()
        return (
            {metric for metric in metrics.FURTHER if metric in shown}
            | counted
            | {*self.own_metrics}
        )

    @cached_property
    def own_metrics(self) -> list[str]:
        """Return the project's own metrics that the study shows, or chooses by."""
        used = {self.metric, *(table.metric for table in self.study.settings.tables.values())}
        used |= {run.spec.train.select_by for run in self.runs.values()}
        return sorted(metric for metric in own_metrics.DEFINED if metric in used)

    @cached_property
    def evaluations_of(self) -> dict[str, list[Evaluation]]:
        by_run: dict[str, dict[str, Evaluation]] = {run: {} for run in self.runs}
        for evaluation in self.evaluations:
            by_run[evaluation.run.id].setdefault(evaluation.name, evaluation)
        return {run: list(distinct.values()) for run, distinct in by_run.items()}

    @cached_property
    def users_of(self) -> dict[str, list[Evaluation]]:
        """The evaluations that need each run's weights."""
        users = {run: list(own) for run, own in self.evaluations_of.items()}
        for evaluation in self.evaluations:
            if evaluation.partner:
                users[evaluation.partner.id].append(evaluation)
        return users

    @cached_property
    def built_from(self) -> dict[str, list[Run]]:
        """The runs that need each run's weights."""
        users: dict[str, list[Run]] = {run: [] for run in self.runs}
        for run in self.runs.values():
            for member in run.members:
                users[member.id].append(run)
        return users

    @property
    def domains(self) -> list[str]:
        """Those that the study uses."""
        used = {domain for pair in self.splits.items() for side in pair for domain in side}
        return [domain for domain in self.data.digests if domain in used]

    @property
    def by_source(self) -> bool:
        """Whether a target is scored from several sources, so that tables have a row for each."""
        return self.protocol.one_source_at_a_time and len(self.splits) > 1

    @property
    def unscored_domains(self) -> list[str]:
        """Those that `targets` leaves out, and that are not sources throughout."""
        scored = {target for targets in self.splits.values() for target in targets}
        trained_on = set.intersection(*map(set, self.splits))
        return [domain for domain in self.data.digests if domain not in scored | trained_on]

    # Where a run's inputs are

    def prepared(self, network: NetworkSettings, domain: str, seed: int = 0) -> Path:
        return self.dataset.store_path(self.data_of(seed), domain, network.framing)

    def input_of(self, run: Run, domain: str) -> Input:
        network, seed = run.spec.network, self.data_seed(run.seed)
        if (key := (domain, run.spec.network_key, seed)) not in self._inputs:
            prepared = store = self.prepared(network, domain, seed)
            if network.frozen:
                backbone = fingerprint(self._with_digest(network, network.backbone_identity()))
                store = prepared.with_name(f"{prepared.name}-{network.name}-{backbone}")
            self._inputs[key] = Input(*key, prepared, store)
        return self._inputs[key]

    @cached_property
    def inputs(self) -> list[Input]:
        """Return every domain in every form in which a run reads it."""
        distinct = {(r.spec.network_key, self.data_seed(r.seed)): r for r in self.runs.values()}
        return [self.input_of(run, domain) for run in distinct.values() for domain in self.domains]

    @cached_property
    def files(self) -> set[Path]:
        """Return the stores and the pretrained weights that the runs read."""
        weights = set(filter(None, map(self.pretrained, self.networks.values())))
        return weights | {path for i in self.inputs for path in (i.prepared, i.store)}

    @cached_property
    def networks(self) -> dict[str, NetworkSettings]:
        """Return the networks that the runs use, by their keys."""
        return {run.spec.network_key: run.spec.network for run in self.runs.values()}

    def evaluation(self, run_id: str, name: str) -> Evaluation | None:
        return next((e for e in self.evaluations_of.get(run_id, ()) if e.name == name), None)

    def pretrained(self, network: NetworkSettings) -> Path | None:
        name = self.digests.weights.get(network.weights, network.weights)
        return pretrained.path_of(network, name)

    def _with_digest(self, network: NetworkSettings, identity: Json) -> Json:
        if digest := self.digests.weights.get(network.weights):
            identity = identity | {"weights": digest}
        return identity | {"code": network.code.digest} if network.code else identity

    def _evaluations(self, run: Run, spec: MethodSpec, trial: int) -> Iterator[Evaluation]:
        def named(scorer: str, target: str, *identity: object, by: Run = run) -> Evaluation:
            data = self.data_of(run.seed).prepared(target, run.spec.network.framing)
            if (key := (scorer, target, data, by.sources)) not in self._names:
                left_out = self.left_out(by.sources, target).tolist()
                digest = fingerprint([*identity, data, *left_out])
                self._names[key] = f"{scorer}-{slug(target)}-{digest}"
            return Evaluation(self._names[key], by, spec, target, scorer, trial=trial)

        settings = self.study.settings
        noise = settings.figures.weight_noise
        for target in self.splits[run.sources]:
            for scorer in (c.scorer for c in self.columns if c.spec is spec and not c.oracle):
                if scorer in ("accuracy", "validation"):
                    yield named(scorer, target, accuracy.VERSION)
                else:
                    yield named(scorer, target, probe.VERSION, settings.probe.changed("features"))
            if noise and spec.label in noise.methods:
                yield named("weight_noise", target, weight_noise.VERSION, noise.changed("methods"))
        if spec.search and self.study.search and self.study.search.select != "validation":
            for source in run.sources:
                rest = tuple(other for other in run.sources if other != source)
                without = self._run(run.spec, rest, run.seed)
                held_out = named("held_out", source, accuracy.VERSION, by=without)
                yield replace(held_out, cv_fold_of=run.sources)
        if settings.figures.atoms and spec.label in settings.figures.atoms.methods:
            yield Evaluation(f"atoms-{fingerprint(atoms.VERSION)}", run, spec, "", "atoms")
        if (routed := settings.figures.routing) and spec.label == routed.episodic:
            baseline = self._run(self.study.by_label[routed.baseline], run.sources, run.seed)
            name = f"routing-{fingerprint([routing.VERSION, baseline.id])}"
            yield Evaluation(name, run, spec, "", "routing", baseline)

    def _run(self, spec: MethodSpec, sources: tuple[str, ...], seed: int) -> Run:
        if (key := (id(spec), sources, self.data_seed(seed))) not in self._fitted:
            fitted = self._for_sources(spec, sources)
            self._fitted[key] = fitted, fingerprint(self.describe(fitted, sources, seed))
        spec, described = self._fitted[key]
        identity: list[object] = [described, seed]
        trials = self.study.trials(spec.member, seed) if spec.member else []
        members = {run.id: run for run in (self._run(trial, sources, seed) for trial in trials)}
        identity += [sorted(members)] if members else []
        name = f"{spec.method}/{slug('+'.join(sources))}/seed{seed}-{fingerprint(identity)}"
        return self.runs.setdefault(name, Run(name, spec, sources, seed, tuple(members.values())))
