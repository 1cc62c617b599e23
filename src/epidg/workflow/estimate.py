"""The time, memory and disk that a study's remaining jobs will take on this machine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import torch

from epidg.data.benchmark import Benchmark
from epidg.files import fingerprint
from epidg.networks import NetworkSettings
from epidg.own_code import blame
from epidg.progress import Progress, silent
from epidg.runs.plan import Plan, Run
from epidg.runs.records import Records
from epidg.runs.study import Column
from epidg.runs.work import work_of
from epidg.training import devices, feed, timing
from epidg.training.settings import TrainSettings
from epidg.workflow import faults
from epidg.workflow.jobs import Job, Machine, jobs_for

START_UP = 5  # seconds, for a job's imports
PROCESS = 0.5e9  # bytes, before it has any tensor
SLACK = 1.4  # what the allocator holds, over what the tensors do


@dataclass(frozen=True)
class Sizes:
    """Of the data. A domain of unknown size is absent."""

    parts: Mapping[str, Mapping[str, int]]  # samples, by domain and then `train`, `val` and `test`
    classes: dict[str, int]  # by domain
    width: int  # of a row of features

    def total(self, domain: str) -> int:
        return sum(self.parts.get(domain, {}).values())

    def part(self, domain: str, name: str) -> int:
        return self.parts.get(domain, {}).get(name, 0)


def expected_sizes(plan: Plan) -> Sizes:
    """For a benchmark that is not on disk yet, from its catalogue entry."""
    assert isinstance(plan.dataset, Benchmark)
    entry, split = plan.dataset.entry, plan.study.settings.split
    share = split.validation if split.validates else 0
    parts = {}
    for domain, expected in entry.domains.items():
        given = {"train": expected} if isinstance(expected, int) else dict(expected or {})
        if "train" in given and "val" not in given:
            given["val"] = round(share * given["train"])
            given["train"] -= given["val"]
        if given:
            parts[domain] = given
    classes = len(entry.keep_classes or entry.class_names) or 10  # a head costs next to nothing
    return Sizes(parts, dict.fromkeys(entry.domains, classes), entry.width or 0)


def _bytes(shape: tuple[int, ...]) -> int:
    """Of a stored image, or row of features."""
    return math.prod(shape) * (1 if len(shape) > 1 else 4)


@dataclass
class Line:
    """One column's runs."""

    seconds: list[float] = field(default_factory=list)
    memory: float = 0
    untimed: str = ""  # why, if it is


class Estimate:
    def __init__(
        self, plan: Plan, sizes: Sizes, machine: Machine, progress: Progress = silent
    ) -> None:
        self._plan, self._sizes, self._progress = plan, sizes, progress
        self._machine = machine
        self._costs: dict[str, timing.Cost | None] = {}
        self._backbones: dict[str, tuple[float, int, int]] = {}
        self.lines: dict[str, Line] = {}
        self.models = self.data = 0.0  # bytes on disk
        self._checkpoint = 0

        jobs, threads = jobs_for(plan, machine), torch.get_num_threads()
        try:
            timed = [(job, START_UP + self._seconds(job)) for job in jobs]
        finally:
            torch.set_num_threads(threads)
            torch.set_flush_denormal(False)
        on_cores = sum(seconds * job.threads for job, seconds in timed) / machine.cores
        on_gpus = sum(seconds for job, seconds in timed if job.gpu) / max(1, machine.gpus)
        self.seconds = max(on_cores, on_gpus, *(seconds for _, seconds in timed), 0)
        training = [job for job in jobs if job.rule == "train"]
        self.at_once = min(len(training), machine.slots(training))
        self.checkpoints = self.at_once * self._checkpoint
        self.memory = max((line.memory for line in self.lines.values()), default=0)  # of a job

    def _seconds(self, job: Job) -> float:
        plan, runs = self._plan, [self._plan.runs[id] for id in job.runs]
        if job.rule in ("prepare", "features", "train", "evaluate"):
            devices.configure_cpu(job.threads)
        if job.rule == "train":
            return sum(self._training(run, job) for run in runs)
        if job.rule == "evaluate":
            return sum(self._scoring(run, job) for run in runs)
        if job.rule == "download":
            return 0
        inputs = [(*i, draw) for i in work_of(plan).inputs.values() for draw in plan.draws]
        if job.rule == "prepare":
            absent = {plan.prepared(*i): i for i in inputs if not plan.inputs(*i).exists()}
            for path, (network, domain, _) in absent.items():
                each = _bytes(self._shape(network))
                self.data += self._sizes.total(domain) * each * (not path.exists())
            return 0
        seconds = 0.0
        for path, (network, domain, _) in {plan.inputs(*i): i for i in inputs}.items():
            if network.frozen and not path.exists():
                pace, width, _ = self._backbone(network, job)
                seconds += pace * self._sizes.total(domain)
                self.data += _bytes((width,)) * self._sizes.total(domain)
        return seconds

    def _training(self, run: Run, job: Job) -> float:
        if not (cost := self._cost(run, job)):
            return 0
        column, train = run.column, run.column.train
        each = train.steps * cost.step + column.settings.earlier_steps * cost.earlier_step
        validated = sum(self._sizes.part(source, "val") for source in run.sources)
        seconds = each * sum(self._batch(train, source) for source in run.sources)
        seconds += cost.validation * validated * math.ceil(train.steps / train.validate_every)
        self.lines[column.label].seconds.append(seconds)
        settings = self._plan.study.settings
        if settings.keep_weights == "all" or run.seed == settings.seeds[0]:
            frozen = self._backbone(column.network, job)[2] if column.network.frozen else 0
            self.models += (cost.model + frozen) * (not Records(self._plan).weights(run).exists())
        return seconds

    def _batch(self, train: TrainSettings, source: str) -> int:
        if train.batches == "full":
            return self._sizes.part(source, "train")
        return train.batch_per_domain

    def _scoring(self, run: Run, job: Job) -> float:
        if not (cost := self._cost(run, job)):
            return 0
        sizes, transfer = self._sizes, self._plan.study.is_transfer
        targets = {e.target for e in self._plan.evaluations_of[run.id] if e.target}
        scored = (
            sizes.total(d) if transfer else sizes.part(d, "test") or sizes.total(d) for d in targets
        )
        return sum(scored) * (cost.validation if job.gpu else cost.scoring)

    def _cost(self, run: Run, job: Job) -> timing.Cost | None:
        """One for each column, as it is written. A search's trials are scaled from that."""
        label = run.column.label
        if label not in self._costs:
            column, line = self._plan.study.by_label[label], self.lines.setdefault(label, Line())
            self._progress(f"timing {label}", len(self._costs), len(self._plan.study.columns))
            self._costs[label] = None
            if column.kind.fits_once:
                line.untimed = "it is fitted at once, without steps."
                return None
            try:
                cost = self._costs[label] = self._timed(column, job)
            except Exception as error:  # a run would fail too, and say more
                line.untimed = faults.explain(error) or blame(error) or f"{error!r:.200}"
                return None
            rows = sum(self._sizes.part(source, "train") for source in run.sources)
            kept = rows * _bytes(self._input(column.network, job))
            line.memory = PROCESS + SLACK * cost.memory + kept * feed.fits(kept, self._device(job))
            self._checkpoint = max(self._checkpoint, cost.checkpoint)
        return self._costs[label]

    def _timed(self, column: Column, job: Job) -> timing.Cost:
        network, sources = column.network, max(self._plan.splits, key=len)
        shape = self._input(network, job)
        classes = [self._sizes.classes[source] for source in sources]
        heads = classes if self._plan.study.is_transfer else [max(classes)]
        largest = max(1, *(self._batch(column.train, source) for source in sources))
        train = column.train.model_copy(update={"batch_per_domain": largest})
        run = column.kind, column.settings, network, train
        return timing.of_run(*run, shape, heads, len(sources), self._device(job))

    def _backbone(self, network: NetworkSettings, job: Job) -> tuple[float, int, int]:
        if (key := fingerprint(network.backbone_identity())) not in self._backbones:
            self._progress(f"timing {network.name}", 0, 0)
            self._backbones[key] = timing.of_frozen(
                network, self._shape(network), self._device(job)
            )
        return self._backbones[key]

    def _device(self, job: Job) -> torch.device:
        return torch.device(self._machine.device if job.gpu else "cpu")

    def _input(self, network: NetworkSettings, job: Job) -> tuple[int, ...]:
        """The shape of what training is given."""
        return (self._backbone(network, job)[1],) if network.frozen else self._shape(network)

    def _shape(self, network: NetworkSettings) -> tuple[int, ...]:
        side = network.image_size
        return (side, side, 3) if self._plan.data.kind == "images" else (self._sizes.width,)
