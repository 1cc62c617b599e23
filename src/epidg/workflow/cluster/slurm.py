"""Ask Slurm about jobs, and understand its answers. It works with and without accounting."""

import re
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

PATIENCE_HOURS = 12  # without an answer from Slurm, or with no job of ours let into its queue
ENDS = (
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "PREEMPTED"),
    *("NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "DEADLINE"),
)
_USUAL_WAITS = ("None", "Priority", "Resources", "BeginTime", "Prolog", "Cleaning")
_NEVER_STARTS = re.compile(
    r"PartitionTimeLimit|PartitionConfig|BadConstraints|PerJob|QOSMin|(Account|QOS)NotAllowed"
)
_PASSING_REFUSAL = re.compile(
    r"SubmitJob"  # as in AssocMaxSubmitJobLimit and QOSGrpSubmitJobsLimit
    r"|Unable to contact slurm controller|Socket timed out|temporarily (unable|unavailable)"
    r"|in standby mode|Zero Bytes were transmitted|Unexpected message received"
    r"|Communication connection failure|Connection (refused|reset)"
)


class NoAnswer(Exception):
    """One of Slurm's commands failed, or took too long. The message is what it printed."""


@dataclass(frozen=True)
class JobState:
    state: str
    partitions: str = ""
    reason: str = "None"  # why it is pending

    @property
    def has_ended(self) -> bool:
        """A job that Slurm has requeued is pending again, so it has not ended."""
        return self.state in ENDS

    @property
    def waits_unusually(self) -> bool:
        return self.state == "PENDING" and self.reason not in _USUAL_WAITS

    @property
    def can_never_start(self) -> bool:
        """Many clusters accept a job that asks for more than its partition allows, and keep it."""
        has_choice = "," in self.partitions  # then the reason may hold for only one of them
        return self.waits_unusually and not has_choice and bool(_NEVER_STARTS.search(self.reason))

    @property
    def failed_to_launch(self) -> bool:
        """Slurm holds such a job until someone releases it."""
        return self.waits_unusually and "launch failed" in self.reason.replace("_", " ")


def ask(*command: str) -> list[str]:
    """Run one of Slurm's commands, and return the lines that it prints."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(f"{command[0]}: {error}") from None
    if done.returncode:
        raise NoAnswer(" ".join(done.stderr.split()))
    return done.stdout.splitlines()


def states(name: str, ids: Collection[str], clusters: Collection[str] = ()) -> dict[str, JobState]:
    """Return the states of these jobs, which all have this name. One that Slurm forgot is absent.

    The queue comes first, because accounting lags behind it and many clusters have none.
    """
    where = [f"--clusters={','.join(clusters)}"] if clusters else []
    everything = ["--all", "--array", "--states=all"]
    lines = ask(
        "squeue", "--noheader", f"--name={name}", "--format=%i|%T|%P|%r", *everything, *where
    )
    rows = [line.strip().split("|", 3) for line in lines if "|" in line]
    known = {job: JobState(*fields) for job, *fields in rows if job in ids}
    if forgotten := [job for job in ids if job not in known]:  # a few minutes after their end
        known |= _from_accounting(forgotten, where)
    return known


def _from_accounting(ids: list[str], where: list[str]) -> dict[str, JobState]:
    options = ["--noheader", "--allocations", "--parsable2", "--format=JobID,State", *where]
    try:
        lines = ask("sacct", f"--jobs={','.join(ids)}", *options)
    except NoAnswer:
        return {}
    rows = [re.split(r"[| ]", line) for line in lines if "|" in line]  # "7|CANCELLED by 1000"
    return {job: JobState(state) for job, state, *_ in rows if state in ENDS}


def will_pass(refusal: str) -> bool:
    """Return True if sbatch has refused a job only for now, because it is busy or at a limit."""
    return bool(_PASSING_REFUSAL.search(refusal))


def resources_to_submit(resources: Mapping[str, Any]) -> dict[str, Any]:
    """Give the profile's settings for GPUs to a job that asks for one, and to no other job."""
    chosen = dict(resources)
    has_gpu_gres = str(chosen.get("gres", "")).startswith("gpu")
    gpu_partition = chosen.pop("gpu_partition", None)
    if not chosen.get("gpu", has_gpu_gres):
        unwanted = ["gpu_model", "gres"] if has_gpu_gres else ["gpu_model"]
    else:
        unwanted = ["gpu_model", "gpu"] if has_gpu_gres else []  # or it would ask in two ways
        if gpu_partition:
            chosen["slurm_partition"] = gpu_partition
    return {name: value for name, value in chosen.items() if name not in unwanted}
