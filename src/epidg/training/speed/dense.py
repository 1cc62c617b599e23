"""Compute large dense layers with oneDNN on the CPUs where it beats PyTorch's default, MKL.

On AMD's processors MKL does not use AVX-512, and oneDNN does. The library is chosen by the kind of
CPU and never by timing, so that one machine always rounds in the same way.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from epidg.training import devices

# With fewer weights or fewer rows, a product is too short to repay oneDNN's cost for each call.
MIN_WEIGHTS = 256 * 256
MIN_ROWS = 16


@cache
def onednn_is_faster() -> bool:
    """Return True on an AMD processor with AVX-512. With only AVX2, MKL is a little faster."""
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and devices.is_amd() and torch.backends.mkldnn.is_available()


def faster(device: torch.device) -> AbstractContextManager[object]:
    """Return a context in which large linear layers use the faster library for this device."""
    return _ThroughOneDNN() if device.type == "cpu" and onednn_is_faster() else nullcontext()


def has_large_layer(model: nn.Module) -> bool:
    """Return True if the model has a linear layer that is large enough for oneDNN."""
    layers = (layer for layer in model.modules() if isinstance(layer, nn.Linear))
    return any(layer.weight.numel() >= MIN_WEIGHTS for layer in layers)


class _ThroughOneDNN(TorchFunctionMode):
    """Takes over the calls of `linear` that suit oneDNN. The modules themselves do not change."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        """Run one of PyTorch's functions, with oneDNN if it is a large linear layer."""
        if function is nn.functional.linear and not kwargs and _suits(*args):
            return _linear(*args)
        return function(*args, **kwargs or {})


def _suits(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    """Return True if this call of `linear` should go to oneDNN, and not to PyTorch's default.

    That needs dense float32 tensors on the CPU, `MIN_WEIGHTS` weights and `MIN_ROWS` rows.
    """
    if weight.dim() != 2 or weight.numel() < MIN_WEIGHTS or x.numel() < MIN_ROWS * weight.shape[1]:
        return False
    # Autocast already uses oneDNN, and `vmap` cannot batch oneDNN's operator.
    if torch.is_autocast_enabled("cpu") or torch._C._are_functorch_transforms_active():
        return False
    is_plain = all(
        tensor.is_cpu and tensor.dtype == torch.float32 and tensor.layout == torch.strided
        for tensor in (x, weight)
    )
    return is_plain and x.shape[-1] == weight.shape[1] and (bias is None or bias.dim() == 1)


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `linear(x, weight, bias)`, computed by oneDNN."""
    rows: Tensor = _Linear.apply(x.reshape(-1, x.shape[-1]), weight, bias)
    return rows.view(*x.shape[:-1], -1)


class _Linear(torch.autograd.Function):
    """oneDNN's linear layer, which has no derivative of its own in PyTorch.

    The backward pass is made of the same function, so second derivatives work too.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Return `x @ weight.T + bias` for a matrix `x`."""
        ctx.save_for_backward(x, weight)
        # oneDNN is only fast on a matrix that lies in memory by rows or by columns, with no gaps.
        packed = weight if weight.T.is_contiguous() else weight.contiguous()
        output: Tensor = torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients of the input, the weight and the bias, where they are needed."""
        [gradient], (x, weight) = gradients, ctx.saved_tensors
        needs_input, needs_weight, needs_bias = ctx.needs_input_grad
        return (
            _linear(gradient, weight.T) if needs_input else None,
            _linear(gradient.T, x.T) if needs_weight else None,
            gradient.sum(0) if needs_bias else None,
        )
