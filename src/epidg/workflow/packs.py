"""Divide a study's remaining runs and scores among jobs.

A pack is one job that does several runs or scores. Packs are used on a cluster, where each job
waits in the queue, in a study with more jobs than Snakemake can plan quickly, and for videos, whose
runs share codebooks.
"""

from collections import defaultdict
from math import ceil
from pathlib import Path

from epidg.core.files import fingerprint
from epidg.plan.runs import Run
from epidg.records.pending import Work
from epidg.records.records import TRAINING
from epidg.workflow.progress.launch_dir import LaunchDir
from epidg.workflow.resources import Machine

MAX_JOBS = 250  # Above this, a study on one machine is packed, since each job takes time to plan.
_MAX_PACKED = 50  # runs in one pack


class Packs:
    """The output files of one study's jobs.

    A single job's output is its record. A pack's output is an empty flag file.
    """

    def __init__(self, folder: LaunchDir, machine: Machine) -> None:
        """Start an empty list of the output files of one study's training and scoring jobs."""
        self._folder, self._machine = folder, machine
        self.training: dict[str, Path] = {}  # by run
        self.scoring: list[Path] = []
        self.searching: list[Path] = []  # the outputs of the searches that ablations wait for

    def add(self, work: Work) -> None:
        """Divide this work among jobs, and note each job's output."""
        is_packed = needs_packs(work, self._machine)
        for group in groups_of(work, self._machine):
            if trained := [(run.id, "") for run in group if work.needs_model(run)]:
                output = self._output(work, "train", trained)
                self.training |= {run_id: output for run_id, _ in trained}
            scores = [(run.id, e.name) for run in group for e in work.to_score[run.id]]
            jobs = [scores] if is_packed and scores else [[score] for score in scores]
            self.scoring += [self._output(work, "evaluate", job) for job in jobs]

    def _output(self, work: Work, rule: str, records: list[tuple[str, str]]) -> Path:
        """Return the file that marks as done the job that trains or scores these `records`.

        Each record is a run's id and a score's name. The name is empty for training. A job with one
        record usually outputs that record's file. Any other job is a "pack": its records are noted
        in the launch's folder, and it outputs an empty flag file.
        """
        # A pack succeeds even if a run in it fails, so a failed trial holds up no ablation.
        is_awaited = any(run_id in work.awaited for run_id, _ in records)
        if len(records) == 1 and not is_awaited:
            [(run_id, score)] = records
            return work.records.path(work.plan.runs[run_id], score or TRAINING)
        name = fingerprint([work.plan.name, records])
        self._folder.packs[name] = records
        flag = self._folder.flags / work.plan.name / f"{rule}-{name}"
        if is_awaited:
            self.searching.append(flag)
        return flag


def needs_packs(work: Work, machine: Machine) -> bool:
    """Return True if several runs should share one job, and False if each gets its own.

    They share jobs on a cluster, for videos, and if there would be over `MAX_JOBS` jobs.
    """
    single_jobs = len(work.to_train) + sum(map(len, work.to_score.values()))
    return machine.cluster or work.plan.data.sample_kind.uses_codebooks or single_jobs > MAX_JOBS


def groups_of(work: Work, machine: Machine) -> list[list[Run]]:
    """Divide the remaining runs into groups. Each group is trained in one job."""
    runs = [run for run in work.plan.runs.values() if run.id in work.to_score]
    if not needs_packs(work, machine):
        return [[run] for run in runs]
    # Runs that are built from others are kept apart, or two packs could wait for each other.
    plain = [run for run in runs if not run.members]
    built = [run for run in runs if run.members]
    size = work.plan.study.settings.runs_per_job
    if work.plan.data.sample_kind.uses_codebooks and not size:
        return _group_by_codebooks(plain) + _group_by_codebooks(built)
    return _group_by_length(plain, size, machine) + _group_by_length(built, size, machine)


def _group_by_codebooks(runs: list[Run]) -> list[list[Run]]:
    """Group the runs on videos that have the same codebooks, so that one job fits them once."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.codebooks_key].append(run)
    return list(groups.values())


def _group_by_length(runs: list[Run], size: int | None, machine: Machine) -> list[list[Run]]:
    """Divide runs into groups, each to be trained in one job. A group has at most `size` runs.

    With no `size`, runs that train quickly share jobs. A slow run gets its own job, unless that
    makes too many jobs on one machine.
    """
    if size:
        return _split_evenly(runs, ceil(len(runs) / size))
    short = [run for run in runs if run.spec.network.is_short]
    long = [run for run in runs if not run.spec.network.is_short]
    if machine.cluster or 2 * len(long) <= MAX_JOBS:
        return [[run] for run in long] + _fill_packs(short, machine)
    large = [run for run in long if run.spec.network.trains_large]
    small = [run for run in long if not run.spec.network.trains_large]
    return _fill_packs(large, machine) + _fill_packs(small, machine) + _fill_packs(short, machine)


def _fill_packs(runs: list[Run], machine: Machine) -> list[list[Run]]:
    """Divide runs into few groups of at most `_MAX_PACKED`, each to be trained in one job.

    On one machine, the number of groups is a multiple of the number of jobs that run at a time, so
    that no core or GPU is idle at the end.
    """
    count = ceil(len(runs) / _MAX_PACKED)
    if runs and not machine.cluster:
        at_once = machine.at_once(shared=not runs[0].spec.network.trains_large)
        count = min(len(runs), ceil(count / at_once) * at_once)
    return _split_evenly(runs, count)


def _split_evenly(runs: list[Run], count: int) -> list[list[Run]]:
    """Put the runs into `count` groups in turn, so that each gets its share of slow methods."""
    return [runs[start::count] for start in range(count)]
