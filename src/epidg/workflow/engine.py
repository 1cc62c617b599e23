"""The few places where our rules need Snakemake to behave otherwise than by default.

They are set from the Snakefile, because each project has its own copy of the profile.
"""

import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from snakemake.logging import LogEvent, logger

from epidg.core.files import Json
from epidg.workflow import terminal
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
        _retry_only_if_it_helps(workflow, vars(record), folder)
    error = sys.exception()
    explained = error is not None and isinstance(error.__context__, JobFailed)
    return logger.isEnabledFor(logging.DEBUG) or not (explained or record.funcName in _CHATTY)


def _retry_only_if_it_helps(workflow: Any, event: Json, folder: LaunchDir) -> None:
    """Not if the job has failed by itself, as with a NaN, or the cluster has refused it."""
    for job in list(workflow.scheduler.running):
        if job.is_group() or job.jobid != event["jobid"] or not job.output:
            continue
        output, said = str(job.output[0]), event.get("rule_msg") or ""
        report = folder.read(folder.report_file(output))
        if report and report.state == "ended" and report.problems:
            job.attempt = job.restart_times + 1
        elif workflow.non_local_exec and not job.is_local:
            # The plugin's message is all that holds Slurm's reason, and a quiet profile hides it.
            reason = re.split(r"\s+sbatch call:|For further error details", said)[0].strip()
            if "external_jobid" in event["aux"]:
                terminal.say(f"{job.rule.name}: {reason}")
            else:
                job.attempt = job.restart_times + 1
                reason = (
                    f"The cluster refused the job. {reason} Check the profile and `resources:`."
                )
            folder.cluster_reasons[output] = reason


def share_overrides(workflow: Any, rule: str, like: str) -> None:
    """`--set-resources` for the rule `like`, such as a partition, holds for `rule` too."""
    overrides = workflow.resource_settings._parsed_overwrite_resources
    for name in (like, rule):
        workflow.get_rule(rule).resources.update(overrides.get(name, {}))


def rules_with_override(workflow: Any, resource: str) -> set[str]:
    overrides = workflow.resource_settings._parsed_overwrite_resources
    return {rule for rule, resources in overrides.items() if resource in resources}
