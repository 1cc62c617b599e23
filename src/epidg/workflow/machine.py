"""The cores and GPUs that a launch has, and what each job asks of them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from epidg.project import Config
from epidg.resources import Resources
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

    def at_once(self, threads: int = 1, shared: bool = True) -> int:
        """How many training jobs of this kind run at a time."""
        by_cores = max(1, self.cores // threads)
        by_gpus = self.gpus * self.jobs_per_gpu if shared else self.gpus
        return min(by_cores, by_gpus or by_cores)


class Gpus:
    """Snakemake counts GPUs, but does not say which one is free."""

    def __init__(self, names: list[str], slots: int) -> None:
        self._slots, self._free = slots, dict.fromkeys(names, slots)
        self._queue, self._released = threading.Lock(), threading.Condition()

    @contextmanager
    def claim(self, shared: bool) -> Iterator[str]:
        """The emptiest one, as CUDA_VISIBLE_DEVICES spells it: one of its slots, or all."""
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
