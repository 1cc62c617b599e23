"""Models in DVC: a pointer for each, beside the records, which are plain files for git.

One pointer for a folder of runs would lose some: after a partial pull DVC takes the missing models
as deleted, and two people who each add runs conflict.
"""

import subprocess
import sys
from pathlib import Path

from epidg.core.files import read_json, write_text
from epidg.core.text import read_text
from epidg.errors import UserError
from epidg.project import NOT_FOR_GIT, RESULTS
from epidg.runs.records import pointer_of, stored_runs
from epidg.training import backbones

_NO_RUNS = "# This repository hosts no runs. `epidg track` removes these two lines.\n/results/\n"
_AT_ONCE = 500  # paths on a command line


def track() -> tuple[int, list[str]]:
    """Give each finished model a pointer. Returns how many are new, and what was refused."""
    if not Path(".dvc/config").exists():
        raise UserError("This project is not set up for DVC. `epidg init .` adds what it lacks.")
    _let_git_see_records()
    new, refused = [], []
    for run in stored_runs():
        if run.record.exists() and run.weights.exists() and not pointer_of(run.weights).exists():
            try:
                if read_json(run.record)["weights_sha256"] != backbones.digest(run.weights):
                    raise UserError(
                        f"{run.weights} is damaged, so it is not tracked. Restore it from a copy, "
                        f"or delete {run.record.parent} to train it again."
                    )
                if backbones.file_for(run.weights):  # so that pulling one model is enough
                    backbones.write_whole(run.weights, run.weights)
                new.append(run.weights)
            except UserError as error:
                refused.append(str(error))
    if failure := _dvc("add", new):
        raise UserError(f"`dvc add` failed, and no run is lost: {failure}")
    return len(new), refused


def _let_git_see_records() -> None:
    """A checkout of epidg ignores results/ until it is shared. DVC would not find the pointers."""
    outer, inner = Path(".gitignore"), RESULTS / ".gitignore"
    if outer.exists() and _NO_RUNS in (text := read_text(outer)):
        write_text(outer, text.replace(_NO_RUNS, ""))
    if not inner.exists():
        write_text(inner, "\n".join([*NOT_FOR_GIT, ""]))


def pull(weights: list[Path]) -> str:
    """Why it failed, if it did."""
    return _dvc("pull", [pointer_of(path) for path in weights])


def _dvc(command: str, paths: list[Path]) -> str:
    for start in range(0, len(paths), _AT_ONCE):
        arguments = [sys.executable, "-m", "dvc", command, *paths[start : start + _AT_ONCE]]
        done = subprocess.run(
            list(map(str, arguments)), stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            return done.stderr.strip()[-1000:] or f"exit status {done.returncode}"
    return ""
