"""Run a rule's stage in a process of its own, and wait for it.

A task that raises an error is not tried again. A task whose process is killed or stopped continues
from its checkpoint when Snakemake retries the job. In a pack, a killed task is retried at once, so
that the pack's other runs do not fail with it.
"""

import math
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.process import BaseProcess

from epidg.training.signals import CTRL_C_SECONDS
from epidg.workflow import faults
from epidg.workflow.process import fork_server
from epidg.workflow.process.worker import STOPPED, Job, Stage, do_job
from epidg.workflow.progress.launch_dir import LaunchDir
from epidg.workflow.progress.reports import Report, Task
from epidg.workflow.resources import Gpus

MAX_STALLS = 3  # A task fails after this many attempts that saved no new checkpoint.
SIGTERM_SECONDS = 40  # for a job to finish its step and save a checkpoint


class JobFailed(Exception):
    """Tells Snakemake that a job has failed. The reason is in the job's report."""


class Executor:
    """Starts the process of each job on this machine, waits for it, and passes signals to it."""

    def __init__(self, folder: LaunchDir) -> None:
        """Start with no running jobs. The jobs will write their progress reports to `folder`."""
        self._folder = folder
        self._running: set[BaseProcess] = set()
        self._deadline = math.inf  # when the jobs that still run are killed
        self.gpus: Gpus | None = None  # None without CUDA, and on a cluster

    @property
    def stopping(self) -> bool:
        """Return True if the jobs have been told to stop, so that no new job may start."""
        return self._deadline < math.inf

    def run(
        self,
        stage: Stage,
        tasks: list[Task],
        output: str,
        log: str,
        threads: int,
        resources: Mapping[str, int],
        is_pack: bool = False,
    ) -> None:
        """Call the function `stage` for each task in a new process, and wait until all have ended.

        Raise JobFailed if the job fails. A pack, which is a job of several runs or scores, goes on
        after a task has failed, and still succeeds. `output`, `log`, `threads` and `resources` are
        those of Snakemake's job.
        """
        if not tasks:
            return
        report = self._folder.report_of(output) or Report(output, stage.__name__, tasks[0].study)
        uses_gpu, environment = bool(resources.get("gpu_slots")), dict(os.environ)
        claim = (
            self.gpus.claim(not resources.get("gpu")) if self.gpus and uses_gpu else nullcontext("")
        )
        with claim as gpu:
            if gpu:
                environment["CUDA_VISIBLE_DEVICES"] = gpu
            threads = max(1, threads)  # a download reserves no core
            name = self._folder.name
            job = Job(stage, tasks, report, name, log, threads, uses_gpu, environment)
            self._run_until_done(job, is_pack or len(tasks) > 1)

    def _run_until_done(self, job: Job, is_pack: bool) -> None:
        """Start processes until each task has finished or failed, or else raise JobFailed."""
        while (settled := job.report.settled) < len(job.tasks):
            if not self.stopping:
                self._attempt(job)
            if job.report.settled == len(job.tasks):
                break
            is_stopped = self.stopping or job.report.exit_status == STOPPED
            if is_stopped or (job.report.settled == settled and not is_pack):
                job.report.state = "stopped" if is_stopped else "killed"
                self._folder.write(job.report)
                raise JobFailed
        job.report.state = "ended"
        self._folder.write(job.report)
        if job.report.problems and not is_pack:
            raise JobFailed

    def _attempt(self, job: Job) -> None:
        """Start a process on the tasks that are left, and wait for it to end."""
        task = job.tasks[job.report.settled]
        job.report.begin(task)
        if job.report.stalls >= MAX_STALLS:  # More attempts would probably end the same way.
            status = job.report.exit_status
            cause = faults.STOPPED_EACH_TIME if status == STOPPED else faults.why_killed(status)
            job.report.fail(task, f"It got no further in {MAX_STALLS} attempts. {cause}")
            job.report.exit_status = None
            return
        job.report.exit_status = None
        self._folder.write(job.report)  # If we are killed too, this still names the run.
        with _process_group() as job.process_group:
            process = fork_server.new_process(do_job, job, job.uses_gpu)
            process.start()
            self._running.add(process)
            if self.stopping:  # the signal came while the fork server was still loading
                process.kill()
            while process.exitcode is None:
                process.join(0.5)
                if time.monotonic() > self._deadline:
                    process.kill()
        self._running.remove(process)
        job.report = self._folder.report_of(job.report.output) or job.report
        job.report.exit_status = process.exitcode

    def send(self, number: int) -> None:
        """Pass a signal on to the running jobs."""
        for process in list(self._running):
            with suppress(ProcessLookupError):
                assert process.pid
                os.kill(process.pid, number)

    def stop(self, number: int) -> None:
        """Start no more jobs, and pass SIGINT or SIGTERM on. A job that ignores it is killed."""
        seconds = CTRL_C_SECONDS + 1 if number == signal.SIGINT else SIGTERM_SECONDS
        self._deadline = min(self._deadline, time.monotonic() + seconds)
        self.send(number)

    def close(self) -> None:
        """Stop the jobs that still run, and wait until they have ended."""
        if not self.stopping:
            self.stop(signal.SIGINT)
        while self._running:
            time.sleep(0.05)


@contextmanager
def _process_group() -> Iterator[int]:
    """Yield a new process group, which is killed at the end of the block or when we are killed.

    A job joins the group, so nothing that a method starts can outlive the launch. The group's first
    member is a shell that kills the group when our end of a pipe closes, even if the job hangs.
    """
    script = "trap '' HUP INT TERM USR1; read -r line; kill -s KILL 0"
    with subprocess.Popen(script, shell=True, stdin=subprocess.PIPE, process_group=0) as guard:
        yield guard.pid
