"""A study's jobs: for each file that a rule makes, what it reads, does and asks for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from pathlib import Path

from epidg.core.files import fingerprint
from epidg.data.benchmark import Benchmark
from epidg.project import SCRATCH
from epidg.resources import DEFAULTS
from epidg.runs.pending import Input, InputKey, Work, inputs_of
from epidg.runs.plan import Evaluation, Run
from epidg.runs.records import Records
from epidg.workflow.machine import Machine

DOWNLOADED = SCRATCH / "downloaded"
MAX_JOBS = 250  # of a study on one machine. Snakemake takes milliseconds to plan each.
_MAX_PACKED = 50


@dataclass
class Task:
    """What a worker is handed."""

    run: str = ""
    score: str = ""
    inputs: list[InputKey] = field(default_factory=list)
    to_pull: list[str] = field(default_factory=list)
    force: bool = False


@dataclass
class Job:
    stage: str
    study: str
    output: str
    tasks: list[Task]  # none if it is finished, and several if it is a pack
    stores: list[str] = field(default_factory=list)  # the prepared data that it reads
    after: list[str] = field(default_factory=list)  # the other files that it waits for
    threads: int = 1
    gpu: int = 0
    shares: bool = False  # its GPU, with other small jobs
    mem_mb: int = 0
    minutes: int = 0

    @property
    def is_pending(self) -> bool:
        return bool(self.tasks)


class StudyJobs:
    """A finished job has only those inputs that still exist, so it is never run for lack of one."""

    def __init__(self, work: Work, machine: Machine, packs: Path = Path()) -> None:
        self.plan, self.work, self._machine, self._packs = work.plan, work, machine, packs
        self._records = Records(work.plan)
        self._trainers: dict[str, str] = {}  # the outputs of packs, by run
        self._stores: dict[InputKey, tuple[str, bool]] = {}  # the path, and whether it is there
        self.data: dict[str, Job] = {}  # the jobs before training, by their outputs
        self._add_data_jobs()

    def training(self, run: Run) -> Job:
        job = self._job("train", self._records.path(run), run)
        if trains := run.id in self.work.to_train:
            job.after += self._fetched(run)
        for member in run.members:
            if trains or self._records.has(member):
                job.after.append(self._trainer(member))
        if trains or run.id in self.work.to_copy:
            job.tasks.append(Task(run.id, force=run.id in self.work.retrain))
            job.after += self._download
        job.gpu = job.gpu if trains else 0
        job.stores = self._reads(run, run.sources, needed=trains)
        return job

    def scoring(self, evaluation: Evaluation) -> Job:
        run, name = evaluation.run, evaluation.name
        job = self._job("evaluate", self._records.path(run, name), run)
        if pending := any(e.name == name for e in self.work.to_score.get(run.id, ())):
            job.tasks.append(Task(run.id, name, force=run.id in self.work.rescore))
            job.after += self._download
        if computes := pending and self.work.computes(evaluation):
            job.after += self._fetched(run) if self.plan.study.is_transfer else []
        job.after += [self._trainer(used) for used in (run, evaluation.partner) if used]
        job.gpu = job.gpu if computes else 0
        job.stores = self._reads(run, evaluation.reads, needed=computes)
        return job

    @cached_property
    def pending(self) -> list[Job]:
        """The training and scoring that is left. Where jobs are dear, several share one."""
        runs = [run for run in self.plan.runs.values() if run.id in self.work.to_score]
        count = len(self.work.to_train) + sum(map(len, self.work.to_score.values()))
        packed = self._machine.cluster or count > MAX_JOBS
        # Runs that are built from others are kept apart, or two packs could wait for each other.
        stages = [r for r in runs if not r.members], [r for r in runs if r.members]
        groups = [[run] for stage in stages for run in stage]
        groups = [group for stage in stages for group in self._groups(stage)] if packed else groups
        jobs = []
        for group in groups:
            if trainings := [job for job in map(self.training, group) if job.tasks]:
                jobs.append(self._pack(trainings))
                self._trainers |= {task.run: jobs[-1].output for task in jobs[-1].tasks}
        for group in groups:
            scorings = [self.scoring(e) for run in group for e in self.work.to_score[run.id]]
            jobs += [self._pack(scorings)] if packed and scorings else scorings
        return jobs

    def _trainer(self, run: Run) -> str:
        return self._trainers.get(run.id) or str(self._records.path(run))

    def _pack(self, jobs: list[Job]) -> Job:
        if len(jobs) == 1:
            return jobs[0]
        pack = max(jobs, key=lambda job: (job.gpu, job.threads, not job.shares))
        name = fingerprint([job.output for job in jobs])
        pack.output = str(self._packs / f"{pack.study}/{pack.stage}-{name}")
        pack.tasks = [task for job in jobs for task in job.tasks]
        pack.stores = sorted({store for job in jobs for store in job.stores})
        pack.after = sorted({file for job in jobs for file in job.after})
        return pack

    def _groups(self, runs: list[Run]) -> list[list[Run]]:
        if chosen := self.plan.study.settings.runs_per_job:
            return _dealt(runs, ceil(len(runs) / chosen))
        short = [run for run in runs if run.spec.network.is_short]
        long = [run for run in runs if not run.spec.network.is_short]
        if self._machine.cluster or 2 * len(long) <= MAX_JOBS:
            return [[run] for run in long] + self._filled(short)
        large = [run for run in long if run.spec.network.trains_large]
        small = [run for run in long if not run.spec.network.trains_large]
        return self._filled(large) + self._filled(small) + self._filled(short)

    def _filled(self, runs: list[Run]) -> list[list[Run]]:
        count = ceil(len(runs) / _MAX_PACKED)
        if runs and not self._machine.cluster:  # keep every worker busy to the end
            workers = self._machine.at_once(shared=not runs[0].spec.network.trains_large)
            count = min(len(runs), ceil(count / workers) * workers)
        return _dealt(runs, count)

    # The data

    def _add_data_jobs(self) -> None:
        plan, inputs = self.plan, self.work.inputs()
        has_files = isinstance(plan.dataset, Benchmark) and plan.dataset.entry.files
        download = self._job("download", DOWNLOADED / plan.name)
        if self.work.to_pull or (has_files and self.work.domains_to_prepare()):
            to_pull = sorted(map(str, self.work.to_pull))
            download.tasks.append(Task(inputs=list(inputs), to_pull=to_pull))
        self.data[download.output] = download
        self._download = [download.output] if download.tasks else []
        for key, needed in inputs.items():
            if not self._store(key, needed)[1]:
                self._add_store(key, needed)
        for id in self.plan.runs if plan.study.is_transfer else self.work.to_train:
            if id in self.work.to_score:
                self._fetched(plan.runs[id])

    def _add_store(self, key: InputKey, input: Input) -> None:
        prepared, features = self.plan.prepared(*input), self.plan.inputs(*input)
        if is_input := prepared.exists() or not features.exists():
            job = self.data[str(prepared)] = self._job("prepare", prepared)
            job.tasks += [] if prepared.exists() else [Task(inputs=[key])]
            flag = DOWNLOADED / self.plan.name
            if flag.exists() or (self._download and job.is_pending):
                job.after.append(str(flag))
        if input.network.frozen:
            job = self.data[str(features)] = self._job("features", features)
            job.tasks += [] if features.exists() else [Task(inputs=[key])]
            job.stores += [str(prepared)] if is_input else []
            job.after += [] if features.exists() else self._weights(key, input)

    def _store(self, key: InputKey, input: Input) -> tuple[str, bool]:
        if key not in self._stores:
            path = self.plan.inputs(*input)
            self._stores[key] = str(path), path.exists()
            if path.exists():
                self._add_store(key, input)
        return self._stores[key]

    def _reads(self, run: Run, domains: Iterable[str], needed: bool) -> list[str]:
        stores = [self._store(*item) for item in inputs_of(self.plan, run, domains).items()]
        return [path for path, exists in stores if exists or needed]

    def _fetched(self, run: Run) -> list[str]:
        return self._weights(*next(iter(inputs_of(self.plan, run, run.sources[:1]).items())))

    def _weights(self, key: InputKey, input: Input) -> list[str]:
        """The network's pretrained weights, if it has any."""
        if not (path := self.plan.pretrained(input.network)):
            return []
        if str(path) not in self.data:
            job = self.data[str(path)] = self._job("pretrained", path)
            job.tasks += [] if path.exists() else [Task(inputs=[key])]
        return [str(path)]

    def _job(self, stage: str, output: Path, run: Run | None = None) -> Job:
        """With its resources. A study's own request comes before the project's."""
        machine, job = self._machine, Job(stage, self.plan.name, str(output), [])
        if stage not in DEFAULTS:
            return job
        large = run is not None and run.spec.network.trains_large
        # A small network is scored in a moment, and scikit-learn would leave a GPU idle.
        takes_steps = run is not None and stage == "train" and not run.spec.kind.fits_once
        is_heavy = large and (stage == "train" or machine.scores_on_gpu)
        asked = dict(DEFAULTS[stage], gpu=int(stage == "features" or is_heavy or takes_steps))
        if run and not large:
            asked["threads"] = 1  # more would gain little, and change a small run's bytes
        elif stage == "prepare" and self.plan.data.kind != "images":
            asked["threads"] = 1  # there is nothing to decode, and so all workers start at once
        elif not machine.cluster:
            sharers = 2 * machine.gpus or len(self.work.to_score) or 1
            asked["threads"] = max(1, machine.cores // sharers) if run else min(16, machine.cores)
        job.threads = asked["threads"]
        for resources in (machine.resources, self.plan.study.settings.resources):
            asked |= getattr(resources, stage).changed()
        if machine.cluster:  # on one machine, the jobs share the cores that there are
            job.threads = asked["threads"]
        job.gpu = 0 if machine.device == "cpu" else asked["gpu"]
        is_light = stage == "evaluate" or (stage == "train" and not large)
        job.shares = is_light and machine.jobs_per_gpu > 1
        job.mem_mb, job.minutes = asked["mem_mb"], asked["minutes"]
        return job


def at_once(training: list[Job], machine: Machine) -> int:
    threads = max((job.threads for job in training), default=1)
    return machine.at_once(threads, all(job.shares for job in training))


def _dealt(runs: list[Run], count: int) -> list[list[Run]]:
    """Like cards, so that each pack gets its share of the slow methods."""
    return [runs[start::count] for start in range(count)]
