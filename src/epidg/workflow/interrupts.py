"""What Snakemake's own process does when it is signalled. A job's part is in training/signals.py.

SIGINT, SIGTERM  stop the jobs, and end within a minute
SIGUSR1          have the jobs save a checkpoint
SIGTSTP          pause together with the jobs, as Ctrl-Z is meant to
"""

import atexit
import os
import signal
import threading
from contextlib import suppress

import psutil

from epidg.workflow import snakemake_patches
from epidg.workflow.process.executor import Executor
from epidg.workflow.progress import terminal

EXIT_STATUS = 130
LAST_SECONDS = 50  # from the signal until whatever still runs is killed
_STOPPED = "Stopped. The same command carries on."


class Interrupts:
    def __init__(self, executor: Executor, is_controller: bool) -> None:
        self._executor, self._is_controller = executor, is_controller
        self.received = False

    def listen(self) -> None:
        if threading.current_thread() is not threading.main_thread():
            return  # Python allows no handlers here, so they are left to the program that runs us
        signal.signal(signal.SIGINT, self._stop)
        snakemake_patches.handle_sigterm(self._stop)
        signal.signal(signal.SIGUSR1, lambda number, _: self._executor.send(number))
        signal.signal(signal.SIGTSTP, self._pause)

    def _stop(self, number: int, _: object) -> None:
        is_first, self.received = not self.received, True
        self._executor.stop(number)
        # A cluster's job must stay until its checkpoint is saved, or the scheduler would kill it.
        if is_first and self._is_controller:
            atexit.register(terminal.say, _STOPPED)
            timer = threading.Timer(LAST_SECONDS, _kill_everything)
            timer.daemon = True
            timer.start()
            raise SystemExit(EXIT_STATUS)  # on which Snakemake cancels a cluster's jobs

    def _pause(self, *_: object) -> None:
        self._executor.send(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        self._executor.send(signal.SIGCONT)


def _kill_everything() -> None:
    """End a launch that is held up by something other than our jobs, such as a user's rule."""
    try:
        terminal.say(f"Some work had not ended after {LAST_SECONDS} seconds, and was killed.")
        terminal.say(_STOPPED)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    finally:
        os._exit(EXIT_STATUS)
