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
    trained: int
    to_train: int
    seconds_left: float | None
    running: list[Report]

    def __str__(self) -> str:
        parts = []
        if self.to_train:
            left = f", about {duration(self.seconds_left)} left" if self.seconds_left else ""
            parts.append(f"{self.trained}/{self.to_train} runs{left}")
        parts += [describe(report) for report in self.running[:2]]
        if len(self.running) > 2:
            parts.append(f"{len(self.running) - 2} more")
        return " | ".join(parts)


def describe(report: Report) -> str:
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
    def __init__(self, folder: LaunchDir) -> None:
        self.folder = folder
        self.reports: dict[str, Report] = {}  # by the jobs' outputs
        self._ended: set[Path] = set()

    def now(self) -> Activity:
        """Read the reports again. Only those of running jobs are opened."""
        for file in set((self.folder.path / "progress").glob("[!.]*")) - self._ended:
            if report := self.folder.read(file):
                self.reports[report.output] = report
                self._ended |= {file} if report.state == "ended" else set()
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
        """Estimate it from the time of each method's runs, or of its study's until it has begun."""
        times: dict[tuple[str, ...], list[float]] = defaultdict(list)
        for _, report in training:
            measured = dict(report.seconds)
            if report.run and report.pace:
                measured.setdefault(report.run, report.pace * report.total)
            for run, seconds in measured.items():
                for kind in _kinds(report.study, run):
                    times[kind].append(seconds)
        if not times:
            return None
        means = {kind: fmean(values) for kind, values in times.items()}
        left = []
        for runs, report in training:
            each = [
                next(means[kind] for kind in _kinds(report.study, run) if kind in means)
                for run in runs[report.settled :]
            ]
            if each and report.state == "running":
                left.append(sum(each) - each[0] * report.done / (report.total or 1))
        if not left:
            return None
        running = sum(report.state == "running" and bool(report.run) for _, report in training)
        return max(*left, sum(left) / max(1, self.folder.snapshot["at_once"] or running))


def _kinds(study: str, run: str) -> list[tuple[str, ...]]:
    return [(study, run.partition("/")[0]), (study,), ()]
