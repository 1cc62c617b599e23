"""The cores and GPUs that a launch has, and what each job asks of them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from epidg.core.wording import plural
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Run
from epidg.project import Config
from epidg.records.pending import Work
from epidg.resources import DEFAULTS, Resources
from epidg.training import devices


@dataclass(frozen=True)
class Machine:
    cores: int
    gpus: int  # that Snakemake hands out. A cluster's scheduler hands out its own.
    device: str
    cluster: bool = False
    resources: Resources = Resources()
    jobs_per_gpu: int = 1
    scores_on_gpu: bool = True  # large networks

    @classmethod
    def here(cls, cores: int, config: Config) -> "Machine":
        device = devices.choose(config.device)
        gpus = {"cuda": len(devices.visible_gpus()), "mps": 1, "cpu": 0}[device]
        sharers = config.jobs_per_gpu if device == "cuda" else 1
        return cls(cores, gpus, device, False, config.resources, sharers)

    @classmethod
    def of_cluster(cls, config: Config, scores_on_gpu: bool) -> "Machine":
        """The submitting host's own devices say nothing about the nodes."""
        device = "cpu" if config.device == "cpu" else "cuda"
        return cls(4, 0, device, True, config.resources, scores_on_gpu=scores_on_gpu)

    @property
    def title(self) -> str:
        """Say what the machine trains on, like "2 GPUs" or "8 cores"."""
        return plural(self.gpus, "GPU") if self.gpus else plural(self.cores, "core")

    def at_once(self, threads: int = 1, shared: bool = True) -> int:
        """Return how many training jobs of this kind run at a time."""
        by_cores = max(1, self.cores // threads)
        by_gpus = self.gpus * self.jobs_per_gpu if shared else self.gpus
        return min(by_cores, by_gpus or by_cores)


@dataclass(frozen=True, order=True)
class Demand:
    """What a job asks for. A pack asks for the greatest of its runs' demands."""

    gpu_slots: int = 0  # a GPU has one for each job that may share it
    threads: int = 1
    whole_gpus: int = 0
    mem_mb: int = 4000  # enough for a job that finds nothing to do
    minutes: int = 10


def for_preparing(plan: Plan, machine: Machine) -> Demand:
    if not plan.data.sample_kind.is_in_files:  # there is nothing to decode
        return _demand("prepare", plan, machine, threads=1, gpu=False)
    return _demand(
        "prepare", plan, machine, None if machine.cluster else min(16, machine.cores), False
    )


def for_features(plan: Plan, machine: Machine) -> Demand:
    return _demand(
        "features", plan, machine, None if machine.cluster else min(16, machine.cores), True
    )


def for_training(work: Work, machine: Machine, runs: list[Run]) -> Demand:
    demands = []
    kinds = {
        (r.spec.network.trains_large, r.spec.kind.fits_once, r.id in work.to_train) for r in runs
    }
    for large, fits_once, is_trained in kinds:
        gpu = large or not fits_once  # scikit-learn would leave it idle
        threads = _threads(work, machine, large)
        demand = _demand("train", work.plan, machine, threads, gpu, shares=not large)
        demands.append(demand if is_trained else replace(demand, gpu_slots=0, whole_gpus=0))
    return max(demands, default=Demand())


def for_scoring(work: Work, machine: Machine, evaluations: list[Evaluation]) -> Demand:
    demands = []
    for large, is_computed in {
        (e.run.spec.network.trains_large, work.computes(e)) for e in evaluations
    }:
        gpu = large and machine.scores_on_gpu  # a small network is scored in a moment
        threads = _threads(work, machine, large)
        demand = _demand("evaluate", work.plan, machine, threads, gpu, shares=True)
        demands.append(demand if is_computed else replace(demand, gpu_slots=0, whole_gpus=0))
    return max(demands, default=Demand())


def _threads(work: Work, machine: Machine, large: bool) -> int | None:
    if not large:
        return 1  # more would gain little, and change a small run's bytes
    sharers = 2 * machine.gpus or len(work.to_score) or 1
    return None if machine.cluster else max(1, machine.cores // sharers)


def _demand(
    rule: str, plan: Plan, machine: Machine, threads: int | None, gpu: bool, shares: bool = False
) -> Demand:
    """Apply `resources:` to our own choice. A study's request comes before the project's."""
    ours = threads or DEFAULTS[rule]["threads"]
    asked = dict(DEFAULTS[rule], threads=ours, gpu=int(gpu))
    for resources in (machine.resources, plan.study.settings.resources):
        asked |= getattr(resources, rule).changed()
    gpus = 0 if machine.device == "cpu" else asked["gpu"]
    is_shared = shares and machine.jobs_per_gpu > 1
    return Demand(
        gpu_slots=gpus if is_shared else gpus * machine.jobs_per_gpu,
        threads=asked["threads"] if machine.cluster else ours,  # one machine's jobs share its cores
        whole_gpus=0 if is_shared else gpus,
        mem_mb=asked["mem_mb"],
        minutes=asked["minutes"],
    )


def at_once(training: list[Demand], machine: Machine) -> int:
    """Return how many of these training jobs run at a time."""
    threads = max((demand.threads for demand in training), default=1)
    return machine.at_once(threads, not any(demand.whole_gpus for demand in training))


class Gpus:
    """Snakemake counts GPUs, but does not say which one is free."""

    def __init__(self, names: list[str], slots: int) -> None:
        self._slots, self._free = slots, dict.fromkeys(names, slots)
        self._queue, self._released = threading.Lock(), threading.Condition()

    @contextmanager
    def claim(self, shared: bool) -> Iterator[str]:
        """Yield the emptiest one, as CUDA_VISIBLE_DEVICES spells it: one of its slots, or all."""
        wanted = 1 if shared else self._slots
        with self._queue, self._released:  # without a queue, small jobs could starve a large one
            self._released.wait_for(lambda: max(self._free.values()) >= wanted)
            name = max(self._free, key=self._free.__getitem__)
            self._free[name] -= wanted
        try:
            yield name
        finally:
            with self._released:
                self._free[name] += wanted
                self._released.notify_all()
