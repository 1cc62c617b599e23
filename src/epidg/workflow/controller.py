"""Start and end a launch. Snakemake's hooks call this in the process that the user started."""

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
    """Checks the project before the first job, follows the jobs, and reports how they ended."""

    def __init__(self, launch: Launch, announce_cost: Callable[[Launch], None]) -> None:
        """Arrange to take charge of a launch as soon as Snakemake plans one of epidg's rules.

        `announce_cost` is the function that prints the time and disk space that the launch needs.
        """
        self._announce_cost = announce_cost
        self._launch, self._request, self._executor = launch, launch.request, launch.executor
        self._interrupts = interrupts.Interrupts(launch.executor, launch.is_controller)
        # Why the cluster last ended or refused each job, by the job's output.
        self._cluster_reasons: dict[str, str] = {}
        self._cleanup = ExitStack()  # the lock and the monitor, until this process ends
        launch.on_planning = cache(self._attach_to_snakemake)

    def _attach_to_snakemake(self) -> None:
        """Install our hooks, signal handlers and Slurm executor.

        This happens when the first of our rules is planned, so a launch that runs only the user's
        own rules is not changed.
        """
        workflow = self._launch.workflow
        snakemake_patches.adapt(workflow, self._launch.rules, self)
        self._interrupts.listen()
        if snakemake_patches.uses_slurm(workflow):
            from epidg.workflow.cluster import slurm_plugin  # It needs the extra `slurm`.

            snakemake_patches.replace_executor(workflow, slurm_plugin.Executor)

    @plain_errors
    def start(self) -> None:
        """Lock the project, check the disk, save the plans and start showing the progress."""
        launch, machine = self._launch, self._launch.machine
        try:
            self._cleanup.enter_context(sole_controller())
        except UserError:
            atexit.unregister(self._request.list_left_out)
            raise
        atexit.register(self._cleanup.close)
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
        # If Snakemake itself fails, it does not call `finish`.
        self._cleanup.callback(self._monitor.stop)

    def announce_cost(self) -> None:
        """Print the time and disk space that the remaining work will take, also in a dry run."""
        self._announce_cost(self._launch)

    def _store_parsed_tables(self) -> None:
        """Write the prepared data of the datasets that planning has already read into memory.

        Otherwise each `prepare` job would have to parse the same table again.
        """
        for job in self._launch.rules.jobs_to_run("prepare"):
            if missing := Prepare(self._launch).missing_store(job.wildcards):
                plan, needed = missing
                if plan.dataset.is_in_memory:
                    with suppress(OSError, UserError):  # the job will meet it again, and report it
                        stages.prepare(plan, Runtime(), [needed])

    def _snapshot(self) -> Snapshot:
        """Return the plans and settings that the jobs and `epidg status` will read."""
        launch, machine = self._launch, self._launch.machine
        training, job_resources = {}, []
        for job in launch.rules.jobs_to_run("train", "train_pack"):
            study, runs = job.wildcards.study, Train(launch).runs(job.wildcards)
            training[str(job.output[0])] = study, [run.id for run in runs]
            job_resources.append(resources.for_training(launch.work(study), machine, runs))
        return {
            "config": self._request.config.changed(),
            "studies": {name: plan.snapshot() for name, plan in self._request.plans.items()},
            "forced": {name: [[*w.retrain], [*w.rescore]] for name, w in launch.works.items()},
            "training": training,
            "at_once": 0 if machine.cluster else resources.at_once(job_resources, machine),
            "accelerated": self._request.accelerated,
            "cluster": machine.cluster,
            "scores_on_gpu": machine.scores_on_gpu,
            "device": machine.device,
        }

    def job_failed(self, job: Any, message: str, cluster_log: str, was_submitted: bool) -> None:
        """Handle a failed job: cancel retries that cannot help, and note the cluster's reason.

        `message` and `cluster_log` come from the scheduler. `was_submitted` is False if it refused
        the job.
        """
        launch, output = self._launch, str(job.output[0])
        report = launch.folder.report_of(output)
        if report and report.state == "ended" and report.problems:  # A NaN loss, say, would recur.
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
        """Wait until the Slurm jobs of a killed launch have ended, or this launch is stopped."""
        orphans.wait_for(set(self._launch.orphans), lambda: self._executor.stopping)

    @plain_errors
    def finish(self, succeeded: bool) -> None:
        """Stop what still runs, tell the user what has failed, and set the exit status."""
        launch = self._launch
        self._monitor.stop()
        self._executor.close()
        if self._interrupts.received:  # Jobs that we stopped ourselves are not failures.
            raise SystemExit(interrupts.EXIT_STATUS)
        reports, failed = self._monitor.reader.reports, list(launch.workflow.scheduler.failed)
        our_failed = [job for job in failed if launch.rules.kind_of(job)]
        problems = failures.collect(launch, reports, our_failed, self._cluster_reasons)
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
        if not succeeded and failed and our_failed == failed:
            # Only studies that nobody named have failed, and only because their data has no source.
            raise SystemExit(0)

    def _point_to_results(self) -> None:
        """Print the paths of the tables, and warn of studies that were edited during the launch."""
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
