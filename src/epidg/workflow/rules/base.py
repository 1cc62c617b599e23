"""What the rules' classes share.

Records decide what is finished, and not the times of files, which do not travel with a project.
So a finished job's inputs are `ancient`, and those that are no longer on disk are left out. An
output that exists but is outdated, such as a table with a new score to show, is forced.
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
from epidg.workflow.resources import Demand

Wildcards = Any
R = TypeVar("R", bound="Rule")


class Rule:
    """A subclass names its `stage`, lists its `tasks`, and has a method for each of its inputs."""

    stage: Stage

    def __init__(self, launch: Launch) -> None:
        self.launch = launch

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return the arguments of each call of the stage. A finished job has no task."""
        raise NotImplementedError

    def demand(self, wildcards: Wildcards) -> Demand:
        """Return the cores, GPU, memory and time that the job asks for."""
        return Demand()

    def threads(self, wildcards: Wildcards) -> int:
        return self.demand(wildcards).threads

    @property
    def resources(self) -> dict[str, Callable[[Wildcards], int]]:
        """Return the rest of the demand, under the names that Snakemake's plugins know."""
        return {
            "gpu": lambda wildcards: self.demand(wildcards).whole_gpus,
            "gpu_slots": lambda wildcards: self.demand(wildcards).gpu_slots,
            "mem_mb": lambda wildcards: self.demand(wildcards).mem_mb,
            "runtime": lambda wildcards: self.demand(wildcards).minutes,
        }

    def run(
        self,
        wildcards: Wildcards,
        output: list[str],
        log: list[str],
        threads: int,
        resources: Mapping[str, int],
    ) -> None:
        """Call the stage for each task, in a fresh process."""
        tasks, is_pack = self.tasks(wildcards), bool(wildcards.get("pack"))
        self.launch.executor.run(self.stage, tasks, output[0], log[0], threads, resources, is_pack)


def input_function(
    method: Callable[[R, Wildcards], list[str]],
) -> Callable[[R, Wildcards], list[str]]:
    """Mark a method that lists a rule's input files.

    Only the controller calls it. A cluster's job starts after its inputs have been made.
    """

    @wraps(method)
    @plain_errors
    def wrapped(rule: R, wildcards: Wildcards) -> list[str]:
        rule.launch.on_planning()
        return method(rule, wildcards) if rule.launch.is_controller else []

    return wrapped


class RecordRule(Rule):
    """A rule whose job writes one record, or all those of a pack: `train` and `evaluate`."""

    @plain_errors
    def records(self, wildcards: Wildcards) -> list[tuple[str, str]]:
        """Return the run of each record that the job writes, with its score's name or else ""."""
        if pack := wildcards.get("pack"):
            return self.launch.folder.packs[pack]
        run_id = "{method}/{sources}/seed{seed}-{hash}".format(**wildcards)
        score = wildcards.get("score", "")
        plan = self.launch.work(wildcards.study).plan
        if plan.evaluation(run_id, score) if score else run_id in plan.runs:
            return [(run_id, score)]
        record = StoredRun(plan.name, run_id).record.with_stem(score or TRAINING)
        if not record.exists():
            raise unplanned(record)
        return []  # it is stored, though no study plans it any more

    def training_outputs(self, work: Work, runs: Iterable[Run]) -> list[Path]:
        """Return the output of the job that trains each run: its record, or its pack's flag."""
        packs = self.launch.packs.get(work.plan.name)
        packed = packs.training if packs else {}
        return [packed.get(run.id) or work.records.path(run) for run in runs]

    def after_pulling(self, work: Work, records: list[Path]) -> list[str]:
        """Have these records written anew, and return the study's `pull` flag if they need it."""
        for record in filter(Path.exists, records):
            snakemake_patches.force(self.launch.workflow, record)
        if records and work.to_pull:
            return [str(self.launch.folder.flags / "pulled" / work.plan.name)]
        return []


def input_files(paths: Iterable[Path | None], needed: bool = True) -> list[str]:
    """Return each path once. If they are not `needed`, Snakemake neither makes nor dates them."""
    names = dict.fromkeys(str(path) for path in paths if path)
    return list(names) if needed else [ancient(name) for name in names if os.path.exists(name)]


def distinct(files: list[str]) -> list[str]:
    """Return each input once. If any run of a pack needs a file, it is not `ancient`."""
    needed_first = sorted(files, key=lambda file: type(file) is not str)
    return list(dict.fromkeys(needed_first))


def unplanned(file: Path) -> UserError:
    return UserError(f"No study plans {file}. `snakemake --summary` lists the files.")
