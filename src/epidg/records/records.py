"""Read and write a study's stored results. These files alone say which runs are finished.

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
    """Return the path of the `.dvc` file that points to a model's file."""
    return weights.with_name(f"{weights.name}.dvc")


@dataclass(frozen=True, order=True)
class StoredRun:
    """Where a run's files are, whether or not a study plans it."""

    study: str
    id: str

    @property
    def record(self) -> Path:
        """Return the path of the run's `run.json`."""
        return RESULTS / self.study / "records" / self.id / f"{TRAINING}.json"

    @property
    def weights(self) -> Path:
        """Return the path of the run's model."""
        return RESULTS / self.study / "weights" / f"{self.id}.safetensors"

    @property
    def predictions(self) -> Path:
        """Return the folder of the run's predictions."""
        return RESULTS / self.study / "predictions" / self.id

    @property
    def checkpoint(self) -> Path:
        """Return the path of the checkpoint from which the run can carry on."""
        return CHECKPOINTS / self.study / f"{fingerprint(self.id)}.pt"

    def fail(self, name: str, reason: str) -> None:
        """Store why the training, or the evaluation called `name`, has failed."""
        write_json(self.record.with_name(f"{name}.failed.json"), {"reason": reason})


def stored_runs() -> list[StoredRun]:
    """List every run that has a record or a model under `results/`, in any study."""
    runs = set()
    for pattern in ("*/records/*/*/seed*", "*/weights/*/*/seed*.safetensors*"):
        for path in RESULTS.glob(pattern):
            study, _, *id = path.relative_to(RESULTS).parts
            runs.add(StoredRun(study, "/".join(id).partition(".safetensors")[0]))
    return sorted(runs)


class Records:
    """The stored records, scores and models of one plan's runs."""

    def __init__(self, plan: Plan, study: str = "") -> None:
        """Give access to the stored results of a plan's runs, in the folder of the plan's study.

        If another `study` is named, look for the same runs in that study's folder instead.
        """
        self.plan, self.study = plan, study or plan.name
        self._root = plan.folder.with_name(self.study)
        self._folder = str(self._root / "records")

    def weights(self, run: Run) -> Path:
        """Return the path of a run's model."""
        return StoredRun(self.study, run.id).weights

    @property
    def weights_folder(self) -> Path:
        """Return the folder that holds the study's models."""
        return RESULTS / self.study / "weights"

    def checkpoint(self, run: Run) -> Path:
        """Return the path of the checkpoint from which a run can carry on."""
        return StoredRun(self.study, run.id).checkpoint

    def path(self, run: Run, name: str = TRAINING) -> Path:
        """Return the path of a run's record, or of its score called `name`."""
        return Path(self._file(run, name))

    def has(self, run: Run, name: str = TRAINING) -> bool:
        """Return True if the run is trained, or with `name`, if that score of it is stored."""
        return os.path.exists(self._file(run, name))

    def is_started(self, run: Run) -> bool:
        """Return True if the run has any record, even one of a failure."""
        return os.path.exists(f"{self._folder}/{run.id}")

    def _file(self, run: Run, name: str) -> str:
        """Return the path of a run's record or score called `name`, as a string.

        A string is much faster to build than a Path, and planning asks about every run.
        """
        return f"{self._folder}/{run.id}/{name}.json"

    def read(self, run: Run) -> RunRecord | None:
        """Return a run's record, or None if the run is not trained."""
        return read_as(RunRecord, self.path(run)) if self.has(run) else None

    def write(self, run: Run, name: str, content: RunRecord | Score) -> None:
        """Store a run's record or a score, and delete the note of any earlier failure of it."""
        write_json(self.path(run, name), dict(content))
        self.path(run, f"{name}.failed").unlink(missing_ok=True)

    def failure(self, evaluation: Evaluation) -> str:
        """Return why an evaluation or a run that it needs last failed, or "" if none did."""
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
        """Delete a run's record, predictions and DVC pointer, and every score made with its model.

        This comes before its model is replaced, so that no old score is taken for the new model's.
        """
        self.path(run).unlink(missing_ok=True)
        pointer_of(self.weights(run)).unlink(missing_ok=True)
        remove(StoredRun(self.study, run.id).predictions)
        for file in self.path(run).parent.glob("*.json"):
            file.unlink()
        for evaluation in self.plan.users_of[run.id]:  # a second run may store such a score
            self.path(evaluation.run, evaluation.name).unlink(missing_ok=True)

    def unscored(self, run: Run) -> list[Evaluation]:
        """Return the run's planned evaluations that have no usable score yet."""
        evaluations = self.plan.evaluations_of[run.id]
        return [e for e in evaluations if not self.is_scored(e)]

    def is_scored(self, evaluation: Evaluation) -> bool:
        """Return True if the score is stored, and has every metric that the study shows."""
        if self.plan.needs_metrics:
            with suppress(UserError):  # the report says which record is damaged
                return self.score(evaluation) is not None
        return self.has(evaluation.run, evaluation.name)

    def score(self, evaluation: Evaluation) -> Score | None:
        """Return the score, or None if it is absent or lacks a metric that the study shows."""
        if not self.has(evaluation.run, evaluation.name):
            return None
        score = read_as(Score, self.path(evaluation.run, evaluation.name))
        if record_type := self.plan.study.scorers[evaluation.scorer].record_type:
            read_as(record_type, self.path(evaluation.run, evaluation.name))  # to check its keys
        if "accuracy" not in score:
            return score
        if self.plan.data.kind == "images" and "overlaps_version" not in score:
            score.pop("in_sources", None)  # an earlier release took similar images for copies
        metrics = score["metrics"]
        if positive_place(score) != self.plan.positive_for(evaluation):  # the class has changed
            score["metrics"] = metrics = {
                k: v for k, v in metrics.items() if k not in OF_THE_POSITIVE
            }
            score.pop("curves", None)
        return None if self.plan.needs_metrics - metrics.keys() else score

    def predictions(self, evaluation: Evaluation) -> Path:
        """Return the path of the file with an evaluation's prediction for each sample."""
        folder = StoredRun(self.study, evaluation.run.id).predictions
        return folder / f"{evaluation.name}.parquet"

    def has_model(self, run: Run) -> bool:
        """Return True if the run is trained and its model is on disk."""
        return self.has(run) and self.weights(run).exists()

    def is_tracked(self, run: Run) -> bool:
        """Return True if the run is trained and DVC tracks its model, which can then be pulled."""
        return self.has(run) and pointer_of(self.weights(run)).exists()

    def verify(self, run: Run) -> str:
        """Return the checksum of a run's model. Raise UserError if it is not the recorded one."""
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
        """Return True if the run's model may be deleted after scoring, to save disk space.

        That is so for all seeds but the first, if the study has `keep_weights: first_seed`.
        """
        settings = self.plan.study.settings
        return settings.keep_weights == "first_seed" and run.seed != settings.seeds[0]

    def unsound_models(self) -> list[str]:
        """Return a message for each finished run whose model is missing or cut short.

        This reads only the headers of the files. `verify` checks all of their content.
        """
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
        """Delete a model that need not be kept, once all runs and scores that use it are done."""
        spare = self.is_spare(run) and not self.is_tracked(run)
        spare &= all(map(self.has, self.plan.built_from[run.id]))
        if spare and all(self.has(e.run, e.name) for e in self.plan.users_of[run.id]):
            self.weights(run).unlink(missing_ok=True)

    def ablations(self) -> Ablations:
        """Return the plan's runs and evaluations, without the ablations that are not needed.

        An ablation is planned for every trial of the hyperparameter search that it takes its
        settings from. The searches' records are read, to keep only the one for the best trial.
        """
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
        """Hold the lock on a run's training, or on its score `name`, and wait for it if need be.

        Two studies may plan the same run, and a job of an earlier launch may still be working on
        it.
        """
        lock = SCRATCH / "locks" / f"{fingerprint([run.id, name])}.lock"
        work = "training" if name == TRAINING else "scoring"
        with locks.waiting_for(lock, f"{work} {run.id}"):
            yield

    def note_domain(self, run: Run, store: Store) -> None:
        """Store the counts and other facts of a prepared domain, for the report.

        The file goes into git, so it leaves out the texts of categories and the names of skipped
        files.
        """
        metadata = {key: value for key, value in store.metadata.items() if key != "categories"}
        metadata["skipped"] = [problem.rpartition(": ")[2] for problem in metadata["skipped"]]
        if names := self.plan.data.schema.feature_names:  # the store's may be outdated
            metadata["feature_names"] = names
        write_json(self.domain_path(run, store.domain), metadata)

    def domain(self, run: Run, domain: str) -> Json | None:
        """Return the stored facts about a domain that this run reads, such as its counts.

        Return None if none are stored. `note_domain` writes them.
        """
        path = self.domain_path(run, domain)
        return read_json(path) if path.exists() else None

    def domain_path(self, run: Run, domain: str) -> Path:
        """Return the path of the facts about a domain, as it was prepared for this run."""
        store = self.plan.prepared(run.spec.network, domain, run.seed)
        return self._root / "domains" / f"{store.name}.json"
