"""What has run. These files are the only truth about it.

results/<study>/records/<run>/run.json            the run is finished
results/<study>/records/<run>/<evaluation>.json   a score
results/<study>/records/<run>/<name>.failed.json  why either of them failed last time
results/<study>/weights/<run>.safetensors
results/<study>/weights/<run>.safetensors.dvc     its pointer, once `epidg track` has made one
results/<study>/weights/backbones/<hash>.safetensors   a frozen backbone that its runs share
results/<study>/predictions/<run>/<evaluation>.parquet
results/<study>/domains/<store>.json              a prepared domain's counts, for the report
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open

from epidg.core import locks
from epidg.core.files import Json, fingerprint, read_json, remove, write_json
from epidg.data.store import Store
from epidg.errors import UserError
from epidg.evaluation.predictions import positive_place
from epidg.metrics import OF_THE_POSITIVE
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Run
from epidg.project import RESULTS, SCRATCH
from epidg.records.choices import Ablations, Outcome, choices
from epidg.records.record_types import RunRecord, Score, read_as
from epidg.training.models import model_file

TRAINING = "run"  # the name of a run's own record, beside those of its evaluations
CHECKPOINTS = SCRATCH / "checkpoints"


def pointer_of(weights: Path) -> Path:
    return weights.with_name(f"{weights.name}.dvc")


@dataclass(frozen=True, order=True)
class StoredRun:
    """Where a run's files are, whether or not a study plans it."""

    study: str
    id: str

    @property
    def record(self) -> Path:
        return RESULTS / self.study / "records" / self.id / f"{TRAINING}.json"

    @property
    def weights(self) -> Path:
        return RESULTS / self.study / "weights" / f"{self.id}.safetensors"

    @property
    def predictions(self) -> Path:
        return RESULTS / self.study / "predictions" / self.id

    @property
    def checkpoint(self) -> Path:
        return CHECKPOINTS / self.study / f"{fingerprint(self.id)}.pt"

    def fail(self, name: str, reason: str) -> None:
        write_json(self.record.with_name(f"{name}.failed.json"), {"reason": reason})


def stored_runs() -> list[StoredRun]:
    found = set()
    for pattern in ("*/records/*/*/seed*", "*/weights/*/*/seed*.safetensors*"):
        for path in RESULTS.glob(pattern):
            study, _, *id = path.relative_to(RESULTS).parts
            found.add(StoredRun(study, "/".join(id).partition(".safetensors")[0]))
    return sorted(found)


class Records:
    def __init__(self, plan: Plan, study: str = "") -> None:
        """With `study`: what that other study has stored of the plan's runs."""
        self.plan, self.study = plan, study or plan.name
        self._root = plan.folder.with_name(self.study)
        self._folder = str(self._root / "records")

    def weights(self, run: Run) -> Path:
        return StoredRun(self.study, run.id).weights

    @property
    def weights_folder(self) -> Path:
        return RESULTS / self.study / "weights"

    def checkpoint(self, run: Run) -> Path:
        return StoredRun(self.study, run.id).checkpoint

    def path(self, run: Run, name: str = TRAINING) -> Path:
        return Path(self._file(run, name))

    def has(self, run: Run, name: str = TRAINING) -> bool:
        return os.path.exists(self._file(run, name))

    def is_started(self, run: Run) -> bool:
        """Whether it has any record, be it of a failure."""
        return os.path.exists(f"{self._folder}/{run.id}")

    def _file(self, run: Run, name: str) -> str:
        """As text: planning asks about every run, and a Path takes longer than the disk does."""
        return f"{self._folder}/{run.id}/{name}.json"

    def read(self, run: Run) -> RunRecord | None:
        return read_as(RunRecord, self.path(run)) if self.has(run) else None

    def write(self, run: Run, name: str, content: RunRecord | Score) -> None:
        write_json(self.path(run, name), dict(content))
        self.path(run, f"{name}.failed").unlink(missing_ok=True)

    def failure(self, evaluation: Evaluation) -> str:
        run = evaluation.run
        for owner, name in (
            (run, TRAINING),
            *((member, TRAINING) for member in run.members),
            (evaluation.partner, TRAINING),
            (run, evaluation.name),
        ):
            if owner and self.has(owner, f"{name}.failed"):
                return str(read_json(self.path(owner, f"{name}.failed"))["reason"])
        return ""

    def forget(self, run: Run) -> None:
        """Before its weights are replaced: scores of the old ones must not stand beside them."""
        self.path(run).unlink(missing_ok=True)
        pointer_of(self.weights(run)).unlink(missing_ok=True)
        remove(StoredRun(self.study, run.id).predictions)
        for file in self.path(run).parent.glob("*.json"):
            file.unlink()

    def unscored(self, run: Run) -> list[Evaluation]:
        evaluations = self.plan.evaluations_of[run.id]
        return [e for e in evaluations if not self.is_scored(e)]

    def is_scored(self, evaluation: Evaluation) -> bool:
        if self.plan.needs_metrics:
            with suppress(UserError):  # the report says which record is damaged
                return self.score(evaluation) is not None
        return self.has(evaluation.run, evaluation.name)

    def score(self, evaluation: Evaluation) -> Score | None:
        """Return the score, unless it lacks what the study shows and so has to be made again."""
        if not self.has(evaluation.run, evaluation.name):
            return None
        score = read_as(Score, self.path(evaluation.run, evaluation.name))
        if record_type := self.plan.study.scorers[evaluation.scorer].record_type:
            read_as(record_type, self.path(evaluation.run, evaluation.name))  # to check its keys
        if "accuracy" not in score:
            return score
        if self.plan.data.kind == "images" and "overlaps_version" not in score:
            score.pop("in_sources", None)  # an earlier release took like images for copies
        has = score["metrics"]
        if positive_place(score) != self.plan.positive_for(evaluation):  # they are another class's
            score["metrics"] = has = {k: v for k, v in has.items() if k not in OF_THE_POSITIVE}
            score.pop("curves", None)
        return None if self.plan.needs_metrics - has.keys() else score

    def predictions(self, evaluation: Evaluation) -> Path:
        folder = StoredRun(self.study, evaluation.run.id).predictions
        return folder / f"{evaluation.name}.parquet"

    def has_model(self, run: Run) -> bool:
        return self.has(run) and self.weights(run).exists()

    def is_tracked(self, run: Run) -> bool:
        """Then its model can be pulled, and must not be trained again for being absent."""
        return self.has(run) and pointer_of(self.weights(run)).exists()

    def verify(self, run: Run) -> str:
        """The digest of its model, if that is the one which its record describes."""
        weights, record = self.weights(run), self.read(run)
        if record and weights.exists() and model_file.digest(weights) == record["weights_sha256"]:
            return record["weights_sha256"]
        fault = "is damaged, or is not its record's model" if weights.exists() else "is missing"
        cure = "Restore it from a copy"
        if self.is_tracked(run):
            cure = f"Fetch it with `dvc pull --force {pointer_of(weights)}`"
        raise UserError(
            f"{weights} {fault}. {cure}, or delete {self.path(run).parent} to train it again."
        )

    def is_spare(self, run: Run) -> bool:
        """Whether `keep_weights: first_seed` does without its model."""
        settings = self.plan.study.settings
        return settings.keep_weights == "first_seed" and run.seed != settings.seeds[0]

    def unsound_models(self) -> list[str]:
        """Finished runs' models that are gone or cut short. `verify` also reads their content."""
        faults = []
        for run in filter(self.has, self.plan.runs.values()):
            try:
                safe_open(self.weights(run), "numpy")
            except FileNotFoundError:
                if not (self.is_spare(run) or self.is_tracked(run)):
                    faults.append(f"{self.weights(run)} is missing")
            except SafetensorError:
                faults.append(f"{self.weights(run)} is damaged")
        return faults

    def drop_spare_weights(self, run: Run) -> None:
        """Once nothing needs them any more."""
        spare = self.is_spare(run) and not self.is_tracked(run)
        spare &= all(map(self.has, self.plan.built_from[run.id]))
        if spare and all(self.has(e.run, e.name) for e in self.plan.users_of[run.id]):
            self.weights(run).unlink(missing_ok=True)

    def ablations(self) -> Ablations:
        """Read the searches that ablations follow, to find out which of the planned runs count."""
        followed = {spec.settings_from for spec in self.plan.study.specs}
        outcomes, finished = [], {}
        for evaluation in self.plan.evaluations:
            if evaluation.spec.label in followed:
                try:
                    if record := self.read(evaluation.run):
                        finished[evaluation.run.id] = record
                    score = self.score(evaluation) if record else None
                    failure = "" if score else self.failure(evaluation)
                except UserError as error:
                    score, failure = None, str(error)
                outcomes.append(Outcome(evaluation, score, failure))
        return Ablations(self.plan, choices(outcomes, finished))

    def unfinished(self) -> list[Run]:
        """Return the runs that still have to be trained or scored."""
        runs = self.ablations().runs
        return [run for run in runs if not self.has(run) or self.unscored(run)]

    @contextmanager
    def locked(self, run: Run, name: str = TRAINING) -> Iterator[None]:
        """Two studies may plan one run, and a job may outlive its controller and meet the next."""
        lock = SCRATCH / "locks" / f"{fingerprint([run.id, name])}.lock"
        work = "training" if name == TRAINING else "scoring"
        with locks.waiting_for(lock, f"{work} {run.id}"):
            yield

    def note_domain(self, run: Run, store: Store) -> None:
        """The record goes into git, so it has no category's text and no skipped file's name."""
        metadata = {key: value for key, value in store.metadata.items() if key != "categories"}
        metadata["skipped"] = [problem.rpartition(": ")[2] for problem in metadata["skipped"]]
        if names := self.plan.data.schema.feature_names:  # a store serves any names
            metadata["feature_names"] = names
        write_json(self.domain_path(run, store.domain), metadata)

    def domain(self, run: Run, domain: str) -> Json | None:
        path = self.domain_path(run, domain)
        return read_json(path) if path.exists() else None

    def domain_path(self, run: Run, domain: str) -> Path:
        store = self.plan.prepared(run.spec.network, domain, run.seed)
        return self._root / "domains" / f"{store.name}.json"
