"""Every run and evaluation of a study, each named by a fingerprint of what it depends on."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from epidg.data import catalog
from epidg.data.benchmark import Benchmark
from epidg.data.dataset import Dataset
from epidg.evaluation import accuracy
from epidg.files import Json, fingerprint, slug
from epidg.methods import METHODS
from epidg.networks import NetworkSettings, pretrained
from epidg.project import RESULTS, Config
from epidg.runs.identities import Identities, identify
from epidg.runs.protocols import splits_of
from epidg.runs.study import Column, Study
from epidg.settings import Document
from epidg.training import loop

MAX_RUNS = 20_000


@dataclass(frozen=True)
class Run:
    """One method trained on one split with one seed."""

    id: str
    column: Column
    sources: tuple[str, ...]
    seed: int


@dataclass(frozen=True)
class Evaluation:
    """One run scored on one domain. Columns with equal settings share the run and the score."""

    name: str
    run: Run
    column: Column
    target: str
    scorer: str


class Plan:
    def __init__(self, study: Study, dataset: Dataset, identities: Identities) -> None:
        self.study, self.dataset, self.identities = study, dataset, identities
        self.name, self.data = study.name, identities.data
        self.folder = RESULTS / study.name
        self.splits = splits_of(study, list(self.data.digests))
        self._refuse_mismatches()
        self.runs: dict[str, Run] = {}
        self.evaluations: list[Evaluation] = []
        for column in study.columns:
            for sources, targets in self.splits.items():
                identity = fingerprint(self.describe(column, sources))
                for seed in study.settings.seeds:
                    name = f"seed{seed}-{fingerprint([identity, seed])}"
                    run = Run(
                        f"{column.method}/{slug('+'.join(sources))}/{name}", column, sources, seed
                    )
                    run = self.runs.setdefault(run.id, run)
                    self.evaluations += [self._evaluation(run, column, t) for t in targets]

    @classmethod
    def named(cls, name: str, config: Config) -> "Plan":
        study = Study.named(name)
        dataset = study.dataset(config)
        return cls(study, dataset, identify(study, dataset))

    def frozen(self) -> Json:
        """All that `thawed` needs to make this plan again, whatever is edited meanwhile."""
        entry = self.dataset.entry.changed() if isinstance(self.dataset, Benchmark) else None
        document = self.study.document
        study = {"name": self.name, "file": str(document.path), "text": document.text}
        return {**study, "entry": entry, **asdict(self.identities)}

    @classmethod
    def thawed(cls, frozen: Json, config: Config) -> "Plan":
        study = Study(frozen["name"], Document(Path(frozen["file"]), frozen["text"]))
        entry = catalog.Entry.model_validate(frozen["entry"]) if frozen["entry"] else None
        return cls(study, study.dataset(config, entry), Identities.from_json(frozen))

    def describe(self, column: Column, sources: tuple[str, ...]) -> Json:
        """What a run's weights depend on, besides its seed. The target is no part of it."""
        return {
            "method": column.method,
            "versions": [METHODS[column.method].version, loop.VERSION],
            "settings": column.settings.changed(),
            "network": self._with_digest(column.network.changed()),
            "train": column.train.identity(),
            "split": self.study.settings.split.changed(),
            "data": [self.data.prepared(source, column.network.image_size) for source in sources],
        }

    @cached_property
    def evaluations_of(self) -> dict[str, list[Evaluation]]:
        by_run: dict[str, dict[str, Evaluation]] = {run: {} for run in self.runs}
        for evaluation in self.evaluations:
            by_run[evaluation.run.id].setdefault(evaluation.name, evaluation)
        return {run: list(distinct.values()) for run, distinct in by_run.items()}

    @property
    def domains(self) -> list[str]:
        """Those that the study uses."""
        used = {domain for pair in self.splits.items() for side in pair for domain in side}
        return [domain for domain in self.data.digests if domain in used]

    # Where a run's inputs are

    def prepared(self, network: NetworkSettings, domain: str) -> Path:
        return self.dataset.store_path(self.data, domain, network.image_size)

    def inputs(self, network: NetworkSettings, domain: str) -> Path:
        """The store that training and scoring read: a frozen network's features, or the samples."""
        path = self.prepared(network, domain)
        if not network.frozen:
            return path
        backbone = fingerprint(self._with_digest(network.backbone_identity()))
        return path.with_name(f"{path.name}-{network.name}-{backbone}")

    def pretrained(self, network: NetworkSettings) -> Path | None:
        name = self.identities.weights.get(network.weights, network.weights)
        return pretrained.path_of(network, name)

    def _with_digest(self, network: Json) -> Json:
        digest = self.identities.weights.get(network.get("weights", ""))
        return network | {"weights": digest} if digest else network

    def _evaluation(self, run: Run, column: Column, target: str) -> Evaluation:
        data = self.data.prepared(target, column.network.image_size)
        name = f"accuracy-{slug(target)}-{fingerprint([accuracy.VERSION, data])}"
        return Evaluation(name, run, column, target, "accuracy")

    def _refuse_mismatches(self) -> None:
        study = self.study
        runs = len(study.columns) * len(self.splits) * len(study.settings.seeds)
        if runs > MAX_RUNS:
            raise study.error(
                ["seeds"],
                f"the study has {runs:,} runs, over the limit of {MAX_RUNS:,}. "
                "Use fewer seeds, methods or targets, or split it into several studies.",
            )
        fewest = min(self.splits, key=len)
        for column in study.columns:
            if len(fewest) < column.settings.min_sources:
                raise study.error(
                    ["methods", column.label],
                    f"{METHODS[column.method].title} needs {column.settings.min_sources} or more "
                    f"source domains, but would train on {', '.join(fewest)} alone. "
                    "Add a domain, or remove the method.",
                )
            if column.network.needs_images and self.data.kind == "features":
                raise study.error(
                    ["network"],
                    f"{column.network.name} takes images, but {self.dataset.title} holds "
                    "features. Use `network: {name: mlp}`.",
                )
