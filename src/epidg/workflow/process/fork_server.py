"""Each job gets a fresh process, forked from a server that has done the slow imports once."""

import atexit
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing import forkserver, resource_tracker, util
from multiprocessing.process import BaseProcess
from typing import Any

import psutil

_LONGEST_TMPDIR = 70  # bytes. The path of the server's socket adds 32, and may have about 104.
_starting = threading.Lock()


def prepare(at_once: bool) -> None:
    """With `at_once`, start the server now, so that it loads PyTorch while the caller plans.

    A cluster's job starts it only when it is needed, because one of its two Snakemakes never is.
    """
    # A scheduler signals every process of a job, and this signal is meant for training alone.
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    if at_once:
        _start()


@cache
def _start() -> None:
    multiprocessing.set_forkserver_preload(["epidg.workflow.process.preload"])
    # The server needs this helper. Python 3.12 fails at exit if anything else has reaped it.
    tracker: Any = resource_tracker._resource_tracker
    tracker.ensure_running()
    if tracker._pid:  # or else it belongs to the process that started us
        atexit.register(_stop_tracker, tracker)
    _choose_folder_for_socket()
    earlier = set(psutil.Process().children())
    forkserver.ensure_running()
    for helper in set(psutil.Process().children()) - earlier:
        atexit.register(_end, helper)


def _choose_folder_for_socket() -> None:
    usual = tempfile.gettempdir()
    if len(os.fsencode(usual)) > _LONGEST_TMPDIR:
        tempfile.tempdir = "/tmp"
        util.get_temp_dir()  # multiprocessing keeps the folder that it makes now
        tempfile.tempdir = usual


def _stop_tracker(tracker: Any) -> None:
    """It waits for all that we have forked, which includes any daemon that a method has started."""
    signal.signal(signal.SIGALRM, lambda *_: os.kill(tracker._pid, signal.SIGKILL))
    signal.alarm(3)
    tracker._stop()
    signal.alarm(0)


def _end(helper: psutil.Process) -> None:
    """It would end by itself, but only after its imports, and after the launch."""
    with suppress(psutil.NoSuchProcess):
        helper.kill()
        helper.wait()


def new_process(target: Callable[..., None], argument: object, uses_gpu: bool) -> BaseProcess:
    if uses_gpu and sys.platform == "darwin":  # Metal does not work in a forked process
        return multiprocessing.get_context("spawn").Process(target=target, args=[argument])
    with _starting:
        _start()
    return multiprocessing.get_context("forkserver").Process(target=target, args=[argument])
