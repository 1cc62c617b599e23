"""How a launch starts, hands out its jobs and ends: what Snakemake's hooks call."""

import atexit
import signal
import threading
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

from epidg.core.files import has_flock
from epidg.errors import UserError
from epidg.project import PAGE, SCRATCH, study_files
from epidg.runs import default_studies, digests
from epidg.runs.default_studies import StudyStatus
from epidg.runs.disk import lack_of_room
from epidg.training import devices
from epidg.training.signals import CTRL_C_SECONDS
from epidg.workflow import faults, orphans, outcome, terminal
from epidg.workflow.jobs import Job, StudyJobs, at_once
from epidg.workflow.launch_dir import LaunchDir, sole_controller
from epidg.workflow.machine import Gpus
from epidg.workflow.pool import Pool
from epidg.workflow.request import Request
from epidg.workflow.runner import run_job
from epidg.workflow.terminal import plain_errors


class Controller:
    def __init__(self, workflow: Any, request: Request, folder: LaunchDir, worker: str) -> None:
        self._workflow, self._request, self._folder = workflow, request, folder
        self._pool = Pool(worker)
        self._gpus: Gpus | None = None
        self._unavailable: dict[str, StudyStatus] = {}  # whose data turned out not to be had
        self.studies: list[StudyJobs] = []
        self.tables: list[str] = []  # the studies whose tables were asked for

    @cached_property
    def orphans(self) -> dict[str, Job]:
        return orphans.alive()

    @plain_errors
    def start(self) -> None:
        request, machine = self._request, self._request.machine
        try:
            self._lock = sole_controller()
        except UserError:
            atexit.unregister(self.list_left_out)
            raise
        if not has_flock(SCRATCH):
            terminal.say(f"Warning: {faults.NO_FLOCK}")
        if reason := lack_of_room(study.work for study in self.studies):
            raise UserError(reason)
        if self.orphans:
            if any(study.work.rescore for study in self.studies):
                raise UserError(
                    f"{orphans.about(self.orphans)} Wait for them before forcing a rule."
                )
            terminal.say(f"{orphans.about(self.orphans)} Their runs are left to them.")
        for plan in request.plans.values():
            digests.record(plan.study, plan.dataset, plan.digests)
            default_studies.note_blocked(plan, "")
        if machine.device == "cuda" and not machine.cluster:
            self._gpus = Gpus(devices.visible_gpus()[: machine.gpus], machine.jobs_per_gpu)
        training = [job for job in self._folder.jobs.values() if job.stage == "train"]
        unasked = set() if request.accelerated else request.unnamed
        self._folder.freeze(
            {
                "config": request.config.changed(),
                "studies": {name: plan.frozen() for name, plan in request.plans.items()},
                "at_once": 0 if machine.cluster else at_once(training, machine),
                "accelerated": request.accelerated,
                "cluster": machine.cluster,
                "may_download": sorted(request.plans.keys() - unasked),
            }
        )
        self._monitor = terminal.Monitor(self._folder)
        self._monitor.start()
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, self._interrupt)
            if not machine.cluster:  # the whole launch may be one job of some scheduler
                signal.signal(signal.SIGTERM, self._interrupt)
                signal.signal(signal.SIGUSR1, lambda number, _: self._pool.send(number))

    def run(self, job: Job, log: str) -> None:
        with self._gpus.claim(job.shares) if self._gpus and job.gpu else nullcontext("") as gpu:
            run_job(job, self._folder, self._pool, gpu, log)

    def wait_for_orphans(self) -> None:
        orphans.wait_for(set(self.orphans), lambda: self._pool.stopping)

    @plain_errors
    def finish(self, succeeded: bool) -> None:
        interrupted = self._pool.stopping
        self._monitor.stop()
        self._pool.close(CTRL_C_SECONDS + 1)
        if interrupted:  # its jobs have died, but none has failed
            terminal.say("Stopped. The same command carries on.")
            raise SystemExit(130)
        failed = list(self._workflow.scheduler.failed)
        logs = {str(job.output[0]): str(job.log[0]) for job in failed if job.output and job.log}
        plans = [self._request.plans[name] for name in self.tables]
        problems = outcome.collect_failures(self._monitor.reader, self.studies, logs)
        problems += outcome.redraw(plans, self._monitor.reader, problems)
        failures = []
        for name, problem in problems:
            if problem.unavailable and name in self._request.unnamed:
                self._unavailable[name] = replace(
                    self._request.status(name), left_out=problem.reason
                )
            else:
                failures.append((name, problem))
        terminal.list_problems(failures)
        tables = [plan.folder / "table.md" for plan in plans]
        if tables and (made := [str(path) for path in (*tables, PAGE) if path.exists()]):
            terminal.say("\nResults: " + " ".join(made))
        for plan in plans:
            if outcome.was_edited(plan, self._request.config):
                terminal.say(
                    f"The table of {plan.name} is out of date: the study, its data or its code was "
                    f"edited during this launch. To update it: epidg run {plan.name}"
                )
        if failures:
            raise SystemExit(1)
        if not succeeded and failed and len(logs.keys() & self._folder.jobs) == len(failed):
            raise SystemExit(0)  # all that failed were downloads that nobody had asked for

    def list_left_out(self) -> None:
        others = [name for name in study_files() if name not in self._request.covered]
        terminal.list_left_out([*self._unavailable.values(), *map(self._request.status, others)])

    def _interrupt(self, number: int, _: object) -> None:
        self._pool.send(number)
        raise KeyboardInterrupt
