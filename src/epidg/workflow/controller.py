"""How a launch starts and ends: what Snakemake's hooks call."""

import atexit
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from epidg import stages
from epidg.core.files import has_flock
from epidg.errors import UserError
from epidg.project import PAGE, SCRATCH
from epidg.records import default_studies, tracking
from epidg.records.disk import lack_of_room
from epidg.stages.runtime import Runtime
from epidg.training import devices
from epidg.workflow import failures, faults, interrupts, resources, snakemake_patches
from epidg.workflow.cluster import orphans
from epidg.workflow.launch import Launch
from epidg.workflow.process.executor import MAX_STALLS
from epidg.workflow.progress import terminal
from epidg.workflow.progress.launch_dir import Snapshot, sole_controller
from epidg.workflow.progress.terminal import plain_errors
from epidg.workflow.rules.data import Prepare
from epidg.workflow.rules.train import Train


class Controller:
    def __init__(self, launch: Launch, announce_cost: Callable[[Launch], None]) -> None:
        self._announce_cost = announce_cost
        self._launch, self._request, self._executor = launch, launch.request, launch.executor
        self._interrupts = interrupts.Interrupts(launch.executor, launch.is_controller)
        self._cluster_reasons: dict[str, str] = {}  # why it last ended or refused a job, by output
        self._held = ExitStack()  # what is given up when this process ends
        launch.on_planning = cache(self._take_over)

    def _take_over(self) -> None:
        """Hook into Snakemake. A launch that plans none of our rules is left as it is."""
        workflow = self._launch.workflow
        snakemake_patches.adapt(workflow, self._launch.rules, self)
        self._interrupts.listen()
        if snakemake_patches.uses_slurm(workflow):
            from epidg.workflow.cluster import slurm_plugin  # which needs the extra `slurm`

            snakemake_patches.replace_executor(workflow, slurm_plugin.Executor)

    @plain_errors
    def start(self) -> None:
        """Take the project's lock, and write down what planning has found."""
        launch, machine = self._launch, self._launch.machine
        try:
            self._held.enter_context(sole_controller())
        except UserError:
            atexit.unregister(self._request.list_left_out)
            raise
        atexit.register(self._held.close)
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
        self.announce_cost()
        if machine.device == "cuda" and not machine.cluster:
            names = devices.visible_gpus()[: machine.gpus]
            self._executor.gpus = resources.Gpus(names, machine.jobs_per_gpu)
        self._monitor = terminal.Monitor(launch.folder)
        self._monitor.start()
        self._held.callback(self._monitor.stop)  # if Snakemake itself fails, it calls no `finish`

    def announce_cost(self) -> None:
        """Say what the remaining work will take. A dry run does this too."""
        self._announce_cost(self._launch)

    def _store_parsed_tables(self) -> None:
        """Prepare the tables that planning has parsed, which each job would have to parse again."""
        for job in self._launch.rules.jobs_to_run("prepare"):
            if missing := Prepare(self._launch).missing_store(job.wildcards):
                plan, needed = missing
                if plan.dataset.is_in_memory:
                    with suppress(OSError, UserError):  # the job will meet it again, and report it
                        stages.prepare(plan, Runtime(), [needed])

    def _snapshot(self) -> Snapshot:
        launch, machine, training, demands = self._launch, self._launch.machine, {}, []
        for job in launch.rules.jobs_to_run("train", "train_pack"):
            study, runs = job.wildcards.study, Train(launch).runs(job.wildcards)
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
            "device": machine.device,
        }

    def job_failed(self, job: Any, message: str, cluster_log: str, was_submitted: bool) -> None:
        """Cancel the retries of a job that would fail again, and say what a cluster has said."""
        launch, output = self._launch, str(job.output[0])
        report = launch.folder.report_of(output)
        if report and report.state == "ended" and report.problems:  # as when its loss was NaN
            snakemake_patches.cancel_retries(job)
        elif launch.machine.cluster and not job.is_local:
            if not was_submitted:
                snakemake_patches.cancel_retries(job)
                message = f"The cluster refused the job. {message} {faults.CHECK_THE_PROFILE}"
            else:
                terminal.say(f"{job.rule.name}: {message}")  # a quiet profile would hide it
                if launch.rules.kind_of(job) and not report:
                    message = faults.never_began(message, Path(cluster_log))
                    if job.attempt >= MAX_STALLS:
                        snakemake_patches.cancel_retries(job)
            self._cluster_reasons[output] = message

    def wait_for_orphans(self) -> None:
        orphans.wait_for(set(self._launch.orphans), lambda: self._executor.stopping)

    @plain_errors
    def finish(self, succeeded: bool) -> None:
        """Stop what still runs, tell the user what has failed, and set the exit status."""
        launch = self._launch
        self._monitor.stop()
        self._executor.close()
        if self._interrupts.received:  # its jobs have died, but none has failed
            raise SystemExit(interrupts.EXIT_STATUS)
        reports, failed = self._monitor.reader.reports, list(launch.workflow.scheduler.failed)
        ours = [job for job in failed if launch.rules.kind_of(job)]
        problems = failures.collect(launch, reports, ours, self._cluster_reasons)
        problems += failures.update_tables(launch, problems, str(PAGE) in reports)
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
            raise SystemExit(0)  # all that failed were unnamed studies whose data has no source

    def _point_to_results(self) -> None:
        plans = [self._launch.plan(name) for name in self._launch.packs]
        tables = [plan.folder / "table.md" for plan in plans]
        if tables and (made := [str(path) for path in (*tables, PAGE) if path.exists()]):
            terminal.say("\nResults: " + " ".join(made))
        for plan in plans:
            if failures.was_edited(plan, self._request.config):
                terminal.say(
                    f"The table of {plan.name} is out of date: the study, its data or its code was "
                    f"edited during this launch. To update it: epidg run {plan.name}"
                )
