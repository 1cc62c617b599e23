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

from epidg.data.dataset import Dataset
from epidg.data.kinds import IMAGES
from epidg.data.prepare import load_all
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
REFERENCE_SECONDS = 0.05  # that `slowness` takes on the machine where the overheads were measured
DECODED_IMAGES = 16  # that are timed, because a photo can take a hundred times as long as a digit
FITTED_ROWS = 1000  # the most rows that a fit is timed on. Larger fits are scaled from that.


@dataclass(frozen=True)
class Cost:
    """What one method takes in time, memory and disk."""

    step: float  # seconds for one sample in a training step
    pretrain_step: float  # the same in a step of pretraining
    validation: float  # seconds to predict one sample on the training device
    scoring: float  # the same on the CPU
    memory: float  # the most bytes that its tensors hold
    model: int  # bytes in its file
    checkpoint: int  # bytes in its checkpoint
    fit: float = 0  # seconds for a whole run, if the method is fitted without steps


@dataclass(frozen=True)
class BackboneCost:
    """What a frozen network takes."""

    seconds: float  # for one sample
    width: int  # the number of features that it gives
    model: int  # bytes in its file


def slowness() -> float:
    """Return how many times slower Python runs here and now than on the reference machine."""
    started = time.perf_counter()
    sum(number * number for number in range(1_000_000))
    return (time.perf_counter() - started) / REFERENCE_SECONDS


def of_run(
    kind: type[Method],
    method_settings: MethodSettings,
    network: NetworkSettings,
    settings: TrainSettings,
    shape: Sequence[int],
    classes: Sequence[int],
    sources: int,
    device: torch.device,
    validation_rows: int = 0,
) -> Cost:
    """Time a few training steps of a method on random samples, and measure its memory and files.

    `shape` is the shape of one sample, and `classes` has the number of classes of each output head.
    `sources` is the number of source domains, each with `validation_rows` validation samples.
    """
    batch = whole = settings.batch_per_domain
    if device.type == "cpu":
        samples = CPU_VALUES // math.prod(shape)
        if network.trains_large:
            samples = min(samples, 48)
        batch = min(whole, max(2, samples // sources))
    # The weights are random, and must not overflow. Compiling would take longer than all the rest.
    brief = settings.model_copy(update={"batch_per_domain": batch, "lr": 1e-9, "compile": "false"})
    with TemporaryDirectory() as folder:
        rows = batch * sources
        if not network.trains_large:  # a few rows would take much longer each than many do
            rows = max(rows, min(validation_rows, CPU_VALUES // 4 // math.prod(shape)))
        split = noise_split(Path(folder), shape, classes, sources, min(rows, 1024))
        with (memory := _Memory()):
            loop = Loop(kind, method_settings, network, brief, split, 0, None, device)

        def phase(earlier: bool) -> tuple[float, float]:
            """Run a training step, and return its seconds per sample and its peak memory in bytes.

            The memory is scaled up to the real batch size. With `earlier`, the step is one of
            pretraining.
            """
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
        if loop.earlier and network.trains_large:
            # Starting the main phase can take minutes, as when TF-CNN factorises AlexNet.
            step, peak = pretrain_step, earlier_memory
        else:
            if loop.earlier:
                with memory:
                    loop.method.begin()
            step, peak = phase(False)
        model = _bytes(nn.ModuleList([loop.method.network, loop.method.partners()]).parameters())
        moments = 1 if settings.optimizer == "sgd" else 2
        checkpoint = model + (1 + moments) * _bytes(loop.method.parameters())

        validation = _predicting(loop, device)
        scoring = validation if device.type == "cpu" else _predicting(loop, torch.device("cpu"))
    held = max(peak, earlier_memory) + model  # with the best weights so far
    return Cost(step, pretrain_step, validation, scoring, held, model, checkpoint)


def of_fit(
    kind: type[Method],
    method_settings: MethodSettings,
    network: NetworkSettings,
    settings: TrainSettings,
    shape: Sequence[int],
    classes: Sequence[int],
    sources: int,
    device: torch.device,
    training_rows: int,
) -> Cost:
    """Time a method that is fitted without steps, such as an SVM, on random samples.

    `training_rows` is the number of training samples in one source domain. A smaller fit is timed,
    and the time is scaled up in proportion.
    """
    rows = max(2 * max(classes), min(training_rows, FITTED_ROWS // sources))
    with TemporaryDirectory() as folder:
        split = noise_split(Path(folder), shape, classes, sources, rows)
        started = time.perf_counter()
        loop = Loop(kind, method_settings, network, settings, split, 0, None, device)
        loop.fit()
        seconds = (time.perf_counter() - started) * max(1, training_rows / rows)
        predicting = _predicting(loop, device)
    model = _bytes(loop.method.network.state_dict().values())
    return Cost(0, 0, predicting, predicting, model, model, 0, seconds)


def _predicting(loop: Loop, device: torch.device) -> float:
    """Return the seconds that a run's network takes to predict one sample on this device."""
    predictor = nn.Sequential(loop.preprocess, loop.method.network).to(device).eval()
    rows = max(loop.split.validation, key=len)
    return _seconds(lambda: outputs(predictor, rows, device), device) / len(rows)


@torch.no_grad()
def of_frozen(network: NetworkSettings, shape: Sequence[int], device: torch.device) -> BackboneCost:
    """Time a frozen network on a few samples of this shape."""
    frozen = backbone(network, shape, Pretrained()).to(device)
    kind = torch.uint8 if form_of(shape) == "images" else torch.float32
    x = torch.ones(4 if device.type == "cpu" else 64, *shape, dtype=kind, device=device)
    width = frozen(x).shape[1]
    seconds = _seconds(lambda: frozen(x), device) / len(x)
    return BackboneCost(seconds, width, _bytes(frozen.parameters()))


def of_decoding(dataset: Dataset, domain: str, network: NetworkSettings) -> float:
    """Return the seconds that one of a domain's images takes to be listed and decoded."""
    started = time.perf_counter()
    samples = dataset.domain(domain).samples()
    listing = (time.perf_counter() - started) / len(samples)
    few = samples[:: math.ceil(len(samples) / DECODED_IMAGES)]

    def decode() -> object:
        """Decode the few images that were picked, in one thread, so that this can be timed."""
        return list(load_all(few, IMAGES, network.framing, 1, dataset.levels))

    return listing + _seconds(decode, torch.device("cpu")) / len(few)


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    """Call `work` several times, and return the median of the seconds that one call took."""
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
    """Return the size of these tensors in bytes."""
    return sum(tensor.nbytes for tensor in tensors)


class _Memory(TorchDispatchMode):
    """Counts the bytes of the tensors made under it, for as long as they live."""

    def __init__(self) -> None:
        """Start at zero the bytes that tensors hold now, `held`, and the most so far, `peak`."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.held = self.peak = 0
        self._sizes: dict[int, int] = {}

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        """Run one of PyTorch's operations, and count the tensors that it returns."""
        result = func(*args, **kwargs or {})
        for tensor in result if isinstance(result, list | tuple) else [result]:
            if isinstance(tensor, Tensor) and tensor.layout == torch.strided:
                self._count(tensor.untyped_storage())
        return result

    def _count(self, storage: torch.UntypedStorage) -> None:
        """Add a tensor's memory to the total, until it is freed."""
        if id(storage) not in self._sizes:  # views share theirs
            self._sizes[id(storage)] = storage.nbytes()
            self.held += storage.nbytes()
            self.peak = max(self.peak, self.held)
            weakref.finalize(storage, self._free, id(storage))

    def _free(self, key: int) -> None:
        """Take a freed tensor's memory off the total."""
        self.held -= self._sizes.pop(key)
