"""Run a rule's stage in a process of its own, and wait for it.

A task that fails is not tried again. One whose process is killed or stopped is, from its
checkpoint: by Snakemake's `retries`, or at once in a pack, whose other runs must not fail with it.
"""

import os
import signal
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from multiprocessing import connection
from multiprocessing.process import BaseProcess

from epidg.workflow import faults, fork_server
from epidg.workflow.launch_dir import LaunchDir
from epidg.workflow.reports import Report, Task
from epidg.workflow.resources import Gpus
from epidg.workflow.worker import STOPPED, Job, Stage, do_job

MAX_STALLS = 3


class JobFailed(Exception):
    """The job's report says why."""


class Executor:
    def __init__(self, folder: LaunchDir) -> None:
        self._folder = folder
        self._running: set[BaseProcess] = set()
        self.gpus: Gpus | None = None  # unless a cluster's scheduler hands them out
        self.stopping = False

    def run(
        self,
        stage: Stage,
        tasks: list[Task],
        output: list[str],
        log: list[str],
        threads: int,
        resources: Mapping[str, int],
    ) -> None:
        """Call `stage` for each task. The other arguments are those of a `run:` block."""
        if not tasks:
            return
        report = self._folder.report_of(output[0]) or Report(
            output[0], stage.__name__, tasks[0].study
        )
        uses_gpu, environment = bool(resources.get("gpu_slots")), dict(os.environ)
        claim = (
            self.gpus.claim(not resources.get("gpu")) if self.gpus and uses_gpu else nullcontext("")
        )
        with claim as gpu:
            if gpu:
                environment["CUDA_VISIBLE_DEVICES"] = gpu
            name = self._folder.name
            self._finish(Job(stage, tasks, report, name, log[0], threads, uses_gpu, environment))

    def _finish(self, job: Job) -> None:
        is_pack = len(job.tasks) > 1
        while (settled := job.report.settled) < len(job.tasks):
            status = STOPPED if self.stopping else self._attempt(job)
            is_stuck = job.report.settled == settled
            if status == STOPPED or (is_stuck and not is_pack):
                job.report.state = "stopped" if status == STOPPED else "killed"
                self._folder.write(job.report)
                raise JobFailed
        job.report.state = "ended"
        self._folder.write(job.report)
        if job.report.problems and not is_pack:
            raise JobFailed

    def _attempt(self, job: Job) -> int | None:
        """Start a process on the tasks that are left, and return its exit status."""
        task = job.tasks[job.report.settled]
        job.report.begin(task)
        if job.report.stalls >= MAX_STALLS:  # or it would use up all its retries
            job.report.fail(
                task, f"It got no further in {MAX_STALLS} attempts. {faults.why_killed()}"
            )
            return None
        self._folder.write(job.report)  # if all is killed, this says which run it was
        process = fork_server.new_process(do_job, job, job.uses_gpu)
        process.start()
        self._running.add(process)
        if self.stopping:  # the signal came while the fork server was still loading
            process.kill()
        process.join()
        self._running.remove(process)
        job.report = self._folder.report_of(job.report.output) or job.report
        return process.exitcode

    def send(self, number: int) -> None:
        """Pass a signal on to the running jobs."""
        self.stopping |= number != signal.SIGUSR1
        for process in list(self._running):
            with suppress(ProcessLookupError):
                assert process.pid
                os.kill(process.pid, number)

    def close(self, seconds: float) -> None:
        """Leave no job running. Each has `seconds` to save its checkpoint."""
        self.send(signal.SIGINT)
        deadline = time.monotonic() + seconds
        for process in list(self._running):
            if not connection.wait([process.sentinel], max(0, deadline - time.monotonic())):
                process.kill()
                connection.wait([process.sentinel])
