"""A study's plan: its runs and evaluations, and the files that they read."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from epidg import metrics
from epidg.core.files import Json, fingerprint
from epidg.core.own_code import OwnCode
from epidg.data.benchmarks import catalog
from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.dataset import Dataset
from epidg.metrics import own_metrics
from epidg.networks import NetworkSettings, pretrained
from epidg.plan import digests, gitignore
from epidg.plan.design import Design
from epidg.plan.digests import Digests, identify
from epidg.plan.listing import Listing
from epidg.plan.runs import Evaluation, Input, Run
from epidg.project import RESULTS, Config
from epidg.study import extending, variants
from epidg.study.study import Study


class Plan(Design):
    """A study's design, with all its runs and evaluations. Making a plan writes nothing."""

    def __init__(
        self, study: Study, dataset: Dataset, digests: Digests, root: Path = RESULTS
    ) -> None:
        """Plan a study whose results go into the folder `root/<study>`."""
        super().__init__(study, dataset, digests)
        self.folder = root / study.name
        listing = Listing(self)
        self.runs, self.evaluations = listing.runs, listing.evaluations
        self._inputs: dict[tuple[str, str, int], Input] = {}

    @classmethod
    def named(cls, name: str, config: Config, changes: Sequence[str] = ()) -> "Plan":
        """Read the study of this name, apply `changes` like `train.lr=1e-3`, and plan it."""
        return cls.of(Study.named(name, config, changes), config)

    @classmethod
    def of(cls, study: Study, config: Config) -> "Plan":
        """Open a study's dataset, compute its digests, and plan the study."""
        dataset = study.dataset(config)
        return cls(study, dataset, identify(study, dataset))

    def snapshot(self) -> Json:
        """Return JSON from which `from_snapshot` makes this plan again, even if files change."""
        entry = self.dataset.entry.changed() if isinstance(self.dataset, Benchmark) else None
        document = self.study.document
        study: Json = {"name": self.name, "file": str(document.path), "text": document.text}
        if bases := extending.bases_of(document):
            study["bases"] = bases
        return {**study, "code": self.study.code.used, "entry": entry, **self.digests.to_json()}

    @classmethod
    def from_snapshot(cls, snapshot: Json, config: Config) -> "Plan":
        """Rebuild the plan that `snapshot()` saved, without reading the study's file again."""
        document = extending.from_texts(
            [(snapshot["file"], snapshot["text"]), *snapshot.get("bases", [])]
        )
        study = Study(snapshot["name"], document, OwnCode(snapshot.get("code", {})))
        entry = catalog.Entry.model_validate(snapshot["entry"]) if snapshot["entry"] else None
        return cls(study, study.dataset(config, entry), Digests.from_json(snapshot))

    def record_start(self) -> None:
        """Store what a study starts from: the checksums of its data and code, and any `--set`.

        Also add the user's data to `.gitignore`. Call this before the first job.
        """
        self.keep_data_out_of_git()
        digests.record(self.study, self.dataset, self.digests)
        variants.record(self.study)
        self.study.code.record_digests(self.folder)

    def keep_data_out_of_git(self) -> None:
        """Add the paths of the user's data to the project's `.gitignore`."""
        gitignore.update(data=gitignore.paths_of(self.dataset, self.data.sample_kind))

    # The metrics that scores must hold

    @cached_property
    def needs_metrics(self) -> set[str]:
        """Return the metrics besides accuracy that a score must hold for the tables and figures.

        A stored score that lacks one of them is computed again.
        """
        settings = self.study.settings
        shown = {self.metric, *(table.metric for table in settings.tables.values())}
        needed = {metric for metric in metrics.FURTHER if metric in shown}
        for figure in settings.figures.requested().values():
            needed.update(figure.needs_metrics)
        return needed | {*self.own_metrics}

    @cached_property
    def own_metrics(self) -> list[str]:
        """Return the user's own metrics that the study shows or chooses checkpoints by."""
        used = {self.metric, *(table.metric for table in self.study.settings.tables.values())}
        used |= {run.spec.train.select_by for run in self.runs.values()}
        return sorted(metric for metric in own_metrics.DEFINED if metric in used)

    # What depends on each run

    @cached_property
    def evaluations_of(self) -> dict[str, list[Evaluation]]:
        """Map each run's id to its evaluations. One that two methods share is listed once."""
        by_run: dict[str, dict[str, Evaluation]] = {run: {} for run in self.runs}
        for evaluation in self.evaluations:
            by_run[evaluation.run.id].setdefault(evaluation.name, evaluation)
        return {run: list(distinct.values()) for run, distinct in by_run.items()}

    def evaluation(self, run_id: str, name: str) -> Evaluation | None:
        """Return the run's evaluation of this name, or None if the plan has no such evaluation."""
        return next((e for e in self.evaluations_of.get(run_id, ()) if e.name == name), None)

    @cached_property
    def users_of(self) -> dict[str, list[Evaluation]]:
        """Map each run's id to the evaluations that need its model.

        These are its own evaluations, and those of other runs that use it as their second model.
        """
        users = {run: list(evaluations) for run, evaluations in self.evaluations_of.items()}
        for evaluation in self.evaluations:
            if evaluation.partner:
                users[evaluation.partner.id].append(evaluation)
        return users

    @cached_property
    def built_from(self) -> dict[str, list[Run]]:
        """Map each run's id to the runs that are built from its weights, as by averaging them."""
        users: dict[str, list[Run]] = {run: [] for run in self.runs}
        for run in self.runs.values():
            for member in run.members:
                users[member.id].append(run)
        return users

    # The files that the runs read

    def prepared(self, network: NetworkSettings, domain: str, seed: int = 0) -> Path:
        """Return the path of a domain's decoded samples, at the size that this network takes."""
        return self.dataset.store_path(self.data_of(seed), domain, network.framing)

    def input_of(self, run: Run, domain: str) -> Input:
        """Return where a run finds a domain's samples, and their features if those are cached."""
        network, seed = run.spec.network, self.data_seed(run.seed)
        if (key := (domain, run.spec.network_key, seed)) not in self._inputs:
            prepared = store = self.prepared(network, domain, seed)
            if network.frozen:
                backbone = fingerprint(self.with_file_digests(network, network.backbone_identity()))
                store = prepared.with_name(f"{prepared.name}-{network.name}-{backbone}")
            self._inputs[key] = Input(*key, prepared, store)
        return self._inputs[key]

    @cached_property
    def inputs(self) -> list[Input]:
        """Return the paths of all prepared data: an `Input` for each domain and each network.

        A dataset that is generated anew for each seed has one for each seed as well.
        """
        distinct = {(r.spec.network_key, self.data_seed(r.seed)): r for r in self.runs.values()}
        return [self.input_of(run, domain) for run in distinct.values() for domain in self.domains]

    @cached_property
    def files(self) -> set[Path]:
        """Return the paths of all prepared data and pretrained weights that the runs read."""
        weights = set(filter(None, map(self.pretrained, self.networks.values())))
        return weights | {path for i in self.inputs for path in (i.prepared, i.store)}

    @cached_property
    def networks(self) -> dict[str, NetworkSettings]:
        """Return the settings of each network that the runs use, by its `network_key`."""
        return {run.spec.network_key: run.spec.network for run in self.runs.values()}

    def pretrained(self, network: NetworkSettings) -> Path | None:
        """Return the path of a network's pretrained weights, or None if it starts from scratch."""
        name = self.digests.weights.get(network.weights, network.weights)
        return pretrained.path_of(network, name)
