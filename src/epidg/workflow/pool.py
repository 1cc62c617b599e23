"""The processes that do a launch's jobs.

Starting Python with PyTorch takes longer than many a job, so a worker that has done a short job
on the CPU is kept for the next. A worker does one job at a time, and one that dies fails no other.
"""

import os
import shlex
import signal
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from multiprocessing import Pipe
from threading import Lock

from epidg.training.signals import CTRL_C_SECONDS

# After a longer job a fresh start costs next to nothing, and gives all its memory back.
SHORT_SECONDS = 60
_LIBRARIES = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMEXPR_NUM", "VECLIB_MAXIMUM")


class WorkerProcess:
    def __init__(self, command: str, threads: int, log: str) -> None:
        self.connection, theirs = Pipe()
        limits = {f"{library}_THREADS": str(threads) for library in _LIBRARIES}
        with theirs, open(log, "w") as output:
            self.process = subprocess.Popen(
                [*shlex.split(command), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                env=os.environ | limits,
            )

    def do(self, receipt: str, threads: int, log: str) -> bool:
        """Whether the job's outputs are there."""
        try:
            self.connection.send((receipt, threads, log))
            return bool(self.connection.recv())
        except (EOFError, OSError):  # it has died
            return False

    def close(self) -> int:
        self.connection.close()  # which ends its loop, as the controller's death would
        return self.process.wait()


class Pool:
    def __init__(self, command: str) -> None:
        self._command, self._lock = command, Lock()
        self._idle: dict[int, list[WorkerProcess]] = defaultdict(list)  # by their math threads
        self._busy: set[WorkerProcess] = set()

    def run(self, receipt: str, threads: int, log: str, math_threads: int, fresh: bool) -> None:
        """Do one job. A `fresh` one has a process to itself, as a job must that claims a GPU."""
        with self._lock:
            idle = self._idle[math_threads]
            idle[:] = [worker for worker in idle if worker.process.poll() is None]
            warm = idle and not fresh
            worker = idle.pop() if warm else WorkerProcess(self._command, math_threads, log)
            self._busy.add(worker)
        started = time.monotonic()
        succeeded = worker.do(receipt, threads, log)
        keep = succeeded and not fresh and time.monotonic() - started < SHORT_SECONDS
        status = 0 if keep else worker.close()
        with self._lock:
            self._busy.remove(worker)
            if keep:
                idle.append(worker)
        if not succeeded:
            raise subprocess.CalledProcessError(status or 1, self._command)

    def send(self, number: int) -> None:
        """Pass a signal on to the jobs. A handler calls this, so it must not wait for the lock."""
        for worker in list(self._busy):
            worker.process.send_signal(number)

    def close(self) -> None:
        """Leave no worker running. A job gets the time of a Ctrl-C to save its checkpoint."""
        self.send(signal.SIGINT)
        deadline = time.monotonic() + CTRL_C_SECONDS + 1
        for worker in list(self._busy):
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(max(0, deadline - time.monotonic()))
            worker.process.kill()
        idle = [worker for workers in self._idle.values() for worker in workers]
        for worker in idle:  # all at once, since Python takes a second to end
            worker.connection.close()
        for worker in idle:
            worker.close()
