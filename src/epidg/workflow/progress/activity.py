"""How far a launch is, from its jobs' reports. The terminal and `epidg status` both show this."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from epidg.core.wording import duration
from epidg.workflow.progress.launch_dir import LaunchDir
from epidg.workflow.progress.reports import Report


@dataclass(frozen=True)
class Activity:
    """A launch's progress at one moment. As a string, it is the line in the terminal."""

    trained: int
    to_train: int
    seconds_left: float | None
    running: list[Report]

    def __str__(self) -> str:
        """Return the progress line: runs trained, time left, and what up to two jobs are doing."""
        parts = []
        if self.to_train:
            left = f", about {duration(self.seconds_left)} left" if self.seconds_left else ""
            parts.append(f"{self.trained}/{self.to_train} runs{left}")
        parts += [describe(report) for report in self.running[:2]]
        if len(self.running) > 2:
            parts.append(f"{len(self.running) - 2} more")
        return " | ".join(parts)


def describe(report: Report) -> str:
    """Say in a few words what a running job is doing, and how far it is."""
    what = f"{report.study}: {report.doing}" if report.study else report.doing
    if report.stage == "train":
        what += f" {report.run.partition('/')[0]}"
    if not (report.total and report.done):
        return what
    text = f"{what} {report.done / report.total:.0%}"
    if report.stage != "train" and report.pace:
        text += f" ({duration(report.pace * (report.total - report.done))} left)"
    return text


class ProgressReader:
    """Reads the reports that a launch's jobs write."""

    def __init__(self, folder: LaunchDir) -> None:
        """Prepare to read the jobs' progress reports in this launch's folder. None is read yet."""
        self.folder = folder
        self.reports: dict[str, Report] = {}  # by the jobs' outputs
        self._ended: set[Path] = set()

    def now(self) -> Activity:
        """Return the launch's progress now. Reports of jobs that have ended are read only once."""
        for file in set((self.folder.path / "progress").glob("[!.]*")) - self._ended:
            if report := self.folder.read(file):
                self.reports[report.output] = report
                if report.state == "ended":
                    self._ended.add(file)
        training = [
            (runs, self.reports.get(output) or Report(output, study=study))
            for output, (study, runs) in self.folder.snapshot["training"].items()
        ]
        return Activity(
            sum(len(report.seconds) for _, report in training),
            sum(len(runs) for runs, _ in training),
            self._seconds_left(training),
            [report for report in self.reports.values() if report.state == "running"],
        )

    def _seconds_left(self, training: list[tuple[list[str], Report]]) -> float | None:
        """Estimate the seconds until all training has ended. Return None if we cannot yet.

        `training` has each job's runs and its report. A run is assumed to take as long as the
        measured runs of its method, or else those of its study, or else all of them.
        """
        times: dict[tuple[str, ...], list[float]] = defaultdict(list)
        for _, report in training:
            measured = dict(report.seconds)
            if report.run and report.pace:
                measured.setdefault(report.run, report.pace * report.total)
            for run, seconds in measured.items():
                for group in _groups_of_run(report.study, run):
                    times[group].append(seconds)
        if not times:
            return None
        means = {group: fmean(values) for group, values in times.items()}
        left = []
        for runs, report in training:
            estimates = [
                next(means[group] for group in _groups_of_run(report.study, run) if group in means)
                for run in runs[report.settled :]
            ]
            if estimates and report.state == "running":
                left.append(sum(estimates) - estimates[0] * report.done / (report.total or 1))
        if not left:
            return None
        running = sum(report.state == "running" and bool(report.run) for _, report in training)
        return max(*left, sum(left) / max(1, self.folder.snapshot["at_once"] or running))


def _groups_of_run(study: str, run: str) -> list[tuple[str, ...]]:
    """Return the keys of the groups whose mean training time can predict this run's time.

    The most similar group is first: the study's runs of the same method, then all the study's runs,
    then all runs.
    """
    return [(study, run.partition("/")[0]), (study,), ()]
