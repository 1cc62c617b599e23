"""Put the machine's faults into words that name the cure."""

import errno
import os
import re
import shutil

import torch

from epidg.errors import is_out_of_memory

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_ROOM = "No finished run is lost. Make room (`epidg clean` may help), and run it again."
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


def explain(error: BaseException | None) -> str:
    """Nothing, if it is none of the known ones."""
    while error:  # torch and safetensors wrap the system's errors in their own
        text = str(error)
        if isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error):
            return OUT_OF_MEMORY
        if isinstance(error, ValueError) and "more than 1 value per channel" in text:
            return BATCH_OF_ONE  # PyTorch has no class of error for it
        quoted = re.search(r"\(os error (\d+)\)", text)
        number = error.errno if isinstance(error, OSError) else quoted and int(quoted[1])
        if number in _FULL:
            return f"The disk is full ({os.strerror(number)}). {_NO_ROOM}"
        if isinstance(error, OSError) and error.strerror:
            return f"{error.strerror}: {error.filename or 'a file'}. Mend that, and run it again."
        error = error.__context__
    return ""


def disk_is_full() -> bool:
    return shutil.disk_usage(".").free < 1_000_000


def why_killed() -> str:
    """For a job that could leave no word."""
    if disk_is_full():
        return f"The disk is full. {_NO_ROOM}"
    return (
        "The job was killed or crashed. The usual cause is too little memory: set or lower "
        "`train.micro_batch`, or on a cluster raise `mem_mb` or `minutes` under `resources:`."
    )
