"""A CUDA device without hardware. It computes on the CPU, and keeps CUDA's rules.

A tensor is on it if its storage is marked. Tensors on different devices cannot meet, and NumPy
cannot read a marked one. It sees the calls that Python makes, and not those of the backward pass.
"""

import weakref
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA, CPU = torch.device("cuda"), torch.device("cpu")
_MAY_MIX = ("copy_", "_has_compatible_shallow_copy_type", "__set__", "type_as", "backward", "grad")
_READS = ("item", "tolist", "__bool__", "__float__", "__int__", "__index__")


class SimulatedCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self._marked = weakref.WeakSet()
        self.generator = torch.Generator()  # the device's own, which `randn_like` draws from
        self.waits = []  # calls that would make Python wait for a real GPU

    def holds(self, tensor):
        return tensor.untyped_storage() in self._marked

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__":
            return self._attribute(func.__self__.__name__, func, args[0])
        if name in ("to", "cuda", "cpu"):
            return self._moved(name, *args, **kwargs)
        if name == "_parse_to" or func is torch.device:
            return func(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves([args, kwargs]) if isinstance(leaf, Tensor)]
        on_gpu = any(map(self.holds, tensors))
        if on_gpu:
            self._check(name, args, tensors)
        if kwargs.get("device") is not None:
            on_gpu, kwargs["device"] = torch.device(kwargs["device"]).type == "cuda", CPU
            self.waits += [name] if on_gpu and name in ("tensor", "as_tensor") else []
        if on_gpu and kwargs.get("generator") is not None:
            raise RuntimeError(f"{name}: a generator of the CPU cannot fill a tensor on cuda")
        if on_gpu and name == "randn_like":
            kwargs["generator"] = self.generator
        result = func(*args, **kwargs)
        made = [leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]
        if on_gpu and name in ("as_tensor", "asarray") and not any(map(self.holds, tensors)):
            made = [result := result.clone()]  # it may share its memory with an array
        for tensor in made if on_gpu and name != "copy_" else ():
            self._marked.add(tensor.untyped_storage())
        return result

    def _check(self, name, args, tensors):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        on_cpu = [tensor for tensor in tensors if tensor.dim() and not self.holds(tensor)]
        if name in ("__getitem__", "__setitem__") and self.holds(args[0]):
            indices = args[1] if isinstance(args[1], tuple) else (args[1],)
            copied = on_cpu or any(isinstance(index, list) for index in indices)
            self.waits += [name] if copied else []
        elif on_cpu and name not in _MAY_MIX:
            raise RuntimeError(f"{name}: expected all tensors on one device, found cuda and cpu")
        self.waits += [name] if name in (*_READS, "new_tensor") else []

    def _attribute(self, name, getter, tensor):
        if self.holds(tensor) and name in ("device", "is_cuda", "is_cpu"):
            return {"device": torch.device("cuda", 0), "is_cuda": True, "is_cpu": False}[name]
        value = getter(tensor)
        if isinstance(value, Tensor) and self.holds(tensor):  # such as its gradient
            self._marked.add(value.untyped_storage())
        return value

    def _moved(self, name, tensor, *args, **kwargs):
        copy = kwargs.pop("copy", False)
        if name != "to":
            args = (name,)
        elif args and isinstance(args[0], Tensor):
            args = (CUDA if self.holds(args[0]) else CPU, args[0].dtype)
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        was = self.holds(tensor)
        will = was if device is None else device.type == "cuda"
        self.waits += [name] if was != will and not (will and non_blocking) else []
        options = {"memory_format": layout} if layout else {}
        moved = tensor.to(dtype or tensor.dtype, copy=copy or was != will, **options)
        if will:
            self._marked.add(moved.untyped_storage())
        return moved


@contextmanager
def simulated_cuda():
    autocast = torch.autocast
    answers = {
        "get_device_properties": SimpleNamespace(total_memory=16 << 30),
        "get_device_name": "a simulated GPU",
        "is_bf16_supported": True,
        "synchronize": None,
    }
    with pytest.MonkeyPatch.context() as patch, SimulatedCuda() as device:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        patch.setattr(torch.cuda, "manual_seed", device.generator.manual_seed)
        patch.setattr(torch.cuda, "get_rng_state", lambda _: device.generator.get_state())
        patch.setattr(
            torch.cuda, "set_rng_state", lambda state, _: device.generator.set_state(state)
        )
        patch.setattr(torch, "autocast", lambda _, *rest, **more: autocast("cpu", *rest, **more))
        patch.setattr(Tensor, "pin_memory", lambda tensor: tensor)  # in the reading threads too
        patch.setattr(torch.backends.cudnn, "benchmark", False)
        yield device
