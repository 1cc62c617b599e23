"""All the code that relies on Snakemake's internals. Check it when you upgrade Snakemake.

Some of Snakemake's settings are changed here and not in the profile, because each project has its
own copy of the profile, which an upgrade of epidg does not reach.
"""

import logging
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from snakemake.logging import LogEvent, logger

from epidg.core import disk_faults
from epidg.workflow.process.executor import JobFailed
from epidg.workflow.progress import terminal

# The rules whose outputs are marked with `update()`.
_WITH_UPDATE = ("pretrained", "prepare", "features", "train", "evaluate")
_RULES = (
    *_WITH_UPDATE,
    *("download", "pull", "train_pack", "evaluate_pack", "table", "page", "probe_cpu", "probe_gpu"),
)
# These functions of Snakemake log many lines even with `--quiet`, which would hide the progress.
_CHATTY = (
    *("schedule", "job_selector", "restore_output", "postprocess", "handle_touch"),
    "_io_read",  # it warns of each of its own files that a full disk left empty
    *("validate_status_command_settings", "clean_old_logs"),  # of the Slurm plugin
)
DOWNLOADS_AT_ONCE = 3  # Snakemake has five threads for jobs that reserve no core


class Listener(Protocol):
    """The methods that `adapt` has Snakemake call during a launch. `Controller` has them."""

    def start(self) -> None:
        """Get the launch ready. Snakemake calls this before it starts the first job."""

    def announce_cost(self) -> None:
        """Print the time and disk space that the planned jobs will take. A dry run calls this."""

    def job_failed(self, job: Any, message: str, cluster_log: str, was_submitted: bool) -> None:
        """Handle a job's failure, before Snakemake decides whether to try the job again.

        `message` and `cluster_log` come from the scheduler. `was_submitted` is False if it refused
        the job.
        """

    def finish(self, succeeded: bool) -> None:
        """End the launch. Snakemake calls this after the last job, whether or not all succeeded."""


class StockRules:
    """Finds epidg's own rules and their jobs in a workflow.

    The rules may have other names there, after `use rule * from epidg as epidg_*`.
    """

    def __init__(self, workflow: Any) -> None:
        """Note the rules' names. This must happen while the Snakefile is being parsed."""
        self._workflow = workflow
        self.are_a_module = not workflow.modifier.is_main_snakefile()
        self.name: Callable[[str], str] = workflow.modifier.modify_rulename
        self._kinds = {self.name(rule): rule for rule in _RULES}
        self._checkpoints = workflow.globals["checkpoints"]

    def kind_of(self, job: Any) -> str:
        """Return epidg's name for the job's rule, such as "train", or "" if it runs no stage."""
        return "" if job.is_group() else self._kinds.get(job.rule.name, "")

    def jobs_to_run(self, *kinds: str) -> list[Any]:
        """Return the jobs of these rules, such as "train", that Snakemake has decided to run."""
        return [job for job in self._workflow.dag.needrun_jobs() if self.kind_of(job) in kinds]

    def checkpoint(self, rule: str, **wildcards: str) -> Any:
        """Return a finished Snakemake checkpoint job.

        If it has not finished, Snakemake runs it, and then calls the input function again.
        """
        return getattr(self._checkpoints, rule).get(**wildcards)

    def share_overrides(self, rule: str, like: str) -> None:
        """Make `--set-resources` for the rule `like`, such as a partition, hold for `rule` too."""
        for kind in (like, rule):
            self._workflow.get_rule(self.name(rule)).resources.update(self.overrides(kind))

    def default_resources(self) -> Any:
        """Return the `default-resources` of the profile or the command line."""
        return self._workflow.resource_settings._parsed_default_resources

    def overrides(self, rule: str) -> Any:
        """Return the resources that the profile or the command line sets for the rule."""
        return self._workflow.resource_settings._parsed_overwrite_resources.get(self.name(rule), {})


def force(workflow: Any, output: Path) -> None:
    """Have an output made again although it exists, as `--forcerun OUTPUT` would."""
    workflow.dag.forcefiles.add(str(output))


def cancel_retries(job: Any) -> None:
    """Keep Snakemake from trying a failed job again."""
    job.attempt = job.restart_times + 1


def set_resources(job: Any, resources: dict[str, Any]) -> None:
    """Replace the resources of a job that is about to be submitted."""
    job._resources = type(job.resources)(fromdict=resources)


def handle_sigterm(handler: Callable[[int, object], None]) -> None:
    """Install a handler for SIGTERM, and keep Snakemake from installing its own.

    Snakemake's handler waits for every job to finish, and can deadlock.
    """
    from snakemake.scheduling.job_scheduler import JobScheduler

    JobScheduler.exit_gracefully = staticmethod(handler)
    signal.signal(signal.SIGTERM, handler)


def start_jobs_within(context: Callable[[], AbstractContextManager[None]]) -> None:
    """Have Snakemake's scheduler start each batch of jobs inside `with context():`."""
    from snakemake.scheduling.job_scheduler import JobScheduler

    start_jobs = JobScheduler.run

    def start_jobs_in_context(*args: Any, **kwargs: Any) -> None:
        """Hand the jobs to Snakemake's executor. This does not wait for them to end."""
        with context():
            start_jobs(*args, **kwargs)

    JobScheduler.run = start_jobs_in_context


def explain_disk_faults() -> None:
    """Replace Snakemake's tracebacks about a full or read-only disk by one sentence."""

    def is_about_something_else(record: logging.LogRecord) -> bool:
        """Return True to let a log record through, unless a disk fault is being handled.

        For such a fault, print one sentence, and drop the record unless debug logging is on.
        """
        if sentence := disk_faults.explain(sys.exception()):
            terminal.say_once(f"Error: {sentence}")
        return not sentence or logger.isEnabledFor(logging.DEBUG)

    # Otherwise each line that cannot be written to the log file would print a traceback.
    logging.raiseExceptions = False
    logger.addFilter(is_about_something_else)


def adapt(workflow: Any, rules: StockRules, listener: Listener) -> None:
    """Change Snakemake's settings, hooks and logging to suit epidg's rules.

    Call this once, from an input function. Some of the objects that it changes do not exist until
    Snakemake plans the jobs.
    """
    if settings := workflow.execution_settings:
        settings.use_threads = True  # our rules only wait for a process of their own
        settings.keep_metadata = True  # `--report` needs the metadata.
    if "downloads" not in workflow.global_resources:
        workflow.register_resource("downloads", DOWNLOADS_AT_ONCE)
    _trust_our_outputs(workflow, rules)
    _add_hooks(workflow, listener)
    if workflow.is_main_process:
        logger.addFilter(partial(_report_failure, workflow, listener))
    logger.addFilter(partial(_is_worth_printing, rules))


def uses_slurm(workflow: Any) -> bool:
    """Return True if the jobs are submitted through Snakemake's Slurm plugin."""
    return bool(workflow.executor_plugin and workflow.executor_plugin.name == "slurm")


def replace_executor(workflow: Any, executor: type) -> None:
    """Have jobs submitted by this class, in place of the plugin's own."""
    workflow.executor_plugin.executor = executor


def _add_hooks(workflow: Any, listener: Listener) -> None:
    """Have Snakemake call the listener when the launch starts and ends, and in a dry run.

    The user's `onstart`, `onsuccess` and `onerror` are still called. We cannot declare such hooks
    in our rules, because Snakemake keeps only one of each, and ignores those of a module.
    """
    onstart, onsuccess, onerror = workflow._onstart, workflow._onsuccess, workflow._onerror

    def start(log: str) -> None:
        """Tell the listener that the launch starts, and then call the user's `onstart` hook."""
        listener.start()
        onstart(log)

    def finish(succeeded: bool, log: str) -> None:
        """Call the user's `onsuccess` or `onerror` hook, and then tell the listener of the end."""
        try:
            (onsuccess if succeeded else onerror)(log)
        finally:
            listener.finish(succeeded)

    count_jobs, announce_once = workflow.dag.stats, cache(listener.announce_cost)

    def count_jobs_of_dry_run() -> Any:
        """Print the dry run's estimated cost, once, and return Snakemake's own counts of jobs."""
        announce_once()  # a dry run calls no hook, but it counts the jobs once they are planned
        return count_jobs()

    if workflow.execution_settings and workflow.dryrun:
        workflow.dag.stats = count_jobs_of_dry_run
    workflow._onstart = start
    workflow._onsuccess, workflow._onerror = partial(finish, True), partial(finish, False)


def _trust_our_outputs(workflow: Any, stock: StockRules) -> None:
    """Stop Snakemake from deleting or restoring our outputs, and from calling them outdated.

    We write them atomically, so a job that fails or is killed cannot damage them. Snakemake's
    settings `ignore-incomplete`, `keep-incomplete` and `rerun-triggers` would affect the user's
    rules too.
    """
    persistence = workflow.persistence
    rules = [workflow.get_rule(stock.name(rule)) for rule in _WITH_UPDATE]
    incomplete, backup = persistence.incomplete, persistence.backup_output
    restore = persistence.restore_output

    async def incomplete_of_others(job: Any) -> list[Path]:
        """Return the job's outputs that Snakemake marks as incomplete, or [] for epidg's jobs."""
        return [] if stock.kind_of(job) else list(await incomplete(job))

    def is_our_file(path: Path) -> bool:
        """Return True if epidg's rules for data, weights, training or scoring make this file."""
        return any(rule.is_producer(str(path)) for rule in rules)

    def of_others(changes: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap one of Snakemake's checks for changes, so that it finds none in our jobs."""
        return lambda job, file=None: () if stock.kind_of(job) else changes(job, file=file)

    persistence.incomplete = incomplete_of_others
    persistence.input_changed = of_others(persistence.input_changed)
    persistence.code_changed = of_others(persistence.code_changed)
    persistence.backup_output = lambda path: is_our_file(path) or backup(path)
    persistence.restore_output = lambda path: is_our_file(path) or restore(path)


def _report_failure(workflow: Any, listener: Listener, record: logging.LogRecord) -> bool:
    """If this log record reports a failed job, tell the listener. Always return True.

    This is a logging filter, because only Snakemake's log reports a failure before the retry.
    """
    event = vars(record)
    if event.get("event") != LogEvent.JOB_ERROR:
        return True
    for job in list(workflow.scheduler.running):
        if not job.is_group() and job.jobid == event["jobid"] and job.output:
            message = (event.get("rule_msg") or "").partition("For further error details")[0]
            cluster_log = "".join(event["log"][len(job.log) :][:1])
            listener.job_failed(job, message.strip(), cluster_log, "external_jobid" in event["aux"])
    return True


def _is_worth_printing(rules: StockRules, record: logging.LogRecord) -> bool:
    """Return False for Snakemake's repeated messages, and for errors that we explain ourselves."""
    if logger.isEnabledFor(logging.DEBUG):
        return True
    error = sys.exception()
    if error is not None and isinstance(error.__context__, JobFailed):
        return False
    # The controller stores some tables itself, and Snakemake warns that they have appeared.
    if record.funcName == "prepare" and f"rule {rules.name('prepare')} " in str(record.msg):
        return False
    return record.funcName not in _CHATTY
