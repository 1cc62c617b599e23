"""How far a launch is, from its jobs' reports. The terminal and `epidg status` both show this."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from epidg.progress import duration
from epidg.workflow.jobs import Job
from epidg.workflow.scratch import Problem, Report, Scratch


@dataclass(frozen=True)
class Activity:
    trained: int
    to_train: int
    seconds_left: float | None
    running: list[tuple[Job, Report]]
    problems: list[tuple[str, Problem]]  # with their study

    def __str__(self) -> str:
        parts = []
        if self.to_train:
            left = f", about {duration(self.seconds_left)} left" if self.seconds_left else ""
            parts.append(f"{self.trained}/{self.to_train} runs{left}")
        parts += [describe(job, report) for job, report in self.running[:2]]
        return " | ".join(parts + [f"{len(self.running) - 2} more"] * (len(self.running) > 2))


def describe(job: Job, report: Report) -> str:
    if job.rule in ("table", "page"):
        return f"{job.study}: writing the {job.rule}"
    what = f"{job.study}: {report.doing}"
    if job.rule == "train" and report.run:
        what += f" {report.run.partition('/')[0]}"
    if not (report.total and report.done):
        return what
    text = f"{what} {report.done / report.total:.0%}"
    if job.rule != "train" and report.pace:
        text += f" ({duration(report.pace * (report.total - report.done))} left)"
    return text


class Watch:
    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self.reports: dict[str, Report] = {}

    def now(self) -> Activity:
        jobs = self.scratch.jobs
        for key in jobs:
            ended = key in self.reports and self.reports[key].ended
            if not ended and (report := self.scratch.report(key)):
                self.reports[key] = report
        training = [
            (job, self.reports.get(key, Report()))
            for key, job in jobs.items()
            if job.rule == "train"
        ]
        return Activity(
            sum(len(report.finished) for _, report in training),
            sum(len(job.runs) for job, _ in training),
            self._seconds_left(training),
            [(jobs[key], report) for key, report in self.reports.items() if not report.ended],
            [(jobs[key].study, p) for key, report in self.reports.items() for p in report.problems],
        )

    def _seconds_left(self, training: list[tuple[Job, Report]]) -> float | None:
        """From the measured time of each method's runs, or of its study's until it has begun."""
        times: dict[tuple[str, ...], list[float]] = defaultdict(list)
        for job, report in training:
            measured = dict(report.finished)
            if report.run and report.pace:
                measured.setdefault(report.run, report.pace * report.total)
            for run, seconds in measured.items():
                for kind in _kinds(job, run):
                    times[kind].append(seconds)
        if not times:
            return None
        means = {kind: fmean(values) for kind, values in times.items()}
        left = [
            sum(
                (1 - report.done / (report.total or 1) * (run == report.run))
                * next(means[kind] for kind in _kinds(job, run) if kind in means)
                for run in job.runs
                if run not in report.finished
            )
            for job, report in training
            if not report.ended
        ]
        if not left:
            return None
        slots = self.scratch.frozen["slots"] or sum(
            not r.ended and bool(r.run) for _, r in training
        )
        return max(*left, sum(left) / max(1, slots))


def _kinds(job: Job, run: str) -> list[tuple[str, ...]]:
    return [(job.study, run.partition("/")[0]), (job.study,), ()]
