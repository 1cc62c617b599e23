"""What the user reads while a launch runs, and when it ends."""

import sys
import threading
import time
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from rich.console import Console
from rich.live import Live
from rich.text import Text

from epidg.core import disk_faults
from epidg.core.wording import join_truncated, plural, size
from epidg.errors import UserError
from epidg.plan.digests import changed_domains
from epidg.records.default_studies import Lack, StudyStatus
from epidg.records.pending import Work
from epidg.workflow import faults
from epidg.workflow.progress.activity import ProgressReader
from epidg.workflow.progress.launch_dir import LaunchDir
from epidg.workflow.progress.reports import Problem

P = ParamSpec("P")
T = TypeVar("T")


def say(text: str) -> None:
    """Print a line to stderr at once."""
    print(text, file=sys.stderr, flush=True)


@cache
def say_once(text: str) -> None:
    """Print a line to stderr, unless this function has already printed the same line."""
    say(text)


def plain_errors(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function so that a UserError or OSError prints its message and exits with 1.

    Snakemake would print a traceback for any exception other than SystemExit.
    """

    @wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        """Call the function. On a UserError or OSError, print the message and exit with 1."""
        try:
            return function(*args, **kwargs)
        except (UserError, OSError) as error:
            cause = faults.explain(error) if isinstance(error, OSError) else ""
            say_once(f"Error: {cause or error}")
            raise SystemExit(1) from None

    return wrapped


def announce(work: Work, held: int) -> None:
    """Print how many runs a study has to train and score, and what it must download.

    `held` is the number of its runs that are left to the Slurm jobs of a killed launch.
    """
    plan = work.plan
    if unsound := work.records.unsound_models():
        say(
            f"Warning: {join_truncated(unsound, 3)}. The scores stand. To have a model again, "
            "restore it, or delete its run's folder under records/."
        )
    if not work.to_score:
        return
    line = f"{plan.name}: {plural(len(work.to_train), 'run')} to train"
    if work.to_copy:
        line += f", {len(work.to_copy):,} to copy from other studies"
    line += f" and {len(work.to_score):,} to score"
    if (done := work.finished_runs - held) > 0:
        line += f" ({done:,} finished)"
    if work.waiting:
        line += f", and then {plural(len(work.waiting), 'run')} with the chosen settings"
    domains = work.domains_to_prepare
    if domains and (sizes := plan.dataset.download_size(domains)):
        parts = [size(known)] if (known := sum(filter(None, sizes))) else []
        if unknown := sizes.count(None):
            parts.append(f"{plural(unknown, 'file')} of unknown size")
        line += f"; to download: {' and '.join(parts)}"
    say(line)
    if plan.data.read_report:
        for line in plan.data.summary_lines():
            say(f"    {line}")
    if changed := changed_domains(plan.study, plan.data):
        say(
            f"    {join_truncated(changed)}: the data or its columns' names have changed since the "
            "last launch, or it was read otherwise than above. So its runs and scores are new."
        )


def list_left_out(studies: list[StudyStatus]) -> None:
    """Print the studies that a launch did not run, grouped by the reason."""
    if studies:
        say("Left out (`epidg status` says why, and `epidg run NAME` starts one):")
    for lack in Lack:
        if names := [study.name for study in studies if study.lack is lack]:
            say(f"  {lack.value}: {', '.join(names)}")


def list_problems(problems: list[tuple[str, Problem]]) -> None:
    """Print each study's problems. Runs that failed for the same reason share one message."""
    alike: dict[tuple[str, str], list[str]] = {}
    for study, problem in problems:
        if disk_faults.is_sentence(problem.reason):
            say_once(f"Error: {problem.reason}")
        else:
            alike.setdefault((study, problem.reason), []).append(problem.what)
    for (study, reason), failed in alike.items():
        more = f" and {len(set(failed)) - 1} more" if len(set(failed)) > 1 else ""
        where = f"{study}: " if study else ""
        say(f"\nError: {where}{failed[0]}{more} failed.\n{reason}")


class Monitor(threading.Thread):
    """A thread that prints the launch's progress, failures and warnings.

    In a terminal, the progress is one line that is updated. In a log file, it is a new line every
    10 seconds at first, and later every 10 minutes.
    """

    def __init__(self, folder: LaunchDir) -> None:
        """Create the thread that shows the progress of the launch in `folder`. Do not start it."""
        super().__init__(daemon=True)
        self.reader = ProgressReader(folder)
        self._stopped = threading.Event()
        self._printed_topics: set[str] = set()

    def run(self) -> None:
        """Show the jobs' progress, failures and warnings once a second, until `stop` is called.

        A terminal gets one line of progress that is updated. A log file gets a new line now and
        then.
        """
        started = printed = time.monotonic()
        console = Console(stderr=True)
        with Live(console=console, auto_refresh=False, transient=True) as line:
            while not self._stopped.wait(1):
                activity, now = self.reader.now(), time.monotonic()
                self._say_failures()
                self._say_warnings()
                if console.is_interactive:
                    line.update(Text(str(activity), no_wrap=True), refresh=True)
                elif activity.running and now - printed > min(600, max(10, (now - started) / 4)):
                    printed = now
                    say(str(activity))

    def stop(self) -> None:
        """End the thread, read the jobs' last reports, and print any warnings that are left."""
        self._stopped.set()
        self.join()
        self.reader.now()
        self._say_warnings()

    def _say_failures(self) -> None:
        """Print the first line of each new reason for which a run has failed."""
        of_runs = [report for report in self.reader.reports.values() if report.run]
        for report in of_runs:
            for problem in report.problems:
                line = problem.reason.partition("\n")[0]
                if disk_faults.is_sentence(line):
                    say_once(f"Error: {line}")
                else:
                    self._say_once(line, f"{report.study}: {problem.what} failed: {line}")

    def _say_warnings(self) -> None:
        """Print each new warning in the jobs' reports."""
        for report in self.reader.reports.values():
            for warning in report.warnings:
                self._say_once(warning, f"Warning: {warning}")

    def _say_once(self, topic: str, text: str) -> None:
        """Print `text`, unless something has already been printed for this `topic`."""
        if topic not in self._printed_topics:
            self._printed_topics.add(topic)
            say(text)
