"""Ask Slurm about jobs, and understand its answers. It works with and without accounting."""

import re
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

# A launch gives up after Slurm has not answered, or has accepted none of its jobs, for this long.
PATIENCE_HOURS = 12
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
    """What Slurm says about one job."""

    state: str
    partitions: str = ""
    reason: str = "None"  # why it is pending

    @property
    def has_ended(self) -> bool:
        """Return True if the job is over. A requeued job is pending again, so it is not over."""
        return self.state in ENDS

    @property
    def waits_unusually(self) -> bool:
        """Return True if the job is pending for another reason than waiting for its turn."""
        return self.state == "PENDING" and self.reason not in _USUAL_WAITS

    @property
    def can_never_start(self) -> bool:
        """Return True if the job asks for more than is allowed, so it would be pending for ever."""
        has_choice = "," in self.partitions  # The reason may then apply to only one partition.
        return self.waits_unusually and not has_choice and bool(_NEVER_STARTS.search(self.reason))

    @property
    def failed_to_launch(self) -> bool:
        """Return True if a node could not start the job. Slurm then keeps it pending."""
        return self.waits_unusually and "launch failed" in self.reason.replace("_", " ")


def ask(*command: str) -> list[str]:
    """Run one of Slurm's commands, and return the lines that it prints. Raises NoAnswer."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(f"{command[0]}: {error}") from None
    if done.returncode:
        raise NoAnswer(" ".join(done.stderr.split()))
    return done.stdout.splitlines()


def states(name: str, ids: Collection[str], clusters: Collection[str] = ()) -> dict[str, JobState]:
    """Return the state of each job in `ids`, all of which have the job name `name`.

    A job that Slurm no longer knows is left out. `squeue` is asked before `sacct`, because
    accounting lags behind the queue, and some clusters have none.
    """
    where = [f"--clusters={','.join(clusters)}"] if clusters else []
    everything = ["--all", "--array", "--states=all"]
    lines = ask(
        "squeue", "--noheader", f"--name={name}", "--format=%i|%T|%P|%r", *everything, *where
    )
    rows = [line.strip().split("|", 3) for line in lines if "|" in line]
    known = {job: JobState(*fields) for job, *fields in rows if job in ids}
    # The queue forgets a job a few minutes after its end.
    if forgotten := [job for job in ids if job not in known]:
        known |= _from_accounting(forgotten, where)
    return known


def _from_accounting(ids: list[str], where: list[str]) -> dict[str, JobState]:
    """Return the states of those jobs that `sacct` lists as ended. `where` names the clusters."""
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
    """Return a job's resources as they are given to the Slurm plugin.

    A job that asks for a GPU gets the profile's `gpu_partition`, and its `gpu_model` or `gres`. Any
    other job gets none of them.
    """
    chosen = dict(resources)
    has_gpu_gres = str(chosen.get("gres", "")).startswith("gpu")
    gpu_partition = chosen.pop("gpu_partition", None)
    if not chosen.get("gpu", has_gpu_gres):
        unwanted = ["gpu_model", "gres"] if has_gpu_gres else ["gpu_model"]
    else:
        # sbatch must not get both `--gres` and `--gpus`.
        unwanted = ["gpu_model", "gpu"] if has_gpu_gres else []
        if gpu_partition:
            chosen["slurm_partition"] = gpu_partition
    return {name: value for name, value in chosen.items() if name not in unwanted}
