"""The time, memory and disk that a study's remaining jobs will take on this machine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain

import torch

from epidg.checks.estimate import timing
from epidg.core.files import fingerprint
from epidg.core.own_code import user_traceback
from epidg.core.progress import Progress, silent
from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.samples import form_of
from epidg.networks import NetworkSettings
from epidg.plan.plan import Plan
from epidg.plan.runs import Run
from epidg.records.disk import sample_bytes
from epidg.records.pending import Work
from epidg.study.specs import MethodSpec
from epidg.training import devices
from epidg.training.inputs import loader
from epidg.training.settings import TrainSettings
from epidg.workflow import faults, packs, resources
from epidg.workflow.resources import Demand, Machine

START_UP = 5  # seconds, for the launch's imports
PROCESS = 0.5e9  # bytes, before it has any tensor
SLACK = 1.4  # what the allocator holds, over what the tensors do

Timed = tuple[Demand, float]  # a job, and its seconds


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
    entry, split = plan.dataset.entry, plan.split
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
    return Sizes(parts, dict.fromkeys(entry.domains, classes), math.prod(plan.data.shape or [0]))


def _bytes(shape: tuple[int, ...]) -> int:
    """Of a stored image, or row of features."""
    return math.prod(shape) * (1 if form_of(shape) == "images" else 4)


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

        self._work, threads = Work(plan), torch.get_num_threads()
        groups = [
            g for g in packs.groups_of(self._work, machine) if any(map(self._work.needs_model, g))
        ]
        training = [resources.for_training(self._work, machine, group) for group in groups]
        try:
            jobs = self._time_features() + list(map(self._time_training, groups, training))
            jobs += self._time_scoring()
        finally:
            torch.set_num_threads(threads)
            torch.set_flush_denormal(False)
        on_cores = sum(seconds * demand.threads for demand, seconds in jobs) / machine.cores
        on_gpus = sum(seconds for demand, seconds in jobs if demand.gpu_slots) / max(
            1, machine.gpus
        )
        self.models += sum(size for _, _, size in self._backbones.values())  # each is stored once
        self.seconds = START_UP + max(on_cores, on_gpus, *(seconds for _, seconds in jobs))
        self.at_once = min(len(training), resources.at_once(training, machine))
        self.checkpoints = self.at_once * self._checkpoint
        self.memory = max((line.memory for line in self.lines.values()), default=0)  # of a job

    def _time_features(self) -> list[Timed]:
        """Time the frozen networks, and add up the stores that are yet to be written."""
        demand, jobs, stores = resources.for_features(self._plan, self._machine), [], {}
        devices.configure_cpu(demand.threads)
        for needed in self._work.inputs:
            network, samples = (
                self._plan.networks[needed.network_key],
                self._sizes.total(needed.domain),
            )
            if needed.needs_preparing:
                stores[needed.prepared] = samples * sample_bytes(
                    self._plan, network, self._sizes.width
                )
            if network.frozen and not (needed.store in stores or needed.store.exists()):
                pace, width, _ = self._backbone(network, demand)
                stores[needed.store] = samples * _bytes((width,))
                jobs.append((demand, samples * pace))
        self.data = sum(stores.values())
        return jobs

    def _time_training(self, runs: list[Run], demand: Demand) -> Timed:
        devices.configure_cpu(demand.threads)
        trained = (run for run in runs if run.id in self._work.to_train)
        return demand, sum(self._training(run, demand) for run in trained)

    def _time_scoring(self) -> list[Timed]:
        jobs = []
        for evaluation in filter(self._work.computes, chain(*self._work.to_score.values())):
            demand = resources.for_scoring(self._work, self._machine, [evaluation])
            devices.configure_cpu(demand.threads)
            jobs.append((demand, self._scoring(evaluation.run, evaluation.target, demand)))
        return jobs

    def _training(self, run: Run, demand: Demand) -> float:
        if run.members or not (cost := self._cost(run, demand)):
            return 0
        spec, train = run.spec, run.spec.train
        each = train.steps * cost.step + spec.settings.earlier_steps * cost.pretrain_step
        validated = sum(self._sizes.part(source, "val") for source in run.sources)
        seconds = each * sum(self._batch(train, source) for source in run.sources)
        seconds += cost.validation * validated * math.ceil(train.steps / train.validate_every)
        self.lines[spec.label].seconds.append(seconds)
        records = self._work.records
        if not (records.is_spare(run) or records.weights(run).exists()):
            self.models += cost.model
        return seconds

    def _batch(self, train: TrainSettings, source: str) -> int:
        if train.batches == "full":
            return self._sizes.part(source, "train")
        return train.batch_per_domain

    def _scoring(self, run: Run, target: str, demand: Demand) -> float:
        if not (cost := self._cost(run, demand)):
            return 0
        scored = self._sizes.total(target)
        if self._plan.protocol.shares_classes:
            scored = self._sizes.part(target, "test") or scored
        return scored * (cost.validation if demand.gpu_slots else cost.scoring)

    def _cost(self, run: Run, demand: Demand) -> timing.Cost | None:
        """One for each column, as it is written. A search's trials are scaled from that."""
        label = run.spec.label
        if label not in self._costs:
            spec, line = self._plan.study.by_label[label], self.lines.setdefault(label, Line())
            self._progress(f"timing {label}", len(self._costs), len(self._plan.study.specs))
            self._costs[label], spec = None, spec.member or spec
            if spec.kind.fits_once:
                line.untimed = "it is fitted at once, without steps."
                return None
            try:
                cost = self._costs[label] = self._timed(spec, demand)
            except Exception as error:  # a run would fail too, and say more
                line.untimed = faults.explain(error) or user_traceback(error) or f"{error!r:.200}"
                return None
            rows = sum(self._sizes.part(source, "train") for source in run.sources)
            kept = rows * _bytes(self._input(spec.network, demand))
            line.memory = (
                PROCESS + SLACK * cost.memory + kept * loader.fits(kept, self._device(demand))
            )
            self._checkpoint = max(self._checkpoint, cost.checkpoint)
        return self._costs[label]

    def _timed(self, spec: MethodSpec, demand: Demand) -> timing.Cost:
        network, sources = spec.network, max(self._plan.splits, key=len)
        shape = self._input(network, demand)
        classes = [self._sizes.classes[source] for source in sources]
        heads = [max(classes)] if self._plan.protocol.shares_classes else classes
        largest = max(1, *(self._batch(spec.train, source) for source in sources))
        train = spec.train.model_copy(update={"batch_per_domain": largest})
        run = spec.kind, spec.settings, network, train
        return timing.of_run(*run, shape, heads, len(sources), self._device(demand))

    def _backbone(self, network: NetworkSettings, demand: Demand) -> tuple[float, int, int]:
        if (key := fingerprint(network.backbone_identity())) not in self._backbones:
            self._progress(f"timing {network.name}", 0, 0)
            self._backbones[key] = timing.of_frozen(
                network, self._shape(network), self._device(demand)
            )
        return self._backbones[key]

    def _device(self, demand: Demand) -> torch.device:
        return torch.device(self._machine.device if demand.gpu_slots else "cpu")

    def _input(self, network: NetworkSettings, demand: Demand) -> tuple[int, ...]:
        """The shape of what training is given."""
        return (self._backbone(network, demand)[1],) if network.frozen else self._shape(network)

    def _shape(self, network: NetworkSettings) -> tuple[int, ...]:
        """Return the shape in which this network gets one sample."""
        return self._plan.data.input_shape(network, self._sizes.width)
