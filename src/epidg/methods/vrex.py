"""V-REx: Krueger et al. 2021, "Out-of-Distribution Generalization via Risk Extrapolation"."""

from collections.abc import Sequence
from typing import Literal

from pydantic import NonNegativeFloat
from torch import Tensor

from epidg.methods.agg import risks
from epidg.methods.invariance import Invariance, InvarianceSettings
from epidg.methods.method import Batch


class VREx(Invariance):
    """Trains with a penalty on the variance of the sources' losses."""

    title = "V-REx"

    class Settings(InvarianceSettings):
        weight: NonNegativeFloat = 10.0  # The weight of the penalty.
        # The penalty: the risks' variance, or the mean squared difference between two of them.
        spread: Literal["variance", "difference"] = "variance"

    def penalty(self, logits: Sequence[Tensor], batches: list[Batch]) -> Tensor:
        """Return the variance of the sources' losses, or their mean squared pairwise difference."""
        if self.settings.spread == "difference":
            return 2 * risks(logits, batches).var(correction=1)  # which is that mean over pairs
        return risks(logits, batches).var(correction=0)
