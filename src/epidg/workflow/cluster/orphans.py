"""Find orphans: the Slurm jobs that are still queued or running after their launch was killed.

A new launch leaves their runs alone and does everything else. Once they have ended, it does what
they left undone.
"""

import getpass
import re
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.workflow.cluster import slurm
from epidg.workflow.progress.launch_dir import LAUNCHES, LaunchDir


def describe(ids: Iterable[str]) -> str:
    """Return a sentence that lists these Slurm jobs as left from an earlier launch."""
    return f"Jobs of an earlier launch are still on the cluster: {' '.join(ids)}."


def alive() -> dict[str, set[str]]:
    """Return the jobs that killed launches of this project left in Slurm's queue.

    Each job's id maps to the fingerprints of the runs or stores that the job is making.
    """
    # A launch that ends removes its folder, so one that is left was killed.
    earlier = [LaunchDir(file.parent.name) for file in LAUNCHES.glob("*/plan.json")]
    if not (any(folder.snapshot["cluster"] for folder in earlier) and shutil.which("squeue")):
        return {}
    try:
        queue = slurm.ask(
            "squeue", "--noheader", f"--user={getpass.getuser()}", "--format=%i|%k|%Z"
        )
    except slurm.NoAnswer as error:
        raise UserError(
            f"Jobs of an earlier launch may still be on the cluster, but squeue failed: "
            f"{error} Try again, or if they are gone, delete {LAUNCHES}."
        ) from None
    packs = {name: records for folder in earlier for name, records in folder.packs.items()}
    orphans = {}
    for job, comment, folder in (line.strip().split("|", 2) for line in queue):
        # Snakemake's Slurm plugin puts a job's wildcards in its comment.
        names = _fingerprints(comment) if Path(folder) == Path.cwd() else set()
        packed = (run_id for name in names for run_id, _ in packs.get(name, ()))
        if names:
            orphans[job] = names | _fingerprints(" ".join(packed))
    return orphans


def _fingerprints(text: str) -> set[str]:
    """Return the fingerprints in a text. Each is 12 hexadecimal digits."""
    return set(re.findall(r"(?<![0-9a-f])[0-9a-f]{12}(?![0-9a-f])", text))


def held(plan: Plan, fingerprints: set[str]) -> set[str]:
    """Return the ids of the plan's runs that a killed launch's Slurm jobs are still working on.

    `fingerprints` identify the runs and the data that those jobs are making. If one of them is that
    of the plan's prepared data, all its runs must wait, so all are returned.
    """
    if not fingerprints:
        return set()
    if fingerprints & _fingerprints(" ".join(needed.prepared.name for needed in plan.inputs)):
        return set(plan.runs)
    return {run_id for run_id in plan.runs if run_id.rpartition("-")[2] in fingerprints}


def wait_for(ids: set[str], interrupted: Callable[[], bool]) -> None:
    """Wait until these Slurm jobs have ended, or until `interrupted()` is True.

    If Slurm does not answer, keep asking for `PATIENCE_HOURS`.
    """
    pause, answered_at = 1.0, time.monotonic()
    while not interrupted():
        try:
            if not ids & alive().keys():
                return
            answered_at = time.monotonic()
        except UserError:
            if time.monotonic() - answered_at > 3600 * slurm.PATIENCE_HOURS:
                raise
        deadline = time.monotonic() + pause
        while time.monotonic() < deadline and not interrupted():
            time.sleep(0.2)
        pause = min(30, 1.5 * pause)
