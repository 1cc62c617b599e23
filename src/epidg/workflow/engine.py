"""All the code that relies on Snakemake's internals. Check it when you upgrade Snakemake.

The settings are made from here, because each project has its own copy of the profile.
"""

import logging
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snakemake.logging import LogEvent, logger

from epidg.core.files import Json
from epidg.workflow import terminal
from epidg.workflow.executor import JobFailed

if TYPE_CHECKING:
    from epidg.workflow.launch import Launch

_WITH_UPDATE = ("pretrained", "prepare", "features", "train", "evaluate")
_RULES = (*_WITH_UPDATE, "download", "pull", "train_pack", "evaluate_pack", "table", "page")
# Snakemake's functions that log for every job, even when quiet. They would bury the progress.
_CHATTY = ("schedule", "restore_output", "postprocess", "handle_touch")


class StockRules:
    """Our rules. Another workflow's `use rule * from epidg as epidg_*` gives them other names."""

    def __init__(self, workflow: Any) -> None:
        """Call it while the Snakefile is being parsed."""
        self._workflow = workflow
        self.are_a_module = not workflow.modifier.is_main_snakefile()
        self.name: Callable[[str], str] = workflow.modifier.modify_rulename
        self._kinds = {self.name(rule): rule for rule in _RULES}
        self._checkpoints = workflow.globals["checkpoints"]

    def kind_of(self, job: Any) -> str:
        """Return our own name of the job's rule, or nothing if it runs none of our stages."""
        return "" if job.is_group() else self._kinds.get(job.rule.name, "")

    def jobs_to_run(self, *kinds: str) -> list[Any]:
        return [job for job in self._workflow.dag.needrun_jobs() if self.kind_of(job) in kinds]

    def checkpoint(self, rule: str) -> Any:
        return getattr(self._checkpoints, rule).get()

    def share_overrides(self, rule: str, like: str) -> None:
        """Make `--set-resources` for the rule `like`, such as a partition, hold for `rule` too."""
        for kind in (like, rule):
            self._workflow.get_rule(self.name(rule)).resources.update(self.overrides(kind))

    def overrides(self, rule: str) -> Any:
        """Return the resources that the profile or the command line sets for the rule."""
        return self._workflow.resource_settings._parsed_overwrite_resources.get(self.name(rule), {})


def force(workflow: Any, output: Path) -> None:
    """Have an output made again although it exists, as `--forcerun OUTPUT` would."""
    workflow.dag.forcefiles.add(str(output))


@cache
def adapt(launch: "Launch") -> None:
    """Call it from an input function: what it changes exists only once jobs are being planned."""
    workflow = launch.workflow
    if settings := workflow.execution_settings:
        settings.use_threads = True  # our rules only wait for a process of their own
        settings.keep_metadata = True  # which `--report` needs
    _trust_our_outputs(workflow, launch.rules)
    _add_hooks(workflow, launch)
    logger.addFilter(lambda record: _on_event(record, launch))
    logging.raiseExceptions = False  # on a full disk, each line of its log would be a traceback


def _add_hooks(workflow: Any, launch: "Launch") -> None:
    """Snakemake keeps one hook of each kind, which is the user's, and ignores those of a module."""
    onstart, onsuccess, onerror = workflow._onstart, workflow._onsuccess, workflow._onerror

    def start(log: str) -> None:
        launch.on_start()
        onstart(log)

    def finish(succeeded: bool, log: str) -> None:
        try:
            (onsuccess if succeeded else onerror)(log)
        finally:
            launch.on_finish(succeeded)

    workflow._onstart = start
    workflow._onsuccess, workflow._onerror = partial(finish, True), partial(finish, False)


def _trust_our_outputs(workflow: Any, stock: StockRules) -> None:
    """Stop Snakemake from deleting, restoring or doubting our outputs.

    We write them atomically, so a job that fails or is killed cannot damage them. The settings
    `ignore-incomplete`, `keep-incomplete` and `rerun-triggers` would hold for other rules too.
    """
    persistence = workflow.persistence
    rules = [workflow.get_rule(stock.name(rule)) for rule in _WITH_UPDATE]
    incomplete, backup = persistence.incomplete, persistence.backup_output
    restore = persistence.restore_output

    async def incomplete_of_others(job: Any) -> list[Path]:
        return [] if stock.kind_of(job) else list(await incomplete(job))

    def is_our_file(path: Path) -> bool:
        return any(rule.is_producer(str(path)) for rule in rules)

    def of_others(changes: Callable[..., Any]) -> Callable[..., Any]:
        return lambda job, file=None: () if stock.kind_of(job) else changes(job, file=file)

    persistence.incomplete = incomplete_of_others
    persistence.input_changed = of_others(persistence.input_changed)
    persistence.code_changed = of_others(persistence.code_changed)
    persistence.backup_output = lambda path: is_our_file(path) or backup(path)
    persistence.restore_output = lambda path: is_our_file(path) or restore(path)


def _on_event(record: logging.LogRecord, launch: "Launch") -> bool:
    """Return True if the log record should be printed."""
    if getattr(record, "event", None) == LogEvent.JOB_ERROR and launch.is_controller:
        _cancel_useless_retries(launch, vars(record))
    error = sys.exception()
    explained = error is not None and isinstance(error.__context__, JobFailed)
    # The controller stores some tables itself, and Snakemake warns that they have appeared.
    is_chatter = record.funcName in _CHATTY or (
        record.funcName == "prepare" and f"rule {launch.rules.name('prepare')} " in str(record.msg)
    )
    return logger.isEnabledFor(logging.DEBUG) or not (explained or is_chatter)


def _cancel_useless_retries(launch: "Launch", event: Json) -> None:
    """Cancel the retries of a job that would fail again, such as one whose loss was NaN."""
    for job in list(launch.workflow.scheduler.running):
        if job.is_group() or job.jobid != event["jobid"] or not job.output:
            continue
        output, message = str(job.output[0]), event.get("rule_msg") or ""
        report = launch.folder.report_of(output)
        if report and report.state == "ended" and report.problems:
            job.attempt = job.restart_times + 1
        elif launch.workflow.non_local_exec and not job.is_local:
            # The plugin's message is all that holds Slurm's reason, and a quiet profile hides it.
            reason = re.split(r"\s+sbatch call:|For further error details", message)[0].strip()
            if "external_jobid" in event["aux"]:
                terminal.say(f"{job.rule.name}: {reason}")
            else:
                job.attempt = job.restart_times + 1
                reason = (
                    f"The cluster refused the job. {reason} Check the profile and `resources:`."
                )
            launch.cluster_reasons[output] = reason
