"""The checks that a job of `epidg doctor --profile` makes on its compute node."""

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
    """Return the file where `epidg doctor`'s "cpu" or "gpu" test job reports on its node."""
    return FOLDER / f"{kind}.json"


def write_question(paths: list[Path]) -> None:
    """Write the file that tells `epidg doctor`'s test jobs what to check on a cluster's node.

    It lists the paths that they must be able to read, and this host's versions of Python and of the
    main packages, which theirs must match.
    """
    write_json(QUESTION, {"environment": _environment(), "paths": list(map(str, paths))})


def check_node(folder: LaunchDir, runtime: Runtime, kind: str) -> None:
    """Check this node's paths, Python environment, locks and GPU, and write the answer file.

    The file holds the node's name, the GPU's name, and a sentence for each problem.
    """
    question, problems, gpu = read_json(QUESTION), [], ""
    if unreadable := [path for path in question["paths"] if not os.access(path, os.R_OK)]:
        problems.append(f"It cannot read {join_truncated(unreadable)}. Mount the same paths there.")
    for name, here in _environment().items():
        if here != (expected := question["environment"][name]):
            problems.append(
                f"It has {name} {here}, and the submitting host has {expected}. Put the Python "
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
    """Return the versions of Python, epidg and the main packages."""
    packages = {name: version(name) for name in ("torch", "torchvision", "numpy", "snakemake")}
    python = f"{platform.python_version()} in {sys.prefix}"
    return {"Python": python, "epidg": __version__, **packages}
