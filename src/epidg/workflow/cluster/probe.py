"""What a job of `epidg doctor --profile` checks on its node, against the host that submitted it."""

import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from epidg import __version__
from epidg.core.files import Json, read_json, write_json
from epidg.core.wording import join_truncated
from epidg.errors import UserError
from epidg.project import SCRATCH
from epidg.stages.runtime import Runtime
from epidg.training import devices
from epidg.workflow import faults
from epidg.workflow.process.worker import allotted_device
from epidg.workflow.progress.launch_dir import LaunchDir, is_project_locked

FOLDER = SCRATCH / "doctor"
QUESTION = FOLDER / "question.json"


def answer_file(kind: str) -> Path:
    return FOLDER / f"{kind}.json"


def write_question(paths: list[Path]) -> None:
    """Note this host's Python environment, and the paths that the jobs must be able to read."""
    write_json(QUESTION, {"environment": _environment(), "paths": list(map(str, paths))})


def look_around(folder: LaunchDir, runtime: Runtime, kind: str) -> None:
    """Write this node's name, its GPU's name, and a sentence for each thing that is wrong."""
    question, problems, gpu = read_json(QUESTION), [], ""
    if unreadable := [path for path in question["paths"] if not os.access(path, os.R_OK)]:
        problems.append(f"It cannot read {join_truncated(unreadable)}. Mount the same paths there.")
    for name, ours in _environment().items():
        if ours != (expected := question["environment"][name]):
            problems.append(
                f"It has {name} {ours}, and the submitting host has {expected}. Put the Python "
                "environment on a file system that they share."
            )
    if not is_project_locked():  # the controller that is waiting for this job holds the lock
        problems.append(faults.LOCKS_NOT_SHARED)
    if kind == "gpu":
        try:
            gpu = devices.describe(allotted_device("cuda"))
        except UserError as error:
            problems.append(str(error))
    write_json(answer_file(kind), {"node": platform.node(), "gpu": gpu, "problems": problems})


def _environment() -> Json:
    packages = {name: version(name) for name in ("torch", "torchvision", "numpy", "snakemake")}
    python = f"{platform.python_version()} in {sys.prefix}"
    return {"Python": python, "epidg": __version__, **packages}
