"""After the last job: account for those that failed, and leave no outdated table standing."""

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

Problems = list[tuple[str, Problem]]  # each with its study
DATA_STAGES = ("download", "fetch_weights", "prepare", "features")


def collect(
    launch: Launch, reports: dict[str, Report], given_up: list[Any], cluster_reasons: dict[str, str]
) -> Problems:
    """Return the problems in the jobs' reports, and those of our jobs that Snakemake gave up."""
    for job in given_up:
        output = str(job.output[0])
        report = reports.setdefault(
            output, Report(output, launch.rules.kind_of(job), job.wildcards.get("study", ""))
        )
        if not (report.state == "ended" and report.problems):
            unsettled = _runs_and_scores(launch, job)[report.settled :] or [Task(report.study)]
            _add_death(report, unsettled[0], Path(job.log[0]), cluster_reasons.get(output, ""))
    problems = []
    for report in (report for report in reports.values() if report.problems):
        studies = [report.study]
        if report.stage in DATA_STAGES:  # several studies may have waited for it
            plans = launch.readers_of(Path(report.output)) or [launch.plan(report.study)]
            for plan in plans:
                note_blocked(plan, report.problems[0].reason)
            studies = [plan.name for plan in plans]
        problems += [(study, problem) for study in studies for problem in report.problems]
    return problems


def _runs_and_scores(launch: Launch, job: Any) -> list[Task]:
    """Return the training or scoring that one of Snakemake's jobs stands for, if any."""
    rule = {"train": Train, "evaluate": Evaluate}.get(
        launch.rules.kind_of(job).removesuffix("_pack")
    )
    return rule(launch).tasks(job.wildcards) if rule else []


def _add_death(report: Report, task: Task, log: Path, by_cluster: str) -> None:
    """Explain a job that never came to its end: it was killed, or it crashed outside Python."""
    if report.state == "stopped":
        reason = f"{by_cluster or 'A signal stopped the job.'} The same command carries on."
        report.problems.append(Problem(report.run or report.stage, reason))
        return
    reason = faults.why_killed(report.exit_status)
    if by_cluster:  # a job that never started was not killed
        reason = f"{by_cluster} {reason}" if report.attempts else by_cluster
    if report.attempts and log.exists() and not disk_faults.try_writing():
        reason = "\n".join([reason, *log.read_text(errors="replace").splitlines()[-3:]])
    report.fail(task, reason)


def was_edited(plan: Plan, config: Config) -> bool:
    """Return True if the study, its data or its code has changed since it was planned."""
    try:
        return fingerprint(Plan.named(plan.name, config).snapshot()) != fingerprint(plan.snapshot())
    except UserError:
        return True


def redraw(launch: Launch, problems: Problems, page_is_written: bool) -> Problems:
    """Write the tables that Snakemake skips after a failure. Return the unreadable records."""
    held_up = {study for study, problem in problems if problem.what in DATA_STAGES}
    unwritable = {study for study, problem in problems if problem.what == "table"}
    damaged = []
    for plan in map(launch.plan, launch.packs):
        if plan.name in unwritable:
            continue  # its own job has tried, and said why
        results = Results(plan)
        damaged += [(plan.name, Problem("reading a record", why)) for why in results.damaged]
        if plan.name in held_up and not results.scored:
            stamps.discard(plan)
        elif not stamps.is_current(results):
            launch_stages.table(plan, Runtime())
    outdated = problems or damaged or not page_is_written
    page_failed = any(problem.what == "page" for _, problem in problems)
    if launch.packs and outdated and not page_failed:
        launch_stages.page(launch.folder, Runtime())
    return damaged
