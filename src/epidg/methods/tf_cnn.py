"""TF-CNN: Li et al. 2017, "Deeper, Broader and Artier Domain Generalization".

Each layer's weight is a shared slice plus a slice for the sample's domain, and the slices are
stored together in low-rank Tucker form. The shared slice alone predicts. It is initialised from a
pooled model and one for each source. Our choices: those all start from the same weights, their
differences from the pooled one become the domain slices, and batch norm is shared.
"""

import copy
from collections.abc import Callable

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from epidg.methods.agg import pooled_loss
from epidg.methods.method import Batch, Losses, Method, Step, total
from epidg.methods.settings import Pretraining
from epidg.methods.tucker import Tucker
from epidg.networks.factory import Factory


class Factorised(nn.Module):
    """A linear or convolutional layer with a weight slice for each source and a shared one.

    Its weight is the sum of the slices that the vector `z` selects.
    """

    z: Tensor

    def __init__(self, pooled: nn.Module, specific: list[nn.Module], error: float) -> None:
        """Start from a pooled layer and each source's layer, with the weights in Tucker form."""
        super().__init__()

        def slices(name: str) -> Tensor:
            """Stack the layer's "weight" or "bias" for all sources along a new last axis.

            Each source has its difference from the pooled layer's, and the pooled layer's comes
            last.
            """
            shared = pooled.get_parameter(name).detach().cpu()
            differences = [layer.get_parameter(name).detach().cpu() - shared for layer in specific]
            return torch.stack([*differences, shared], dim=-1)

        self.weights = Tucker(slices("weight"), error)
        self.biases = None if pooled.bias is None else nn.Parameter(slices("bias"))
        self._convolve: Callable[..., Tensor] | None
        self._convolve = pooled._conv_forward if isinstance(pooled, nn.Conv1d | nn.Conv2d) else None

    def bias(self) -> Tensor | None:
        """Return the shared bias plus that of any selected source, or None if there is no bias."""
        return None if self.biases is None else self.biases @ self.z

    def forward(self, x: Tensor) -> Tensor:
        """Apply the layer with the shared weight and bias, plus those of any selected source."""
        bias = self.bias()
        if self._convolve:
            return self._convolve(x, self.weights.weight(self.z), bias)
        return self.weights.times(x, self.z) + (0 if bias is None else bias)


class TFCNN(Method):
    """Trains low-rank weights with a shared part and a part for each source. The first predicts."""

    title = "TF-CNN"

    class Settings(Pretraining):
        sources_needed = 2

        # The relative error of the Tucker factorisation, which sets its ranks.
        error: float = Field(0.001, ge=0, lt=1)
        # The last phase's learning rate, as a share of `train.lr`. The paper has 5e-5 against 1e-3.
        lr_scale: PositiveFloat = 0.05

    def __init__(self, settings: Settings, factory: Factory) -> None:
        """Build the pooled network and one for each source, all from the same weights."""
        super().__init__(settings, factory)
        self.specific = nn.ModuleList(factory.network() for _ in range(factory.sources))
        self.sources = factory.sources
        self.layers: dict[str, Factorised] = {}

    def pretrain_step(self, step: Step) -> None:
        """Update the pooled network on all sources, and each source's network on its own data."""
        step.update(self, self.separate_losses, step.batches(), per_sample=True)

    def separate_losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy of the pooled network, and that of the sources' networks."""
        pairs = zip(self.specific, batches, strict=True)
        return {
            "pooled": pooled_loss(self.network, batches),
            "specific": total(cross_entropy(model(x), y) for model, (x, y) in pairs),
        }

    def begin(self) -> None:
        """Merge the pretrained networks into one with factorised layers, and drop the sources'."""
        self.factorised = copy.deepcopy(self.network)
        for name, pooled in self.network.named_modules():
            if isinstance(pooled, nn.Linear | nn.Conv1d | nn.Conv2d):
                specific = [model.get_submodule(name) for model in self.specific]
                layer = Factorised(pooled, specific, self.settings.error).to(pooled.weight.device)
                self.factorised.set_submodule(name, layer)
                self.layers[name] = layer
        del self.specific

    def select(self, source: int | None) -> None:
        """Make every layer use its shared weights, plus those of `source` if it is given."""
        z = torch.zeros(self.sources + 1, device=next(self.parameters()).device)
        z[-1].fill_(1)
        if source is not None:
            z[source].fill_(1)
        for layer in self.layers.values():
            layer.z = z

    def step(self, step: Step) -> None:
        """Update the factorised network once, at a reduced learning rate."""
        recipe = {"lr": self.settings.lr_scale * step.lr}
        step.update(self.factorised, self.losses, step.batches(), recipe=recipe)

    def losses(self, batches: list[Batch]) -> Losses:
        """Return the cross-entropy summed over the sources.

        Each source's batch goes through the shared weights plus that source's extra weights.
        """
        terms = []
        for source, (x, y) in enumerate(batches):
            self.select(source)
            terms.append(cross_entropy(self.factorised(x), y))
        return {"agg": total(terms)}

    @torch.no_grad()
    def before_validation(self) -> None:
        """Copy the weights that all sources share into the ordinary network that is validated."""
        self.select(None)
        state = self.factorised.state_dict()
        for name, layer in self.layers.items():
            state |= {f"{name}.weight": layer.weights.weight(layer.z), f"{name}.bias": layer.bias()}
        self.network.load_state_dict({key: state[key] for key in self.network.state_dict()})
