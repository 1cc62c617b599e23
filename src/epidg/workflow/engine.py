"""The few places where our rules need Snakemake to behave otherwise than by default.

They are set from the Snakefile, because each project has its own copy of the profile.
"""

import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from snakemake.logging import LogEvent, logger

from epidg.workflow.launch_dir import LaunchDir
from epidg.workflow.runner import JobFailed

# Snakemake's functions that log for every job, even when quiet. They would bury the progress.
_CHATTY = ("schedule", "restore_output", "postprocess")


def adapt(workflow: Any, folder: LaunchDir) -> None:
    """Call it from an input function: what it changes exists only once jobs are being planned."""
    if settings := workflow.execution_settings:
        settings.use_threads = True  # our rules only wait for the pool, and need no process each
        settings.keep_metadata = True  # which `--report` needs
    _trust_our_outputs(workflow.persistence, lambda path: str(path) in folder.jobs)
    logger.addFilter(lambda record: _on_event(record, workflow, folder))
    logging.raiseExceptions = False  # on a full disk, each line of its log would be a traceback


def _trust_our_outputs(persistence: Any, is_ours: Callable[[object], bool]) -> None:
    """They are written whole or not at all, so a job that fails or is killed damages none.

    Snakemake would run such a job again, or delete its record, or copy an older one over it.
    """
    incomplete, backup = persistence.incomplete, persistence.backup_output
    restore = persistence.restore_output

    async def incomplete_of_others(job: Any) -> list[Path]:
        return [] if any(map(is_ours, job.output)) else list(await incomplete(job))

    persistence.incomplete = incomplete_of_others
    persistence.backup_output = lambda path: is_ours(path) or backup(path)
    persistence.restore_output = lambda path: is_ours(path) or restore(path)


def _on_event(record: logging.LogRecord, workflow: Any, folder: LaunchDir) -> bool:
    """Whether to show it."""
    if getattr(record, "event", None) == LogEvent.JOB_ERROR and workflow.is_main_process:
        _retry_only_if_it_helps(workflow, vars(record)["jobid"], folder)
    error = sys.exception()
    explained = error is not None and isinstance(error.__context__, JobFailed)
    return logger.isEnabledFor(logging.DEBUG) or not (explained or record.funcName in _CHATTY)


def _retry_only_if_it_helps(workflow: Any, jobid: int, folder: LaunchDir) -> None:
    """A job that came to its end has failed by itself, as with a NaN."""
    for job in list(workflow.scheduler.running):
        if not job.is_group() and job.jobid == jobid and job.output:
            report = folder.read(folder.report_file(str(job.output[0])))
            if report and report.state == "ended" and report.problems:
                job.attempt = job.restart_times + 1


def share_overrides(workflow: Any, rule: str, like: str) -> None:
    """`--set-resources` for the rule `like`, such as a partition, holds for `rule` too."""
    overrides = workflow.resource_settings._parsed_overwrite_resources
    for name in (like, rule):
        workflow.get_rule(rule).resources.update(overrides.get(name, {}))
