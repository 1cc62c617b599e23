"""An algorithm's `predict` as a network that our loop can validate, select and save."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from epidg.methods.domainbed.featurizer import Featurizer, calling
from epidg.networks import Network
from epidg.networks.factory import Factory, seeded


class Predicting(Network):
    """A DomainBed algorithm, wrapped as a network whose `forward` is the algorithm's `predict`.

    Its `state_dict` has only the tensors that a newly built algorithm has, each of them once.
    Algorithms hold one module under several names, and some add or resize tensors as they train.
    """

    def __init__(self, algorithm: Any, factory: Factory) -> None:
        """Wrap a newly built algorithm, and note which of its tensors will be saved."""
        featurizers = [module for module in algorithm.modules() if isinstance(module, Featurizer)]
        super().__init__({}, featurizers[0].n_outputs if featurizers else 0, [])
        self.algorithm, self._factory = algorithm, factory
        tensors = [*self.named_parameters(), *self.named_buffers()]
        self._kept = {name for name, _ in tensors}
        self.register_state_dict_post_hook(_drop_unsaved_tensors)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_pre_hook(_prepare_for_loading)  # type: ignore[no-untyped-call]

    def forward(self, x: Tensor, source: int = 0) -> Tensor:
        """Return the algorithm's logits for `x`, with the same random draws at every call."""
        # MTL draws noise even here, and a model's score must repeat.
        draws = nullcontext() if torch.compiler.is_exporting() else _same_draws(x.device)
        with draws, calling(type(self.algorithm).__name__, replace(self._factory, device=x.device)):
            logits: Tensor = self.algorithm.predict(x.contiguous())
        return logits

    def features(self, x: Tensor) -> Tensor:
        """Return the output of the first featurizer that `predict` calls, or else the logits."""
        outputs: list[Tensor] = []
        hooks = [
            module.register_forward_hook(lambda _, __, output: outputs.append(output))
            for module in self.algorithm.modules()
            if isinstance(module, Featurizer)
        ]
        try:
            logits = self(x)
        finally:
            for hook in hooks:
                hook.remove()
        return outputs[0] if outputs else logits

    def train(self, mode: bool = True) -> Self:
        """Switch the algorithm to training or evaluation mode.

        It calls `train()` and `eval()` as DomainBed does, because TRM's `train` takes no argument.
        """
        self.training = mode
        if mode:
            self.algorithm.train()
        else:
            self.algorithm.eval()
        return self


@contextmanager
def _same_draws(device: torch.device) -> Iterator[None]:
    """Seed the generators of the CPU and of the device for a block, and restore them after it."""
    with seeded(0, "predict"), torch.random.fork_rng([device] if device.type == "cuda" else []):
        if device.type == "cuda":
            torch.cuda.manual_seed(torch.initial_seed())
        yield


def _drop_unsaved_tensors(
    network: Predicting, state: dict[str, Tensor], prefix: str, _: object
) -> None:
    """Remove duplicate tensors, and those added in training, from a `state_dict` in place."""
    for name in list(state):
        if name.startswith(prefix) and name.removeprefix(prefix) not in network._kept:
            del state[name]


def _prepare_for_loading(
    network: nn.Module, state: dict[str, Tensor], prefix: str, *_: object
) -> None:
    """Make a saved `state` fit the algorithm, just before PyTorch loads it.

    Tensors that are never saved are added to `state` with their present values. The algorithm's
    other tensors are resized to their saved shapes.
    """
    assert isinstance(network, Predicting)
    for name, tensor in network.algorithm.state_dict(prefix="algorithm.", keep_vars=True).items():
        if name not in network._kept:
            state[prefix + name] = tensor
        elif (saved := state.get(prefix + name)) is not None and saved.shape != tensor.shape:
            tensor.data = tensor.new_empty(saved.shape)
