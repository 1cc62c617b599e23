"""SWAD: Cha et al. 2021, "SWAD: Domain Generalization by Seeking Flat Minima".

The weights of every step are averaged, from where the sources' validation loss first stops falling
to where it has risen for good. The average replaces the choice of a checkpoint.
"""

from collections.abc import Iterable
from statistics import fmean

import torch
from torch import Tensor, nn

from epidg.core.files import Json
from epidg.methods import Batch
from epidg.networks.network import Network, is_batch_norm
from epidg.training.settings import AverageSettings


class Averaging:
    """Averages a network's weights over the valley of its validation loss, as SWAD does.

    A "stretch" is a dict for some consecutive steps: their mean weights, their first and last step,
    and the validation loss at their end. The "valley" is the stretch that becomes the model.
    """

    def __init__(self, settings: AverageSettings, network: nn.Module) -> None:
        """Prepare to average the network's weights over training steps, as SWAD does."""
        self._settings, self._network = settings, network
        self._open: Json = {}  # the stretch since the last validation
        self._pending: list[Json] = []  # those that later losses have yet to decide on
        self._valley: Json = {}
        self._threshold: float | None = None  # known once the valley has begun
        self.finished = False

    def add(self, step: int) -> None:
        """Add the network's present weights to the mean of the steps since the last validation."""
        weights = self._network.state_dict()
        self._open = _merge_stretches(self._open, {"weights": weights, "first": step, "last": step})

    def validated(self, loss: float) -> None:
        """Use a new validation loss to decide which steps' weights go into SWAD's average.

        Averaging begins once the loss has stopped falling. When the loss has stayed above
        `tolerance` times its level at that time for `overfit_patience` validations, `finished`
        becomes True.
        """
        settings, pending = self._settings, self._pending
        weights = {name: value.cpu() for name, value in self._open["weights"].items()}
        pending.append(self._open | {"weights": weights, "loss": loss})
        self._open = {}
        if self._threshold is None:
            del pending[: -settings.optimum_patience]
            losses = [stretch["loss"] for stretch in pending]
            if len(losses) < settings.optimum_patience or losses[0] > min(losses):
                return
            self._threshold = settings.tolerance * fmean(losses)
            self._valley = pending.pop(0)
        while len(pending) >= settings.overfit_patience:
            if min(s["loss"] for s in pending[: settings.overfit_patience]) > self._threshold:
                self.finished = True
                pending.clear()
            else:
                self._valley = _merge_stretches(self._valley, pending.pop(0))

    def apply(self) -> list[int]:
        """Load the averaged weights into the network, and return their first and last step."""
        pending = self._pending
        if self._threshold is None:  # the loss was still falling
            self._valley = pending[-1]
        else:
            while pending and pending[-1]["loss"] > self._threshold:
                pending.pop()
            for stretch in pending:
                self._valley = _merge_stretches(self._valley, stretch)
        self._network.load_state_dict(self._valley["weights"])
        return [self._valley["first"], self._valley["last"]]

    def state(self) -> Json:
        """Return what a checkpoint needs to continue the averaging."""
        return {"parts": [self._open, self._pending, self._valley, self._threshold, self.finished]}

    def resume(self, state: Json) -> None:
        """Continue from what `state` returned."""
        self._open, self._pending, self._valley, self._threshold, self.finished = state["parts"]


@torch.no_grad()
def recompute_batch_norm(network: Network, steps: Iterable[list[Batch]]) -> None:
    """Set batch norm's statistics to their mean over these steps' batches, unless they are frozen.

    The mean of several networks' statistics does not describe the network with their mean weights.
    """
    network.train()
    norms = [norm for norm in filter(is_batch_norm, network.modules()) if norm.training]
    momenta = {norm: norm.momentum for norm in norms if norm.track_running_stats}
    if not momenta:
        return
    network.eval()  # dropout and the like stay off, as they are when the statistics are used
    for norm in momenta:
        norm.train()
        norm.momentum = None  # PyTorch then takes the plain mean, by the count of batches
        norm.get_buffer("num_batches_tracked").zero_()
    for batches in steps:
        network.features_by_domain([batch.x for batch in batches])
    for norm, momentum in momenta.items():
        norm.momentum = momentum
    network.train()


@torch.no_grad()
def _merge_stretches(earlier: Json, later: Json) -> Json:
    """Merge the mean weights of two adjacent stretches of steps, each weighted by its length.

    The earlier stretch may be empty. Otherwise its tensors are overwritten.
    """
    if not earlier:
        return later | {"weights": {name: w.clone() for name, w in later["weights"].items()}}
    share = (later["last"] - later["first"] + 1) / (later["last"] - earlier["first"] + 1)
    weights: dict[str, Tensor] = {}
    for name, new in later["weights"].items():
        old = earlier["weights"][name].to(new.device)
        weights[name] = old.lerp_(new, share) if new.is_floating_point() else old.copy_(new)
    return {"weights": weights, "first": earlier["first"], "last": later["last"]}
