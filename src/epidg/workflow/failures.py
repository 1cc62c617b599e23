"""After the last job, explain the jobs that failed, and bring the tables up to date."""

from pathlib import Path
from typing import Any

from epidg.core import disk_faults
from epidg.core.files import fingerprint
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import Config
from epidg.records.default_studies import note_blocked
from epidg.report import stamps
from epidg.report.results import Results
from epidg.stages.runtime import Runtime
from epidg.workflow import faults, launch_stages
from epidg.workflow.launch import Launch
from epidg.workflow.progress.reports import Problem, Report, Task
from epidg.workflow.rules.evaluate import Evaluate
from epidg.workflow.rules.train import Train

Problems = list[tuple[str, Problem]]  # Each problem comes with the name of its study.
DATA_STAGES = ("download", "fetch_weights", "prepare", "features")


def collect(
    launch: Launch, reports: dict[str, Report], given_up: list[Any], cluster_reasons: dict[str, str]
) -> Problems:
    """Return all the problems of a launch, each with the study that it affects.

    `reports` and `cluster_reasons` are keyed by a job's output. `given_up` holds the jobs that
    Snakemake counts as failed, which may have died without reporting a problem. A study whose data
    could not be made gets a note that says why, for `epidg status`.
    """
    for job in given_up:
        output = str(job.output[0])
        report = reports.setdefault(
            output, Report(output, launch.rules.kind_of(job), job.wildcards.get("study", ""))
        )
        if not (report.state == "ended" and report.problems):
            remaining = _runs_and_scores(launch, job)[report.settled :] or [Task(report.study)]
            _report_early_end(
                report, remaining[0], Path(job.log[0]), cluster_reasons.get(output, "")
            )
    problems = []
    for report in reports.values():
        if not report.problems:
            continue
        studies = [report.study]
        if report.stage in DATA_STAGES:  # Several studies may need the same data.
            plans = launch.readers_of(Path(report.output)) or [launch.plan(report.study)]
            for plan in plans:
                note_blocked(plan, report.problems[0].reason)
            studies = [plan.name for plan in plans]
        problems += [(study, problem) for study in studies for problem in report.problems]
    return problems


def _runs_and_scores(launch: Launch, job: Any) -> list[Task]:
    """Return the tasks of a training or scoring job. Return an empty list for any other job."""
    kind = launch.rules.kind_of(job).removesuffix("_pack")
    rule = {"train": Train, "evaluate": Evaluate}.get(kind)
    return rule(launch).tasks(job.wildcards) if rule else []


def _report_early_end(report: Report, task: Task, log: Path, cluster_reason: str) -> None:
    """Add a problem to the report of a job that was stopped or killed, or crashed outside Python.

    `task` is what the job was doing. `cluster_reason` is the scheduler's message, if there is one.
    """
    if report.state == "stopped":
        reason = f"{cluster_reason or 'A signal stopped the job.'} The same command carries on."
        report.problems.append(Problem(report.run or report.stage, reason))
        return
    reason = faults.why_killed(report.exit_status)
    if cluster_reason:  # A job with no attempt never started, so it was not killed.
        reason = f"{cluster_reason} {reason}" if report.attempts else cluster_reason
    if report.attempts and log.exists() and not disk_faults.try_writing():
        reason = "\n".join([reason, *log.read_text(errors="replace").splitlines()[-3:]])
    report.fail(task, reason)


def was_edited(plan: Plan, config: Config) -> bool:
    """Return True if the study, its data or its code has changed since it was planned."""
    try:
        return fingerprint(Plan.named(plan.name, config).snapshot()) != fingerprint(plan.snapshot())
    except UserError:
        return True


def update_tables(launch: Launch, problems: Problems, page_is_written: bool) -> Problems:
    """Write the tables and the page that Snakemake skipped because a job failed.

    Return a problem for each record that could not be read.
    """
    without_data = {study for study, problem in problems if problem.what in DATA_STAGES}
    unwritable = {study for study, problem in problems if problem.what == "table"}
    damaged = []
    for plan in map(launch.plan, launch.packs):
        if plan.name in unwritable:
            continue  # The table's job has already tried, and has reported why it failed.
        results = Results(plan)
        damaged += [(plan.name, Problem("reading a record", why)) for why in results.damaged]
        if plan.name in without_data and not results.scored:
            stamps.discard(plan)
        elif not stamps.is_current(results):
            launch_stages.table(plan, Runtime())
    outdated = problems or damaged or not page_is_written
    page_failed = any(problem.what == "page" for _, problem in problems)
    if launch.packs and outdated and not page_failed:
        launch_stages.page(launch.folder, Runtime())
    return damaged
