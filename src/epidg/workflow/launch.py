"""One start of Snakemake: what its rules ask, and how it begins and ends.

Records decide what is finished, not Snakemake's metadata, which does not travel with a project.
A job's only declared output is a receipt in this launch's scratch folder, so Snakemake never
deletes a run, and a receipt is asked for only if its job has work to do.
"""

import atexit
import gc
import inspect
import os
import shlex
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from epidg.errors import UserError
from epidg.files import remove
from epidg.project import PAGE, RESULTS, read_config, study_files
from epidg.report import outputs, page
from epidg.report.overview import overview
from epidg.report.results import Results
from epidg.runs import coverage, identities
from epidg.training import devices
from epidg.workflow import ending, faults, orphans, terminal
from epidg.workflow.agenda import Agenda
from epidg.workflow.jobs import Job, job_key
from epidg.workflow.pool import Pool
from epidg.workflow.scratch import LAUNCHES, Scratch, sole_controller

P = ParamSpec("P")
T = TypeVar("T")


def _plain_errors(function: Callable[P, T]) -> Callable[P, T]:
    """Snakemake would wrap the message in a traceback. It lets SystemExit pass."""

    @wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except UserError as error:
            terminal.say(f"Error: {error}")
            raise SystemExit(1) from None
        except OSError as error:
            terminal.say(f"Error: {faults.explain(error) or error}")
            raise SystemExit(1) from None

    return wrapped


def _asked(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """Snakemake looks at its signature each time, which takes longer than the call."""
    vars(function)["__signature__"] = inspect.signature(function)
    return function


class Launch:
    worker = f"{shlex.quote(sys.executable)} -m epidg.workflow.worker"
    report_files = [str(RESULTS / "{study}" / name) for name in outputs.FILES]

    @_plain_errors
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.id = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        self._scratch = Scratch(self.id)
        self._frozen: dict[str, Scratch] = {}
        self._interrupted = False
        self._controls: bool = workflow.is_main_process
        self._workflow, self._pool = workflow, Pool(self.worker)
        gc.freeze()  # the imports' objects stay, and need not be searched again and again
        if self._controls:
            self._agenda = Agenda(workflow, read_config(config), self._scratch)
            terminal.mute_scheduler()
        else:  # Slurm signals every process of a job, and this one is meant for the worker
            signal.signal(signal.SIGUSR1, signal.SIG_IGN)

    # What the rules ask

    @staticmethod
    def receipt(rule: str) -> str:
        return str(LAUNCHES / "{launch}" / job_key("{study}", rule, "{job}"))

    @staticmethod
    def log(rule: str) -> str:
        return str(Scratch("{launch}").log(job_key("{study}", rule, "{job}")))

    def own_job(self, study: str, rule: str) -> str:
        """For the rules whose outputs are real files, and so do not name the launch."""
        return str(self._scratch.receipt(job_key(study, rule)))

    def own_log(self, study: str, rule: str) -> str:
        return str(self._scratch.log(job_key(study, rule)))

    def _run_in_threads(self) -> None:
        """Our rules only wait for the pool, so Snakemake must not start a process for each.

        A project may have a profile of its own, and the settings exist only once jobs are planned.
        """
        if self._workflow.execution_settings:
            self._workflow.execution_settings.use_threads = True

    def job(self, rule: str, wildcards: Any) -> Job:
        self._run_in_threads()
        return self._job(wildcards.launch, job_key(wildcards.study, rule, wildcards.job))

    def work(self, receipt: str, threads: int, log: str) -> None:
        launch, *key = Path(receipt).parts[-3:]
        job = self._job(launch, "/".join(key))
        math_threads = 1 if job.rule == "prepare" else threads  # it has threads of its own
        fresh = bool(job.gpu) or not self._controls  # a cluster's job has no next one
        self._pool.run(receipt, threads, log, math_threads, fresh)

    def _job(self, launch: str, key: str) -> Job:
        if launch == self.id:
            return self._agenda.jobs[key]
        # A cluster job parses the Snakefile again, but must not see later edits of a study.
        return self._frozen.setdefault(launch, Scratch(launch)).jobs[key]

    def after(self, rule: str) -> Callable[[Any], list[str]]:
        return _asked(lambda w: [f"{LAUNCHES}/{w.launch}/{key}" for key in self.job(rule, w).after])

    def threads(self, rule: str) -> Callable[[Any], int]:
        return self._of_job(rule, lambda job: job.threads)

    def gpu(self, rule: str) -> Callable[[Any], int]:
        """Whole ones."""
        return self._of_job(rule, lambda job: 0 if job.shares else job.gpu)

    def gpu_slots(self, rule: str) -> Callable[[Any], int]:
        """A GPU has one for each job that may share it. Only the controller counts them."""
        return self._of_job(rule, lambda job: job.gpu * (1 if job.shares else self._slots))

    def mem_mb(self, rule: str) -> Callable[[Any], int]:
        return self._of_job(rule, lambda job: job.mem_mb)

    def minutes(self, rule: str) -> Callable[[Any], int]:
        return self._of_job(rule, lambda job: job.minutes)

    def _of_job(self, rule: str, value: Callable[[Job], int]) -> Callable[[Any], int]:
        return _asked(lambda wildcards: value(self.job(rule, wildcards)))

    @property
    def _slots(self) -> int:
        return self._agenda.machine.jobs_per_gpu if self._controls else 1

    @_plain_errors
    def tables(self, wildcards: Any) -> list[str]:
        self._agenda.jobs  # noqa: B018  (planning says what is to be done, even if nothing is)
        return [str(plan.folder / "table.md") for plan in self._agenda.plans.values()]

    @_plain_errors
    def table_inputs(self, wildcards: Any) -> list[str]:
        self._run_in_threads()
        receipts = [
            str(self._scratch.receipt(job.key))
            for job in self._agenda.jobs.values()
            if job.study == wildcards.study and job.rule == "evaluate"
        ]
        if receipts or self._agenda.orphans:
            return [*receipts, self._agenda.newer]
        results = Results(self._agenda.plans[wildcards.study])
        return [] if outputs.is_current(results) and not results.damaged else [self._agenda.newer]

    @_plain_errors
    def page_inputs(self, wildcards: Any) -> list[str]:
        self._run_in_threads()
        studies = [overview(self._agenda.standing(name)) for name in study_files()]
        return self.tables(wildcards) + ([] if page.is_current(studies) else [self._agenda.newer])

    # Snakemake's hooks

    @_plain_errors
    def start(self) -> None:
        try:
            self._lock = sole_controller()
        except UserError:
            atexit.unregister(self._agenda.list_left_out)
            raise
        machine = self._agenda.machine
        if self._agenda.orphans:
            if self._agenda.forced:
                raise UserError(
                    f"{self._agenda.about_orphans} Wait for them before forcing any rule."
                )
            terminal.say(f"{self._agenda.about_orphans} Their runs are left to them.")
        for plan in self._agenda.plans.values():
            identities.record(plan.study, plan.dataset, plan.identities)
            coverage.note_blocked(plan, "")
        training = [job for job in self._agenda.jobs.values() if job.rule == "train"]
        content = {
            "config": self._agenda.config.changed(),
            "studies": {name: plan.frozen() for name, plan in self._agenda.plans.items()},
            "gpus": devices.visible_gpus()[: machine.gpus] if machine.device == "cuda" else [],
            "slots": 0 if machine.cluster else machine.slots(training),
            "accelerated": self._agenda.accelerated,
            "cluster": machine.cluster,
            "download": self._agenda.accelerated or not self._agenda.bare,
        }
        self._scratch.freeze(content, list(self._agenda.jobs.values()))
        self._monitor = terminal.Monitor(self._scratch)
        self._monitor.start()
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, self._interrupt)
            if not machine.cluster:  # the whole launch may be one job of some scheduler
                signal.signal(signal.SIGTERM, self._interrupt)
                signal.signal(signal.SIGUSR1, lambda number, _: self._pool.send(number))

    @_plain_errors
    def finish(self, succeeded: bool) -> None:
        self._monitor.stop()
        self._pool.close()
        if self._interrupted:  # its jobs have died, but none has failed
            terminal.say("Stopped. The same command carries on.")
            raise SystemExit(130)
        if self._agenda.orphans:
            self._start_again_after_orphans()
        problems = ending.settle(self._monitor.watch, self._agenda.plans, succeeded)
        failures = []
        for study, problem in problems:
            if problem.unavailable and study not in self._agenda.named:
                self._agenda.unavailable.append(
                    replace(self._agenda.standing(study), left_out=problem.reason)
                )
            else:
                failures.append((study, problem))
        terminal.list_problems(failures)
        tables = [plan.folder / "table.md" for plan in self._agenda.plans.values()]
        if made := [str(path) for path in (*tables, PAGE) if path.exists()]:
            terminal.say("\nResults: " + " ".join(made))
        if failures:
            raise SystemExit(1)

    def _interrupt(self, number: int, _: object) -> None:
        self._interrupted = True
        self._pool.send(number)
        raise KeyboardInterrupt

    def _start_again_after_orphans(self) -> None:
        terminal.say("Waiting for the earlier launch's jobs.")
        try:
            orphans.wait_for(set(self._agenda.orphans))
        except KeyboardInterrupt:
            raise SystemExit(130) from None
        remove(self._scratch.path)
        os.execv(sys.executable, sys.orig_argv)
