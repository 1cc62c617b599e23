"""Handle the signals that Snakemake's process receives. training/signals.py handles a job's.

SIGINT, SIGTERM  stop the jobs, and end within a minute
SIGUSR1          have the jobs save a checkpoint
SIGTSTP          pause together with the jobs, as Ctrl-Z is meant to
"""

import atexit
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from epidg.workflow import snakemake_patches
from epidg.workflow.process.executor import Executor
from epidg.workflow.progress import terminal

EXIT_STATUS = 130
LAST_SECONDS = 50  # This long after the signal, whatever still runs is killed.
_STOPPED = "Stopped. The same command carries on."


class Interrupts:
    """Passes signals on to the jobs. `received` is True after Ctrl-C or SIGTERM."""

    def __init__(self, executor: Executor, is_controller: bool) -> None:
        """Keep the executor whose jobs are to get this process's signals, such as Ctrl-C.

        `is_controller` is True in the process that the user started, and False in a cluster job.
        """
        self._executor, self._is_controller = executor, is_controller
        self.received = False
        self._is_starting_jobs = self._must_exit = False

    def listen(self) -> None:
        """Install the signal handlers, if this is the main thread."""
        if threading.current_thread() is not threading.main_thread():
            return  # Python allows no handlers in other threads.
        signal.signal(signal.SIGINT, self._stop)
        snakemake_patches.handle_sigterm(self._stop)
        signal.signal(signal.SIGUSR1, lambda number, _: self._executor.send(number))
        signal.signal(signal.SIGTSTP, self._pause)
        snakemake_patches.start_jobs_within(self._exit_postponed)

    @contextmanager
    def _exit_postponed(self) -> Iterator[None]:
        """Put off the exit that a signal asks for until Snakemake has started its next jobs.

        Snakemake would lose track of a job whose start is cut short, and would then neither wait
        for it nor cancel it.
        """
        self._is_starting_jobs = True
        try:
            yield
        finally:
            self._is_starting_jobs = False
        self._exit_if_due()

    def _exit_if_due(self) -> None:
        """Exit if a signal has asked for that, unless Snakemake is starting jobs."""
        if self._must_exit and not self._is_starting_jobs:
            raise SystemExit(EXIT_STATUS)  # Snakemake then cancels its jobs on a cluster.

    def _stop(self, number: int, _: object) -> None:
        """Handle Ctrl-C or SIGTERM, by passing the signal on to the jobs to stop them.

        The process that the user started also exits. Whatever still runs after `LAST_SECONDS` is
        killed.
        """
        is_first = not self.received
        self.received = True
        self._executor.stop(number)
        # A cluster's job must stay until its checkpoint is saved, or the scheduler would kill it.
        if is_first and self._is_controller:
            atexit.register(terminal.say, _STOPPED)
            timer = threading.Timer(LAST_SECONDS, _kill_everything)
            timer.daemon = True
            timer.start()
            self._must_exit = True
            self._exit_if_due()

    def _pause(self, *_: object) -> None:
        """Pause the jobs and this process. When this process is resumed, resume the jobs too."""
        self._executor.send(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        self._executor.send(signal.SIGCONT)


def _kill_everything() -> None:
    """Kill all child processes and exit at once. A user's rule, for example, may never end."""
    try:
        terminal.say(f"Some work had not ended after {LAST_SECONDS} seconds, and was killed.")
        terminal.say(_STOPPED)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    finally:
        os._exit(EXIT_STATUS)
