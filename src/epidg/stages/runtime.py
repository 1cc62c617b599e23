"""What a stage is given to work with. None of it enters a fingerprint."""

from dataclasses import dataclass, replace

import torch

from epidg.core.progress import Progress, silent
from epidg.methods import Method
from epidg.project import Config

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Runtime:
    device: torch.device = CPU
    progress: Progress = silent
    threads: int = 1  # for preparing data. PyTorch's own are set for the whole process.
    config: Config = Config()  # of the machine

    def for_method(self, kind: type[Method]) -> "Runtime":
        """Keep DomainBed's code away from MPS, where some of it cannot run."""
        return (
            replace(self, device=CPU) if kind.is_domainbed and self.device.type == "mps" else self
        )
