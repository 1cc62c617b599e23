"""Locks between processes, which die with their holder. Whoever waits is told who that is."""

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
    """Hold a lock, however long it takes to get. `work` is what it is for, as "writing a.zip"."""
    lock = _lock_at(path)
    try:
        lock.acquire(timeout=QUIET_SECONDS)
    except Timeout:
        logging.getLogger("epidg").warning("Waiting for %s, which is %s.", _holder(path), work)
        lock.acquire()
    with _signed(lock, path):
        yield


@contextmanager
def without_waiting(path: Path) -> Iterator[None]:
    """Hold a lock, or raise Taken."""
    lock = _lock_at(path)
    try:
        lock.acquire(timeout=1)  # `is_taken` holds it for an instant
    except Timeout:
        raise Taken(_holder(path)) from None
    with _signed(lock, path):
        yield


def is_taken(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


def _lock_at(path: Path) -> FileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path, thread_local=False)


@contextmanager
def _signed(lock: FileLock, path: Path) -> Iterator[None]:
    """Keep our name in a file beside the lock that we have taken, and release it at the end."""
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
    with suppress(OSError):
        if name := _holder_file(path).read_text():
            return name
    return f"the process that holds {path}"


def _holder_file(path: Path) -> Path:
    return path.with_suffix(".holder")
