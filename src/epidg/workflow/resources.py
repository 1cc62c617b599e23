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
    """The computer or the cluster that runs a launch's jobs."""

    cores: int
    gpus: int  # It is 0 for a cluster, whose scheduler assigns the GPUs itself.
    device: str
    cluster: bool = False
    resources: Resources = Resources()
    jobs_per_gpu: int = 1
    scores_on_gpu: bool = True  # whether large networks are scored on a GPU

    @classmethod
    def here(cls, cores: int, config: Config) -> "Machine":
        """Describe this computer, of which the launch may use `cores` cores."""
        device = devices.choose(config.device)
        gpus = {"cuda": len(devices.visible_gpus()), "mps": 1, "cpu": 0}[device]
        sharers = config.jobs_per_gpu if device == "cuda" else 1
        return cls(cores, gpus, device, False, config.resources, sharers)

    @classmethod
    def of_cluster(cls, config: Config, scores_on_gpu: bool) -> "Machine":
        """Describe a cluster. We assume that it has CUDA GPUs, unless `device` is `cpu`."""
        device = "cpu" if config.device == "cpu" else "cuda"
        return cls(4, 0, device, True, config.resources, scores_on_gpu=scores_on_gpu)

    @property
    def title(self) -> str:
        """Say what the machine trains on, like "2 GPUs" or "8 cores"."""
        return plural(self.gpus, "GPU") if self.gpus else plural(self.cores, "core")

    def at_once(self, threads: int = 1, shared: bool = True) -> int:
        """Return how many jobs of `threads` threads each can run at a time on the cores and GPUs.

        With `shared`, a GPU takes `jobs_per_gpu` jobs. Otherwise each job needs a whole GPU.
        """
        by_cores = max(1, self.cores // threads)
        by_gpus = self.gpus * self.jobs_per_gpu if shared else self.gpus
        return min(by_cores, by_gpus or by_cores)


@dataclass(frozen=True, order=True)
class JobResources:
    """The resources that a job asks for. A pack asks for those of its most demanding run."""

    gpu_slots: int = 0  # Each GPU has `jobs_per_gpu` slots.
    threads: int = 1
    whole_gpus: int = 0
    mem_mb: int = 4000  # enough for a job that finds nothing to do
    minutes: int = 10


def for_preparing(plan: Plan, machine: Machine) -> JobResources:
    """Return the resources of a job that prepares a domain. Decoding files gets many cores."""
    if not plan.data.sample_kind.is_in_files:  # there is nothing to decode
        return _with_settings("prepare", plan, machine, threads=1, gpu=False)
    return _with_settings("prepare", plan, machine, _many_threads(machine), gpu=False)


def for_features(plan: Plan, machine: Machine) -> JobResources:
    """Return the resources of a job that computes a frozen network's features."""
    return _with_settings("features", plan, machine, _many_threads(machine), gpu=True)


def for_training(work: Work, machine: Machine, runs: list[Run]) -> JobResources:
    """Return the resources of a job that trains these runs. Copying a run needs no GPU."""
    requests = []
    kinds = {
        (r.spec.network.trains_large, r.spec.kind.fits_once, r.id in work.to_train) for r in runs
    }
    for large, fits_once, is_trained in kinds:
        gpu = large or not fits_once  # A scikit-learn model would leave a GPU idle.
        threads = _threads(work, machine, large)
        request = _with_settings("train", work.plan, machine, threads, gpu, shares=not large)
        requests.append(request if is_trained else replace(request, gpu_slots=0, whole_gpus=0))
    return max(requests, default=JobResources())


def for_scoring(work: Work, machine: Machine, evaluations: list[Evaluation]) -> JobResources:
    """Return the resources of a job that computes these scores. Only large networks get a GPU."""
    requests = []
    kinds = {(e.run.spec.network.trains_large, work.computes(e)) for e in evaluations}
    for large, is_computed in kinds:
        gpu = large and machine.scores_on_gpu  # a small network is scored in a moment
        threads = _threads(work, machine, large)
        request = _with_settings("evaluate", work.plan, machine, threads, gpu, shares=True)
        requests.append(request if is_computed else replace(request, gpu_slots=0, whole_gpus=0))
    return max(requests, default=JobResources())


def _many_threads(machine: Machine) -> int | None:
    """Return the number of threads for a job that decodes data or computes frozen features.

    That is this machine's cores, up to 16. On a cluster it is None, which means the rule's default.
    """
    return None if machine.cluster else min(16, machine.cores)


def _threads(work: Work, machine: Machine, large: bool) -> int | None:
    """Return the threads for training or scoring a network, or None for the rule's default.

    A small network gets one thread. Large networks divide this machine's cores among them.
    """
    if not large:
        return 1  # More threads would gain little, and would change the rounding of the results.
    sharers = 2 * machine.gpus or len(work.to_score) or 1
    return None if machine.cluster else max(1, machine.cores // sharers)


def _with_settings(
    rule: str, plan: Plan, machine: Machine, threads: int | None, gpu: bool, shares: bool = False
) -> JobResources:
    """Return a job's resources: these defaults, changed by the user's `resources:` settings.

    A study's settings override the project's. With `shares`, the job may share its GPU with others.
    """
    default_threads = threads or DEFAULTS[rule]["threads"]
    asked = dict(DEFAULTS[rule], threads=default_threads, gpu=int(gpu))
    for resources in (machine.resources, plan.study.settings.resources):
        asked |= getattr(resources, rule).changed()
    gpus = 0 if machine.device == "cpu" else asked["gpu"]
    is_shared = shares and machine.jobs_per_gpu > 1
    return JobResources(
        gpu_slots=gpus if is_shared else gpus * machine.jobs_per_gpu,
        # On one machine, the setting is ignored, because the jobs divide its cores among them.
        threads=asked["threads"] if machine.cluster else default_threads,
        whole_gpus=0 if is_shared else gpus,
        mem_mb=asked["mem_mb"],
        minutes=asked["minutes"],
    )


def at_once(training: list[JobResources], machine: Machine) -> int:
    """Return how many of these training jobs run at a time."""
    threads = max((request.threads for request in training), default=1)
    return machine.at_once(threads, not any(request.whole_gpus for request in training))


class Gpus:
    """Assigns this machine's GPUs to jobs. Snakemake only counts them."""

    def __init__(self, names: list[str], slots: int) -> None:
        """Start with all the named GPUs free. Each can be shared by up to `slots` jobs."""
        self._slots, self._free = slots, dict.fromkeys(names, slots)
        self._queue, self._released = threading.Lock(), threading.Condition()

    @contextmanager
    def claim(self, shared: bool) -> Iterator[str]:
        """Wait for a GPU, reserve it during the block, and yield its name in CUDA_VISIBLE_DEVICES.

        A `shared` job takes one slot of the least busy GPU. Any other job takes a whole GPU.
        """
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
