"""Track and pull models with DVC. Each model has its own pointer, and git holds the records.

One pointer for a folder of runs would lose some: after a partial pull DVC takes the missing models
as deleted, and two people who each add runs conflict.
"""

import json
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from epidg.core.files import read_json, write_text
from epidg.core.text import read_text
from epidg.errors import UserError
from epidg.methods import ADAPTERS, METHODS
from epidg.plan import gitignore
from epidg.project import RESULTS
from epidg.records.records import pointer_of, stored_runs
from epidg.serving import predictor
from epidg.training.models import backbones, model_file

_NO_RUNS = "# This repository hosts no runs. `epidg track` removes these two lines.\n/results/\n"
# DVC's command, with its arguments on standard input, since a command line holds too few paths.
_DVC = "import json, sys; from dvc.cli import main; sys.exit(main(json.load(sys.stdin)))"


@dataclass
class Tracking:
    """What `track` did: the models that it added to DVC, held back or refused."""

    new: list[Path] = field(default_factory=list)  # the models that got a pointer
    held_back: list[Path] = field(default_factory=list)  # because they hold training samples
    refused: list[str] = field(default_factory=list)  # why, for each model that is unusable


def track(named: Collection[Path] = ()) -> Tracking:
    """Add every finished run's model to DVC, unless it is there, and report what was done.

    A model that holds training samples is added only if it is `named`, or is in a named folder.
    """
    if not Path(".dvc/config").exists():
        raise UserError("This project is not set up for DVC. `epidg init .` adds what it lacks.")
    runs = [run for run in stored_runs() if run.record.exists() and run.weights.exists()]
    allowed = set()
    for path in named:
        models = {
            run.weights for run in runs if run.weights.resolve().is_relative_to(path.resolve())
        }
        if not models:
            raise UserError(
                f"{path} is not a finished run's model, or a folder of them. Name one under "
                f"{RESULTS}/STUDY/weights."
            )
        allowed |= models
    _let_git_see_records()
    tracking = Tracking()
    for run in runs:
        has_hashes = model_file.has_sample_hashes(run.weights)
        is_tracked = pointer_of(run.weights).exists()
        if is_tracked and not has_hashes:
            continue
        try:
            if read_json(run.record)["weights_sha256"] != model_file.digest(run.weights):
                raise UserError(
                    f"{run.weights} is damaged, so it is not tracked. Restore it from a copy, "
                    f"or delete {run.record.parent} to train it again."
                )
            if not (is_tracked or run.weights in allowed) and _holds_samples(run.weights):
                tracking.held_back.append(run.weights)
                continue
            if has_hashes or backbones.file_for(run.weights):  # pulling one model must be enough
                pointer_of(run.weights).unlink(missing_ok=True)
                model_file.write_to_share(run.weights, run.weights)
            tracking.new.append(run.weights)
        except UserError as error:
            tracking.refused.append(str(error))
    if failure := _dvc("add", tracking.new):
        raise UserError(f"`dvc add` failed, and no run is lost: {failure}")
    return tracking


def _holds_samples(model: Path) -> bool:
    """Return True if a model's file stores training samples."""
    metadata = model_file.metadata_of(model)
    if "holds_samples" in metadata:
        return bool(metadata["holds_samples"])
    # An earlier release did not say. Only a stock method that is fitted in one go can keep them.
    kind = (METHODS | ADAPTERS).get(metadata.get("predictor") or metadata["method"])
    return bool(kind and kind.fits_once) and predictor.load(model, Path()).holds_samples


def _let_git_see_records() -> None:
    """Update .gitignore, and remove its lines that ignore all of results/.

    A clone of epidg has them until its runs are shared, and DVC would not find the pointers.
    """
    gitignore.update()
    file = Path(".gitignore")
    if _NO_RUNS in (text := read_text(file)):
        write_text(file, text.replace(_NO_RUNS, ""))


def pull(weights: list[Path]) -> str:
    """Fetch these models from the DVC remote. Return why that failed, or "" if it worked."""
    return _dvc("pull", [pointer_of(path) for path in weights])


def _dvc(command: str, paths: list[Path]) -> str:
    """Run a command of DVC on these paths, and return why it failed, if it did.

    All paths go into one call, because each call first reads every pointer of the project.
    """
    if not paths:
        return ""
    arguments = json.dumps([command, *map(str, paths)])
    done = subprocess.run(
        [sys.executable, "-P", "-c", _DVC], input=arguments, capture_output=True, text=True
    )
    if done.returncode:
        return done.stderr.strip()[-1000:] or f"exit status {done.returncode}"
    return ""
