"""Carry out a job: hand its tasks to workers, one by one, and keep its report.

A failed task is not tried again. One whose process is killed or stopped is, from its checkpoint:
by Snakemake's `retries`, or at once in a pack, whose other runs must not fail with it.
"""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from epidg.core.files import write_text
from epidg.runs.records import TRAINING, StoredRun
from epidg.workflow import faults
from epidg.workflow.jobs import Job, Task
from epidg.workflow.launch_dir import LaunchDir, Problem, Report
from epidg.workflow.pool import Pool

MAX_STALLS = 3


class JobFailed(Exception):
    """Its report says why."""


def run_job(job: Job, folder: LaunchDir, pool: Pool, gpu: str, log: str) -> None:
    report = folder.read(folder.report_file(job.output)) or Report(job.output)
    is_pack, report.state = len(job.tasks) > 1, "running"
    while report.settled < len(job.tasks):
        task = job.tasks[report.settled]
        result = "stopped" if pool.stopping else _attempt(job, task, report, folder, pool, gpu, log)
        if result in ("done", "failed"):
            report.settled, report.attempts = report.settled + 1, []
        elif result == "stopped" or not is_pack:
            report.state = result
            folder.write(report)
            raise JobFailed
    report.state = "ended"
    folder.write(report)
    if report.problems and not is_pack:
        raise JobFailed
    if is_pack or job.stage == "download":
        write_text(Path(job.output), "")


def _attempt(
    job: Job, task: Task, report: Report, folder: LaunchDir, pool: Pool, gpu: str, log: str
) -> str:
    checkpoint, started = StoredRun(job.study, task.run).checkpoint, time.monotonic()
    saved = checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0
    if report.attempts.count(saved) >= MAX_STALLS:  # or it would use up all its retries
        reason = f"It got no further in {MAX_STALLS} attempts. {faults.why_killed()}"
        report.problems.append(record_failure(job, task, reason))
        return "failed"
    report.attempts.append(saved)
    report.run, report.doing, report.done, report.pace = task.run, "starting", 0, 0
    folder.write(report)  # if all is killed, this says which run it was
    threads = 1 if job.stage == "prepare" else job.threads  # it has threads of its own
    order = folder.name, replace(job, tasks=[task]), log
    for message in pool.do(order, threads, gpu, job.shares, log):
        if "result" not in message:
            vars(report).update(message["progress"])
            report.notes += message["notes"]
            with suppress(OSError):  # on a full disk, the worker will say so
                folder.write(report)
    report.notes += message.get("notes", [])
    if message["result"] == "failed":
        problem = record_failure(job, task, message["reason"])
        report.problems.append(replace(problem, unavailable=message["unavailable"]))
    elif message["result"] == "done" and job.stage == "train":
        report.seconds[task.run] = time.monotonic() - started
    return str(message["result"])


def record_failure(job: Job, task: Task, reason: str) -> Problem:
    """Store the reason, so that the table can explain its gap."""
    stored, name = StoredRun(job.study, task.run), task.score or TRAINING
    leaves_no_gap = task.force and stored.record.with_stem(name).exists()
    if task.run and not leaves_no_gap:
        with suppress(OSError):  # the disk may be why it failed
            stored.fail(name, reason)
    return Problem(task.run or job.stage, reason)
