"""After the last job: account for those that failed, and leave no outdated table standing."""

from pathlib import Path

from epidg.core.files import fingerprint
from epidg.errors import UserError
from epidg.project import PAGE, Config
from epidg.report import stamps
from epidg.report.results import Results
from epidg.runs.default_studies import note_blocked
from epidg.runs.plan import Plan
from epidg.workflow import faults
from epidg.workflow.activity import ProgressReader
from epidg.workflow.jobs import Job, StudyJobs
from epidg.workflow.launch_dir import Problem, Report
from epidg.workflow.runner import record_failure
from epidg.workflow.worker import write_page, write_tables

Problems = list[tuple[str, Problem]]  # each with its study
DATA_STAGES = ("download", "pretrained", "prepare", "features")


def collect_failures(
    reader: ProgressReader, studies: list[StudyJobs], failed_logs: dict[str, str]
) -> Problems:
    """`failed_logs` has the log of each job that Snakemake gave up, by its output."""
    problems = []
    for output, job in reader.folder.jobs.items():
        report = reader.reports.get(output, Report(output))
        own = list(report.problems)
        if output in failed_logs and not (report.state == "ended" and own):
            said = reader.folder.cluster_reasons.get(output, "")
            own.append(_death(job, report, Path(failed_logs[output]), said))
        users = [study.plan for study in studies if output in study.data] if own else []
        for plan in users:
            note_blocked(plan, own[0].reason)
        for name in [plan.name for plan in users] or [job.study]:
            problems += [(name, problem) for problem in own]
    return problems


def _death(job: Job, report: Report, log: Path, by_cluster: str) -> Problem:
    """Of a job that never came to its end: killed, or crashed outside Python."""
    if report.state == "stopped":
        reason = f"{by_cluster or 'A signal stopped the job.'} The same command carries on."
        return Problem(report.run or job.stage, reason)
    reason = faults.why_killed()
    if by_cluster:  # a job that never started was not killed
        reason = f"{by_cluster} {reason}" if report.attempts else by_cluster
    if log.exists() and not faults.disk_is_full():
        reason = "\n".join([reason, *log.read_text(errors="replace").splitlines()[-3:]])
    if report.settled < len(job.tasks):
        return record_failure(job, job.tasks[report.settled], reason)
    return Problem(job.stage, reason)


def was_edited(plan: Plan, config: Config) -> bool:
    """Return True if the study, its data or its code has changed since it was planned."""
    try:
        return fingerprint(Plan.named(plan.name, config).frozen()) != fingerprint(plan.frozen())
    except UserError:
        return True


def redraw(plans: list[Plan], reader: ProgressReader, problems: Problems) -> Problems:
    """Snakemake skips a table after a failure. Returns the records that cannot be read."""
    held_up = {study for study, problem in problems if problem.what in DATA_STAGES}
    unwritable = {study for study, problem in problems if problem.what in ("table", "page")}
    damaged = []
    for plan in plans:
        if plan.name in unwritable:
            continue  # its own job has tried, and said why
        results = Results(plan)
        damaged += [(plan.name, Problem("reading a record", why)) for why in results.damaged]
        if plan.name in held_up and not results.scored:
            stamps.discard(plan)
        elif not stamps.is_current(results):
            write_tables(results)
    outdated = problems or damaged or str(PAGE) not in reader.reports
    if plans and outdated and PAGE.name not in unwritable:
        write_page(reader.folder)
    return damaged
