"""How a launch starts and ends: what Snakemake's hooks call."""

import atexit
import signal
import threading
from contextlib import suppress

from epidg.core.files import has_flock
from epidg.errors import UserError
from epidg.project import PAGE, SCRATCH
from epidg.runs import default_studies, stages, tracking
from epidg.runs.disk import lack_of_room
from epidg.runs.runtime import Runtime
from epidg.training import devices
from epidg.training.signals import CTRL_C_SECONDS
from epidg.workflow import failures, faults, orphans, resources, terminal
from epidg.workflow.executor import Executor
from epidg.workflow.launch import Launch
from epidg.workflow.launch_dir import Snapshot, sole_controller
from epidg.workflow.terminal import plain_errors


class Controller:
    def __init__(self, launch: Launch, executor: Executor) -> None:
        self._launch, self._request, self._executor = launch, launch.request, executor
        launch.on_start, launch.on_finish = self.start, self.finish

    @plain_errors
    def start(self) -> None:
        """Take the project's lock, and write down what planning has found."""
        launch, machine = self._launch, self._launch.machine
        try:
            self._lock = sole_controller()
        except UserError:
            atexit.unregister(self._request.list_left_out)
            raise
        if self._request.config.mlflow:
            tracking.require_extra()
        if not has_flock(SCRATCH):
            terminal.say(f"Warning: {faults.NO_FLOCK}")
        if reason := lack_of_room(launch.works.values()):
            raise UserError(reason)
        if launch.orphans:
            still_there = orphans.describe(launch.orphans)
            if any(work.rescore for work in launch.works.values()):
                raise UserError(f"{still_there} Wait for them before forcing a rule.")
            terminal.say(f"{still_there} Their runs are left to them.")
        for plan in self._request.plans.values():
            plan.record_start()
            default_studies.note_blocked(plan, "")
        self._store_parsed_tables()
        launch.folder.save(self._snapshot())
        if machine.device == "cuda" and not machine.cluster:
            names = devices.visible_gpus()[: machine.gpus]
            self._executor.gpus = resources.Gpus(names, machine.jobs_per_gpu)
        self._monitor = terminal.Monitor(launch.folder)
        self._monitor.start()
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, self._interrupt)
            if not machine.cluster:  # the whole launch may be one job of some scheduler
                signal.signal(signal.SIGTERM, self._interrupt)
                signal.signal(signal.SIGUSR1, lambda number, _: self._executor.send(number))

    def _store_parsed_tables(self) -> None:
        """Prepare the tables that planning has parsed, which each job would have to parse again."""
        for job in self._launch.rules.jobs_to_run("prepare"):
            if missing := self._launch.missing_input(job.wildcards):
                plan, needed = missing
                if plan.dataset.is_in_memory:
                    with suppress(OSError, UserError):  # the job will meet it again, and report it
                        stages.prepare(plan, Runtime(), [needed])

    def _snapshot(self) -> Snapshot:
        launch, machine, training, demands = self._launch, self._launch.machine, {}, []
        for job in launch.rules.jobs_to_run("train", "train_pack"):
            study, runs = job.wildcards.study, launch.runs_in(job.wildcards)
            training[str(job.output[0])] = study, [run.id for run in runs]
            demands.append(resources.for_training(launch.work(study), machine, runs))
        return {
            "config": self._request.config.changed(),
            "studies": {name: plan.snapshot() for name, plan in self._request.plans.items()},
            "forced": {name: [[*w.retrain], [*w.rescore]] for name, w in launch.works.items()},
            "training": training,
            "at_once": 0 if machine.cluster else resources.at_once(demands, machine),
            "accelerated": self._request.accelerated,
            "cluster": machine.cluster,
            "scores_on_gpu": machine.scores_on_gpu,
        }

    def wait_for_orphans(self) -> None:
        orphans.wait_for(set(self._launch.orphans), lambda: self._executor.stopping)

    @plain_errors
    def finish(self, succeeded: bool) -> None:
        """Stop what still runs, tell the user what has failed, and set the exit status."""
        launch, interrupted = self._launch, self._executor.stopping
        self._monitor.stop()
        self._executor.close(CTRL_C_SECONDS + 1)
        if interrupted:  # its jobs have died, but none has failed
            terminal.say("Stopped. The same command carries on.")
            raise SystemExit(130)
        reports, failed = self._monitor.reader.reports, list(launch.workflow.scheduler.failed)
        ours = [job for job in failed if launch.rules.kind_of(job)]
        problems = failures.collect(launch, reports, ours)
        problems += failures.redraw(launch, problems, str(PAGE) in reports)
        errors = []
        for name, problem in problems:
            if problem.unavailable and name in self._request.unnamed:
                self._request.leave_out(name, problem.reason)
            else:
                errors.append((name, problem))
        terminal.list_problems(errors)
        self._point_to_results()
        if errors:
            raise SystemExit(1)
        if not succeeded and failed and ours == failed:
            raise SystemExit(0)  # all that failed were downloads that nobody had asked for

    def _point_to_results(self) -> None:
        plans = [self._launch.plan(name) for name in self._launch.tables]
        tables = [plan.folder / "table.md" for plan in plans]
        if tables and (made := [str(path) for path in (*tables, PAGE) if path.exists()]):
            terminal.say("\nResults: " + " ".join(made))
        for plan in plans:
            if failures.was_edited(plan, self._request.config):
                terminal.say(
                    f"The table of {plan.name} is out of date: the study, its data or its code was "
                    f"edited during this launch. To update it: epidg run {plan.name}"
                )

    def _interrupt(self, number: int, _: object) -> None:
        self._executor.send(number)
        raise KeyboardInterrupt
