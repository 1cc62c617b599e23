"""Turn all that a DomainBed algorithm holds into tensors and plain values, and restore it.

A `state_dict` is not enough: algorithms keep optimisers in lists, moving averages in objects of
their own, and counters in attributes. A pickle would do, but a checkpoint must hold no code.
"""

import random
import sys
from collections import defaultdict, deque
from enum import Enum
from functools import partial
from inspect import isclass, ismodule, isroutine
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_PLAIN = (type(None), bool, int, float, str, bytes, torch.dtype, torch.device)
_MISSING = object()


class Capture:
    """Encodes any object as nested tensors and plain values, which `Restore` can read back."""

    def __init__(self, package: str, device: torch.device) -> None:
        """Prepare to encode a DomainBed algorithm's state as tensors and plain values, for saving.

        `package` is the private name that the DomainBed checkout is imported under.
        """
        self._package, self._device = package, device
        self._seen: dict[int, tuple[int, object]] = {}  # kept alive, or an id could recur

    def node(self, value: Any) -> Any:
        """Encode a value: a plain one as itself, and any other as (kind, number, content).

        Each object gets a number. If it is met again, it is encoded as ("again", number, None).
        """
        if type(value) in _PLAIN:
            return value
        if id(value) in self._seen:
            return "again", self._seen[id(value)][0], None
        number = len(self._seen)
        self._seen[id(value)] = number, value
        kind, content = self._content(value)
        return kind, number, content

    def _content(self, value: Any) -> tuple[str, Any]:
        """Return the kind of a value that is not plain, such as "tensor", and its encoded parts."""
        if isinstance(value, Tensor):
            learns = value.requires_grad and value.is_leaf
            traits = isinstance(value, nn.Parameter), learns, value.device.type == self._device.type
            return "tensor", (value.detach(), *traits, self.node(value.grad if learns else None))
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            return "array", (torch.tensor(np.array(value)), isinstance(value, np.generic))
        if isinstance(value, dict):
            items = [(self.node(key), self.node(item)) for key, item in value.items()]
            return "dict", (self._name(type(value)), items)
        if isinstance(value, list | tuple | set | deque):
            items = list(map(self.node, value))
            return "sequence", (self._name(type(value)), items, getattr(value, "maxlen", None))
        if isinstance(value, np.random.Generator):
            return "generator", self.node(value.bit_generator.state)
        if isinstance(value, np.random.RandomState | torch.Generator):
            return "generator", self.node(value.get_state())
        if isinstance(value, random.Random):
            return "generator", self.node(value.getstate())
        is_code = isroutine(value) or isclass(value) or ismodule(value)
        if is_code or isinstance(value, partial | Enum) or not hasattr(value, "__dict__"):
            return "code", self._name(value)
        attributes = {name: self.node(item) for name, item in vars(value).items()}
        return "object", (self._name(type(value)), attributes)

    def _name(self, code: Any) -> str:
        """Return "module:name" for a class or function, without the checkout's package name.

        That private name changes whenever another algorithm is edited.
        """
        module = str(getattr(code, "__module__", "")).removeprefix(self._package)
        return f"{module}:{getattr(code, '__qualname__', '')}"


class Restore:
    """Decodes what `Capture` encoded, into a newly built algorithm.

    The new algorithm's objects are updated in place where possible, because its closures refer to
    them. In every method, `present` is the object that the new algorithm has in that place.
    """

    def __init__(self, package: str, device: torch.device) -> None:
        """Prepare to decode a DomainBed algorithm's saved state back into its objects.

        `package` is the private name that the DomainBed checkout is imported under.
        """
        self._package, self._device = package, device
        self._made: dict[int, Any] = {}
        self._reused: dict[int, object] = {}

    def value(self, node: Any, present: Any = _MISSING) -> Any:
        """Decode a node of `Capture`, updating and reusing the object `present` where possible."""
        if type(node) in _PLAIN:
            return node
        kind, number, content = node
        if kind == "again":
            return self._made[number]
        if kind != "code" and id(present) in self._reused:  # one object has since become two
            present = _MISSING
        self._reused[id(present)] = present
        self._made[number] = getattr(self, f"_{kind}")(number, content, present)
        return self._made[number]

    def _tensor(self, number: int, content: Any, present: Any) -> Tensor:
        """Decode a tensor and its gradient. A parameter is written into `present`, if it is one."""
        data, is_parameter, learns, on_device, gradient = content
        data = data.to(self._device) if on_device else data
        if isinstance(present, nn.Parameter) and is_parameter:
            tensor: Tensor = present
            tensor.data = data
        else:
            tensor = nn.Parameter(data, False) if is_parameter else data
        tensor.requires_grad_(learns).grad = self.value(gradient)
        return tensor

    def _array(self, number: int, content: Any, present: Any) -> Any:
        """Decode a NumPy array or scalar."""
        data, is_scalar = content
        return data.numpy()[()] if is_scalar else data.numpy()

    def _dict(self, number: int, content: Any, present: Any) -> Any:
        """Decode a dict, by refilling `present` if that is a dict."""
        name, items = content
        if not isinstance(present, dict):
            present = _empty_dict(self._look_up(name))
        self._made[number], before = present, dict(present)
        present.clear()
        for key_node, node in items:
            key = self.value(key_node)
            if (item := self.value(node, before.get(key, _MISSING))) is not _MISSING:
                present[key] = item
        return present

    def _sequence(self, number: int, content: Any, present: Any) -> Any:
        """Decode a list, tuple, set or deque, by refilling `present` if that is a list."""
        name, nodes, limit = content
        kind = self._look_up(name)
        before = list(present) if isinstance(present, list | tuple | deque) else []
        before += [_MISSING] * len(nodes)
        items = [self.value(node, old) for node, old in zip(nodes, before, strict=False)]
        if isinstance(present, list):
            present[:] = items
            return present
        if kind is deque:
            return deque(items, limit)
        if kind in (list, set, torch.Size):
            return kind(items)
        is_named = isclass(kind) and issubclass(kind, tuple) and hasattr(kind, "_fields")
        return tuple.__new__(kind if is_named else tuple, items)

    def _generator(self, number: int, content: Any, present: Any) -> Any:
        """Set the random generator `present` to its saved state, and return it."""
        state = self.value(content)
        if isinstance(present, np.random.Generator):
            present.bit_generator.state = state
        elif isinstance(present, random.Random):
            present.setstate(state)
        elif present is not _MISSING:
            present.set_state(state)
        return present

    def _code(self, number: int, name: str, present: Any) -> Any:
        """Return `present`, or if it is missing, the function or class that has the saved name."""
        return self._look_up(name) if present is _MISSING else present

    def _object(self, number: int, content: Any, present: Any) -> Any:
        """Decode an object by setting its attributes: on `present`, if it has the saved class."""
        name, attributes = content
        kind = self._look_up(name)
        if isclass(kind) and type(present) is not kind:
            present = object.__new__(kind)  # no constructor runs
        self._made[number] = present
        members = getattr(present, "__dict__", {})
        for key, node in attributes.items():
            is_hooks = (
                "_hooks" in key and key in members
            )  # these are code, under ids of this process
            item = self.value(node, _MISSING if is_hooks else members.get(key, _MISSING))
            if item is not _MISSING and not is_hooks:
                members[key] = item
        return present

    def _look_up(self, name: str) -> Any:
        """Return the class or function "module:name" from the loaded modules, or `_MISSING`."""
        module, _, path = name.partition(":")
        member: Any = sys.modules.get(self._package + module if module[:1] == "." else module)
        for part in path.split("."):
            member = getattr(member, part, _MISSING)
        return member


def _empty_dict(kind: Any) -> Any:
    """Make an empty dict of the class `kind`, or a plain one if that is no class of dicts."""
    if kind is defaultdict:  # an optimiser's state is the one such dict that is made anew
        return defaultdict(dict)
    return kind.__new__(kind) if isclass(kind) and issubclass(kind, dict) else {}
