"""IRM: Arjovsky et al. 2019, "Invariant Risk Minimization", the objective IRMv1."""

from collections.abc import Sequence

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from epidg.methods.invariance import Invariance, InvarianceSettings
from epidg.methods.method import Batch


class IRM(Invariance):
    """Trains features on which the same classifier is optimal for every source."""

    title = "IRM"

    class Settings(InvarianceSettings):
        weight: NonNegativeFloat = 100.0  # The weight of the penalty.
        # Multiply the gradients of a batch's two halves, which is unbiased for small batches.
        # Otherwise the whole batch's gradient is squared.
        halves: bool = True

    def penalty(self, logits: Sequence[Tensor], batches: list[Batch]) -> Tensor:
        """Return the IRMv1 penalty, as a mean over the sources.

        It is the squared gradient of a source's loss with respect to a scale on its logits.
        """
        squares = []
        for z, (_, y) in zip(logits, batches, strict=True):
            slopes = slope(z.float(), y)
            if self.settings.halves and len(y) > 1:
                squares.append(slopes[::2].mean() * slopes[1::2].mean())
            else:
                squares.append(slopes.mean() * slopes.mean())
        return torch.stack(squares).mean()


def slope(logits: Tensor, y: Tensor) -> Tensor:
    """Return the derivative of each sample's cross-entropy with respect to a scale on its logits.

    That is d CE(w logits, y) / dw at w = 1.
    """
    return (logits.softmax(1) * logits).sum(1) - logits.gather(1, y[:, None])[:, 0]
