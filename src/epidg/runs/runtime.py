"""What a stage is given to work with. None of it enters a fingerprint."""

from dataclasses import dataclass

import torch

from epidg.core.progress import Progress, silent

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Runtime:
    device: torch.device = CPU
    progress: Progress = silent
    threads: int = 1  # for preparing data. PyTorch's own are set for the whole process.
    checkpoint_minutes: float = 10
    tensorboard: bool = False
