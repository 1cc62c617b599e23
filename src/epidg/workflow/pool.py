"""The processes that do a launch's tasks.

Starting Python with PyTorch takes longer than many a task, so a worker that has done a short one
is kept for the next. A worker does one task at a time, and one that dies fails no other.
"""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import Pipe
from threading import Lock

from epidg.core.files import Json

# After a longer task a fresh start costs next to nothing, and gives all its memory back.
SHORT_SECONDS = 60
_LIBRARIES = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMEXPR_NUM", "VECLIB_MAXIMUM")


class WorkerProcess:
    def __init__(self, command: str, threads: int, gpu: str, log: str) -> None:
        self.threads, self.gpu = threads, gpu
        self.connection, theirs = Pipe()
        limits = {f"{library}_THREADS": str(threads) for library in _LIBRARIES}
        if gpu:  # before any import can start CUDA
            limits["CUDA_VISIBLE_DEVICES"] = gpu
        with theirs, open(log, "a") as output:
            self.process = subprocess.Popen(
                [*shlex.split(command), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                env=os.environ | limits,
            )

    def close(self) -> None:
        self.connection.close()  # which ends its loop, as the controller's death would
        self.process.wait()


class Pool:
    def __init__(self, command: str) -> None:
        self._command, self._lock = command, Lock()
        self._idle: list[WorkerProcess] = []
        self._busy: set[WorkerProcess] = set()
        self.stopping = False

    def do(self, order: object, threads: int, gpu: str, shared: bool, log: str) -> Iterator[Json]:
        """What a worker says as it carries out `order`. The last message has its `result`."""
        worker, started = self._take(threads, gpu, shared, log), time.monotonic()
        message: Json = {}
        try:
            worker.connection.send(order)
            while "result" not in (message := worker.connection.recv()):
                yield message
        except (EOFError, ConnectionError):
            message = {"result": "killed"}
        # A failure may have left a GPU unusable to that process.
        sound = message["result"] == "done" or (message["result"] == "failed" and not gpu)
        keep = sound and time.monotonic() - started < SHORT_SECONDS
        if not keep:
            worker.close()
        with self._lock:
            self._busy.remove(worker)
            self._idle += [worker] if keep else []
        yield message

    def _take(self, threads: int, gpu: str, shared: bool, log: str) -> WorkerProcess:
        with self._lock:
            self._idle = [worker for worker in self._idle if worker.process.poll() is None]
            alike = [w for w in self._idle if (w.threads, w.gpu) == (threads, gpu)]
            worker = alike[-1] if alike else WorkerProcess(self._command, threads, gpu, log)
            # Even an idle process takes room on its GPU, and some GPUs admit only one.
            in_the_way = [w for w in self._idle if gpu and w.gpu == gpu and w is not worker]
            in_the_way = [w for w in in_the_way if not (shared and w in alike)]
            self._idle = [w for w in self._idle if w is not worker and w not in in_the_way]
            self._busy.add(worker)
        for other in in_the_way:
            other.close()
        return worker

    def send(self, number: int) -> None:
        """Pass a signal on to the tasks. A handler calls this, so it must not wait for the lock."""
        self.stopping |= number != signal.SIGUSR1
        for worker in list(self._busy):
            worker.process.send_signal(number)

    def close(self, seconds: float = 0) -> None:
        """Leave no worker running. A task has `seconds` to save its checkpoint."""
        self.send(signal.SIGINT)
        deadline = time.monotonic() + seconds
        for worker in list(self._busy):
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(max(0, deadline - time.monotonic()))
        for worker in [*self._busy, *self._idle]:  # an idle one has nothing to lose
            worker.process.kill()
            worker.process.wait()
