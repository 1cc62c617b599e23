"""File locks between processes. A lock ends with its process, and a waiter is told who has it."""

import logging
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

QUIET_SECONDS = 5  # a shorter wait is not worth a message


class Taken(Exception):
    """Another process has the lock. The message says which."""


@contextmanager
def waiting_for(path: Path, work: str) -> Iterator[None]:
    """Hold the lock at `path` in a block, however long it takes to get.

    After a few seconds a warning says who has it, and that they are busy with `work`, such as
    "writing a.zip".
    """
    lock = _lock_at(path)
    try:
        lock.acquire(timeout=QUIET_SECONDS)
    except Timeout:
        logging.getLogger("epidg").warning("Waiting for %s, which is %s.", _holder(path), work)
        lock.acquire()
    with _holding(lock, path):
        yield


@contextmanager
def without_waiting(path: Path) -> Iterator[None]:
    """Hold the lock at `path` in a block, or raise Taken if another process has it."""
    lock = _lock_at(path)
    try:
        lock.acquire(timeout=1)  # `is_taken` holds it for an instant
    except Timeout:
        raise Taken(_holder(path)) from None
    with _holding(lock, path):
        yield


def is_taken(path: Path) -> bool:
    """Return True if the lock at `path` is held at this moment."""
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


def _lock_at(path: Path) -> FileLock:
    """Return a lock on `path` that is not yet acquired, making its folder if needed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path, thread_local=False)


@contextmanager
def _holding(lock: FileLock, path: Path) -> Iterator[None]:
    """Record which process holds an acquired lock during a block, and release it at the end.

    The record is a file beside the lock, from which other processes learn whom they wait for.
    """
    name = f"process {os.getpid()} on {platform.node()}"
    if job := os.environ.get("SLURM_JOB_ID"):
        name += f" (Slurm's job {job})"
    try:
        with suppress(OSError):  # `epidg clean` must work on a full disk
            _holder_file(path).write_text(name)
        yield
    finally:
        with suppress(OSError):
            _holder_file(path).unlink()
        lock.release()


def _holder(path: Path) -> str:
    """Describe the process that holds the lock at `path`, for a message."""
    with suppress(OSError):
        if name := _holder_file(path).read_text():
            return name
    return f"the process that holds {path}"


def _holder_file(path: Path) -> Path:
    """Return the path of the file that names a lock's holder."""
    return path.with_suffix(".holder")
