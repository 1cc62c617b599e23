"""Check a study's records against each other, its models and the reference runs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from epidg import stages
from epidg.core.files import Json
from epidg.core.progress import Progress, silent
from epidg.errors import Unavailable, UserError
from epidg.evaluation.consistency import contradictions
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Run
from epidg.records import reference
from epidg.records.record_types import RunRecord, Score, read_as
from epidg.records.records import TRAINING, Records
from epidg.settings import Settings
from epidg.stages.runtime import CPU, Runtime
from epidg.stages.scoring import Evaluator

ROUNDING = 0.1  # points that a score may move, because processors round differently
_NO_PART_OF_A_FINGERPRINT = ("micro_batch", "compile", "winograd")


class Verifier:
    """Checks one study's stored results, and collects a message for each file with a problem."""

    def __init__(self, plan: Plan, progress: Progress = silent) -> None:
        """Prepare to check the stored results of this plan. Nothing is read or checked yet."""
        self.plan, self.records, self._progress = plan, Records(plan), progress
        self.problems: list[str] = []
        self.checked: Counter[str] = Counter()  # how many things of each kind
        self.unplanned: list[Path] = []  # records of runs that the study no longer plans
        self._scores: list[tuple[Evaluation, Score]] = []  # those that passed `check_records`

    def check_records(self) -> None:
        """Check that each run's record has the planned settings, and that its scores fit it."""
        root = self.plan.folder / "records"
        for folder in sorted(root.glob("*/*/seed*")):
            run = self.plan.runs.get(folder.relative_to(root).as_posix())
            run_file = folder / f"{TRAINING}.json"
            scores = sorted(set(folder.glob("*.json")) - {run_file, *folder.glob("*.failed.json")})
            if not run_file.exists():
                self.problems += [f"{file} has no {run_file.name} beside it." for file in scores]
                continue
            with self._reading(run_file):
                record = read_as(RunRecord, run_file)
                if run:
                    self.checked["runs"] += 1
                    self._note(run_file, _against_fingerprint(self.plan, run, record))
                else:
                    self.unplanned.append(run_file)
                for file in scores:
                    with self._reading(file):
                        self._check_score(file, record, run)

    def check_models(self) -> None:
        """Check each model's checksum, and compute its scores again if the data is on disk."""
        scorer = Evaluator(self.plan, CPU)
        sound = set()
        for run in filter(self.records.has_model, self.plan.runs.values()):
            with self._reading(self.records.weights(run)):
                self.checked["models"] += 1
                self.records.verify(run)
                sound.add(run.id)
        for done, (evaluation, score) in enumerate(self._scores):
            self._progress(f"scoring {self.plan.name} again", done, len(self._scores))
            file = self.records.path(evaluation.run, evaluation.name)
            with self._reading(file):
                if evaluation.run.id in sound and self._make_inputs(evaluation):
                    self.checked["scored again"] += 1
                    self._note(file, _against_model(score, scorer.score(evaluation)))

    def check_against_reference(self, tolerance: float) -> None:
        """Note each accuracy that is more than `tolerance` points from its reference run's.

        The reference run is the one with the same fingerprint, in any study of `reference/`.
        """
        references = [
            Records(plan) for name in reference.names() if (plan := reference.plan_of(name))
        ]
        for evaluation, score in self._scores:
            run, name = evaluation.run, evaluation.name
            if not (records := next((r for r in references if r.has(run, name)), None)):
                continue
            self.checked["compared"] += 1
            with self._reading(records.path(run, name)):
                expected = read_as(Score, records.path(run, name))["accuracy"]
                if abs(score["accuracy"] - expected) > tolerance:
                    self.problems.append(
                        f"{self.records.path(run, name)}: its accuracy {score['accuracy']:.2f} is "
                        f"over {tolerance:g} points from the reference run's {expected:.2f}. "
                        "Compare your copy of the data, the device and the precision with those "
                        f"in {records.path(run)}."
                    )

    def _check_score(self, file: Path, record: RunRecord, run: Run | None) -> None:
        """Note a problem if a stored score contradicts itself, or has the wrong model or target.

        `record` is the training record of the run that the score in `file` belongs to. A sound
        score with an accuracy is kept, so that the later checks can compute it again and compare
        it.
        """
        score, faults = read_as(Score, file), []
        self.checked["scores"] += 1
        if score.get("weights_sha256", record["weights_sha256"]) != record["weights_sha256"]:
            faults.append("it is the score of another model than its run's")
        faults += contradictions(score)
        planned = self.plan.evaluations_of[run.id] if run else []
        evaluation = next((e for e in planned if e.name == file.stem), None)
        if evaluation and score.get("target", "") != evaluation.target:
            faults.append(f"it is a score on '{score.get('target')}', not '{evaluation.target}'")
        self._note(file, faults)
        if evaluation and "accuracy" in score and not faults:
            self._scores.append((evaluation, score))

    def _make_inputs(self, evaluation: Evaluation) -> bool:
        """Prepare the data that an evaluation reads. Return False if that needs a download."""
        plan, runtime = self.plan, Runtime(progress=self._progress)
        inputs = [plan.input_of(evaluation.run, domain) for domain in evaluation.reads]
        network = evaluation.run.spec.network
        weights = plan.pretrained(network)
        to_extract = network.frozen and not all(needed.store.exists() for needed in inputs)
        if (to_extract or not plan.protocol.shares_classes) and weights and not weights.exists():
            return False
        if absent := [needed for needed in inputs if needed.needs_preparing]:
            try:
                stages.download(plan, runtime, [needed.domain for needed in absent], allowed=False)
            except Unavailable:
                return False
            stages.prepare(plan, runtime, absent)
        stages.features(plan, runtime, inputs)
        return True

    def _note(self, file: Path, faults: list[str]) -> None:
        """Add one message to `problems` that names the file and its faults, if it has any."""
        if faults:
            self.problems.append(
                f"{file}: {'; '.join(faults)}. Restore it from git or a copy, or delete it and it "
                "will be made again."
            )

    @contextmanager
    def _reading(self, file: Path) -> Iterator[None]:
        """Note an error in the block as a problem of this file, so that the checks go on."""
        try:
            yield
        except UserError as error:
            self.problems.append(str(error))
        except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
            self._note(file, [f"it lacks a value, or has one of the wrong kind ({error!r:.100})"])


def _against_fingerprint(plan: Plan, run: Run, record: RunRecord) -> list[str]:
    """List each value in which a run's record differs from what the study plans for that run."""
    spec = run.spec
    digests = plan.data_of(run.seed).digests
    pairs = {
        "run": (record["run"], run.id),
        "method": (record["method"], spec.method),
        "seed": (record["seed"], run.seed),
        "data": (
            {source: metadata["digest"] for source, metadata in record["data"].items()},
            {source: digests[source] for source in run.sources},
        ),
    }
    parts: dict[str, tuple[Json, Settings]] = {
        "settings": (record["settings"], spec.settings),
        "network": (record["network"], spec.network),
        "train": (record["train"], spec.train),
        "split": (record["split"], plan.split),
    }
    for part, (stored, settings) in parts.items():
        changed = settings.changed()
        for key, planned in settings.model_dump(mode="json").items():
            # A record from before a setting existed lacks it, and ran with its default.
            if key in stored or key in changed:
                pairs[f"{part}.{key}"] = stored.get(key), planned
    for key in _NO_PART_OF_A_FINGERPRINT:
        pairs.pop(f"train.{key}", None)
    if spec.network.weights in plan.digests.weights:  # a file counts by content, not by path
        del pairs["network.weights"]
    return [
        f"{key} is {recorded}, but its fingerprint stands for {planned}"
        for key, (recorded, planned) in pairs.items()
        if recorded != planned
    ]


def _against_model(recorded: Score, again: Score) -> list[str]:
    """Return a message if a score that was computed again differs from the recorded one."""
    allowed = max(ROUNDING, 100 / again["samples"]) + 1e-9
    if abs(recorded["accuracy"] - again["accuracy"]) <= allowed:
        return []
    copy = "" if recorded["sha256"] == again["sha256"] else ", on another copy of the data"
    return [
        f"its accuracy is {recorded['accuracy']:.2f}, but its model now scores "
        f"{again['accuracy']:.2f}{copy}"
    ]
