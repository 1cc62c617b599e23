"""What the rules' classes share.

Records decide what is finished, and not the times of files, which a copy does not keep.
So a finished job's inputs are marked `ancient`, which makes Snakemake ignore their times, and those
that are no longer on disk are left out. If an output exists but is outdated, such as a table with a
new score to show, we force Snakemake to make it again.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from snakemake.io import ancient

from epidg.errors import UserError
from epidg.plan.runs import Run
from epidg.records.pending import Work
from epidg.records.records import TRAINING, StoredRun
from epidg.workflow import snakemake_patches
from epidg.workflow.launch import Launch
from epidg.workflow.process.worker import Stage
from epidg.workflow.progress.reports import Task
from epidg.workflow.progress.terminal import plain_errors
from epidg.workflow.resources import JobResources

Wildcards = Any
R = TypeVar("R", bound="Rule")


class Rule:
    """Gives one Snakemake rule its inputs, its resources and its work.

    A subclass names its `stage` function, lists its `tasks`, and has a method for each input.
    """

    stage: Stage

    def __init__(self, launch: Launch) -> None:
        """Keep the launch, from which the rule gets the studies' plans and their remaining work."""
        self.launch = launch

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return the tasks of the job with these wildcards, or [] if its work is already done.

        A task holds the arguments for one call of the rule's function `stage`, such as `train`.
        """
        raise NotImplementedError

    def job_resources(self, wildcards: Wildcards) -> JobResources:
        """Return the cores, GPU, memory and time that the job asks for."""
        return JobResources()

    def threads(self, wildcards: Wildcards) -> int:
        """Return the number of CPU threads that the job with these wildcards asks Snakemake for."""
        return self.job_resources(wildcards).threads

    @property
    def resources(self) -> dict[str, Callable[[Wildcards], int]]:
        """Return a function for each entry of the rule's `resources:`, such as `mem_mb`."""
        return {
            "gpu": lambda wildcards: self.job_resources(wildcards).whole_gpus,
            "gpu_slots": lambda wildcards: self.job_resources(wildcards).gpu_slots,
            "mem_mb": lambda wildcards: self.job_resources(wildcards).mem_mb,
            "runtime": lambda wildcards: self.job_resources(wildcards).minutes,
        }

    def run(
        self,
        wildcards: Wildcards,
        output: list[str],
        log: list[str],
        threads: int,
        resources: Mapping[str, int],
    ) -> None:
        """Do a Snakemake job's work, such as training its runs, in a fresh process, and wait."""
        tasks, is_pack = self.tasks(wildcards), bool(wildcards.get("pack"))
        self.launch.executor.run(self.stage, tasks, output[0], log[0], threads, resources, is_pack)


def input_function(
    method: Callable[[R, Wildcards], list[str]],
) -> Callable[[R, Wildcards], list[str]]:
    """Decorate a method that lists a rule's input files.

    In a cluster job, the method returns no files, because the controller has already had them made.
    The first call also lets the controller attach itself to Snakemake.
    """

    @wraps(method)
    @plain_errors
    def wrapped(rule: R, wildcards: Wildcards) -> list[str]:
        """Return the rule's input files, or [] in a cluster job, whose inputs are already made."""
        rule.launch.on_planning()
        return method(rule, wildcards) if rule.launch.is_controller else []

    return wrapped


class RecordRule(Rule):
    """A rule whose job writes one record, or all those of a pack: `train` and `evaluate`."""

    @plain_errors
    def records(self, wildcards: Wildcards) -> list[tuple[str, str]]:
        """Return the records that the job writes, each as a run's id and a score's name.

        The name is empty for training. A stored record that no study plans any more is left out.
        """
        if pack := wildcards.get("pack"):
            return self.launch.folder.packs[pack]
        run_id = "{method}/{sources}/seed{seed}-{hash}".format(**wildcards)
        score = wildcards.get("score", "")
        plan = self.launch.work(wildcards.study).plan
        is_planned = plan.evaluation(run_id, score) if score else run_id in plan.runs
        if is_planned:
            return [(run_id, score)]
        record = StoredRun(plan.name, run_id).record.with_stem(score or TRAINING)
        if not record.exists():
            raise unplanned(record)
        return []  # it is stored, though no study plans it any more

    def training_outputs(self, work: Work, runs: Iterable[Run]) -> list[Path]:
        """Return, for each run, the file that Snakemake waits for to know that it is trained.

        That is the run's record, or the flag file of its job if that job trains several runs.
        """
        packs = self.launch.packs.get(work.plan.name)
        packed = packs.training if packs else {}
        return [packed.get(run.id) or work.records.path(run) for run in runs]

    def force_after_pull(self, work: Work, records: list[Path]) -> list[str]:
        """Force Snakemake to write these records again, even if they exist.

        Return the output of the study's `pull` job if models must first come from DVC, or else [].
        """
        for record in filter(Path.exists, records):
            snakemake_patches.force(self.launch.workflow, record)
        if records and work.to_pull:
            return [str(self.launch.folder.flags / "pulled" / work.plan.name)]
        return []


def input_files(paths: Iterable[Path | None], needed: bool = True) -> list[str]:
    """Return the paths as a rule's inputs, without duplicates and without None.

    If they are not `needed`, return only those that exist, marked `ancient`. Snakemake then neither
    makes them nor compares their times.
    """
    names = dict.fromkeys(str(path) for path in paths if path)
    return list(names) if needed else [ancient(name) for name in names if os.path.exists(name)]


def distinct(files: list[str]) -> list[str]:
    """Remove duplicate inputs. A file that is listed both plain and `ancient` stays plain."""
    needed_first = sorted(files, key=lambda file: type(file) is not str)
    return list(dict.fromkeys(needed_first))


def unplanned(file: Path) -> UserError:
    """Return the error for a file that was asked for, but that no study makes."""
    return UserError(f"No study plans {file}. `snakemake --summary` lists the files.")
