"""What a job's own process does: call its stage for each task, and report how far it is."""

import logging
import os
import platform
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import torch
from threadpoolctl import threadpool_limits

from epidg.core.own_code import user_traceback
from epidg.errors import Unavailable, UserError
from epidg.stages.runtime import CPU, Runtime
from epidg.training import devices
from epidg.training.signals import Stopped, requests
from epidg.workflow import faults
from epidg.workflow.progress.launch_dir import LaunchDir
from epidg.workflow.progress.reports import Report, Task

Stage = Callable[..., None]
STOPPED = 75  # the exit status after a signal, when the checkpoint is saved
_EXIT_SECONDS = 3  # how long to wait for threads and processes that a method has left running
_LIBRARIES = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMEXPR_NUM", "VECLIB_MAXIMUM")


@dataclass
class Job:
    """Everything that a job's process needs to do its work."""

    stage: Stage
    tasks: list[Task]  # several if it is a pack
    report: Report
    launch: str
    log: str
    threads: int
    uses_gpu: bool
    environment: dict[str, str]
    process_group: int = 0  # The executor kills this group when the job ends.


def do_job(job: Job) -> None:
    """Do the job's remaining tasks, and write its report. This runs in the job's own process.

    The process ends after the first task that fails, because the GPU may then be in a bad state.
    """
    _set_up(job)
    folder, report = LaunchDir(job.launch), job.report
    reporter = _Reporter(folder, report)
    logging.getLogger("epidg").handlers = [reporter]
    try:
        for number, task in enumerate(job.tasks[report.settled :]):
            if number:  # the executor has counted the first attempt
                report.begin(task)
                reporter.save()
            started = time.monotonic()
            _do_task(job, task, folder, reporter)
            report.succeed(task, time.monotonic() - started)
            print(*filter(None, [task.run, task.score or report.stage, "is done"]), flush=True)
    except Stopped:
        sys.exit(STOPPED)
    except BaseException as error:  # a method may call `sys.exit`
        report.fail(task, _reason(error, job.log), isinstance(error, Unavailable))
    finally:
        reporter.save()
        # At exit, Python waits for a method's threads and processes. The alarm ends that wait.
        signal.alarm(_EXIT_SECONDS)


def _set_up(job: Job) -> None:
    """Give this process the job's process group, signals, log file, environment and threads."""
    try:
        os.setpgid(0, job.process_group)
    except PermissionError:  # the group is gone, because the launch has just been killed
        sys.exit(STOPPED)
    # If a method asks for input at the terminal, it should fail, and not pause the job.
    for number in (signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_IGN)
    requests.listen()
    with open(job.log, "a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    # This comes before the user's code is imported, which may start CUDA.
    os.environ.clear()
    os.environ.update(job.environment)
    os.environ.update({f"{library}_THREADS": str(job.threads) for library in _LIBRARIES})
    if job.threads > 1:
        threadpool_limits(job.threads)  # for the libraries that the fork server loaded with one
    devices.configure_cpu(job.threads)
    logging.getLogger("epidg").setLevel(logging.INFO)
    sys.breakpointhook = _no_breakpoint


def _do_task(job: Job, task: Task, folder: LaunchDir, reporter: "_Reporter") -> None:
    """Do one task of a job, such as training one run, by calling the job's function `stage`.

    It runs on the device that the job was given, and sends its progress to `reporter`.
    """
    device = allotted_device(folder.snapshot["device"]) if job.uses_gpu else CPU
    runtime = Runtime(device, reporter, job.threads, folder.config)
    plan_or_folder = folder.plan(task.study) if task.study else folder
    job.stage(plan_or_folder, runtime, **task.arguments)


def allotted_device(kind: str) -> torch.device:
    """Return the device of this kind, such as "cuda". Raise UserError if the GPU is unusable.

    Falling back on the CPU would keep a GPU reserved and idle for hours.
    """
    if kind != "cuda":
        return torch.device(kind)
    problem = devices.cuda_problem() if devices.visible_gpus() else faults.NO_GPU
    if not problem:
        try:
            torch.ones(1, device=kind).item()  # a GPU may be broken, or taken by another process
            return torch.device(kind)
        except RuntimeError as error:
            problem = str(error).partition("\n")[0]
    raise UserError(f"The job was given a GPU on {platform.node()}, but cannot use it. {problem}")


class _Reporter(logging.Handler):
    """Writes progress and warnings into the job's report. It is called as a `Progress`."""

    def __init__(self, folder: LaunchDir, report: Report) -> None:
        """Set up a log handler that saves a job's progress and warnings in its `report`."""
        super().__init__()
        self._folder, self._report = folder, report
        self._first, self._since, self._saved = 0, 0.0, 0.0

    def __call__(self, what: str, done: int, total: int) -> None:
        """Note that `done` of `total` units of `what` are finished. Save about once a second."""
        now, report = time.monotonic(), self._report
        changed = what != report.doing or done < report.done
        if changed:
            self._since, self._first = now, done
        report.doing, report.done, report.total = what, done, total
        report.pace = (now - self._since) / (done - self._first) if done > self._first else 0
        if changed or now - self._saved > 1:
            self.save()

    def emit(self, record: logging.LogRecord) -> None:
        """Print a log message to the job's log. Add it to the report too if it is a warning."""
        print(record.getMessage(), flush=True)
        if record.levelno >= logging.WARNING:
            self._report.warnings.append(record.getMessage())
            self.save()  # the job may be about to wait

    def save(self) -> None:
        """Write the report to the launch's folder."""
        self._saved = time.monotonic()
        with suppress(OSError):  # on a full disk, the stage will say so
            self._folder.write(self._report)


def _reason(error: BaseException, log: str) -> str:
    """Print the error to the log, and return it in words for the user."""
    if isinstance(error, UserError):
        print(error, flush=True)
        return str(error)
    traceback.print_exc()
    if isinstance(error, SystemExit):
        place = user_traceback(error) or f"See {log}"
        return f"The run called `sys.exit`, so it could not finish. {place}"
    unknown = f"{type(error).__name__}: {error} (more in {log})"
    return faults.explain(error) or user_traceback(error) or unknown


def _no_breakpoint(*_: object, **__: object) -> None:
    """Stand in for `breakpoint()`, and raise an error that says how to debug the run."""
    caller = traceback.extract_stack()[-2]
    raise UserError(
        f"{caller.filename}:{caller.lineno}: breakpoint() has no terminal in a launch. Debug this "
        "run with `epidg train STUDY METHOD`, or remove the line."
    )
