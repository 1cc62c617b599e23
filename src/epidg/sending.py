"""Send numbers to the device without waiting for it.

A plain copy to a GPU first waits for all the work that is queued there, and the GPU then idles
while Python queues more.
"""

import numpy as np
import torch
from torch import Tensor


def send(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Return an array or a tensor as a tensor on `device`, without waiting for a CUDA GPU."""
    tensor = torch.as_tensor(values)
    if device.type == "cpu" and tensor.is_cpu:
        return tensor
    if device.type == "cuda":
        tensor = tensor.pin_memory()  # PyTorch keeps it until the copy is done
    return tensor.to(device, non_blocking=device.type != "mps")  # MPS has no such safeguard


def like(x: Tensor, values: np.ndarray | Tensor) -> Tensor:
    """Return `values` as a tensor with the dtype and the device of `x`."""
    return send(torch.as_tensor(values, dtype=x.dtype), x.device)
