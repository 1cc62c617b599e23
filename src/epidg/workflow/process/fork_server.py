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
    """Set this process up to start jobs. With `at_once`, also start the fork server now.

    The server then loads PyTorch while the caller plans. Otherwise it starts with the first job.
    That suits a Slurm job, which runs two nested Snakemakes, of which only the inner one works.
    """
    # A scheduler signals every process of a job, and this signal is meant for training alone.
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    if at_once:
        _start()


@cache
def _start() -> None:
    """Start the fork server, once, and arrange for it to be killed when this process exits."""
    multiprocessing.set_forkserver_preload(["epidg.workflow.process.preload"])
    # The server needs this helper. Python 3.12 fails at exit if anything else has reaped it.
    tracker: Any = resource_tracker._resource_tracker
    tracker.ensure_running()
    if tracker._pid:  # Without a pid, the tracker belongs to the process that started us.
        atexit.register(_stop_tracker, tracker)
    _choose_folder_for_socket()
    earlier = set(psutil.Process().children())
    forkserver.ensure_running()
    for server in set(psutil.Process().children()) - earlier:
        atexit.register(_kill_server, server)


def _choose_folder_for_socket() -> None:
    """Put the server's socket in /tmp if TMPDIR is too long for the path of a socket."""
    usual = tempfile.gettempdir()
    if len(os.fsencode(usual)) > _LONGEST_TMPDIR:
        tempfile.tempdir = "/tmp"
        util.get_temp_dir()  # multiprocessing keeps the folder that it makes now
        tempfile.tempdir = usual


def _stop_tracker(tracker: Any) -> None:
    """Stop multiprocessing's resource tracker, and kill it if that takes over three seconds.

    The tracker waits for all our descendants, and a method may have started one that never ends.
    """
    signal.signal(signal.SIGALRM, lambda *_: os.kill(tracker._pid, signal.SIGKILL))
    signal.alarm(3)
    tracker._stop()
    signal.alarm(0)


def _kill_server(server: psutil.Process) -> None:
    """Kill the fork server. Left alone, it would finish its imports first, after the launch."""
    with suppress(psutil.NoSuchProcess):
        server.kill()
        server.wait()


def new_process(target: Callable[..., None], argument: object, uses_gpu: bool) -> BaseProcess:
    """Return a process, not yet started, that will call `target(argument)`."""
    if uses_gpu and sys.platform == "darwin":  # Metal does not work in a forked process
        return multiprocessing.get_context("spawn").Process(target=target, args=[argument])
    with _starting:
        _start()
    return multiprocessing.get_context("forkserver").Process(target=target, args=[argument])
