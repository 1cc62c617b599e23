"""Each job gets a fresh process, forked from a server that has done the slow imports once."""

import atexit
import multiprocessing
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import forkserver, resource_tracker
from multiprocessing.process import BaseProcess
from typing import Any

import psutil


def start() -> None:
    """Start the server. It loads PyTorch while the caller plans."""
    # A scheduler signals every process of a job, and this signal is meant for training alone.
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    multiprocessing.set_forkserver_preload(["epidg.workflow.preload"])
    # The server needs this helper. Python 3.12 fails at exit if anything else has reaped it.
    tracker: Any = resource_tracker._resource_tracker
    tracker.ensure_running()
    if tracker._pid:  # or else it belongs to the process that started us
        atexit.register(tracker._stop)
    earlier = set(psutil.Process().children())
    forkserver.ensure_running()
    for helper in set(psutil.Process().children()) - earlier:
        atexit.register(_end, helper)


def _end(helper: psutil.Process) -> None:
    """It would end by itself, but only after its imports, and after the launch."""
    with suppress(psutil.NoSuchProcess):
        helper.kill()
        helper.wait()


def new_process(target: Callable[..., None], argument: object, uses_gpu: bool) -> BaseProcess:
    if uses_gpu and sys.platform == "darwin":  # Metal does not work in a forked process
        return multiprocessing.get_context("spawn").Process(target=target, args=[argument])
    return multiprocessing.get_context("forkserver").Process(target=target, args=[argument])
