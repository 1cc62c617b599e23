"""Run a model over stored rows: in float32, in batches, without gradient."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from epidg.data.splits import Rows
from epidg.data.store import Store
from epidg.sending import send
from epidg.training.devices import without_tf32
from epidg.training.speed import dense

_VALUES_PER_BATCH = {"cpu": 400_000, "cuda": 20_000_000, "mps": 5_000_000}


def chunks(store: Store, index: np.ndarray, device_type: str = "cpu") -> Iterator[np.ndarray]:
    """Yield the store's samples at `index`, in batches of a size that suits the device."""
    fewest = 4 if store.holds_images else 1  # or a pass mostly reads the weights
    size = max(fewest, min(2048, _VALUES_PER_BATCH[device_type] // store.inputs[0].size))
    for start in range(0, len(index), size):
        yield store.inputs[index[start : start + size]]


@contextmanager
def predicting(device: torch.device) -> Iterator[None]:
    """Run a block without gradients, in full float32, and with the device's faster dense layers."""
    with torch.no_grad(), without_tf32(), dense.faster(device):
        yield


def outputs(function: Callable[[Tensor], Tensor], rows: Rows, device: torch.device) -> Tensor:
    """Apply `function` to all the rows in batches, and return the joined results on the CPU.

    It runs on `device`, without gradient and without TF32.
    """
    pieces = chunks(rows.store, rows.index, device.type)
    with predicting(device):
        return torch.cat([function(send(x, device)) for x in pieces]).cpu()


def accuracy(logits: Tensor, labels: np.ndarray) -> float:
    """Return the percentage of samples whose highest logit is that of their label."""
    return 100 * int((logits.argmax(1).numpy() == labels).sum()) / len(labels)
