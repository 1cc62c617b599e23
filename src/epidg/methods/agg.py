"""AGG: one network trained on all sources together. Li et al. 2019, section 3.1."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from epidg.methods.method import Batch, Losses, Method, Step, total
from epidg.methods.settings import MethodSettings
from epidg.networks import Network


def agg_loss(network: Network, features: Sequence[Tensor], batches: list[Batch]) -> Tensor:
    """Return the cross-entropy of classifying each source's features, summed over the sources.

    This is Eq. 1. The authors' code sums too, and their learning rates assume it.
    """
    if _can_pool(network, batches):
        return _loss_in_one_pass(network, torch.cat(list(features)), batches)
    return total(
        cross_entropy(network.classifier(i)(features[i]), y) for i, (_, y) in enumerate(batches)
    )


def pooled_loss(network: Network, batches: list[Batch]) -> Tensor:
    """Run the network on each source's batch, and return the sum of their cross-entropies.

    This is Eq. 1, like `agg_loss`, for a caller that does not need the features.
    """
    inputs = [x for x, _ in batches]
    if _can_pool(network, batches) and network.takes_together(inputs):
        return _loss_in_one_pass(network, network.features(torch.cat(inputs)), batches)
    return agg_loss(network, network.features_by_domain(inputs), batches)


def _can_pool(network: Network, batches: list[Batch]) -> bool:
    """Return True if the network has one head and all batches have the same size.

    The sum of the batches' mean losses is then a multiple of the mean over all their samples.
    """
    return len(network.heads) == 1 and len({y.shape[0] for _, y in batches}) == 1


def _loss_in_one_pass(network: Network, features: Tensor, batches: list[Batch]) -> Tensor:
    """Return the sum of the batches' cross-entropies, from their concatenated features."""
    labels = torch.cat([y for _, y in batches])
    return len(batches) * cross_entropy(network.classifier()(features), labels)


def risks(logits: Sequence[Tensor], batches: list[Batch]) -> Tensor:
    """Return a vector with the mean cross-entropy of each source's batch."""
    return torch.stack([cross_entropy(z, y) for z, (_, y) in zip(logits, batches, strict=True)])


class AGG(Method):
    """The baseline: one network, trained with cross-entropy on all sources together."""

    title = "AGG"
    is_plain_training = True
    competitor = False

    class Settings(MethodSettings):
        heterogeneous = True

    def step(self, step: Step) -> None:
        """Update the network once, on one batch from each source."""
        step.update(self.network, self.losses, step.batches(), per_sample=True)

    def losses(self, batches: list[Batch]) -> Losses:
        """Return the only loss term: the cross-entropy, summed over the sources."""
        return {"agg": pooled_loss(self.network, batches)}


class ERM(AGG):
    """Empirical risk minimisation, which is AGG's name in most other papers."""

    title = "ERM"
    is_plain_training = True


class SWAD(AGG):
    """ERM with its weights averaged over the steps. `train.average` does this for any method."""

    title = "SWAD"
    competitor = True
    recipe = {"average": "swad"}
