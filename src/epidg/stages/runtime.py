"""The machine's side of a stage's work. None of it enters a fingerprint."""

from dataclasses import dataclass, replace

import torch

from epidg.core.progress import Progress, silent
from epidg.methods import Method
from epidg.project import Config

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Runtime:
    """The device, threads and configuration that a stage works with, and how it shows progress."""

    device: torch.device = CPU
    progress: Progress = silent
    threads: int = 1  # for preparing data. PyTorch's own are set for the whole process.
    config: Config = Config()  # of the machine

    def for_method(self, kind: type[Method]) -> "Runtime":
        """Return this runtime, but with the CPU for DomainBed's methods on Apple's MPS.

        Some of DomainBed's code cannot run on MPS.
        """
        return (
            replace(self, device=CPU) if kind.is_domainbed and self.device.type == "mps" else self
        )
