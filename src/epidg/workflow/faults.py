"""Error messages for faults of the machine, such as too little memory. Each says what to do."""

import signal
from pathlib import Path

import torch

from epidg.core import disk_faults
from epidg.errors import is_out_of_memory

OUT_OF_MEMORY = (
    "Out of memory. Set or lower `train.micro_batch`, which changes no fingerprint. If the "
    "method's samples interact, lower `train.batch_per_domain` instead."
)
BATCH_OF_ONE = (
    "Batch norm has no statistics for a batch of one sample. Raise `train.batch_per_domain`, or "
    "set `network.batch_norm: frozen`."
)
NO_FLOCK = (
    "This file system has no `flock`, so a killed job may leave a lock behind. Mount it with "
    "`flock`, or move the project to one that has it."
)
LOCKS_NOT_SHARED = (
    "It does not see the submitting host's locks, so two jobs could train one run. Mount the "
    "project with `flock` across nodes (not `localflock` or `nolock`)."
)
NO_GPU = (
    "PyTorch sees none there, so that machine may lack the NVIDIA driver. To train without a "
    "GPU, set `device: cpu` in config/config.yaml."
)
STOPPED_EACH_TIME = (
    "A signal stopped it each time. On a cluster, raise `minutes` under `resources:`."
)
CHECK_THE_PROFILE = "Check the profile and `resources:`."


def explain(error: BaseException | None) -> str:
    """Return the cause and the cure of a fault of the machine, or "" for any other error."""
    if sentence := disk_faults.explain(error):
        return sentence
    while error:
        text = str(error)
        if isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error):
            return OUT_OF_MEMORY
        if isinstance(error, ValueError) and "more than 1 value per channel" in text:
            return BATCH_OF_ONE  # PyTorch has no exception class for this error.
        if isinstance(error, OSError) and error.strerror:
            return f"{error.strerror}: {error.filename or 'a file'}. Mend that, and run it again."
        error = error.__context__
    return ""


def why_killed(exit_status: int | None) -> str:
    """Describe the failure of a job that died before it could report an error."""
    if sentence := disk_faults.try_writing():
        return sentence
    if exit_status is not None and exit_status != -signal.SIGKILL:
        if exit_status < 0:
            return f"The job's process was ended by a signal: {signal.strsignal(-exit_status)}."
        return f"The job's process ended early, with the exit status {exit_status}."
    return (
        "The job was killed or crashed. The usual cause is too little memory: set or lower "
        "`train.micro_batch`, or on a cluster raise `mem_mb` or `minutes` under `resources:`."
    )


def never_began(cluster_reason: str, cluster_log: Path) -> str:
    """Describe a cluster job that ended before its work began, and quote the end of its log.

    That happens, for example, when the node cannot find Python.
    """
    lines = cluster_log.read_text(errors="replace").splitlines() if cluster_log.is_file() else []
    advice = "It never began its work. Check that the project and Python are on every node."
    return "\n".join([f"{cluster_reason} {advice}", *lines[-3:]])
