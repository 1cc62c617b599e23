"""Snakemake's Slurm plugin, with workarounds for its faults. Only a Slurm launch imports this.

pyproject.toml pins the plugin. tests/slurm/test_plugin.py has a test for each fault, which fails
once the plugin is mended, and names the method here that can then go.
"""

import asyncio
import re
import shlex
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

import snakemake_executor_plugin_slurm as plugin
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from epidg.workflow import snakemake_patches
from epidg.workflow.cluster import slurm
from epidg.workflow.progress import terminal


class Executor(plugin.Executor):  # type: ignore[misc]
    """Submits jobs to Slurm and follows them. It overrides the plugin's faulty methods."""

    def __init__(self, workflow: Any, logger: Any) -> None:
        """Start the Slurm plugin's executor, with an empty queue of jobs to submit again."""
        self._refused: deque[Any] = deque()  # the jobs to submit again at the next status check
        self._obstacle = ""  # Slurm's last refusal or error
        self._unhindered_at = time.monotonic()
        super().__init__(workflow, logger)

    # Submitting

    def run_jobs(self, jobs: list[Any]) -> None:
        """Submit jobs, and give the profile's GPU settings only to those that ask for a GPU.

        The plugin would ask for `--gpus=a100:0`, and has no separate partition for GPU jobs.
        """
        for job in jobs:
            snakemake_patches.set_resources(
                job, slurm.resources_to_submit(dict(job.resources.items()))
            )
        super().run_jobs(jobs)

    def get_account_arg(self, job: Any) -> Iterator[str]:
        """Yield sbatch's option for the account, without checking that the account exists.

        The plugin's own check fails while accounting is down.
        """
        account = job.resources.get("slurm_account")
        yield f" -A {shlex.quote(str(account))}" if account else ""

    def run_job(self, job: Any) -> None:
        """Submit a job, or queue it behind the jobs that Slurm has refused for now."""
        if self._refused:
            self._refused.append(job)
        else:
            super().run_job(job)

    def _report_job_error_threadsafe(self, job_info: Any, msg: str) -> None:
        """Handle a failed submission. If the refusal is temporary, keep the job to submit later.

        The plugin would count every refusal as a failure of the job.
        """
        refusal = " ".join(re.split(r"\s+sbatch call:", msg)[0].split())
        if slurm.will_pass(refusal):
            self._obstacle = refusal
            self._refused.append(job_info.job)
            terminal.say_once(f"Slurm takes no more jobs for now, so the launch waits. {refusal}")
        else:
            super()._report_job_error_threadsafe(job_info, refusal)

    def _submit_refused_jobs(self) -> None:
        """Submit the refused jobs again, in order, until Slurm refuses one."""
        while self.wait and (waiting := len(self._refused)):
            super().run_job(self._refused.popleft())
            if len(self._refused) >= waiting:  # it was refused again
                return

    # Following the jobs

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        """Report the jobs that have ended, and yield the others.

        The plugin would wait for ever for a job that is cancelled, pre-empted, lost with its node
        or unable to start. It would also lose track of all jobs if Slurm failed to answer once.
        """
        is_hindered = bool(self._refused)
        if active_jobs:
            try:
                ids = [job_info.external_jobid for job_info in active_jobs]
                states = slurm.states(self.run_uuid, ids, self._submitted_job_clusters)
            except slurm.NoAnswer as error:
                self._obstacle, is_hindered = str(error), True
                terminal.say_once(f"Slurm does not answer, so the launch waits. {error}")
            else:
                is_hindered = False
                active_jobs = [
                    job_info
                    for job_info in active_jobs
                    if self._follow(job_info, states.get(job_info.external_jobid))
                ]
        if not is_hindered:
            self._unhindered_at = time.monotonic()
        elif time.monotonic() - self._unhindered_at > 3600 * slurm.PATIENCE_HOURS:
            self._give_up([job_info.job for job_info in active_jobs])
            return
        self._submit_refused_jobs()
        for job_info in active_jobs:
            yield job_info

    def _follow(self, job_info: Any, status: slurm.JobState | None) -> bool:
        """Act on a job's Slurm `status`, and return True if the job is still pending or running.

        Otherwise tell Snakemake that it has succeeded or failed. A job that cannot start is
        cancelled, and counts as failed. `status` is None if Slurm no longer knows the job.
        """
        job, log = f"Slurm's job {job_info.external_jobid}", job_info.aux["slurm_logfile"]
        if status is None:
            self.report_job_error(job_info, f"{job} has ended, and Slurm no longer knows how.")
        elif status.state == "COMPLETED":
            self.report_job_success(job_info)
            if not self.workflow.executor_settings.keep_successful_logs:
                with suppress(OSError):
                    log.unlink()
        elif status.has_ended:
            self.report_job_error(job_info, f"{job} ended as {status.state}.", aux_logs=[str(log)])
        elif status.can_never_start:
            self.cancel_jobs([job_info])
            never = f"It could never start in the partition {status.partitions}: {status.reason}."
            # Without its Slurm id, the job counts as refused, and is not tried again.
            self.report_job_error(SubmittedJobInfo(job_info.job), never)
        elif status.failed_to_launch:
            self.cancel_jobs([job_info])
            self.report_job_error(job_info, f"{job} could not be started on its node.")
        else:
            if status.waits_unusually:
                terminal.say_once(
                    f"Slurm keeps a job waiting, and gives this reason: {status.reason}"
                )
            return True
        return False

    def _give_up(self, unanswered: list[Any]) -> None:
        """Fail these jobs and all the refused ones, because we have waited too long for Slurm."""
        reason = f"The launch has waited {slurm.PATIENCE_HOURS} hours for Slurm. {self._obstacle}"
        for job in unanswered:
            self.report_job_error(SubmittedJobInfo(job), reason)
        while self._refused:
            self.report_job_error(SubmittedJobInfo(self._refused.popleft()), reason)

    # Ending

    async def sleep(self) -> None:
        """Sleep until the next status check, or until the launch ends.

        The plugin would delay the end of the launch by up to three minutes.
        """
        seconds = self.workflow.executor_settings.init_seconds_before_status_checks
        deadline = time.monotonic() + seconds
        while self.wait and time.monotonic() < deadline:
            await asyncio.sleep(0.2)

    def cancel(self) -> None:
        """Cancel all jobs, after any submission or status check in progress has finished.

        The plugin would miss the jobs that are being submitted or checked at this moment.
        """
        self.wait = False
        self._job_submission_executor.shutdown(cancel_futures=True)
        self.wait_thread.join()
        super().cancel()

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        """Cancel these jobs. If Slurm does not answer, print the command to cancel them later."""
        try:
            super().cancel_jobs(active_jobs)
        except plugin.WorkflowError as error:  # It would end the launch with a traceback.
            ids = " ".join(job_info.external_jobid for job_info in active_jobs)
            terminal.say(f"Warning: {error}. When Slurm answers again, type: scancel {ids}")
