"""What has run. These files are the only truth about it.

results/<study>/records/<run>/run.json            the run is finished
results/<study>/records/<run>/<evaluation>.json   a score
results/<study>/records/<run>/<name>.failed.json  why either of them failed last time
results/<study>/weights/<run>.safetensors
results/<study>/domains/<store>.json              a prepared domain's counts, for the report
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from epidg.data.store import Store
from epidg.files import Json, fingerprint, read_json, write_json
from epidg.project import SCRATCH
from epidg.runs.plan import Evaluation, Plan, Run

TRAINING = "run"  # the name of a run's own record, beside those of its evaluations


class Records:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def weights(self, run: Run) -> Path:
        return self.plan.folder / "weights" / f"{run.id}.safetensors"

    def checkpoint(self, run: Run) -> Path:
        return SCRATCH / "checkpoints" / self.plan.name / f"{fingerprint(run.id)}.pt"

    def path(self, run: Run, name: str = TRAINING) -> Path:
        return self.plan.folder / "records" / run.id / f"{name}.json"

    def read(self, run: Run, name: str = TRAINING) -> Json | None:
        try:
            return read_json(self.path(run, name))
        except FileNotFoundError:
            return None

    def write(self, run: Run, name: str, content: Json) -> None:
        write_json(self.path(run, name), content)
        self.path(run, f"{name}.failed").unlink(missing_ok=True)

    def fail(self, run: Run, name: str, reason: str) -> None:
        write_json(self.path(run, f"{name}.failed"), {"reason": reason})

    def failure(self, evaluation: Evaluation) -> str:
        run = evaluation.run
        for owner, name in (
            (run, TRAINING),
            (evaluation.partner, TRAINING),
            (run, evaluation.name),
        ):
            if owner and (failed := self.read(owner, f"{name}.failed")):
                return str(failed["reason"])
        return ""

    def forget(self, run: Run) -> None:
        """Before its weights are replaced: scores of the old ones must not stand beside them."""
        self.path(run).unlink(missing_ok=True)
        for file in self.path(run).parent.glob("*.json"):
            file.unlink()

    def unscored(self, run: Run) -> list[Evaluation]:
        evaluations = self.plan.evaluations_of[run.id]
        return [e for e in evaluations if not self.path(run, e.name).exists()]

    def has_model(self, run: Run) -> bool:
        return self.path(run).exists() and self.weights(run).exists()

    def drop_spare_weights(self, run: Run) -> None:
        """With `keep_weights: first_seed`, once nothing needs them any more."""
        settings = self.plan.study.settings
        spare = settings.keep_weights == "first_seed" and run.seed != settings.seeds[0]
        if spare and all(self.path(e.run, e.name).exists() for e in self.plan.users_of[run.id]):
            self.weights(run).unlink(missing_ok=True)

    def unfinished(self) -> list[Run]:
        runs = self.plan.runs.values()
        return [run for run in runs if not self.path(run).exists() or self.unscored(run)]

    @contextmanager
    def locked(self, run: Run) -> Iterator[None]:
        """A job may outlive a killed controller, and meet the next launch's job for its run."""
        lock = SCRATCH / "locks" / f"{fingerprint([self.plan.name, run.id])}.lock"
        lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            yield

    def note_domain(self, run: Run, store: Store) -> None:
        write_json(self._domain_path(run, store.domain), store.about)

    def domain(self, run: Run, domain: str) -> Json | None:
        path = self._domain_path(run, domain)
        return read_json(path) if path.exists() else None

    def _domain_path(self, run: Run, domain: str) -> Path:
        store = self.plan.prepared(run.column.network, domain)
        return self.plan.folder / "domains" / f"{store.name}.json"
