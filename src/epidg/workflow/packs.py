"""Deal a study's remaining runs and scores to jobs. Where jobs are dear, several share a pack."""

from math import ceil
from pathlib import Path

from epidg.core.files import fingerprint
from epidg.plan.runs import Run
from epidg.records.pending import Work
from epidg.records.records import TRAINING
from epidg.workflow.progress.launch_dir import LaunchDir
from epidg.workflow.resources import Machine

MAX_JOBS = 250  # of a study on one machine. Snakemake takes milliseconds to plan each.
_MAX_PACKED = 50


class Packs:
    """The outputs of one study's jobs. Each is a record, or the flag of a pack."""

    def __init__(self, folder: LaunchDir, machine: Machine) -> None:
        self._folder, self._machine = folder, machine
        self.training: dict[str, Path] = {}  # by run
        self.scoring: list[Path] = []
        self.searching: list[Path] = []  # those of both kinds that ablations wait for

    def add(self, work: Work) -> None:
        is_packed = needs_packs(work, self._machine)
        for group in groups_of(work, self._machine):
            if trained := [(run.id, "") for run in group if work.needs_model(run)]:
                output = self._output(work, "train", trained)
                self.training |= {run_id: output for run_id, _ in trained}
            scores = [(run.id, e.name) for run in group for e in work.to_score[run.id]]
            jobs = [scores] if is_packed and scores else [[score] for score in scores]
            self.scoring += [self._output(work, "evaluate", job) for job in jobs]

    def _output(self, work: Work, rule: str, records: list[tuple[str, str]]) -> Path:
        """Name the output of the job that writes these records, each given by run and score."""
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
    return machine.cluster or len(work.to_train) + sum(map(len, work.to_score.values())) > MAX_JOBS


def groups_of(work: Work, machine: Machine) -> list[list[Run]]:
    """Return the runs that share each training job."""
    runs = [run for run in work.plan.runs.values() if run.id in work.to_score]
    if not needs_packs(work, machine):
        return [[run] for run in runs]
    # Runs that are built from others are kept apart, or two packs could wait for each other.
    plain, built = [run for run in runs if not run.members], [run for run in runs if run.members]
    size = work.plan.study.settings.runs_per_job
    return _grouped(plain, size, machine) + _grouped(built, size, machine)


def _grouped(runs: list[Run], size: int | None, machine: Machine) -> list[list[Run]]:
    if size:
        return _dealt(runs, ceil(len(runs) / size))
    short = [run for run in runs if run.spec.network.is_short]
    long = [run for run in runs if not run.spec.network.is_short]
    if machine.cluster or 2 * len(long) <= MAX_JOBS:
        return [[run] for run in long] + _filled(short, machine)
    large = [run for run in long if run.spec.network.trains_large]
    small = [run for run in long if not run.spec.network.trains_large]
    return _filled(large, machine) + _filled(small, machine) + _filled(short, machine)


def _filled(runs: list[Run], machine: Machine) -> list[list[Run]]:
    count = ceil(len(runs) / _MAX_PACKED)
    if runs and not machine.cluster:  # keep every core or GPU busy to the end
        at_once = machine.at_once(shared=not runs[0].spec.network.trains_large)
        count = min(len(runs), ceil(count / at_once) * at_once)
    return _dealt(runs, count)


def _dealt(runs: list[Run], count: int) -> list[list[Run]]:
    """Deal them like cards, so that each pack gets its share of the slow methods."""
    return [runs[start::count] for start in range(count)]
