"""Slurm jobs that have outlived their controller.

A new launch leaves their runs alone and does everything else. Once they have ended, it does what
they left undone.
"""

import getpass
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from epidg.errors import UserError
from epidg.runs.plan import Plan
from epidg.workflow.jobs import Job
from epidg.workflow.launch_dir import LAUNCHES, LaunchDir


def about(ids: Iterable[str]) -> str:
    return f"Jobs of an earlier launch are still on the cluster: {' '.join(ids)}."


def alive() -> dict[str, Job]:
    """By Slurm's id. A launch that ends removes its folder, so one that is left was killed."""
    earlier = [LaunchDir(jobs.parent.name) for jobs in LAUNCHES.glob("*/jobs.json")]
    # Snakemake's Slurm plugin puts a job's wildcards in its comment, and so its fingerprints.
    by_fingerprints = {
        _fingerprints(job.output): job
        for folder in earlier
        if folder.frozen["cluster"]
        for job in folder.jobs.values()
        if job.mem_mb
    }
    if not (by_fingerprints and shutil.which("squeue")):
        return {}
    asked = ["squeue", "--noheader", f"--user={getpass.getuser()}", "--format=%i|%k|%Z"]
    answer = subprocess.run(asked, capture_output=True, text=True)
    if answer.returncode:
        raise UserError(
            f"Jobs of an earlier launch may still be on the cluster, but squeue failed: "
            f"{answer.stderr.strip()} Try again, or if they are gone, delete {LAUNCHES}."
        )
    queue = (line.strip().split("|", 2) for line in answer.stdout.splitlines())
    ours = {id: _fingerprints(comment) for id, comment, at in queue if Path(at) == Path.cwd()}
    return {id: by_fingerprints[key] for id, key in ours.items() if key in by_fingerprints}


def _fingerprints(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"(?<![0-9a-f])[0-9a-f]{12}(?![0-9a-f])", text))


def held(plan: Plan, job: Job) -> set[str]:
    """The plan's runs that must wait for this job. All of a study's wait for its data."""
    if job.stage in ("train", "evaluate"):
        return plan.runs.keys() & {task.run for task in job.tasks}
    return set(plan.runs) if job.study == plan.name else set()


def wait_for(ids: set[str], interrupted: Callable[[], bool]) -> None:
    pause = 1.0
    while ids & alive().keys():
        deadline = time.monotonic() + pause
        while time.monotonic() < deadline:
            if interrupted():
                return
            time.sleep(0.2)
        pause = min(30, 1.5 * pause)
