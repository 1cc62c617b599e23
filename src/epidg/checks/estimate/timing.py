"""What a run will cost on this machine, from a few of its own steps on random samples."""

import math
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from epidg.data.samples import form_of
from epidg.methods import Method, MethodSettings
from epidg.networks import NetworkSettings
from epidg.networks.factory import backbone
from epidg.networks.network import Pretrained
from epidg.training import devices
from epidg.training.inference import outputs
from epidg.training.inputs.synthetic import noise_split
from epidg.training.loop import Loop
from epidg.training.settings import TrainSettings

# On a CPU a whole batch could take a minute, or all the memory. Larger ones are scaled from this.
CPU_VALUES = 12 * 224 * 224 * 3
SECONDS = 0.3  # for each thing timed, unless doing it once takes longer


@dataclass(frozen=True)
class Cost:
    """Seconds are for one sample: in a step, in validation, and in scoring on the CPU."""

    step: float
    pretrain_step: float
    validation: float
    scoring: float
    memory: float  # the most bytes that its tensors hold
    model: int  # bytes in its file
    checkpoint: int


def of_run(
    kind: type[Method],
    method_settings: MethodSettings,
    network: NetworkSettings,
    settings: TrainSettings,
    shape: Sequence[int],
    classes: Sequence[int],
    sources: int,
    device: torch.device,
) -> Cost:
    batch = whole = settings.batch_per_domain
    if device.type == "cpu":
        samples = CPU_VALUES // math.prod(shape)
        if network.trains_large:
            samples = min(samples, 48)
        batch = min(whole, max(2, samples // sources))
    # The weights are random, and must not overflow. Compiling would take longer than all the rest.
    brief = settings.model_copy(update={"batch_per_domain": batch, "lr": 1e-9, "compile": "false"})
    with TemporaryDirectory() as folder:
        split = noise_split(Path(folder), shape, classes, sources, min(batch * sources, 1024))
        with (memory := _Memory()):
            loop = Loop(kind, method_settings, network, brief, split, 0, None, device)

        def phase(earlier: bool) -> tuple[float, float]:
            step = loop.stepper(earlier)
            run = partial(step.run, step.total - 1, earlier)  # the last step has every term on
            with memory:
                memory.peak = memory.held
                run()
            # Weights, their optimiser's state and their gradients do not grow with the batch.
            fixed = min(memory.peak, memory.held + _bytes(loop.method.parameters()))
            piece = whole if step.takes_whole_batches else loop.settings.micro_batch or whole
            growth = min(piece, whole) / min(piece, batch)
            seconds = _seconds(run, device) / (batch * sources)
            return seconds, fixed + growth * (memory.peak - fixed)

        pretrain_step, earlier_memory = phase(True) if loop.earlier else (0, 0)
        if loop.earlier:
            with memory:
                loop.method.begin()
        step, peak = phase(False)
        model = _bytes(nn.ModuleList([loop.method.network, loop.method.partners()]).parameters())
        moments = 1 if settings.optimizer == "sgd" else 2
        checkpoint = model + (1 + moments) * _bytes(loop.method.parameters())

        def predicting(where: torch.device) -> float:
            predictor = nn.Sequential(loop.preprocess, loop.method.network).to(where).eval()
            rows = max(split.validation, key=len)
            return _seconds(lambda: outputs(predictor, rows, where), where) / len(rows)

        validation = predicting(device)
        scoring = validation if device.type == "cpu" else predicting(torch.device("cpu"))
    held = max(peak, earlier_memory) + model  # with the best weights so far
    return Cost(step, pretrain_step, validation, scoring, held, model, checkpoint)


@torch.no_grad()
def of_frozen(
    network: NetworkSettings, shape: Sequence[int], device: torch.device
) -> tuple[float, int, int]:
    """A frozen network's seconds for a sample, the width of its features, and its bytes."""
    frozen = backbone(network, shape, Pretrained()).to(device)
    kind = torch.uint8 if form_of(shape) == "images" else torch.float32
    x = torch.ones(4 if device.type == "cpu" else 64, *shape, dtype=kind, device=device)
    width = frozen(x).shape[1]
    return _seconds(lambda: frozen(x), device) / len(x), width, _bytes(frozen.parameters())


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    times: list[float] = []
    together = 1 if device.type == "cpu" else 5  # a GPU works on one while the next is queued
    devices.wait_for(device)
    # The first may still be getting its memory, so a second is worth a longer wait.
    while sum(times) * together < SECONDS * (10 if len(times) < 2 else 1) and len(times) < 30:
        started = time.perf_counter()
        for _ in range(together):
            work()
        devices.wait_for(device)
        times.append((time.perf_counter() - started) / together)
    return median_low(times)


def _bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


class _Memory(TorchDispatchMode):
    """Counts the bytes of the tensors made under it, for as long as they live."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.held = self.peak = 0
        self._sizes: dict[int, int] = {}

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        for tensor in result if isinstance(result, list | tuple) else [result]:
            if isinstance(tensor, Tensor) and tensor.layout == torch.strided:
                self._count(tensor.untyped_storage())
        return result

    def _count(self, storage: torch.UntypedStorage) -> None:
        if id(storage) not in self._sizes:  # views share theirs
            self._sizes[id(storage)] = storage.nbytes()
            self.held += storage.nbytes()
            self.peak = max(self.peak, self.held)
            weakref.finalize(storage, self._free, id(storage))

    def _free(self, key: int) -> None:
        self.held -= self._sizes.pop(key)
