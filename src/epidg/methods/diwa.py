"""DiWA: Rame et al. 2022, "Diverse Weight Averaging for Out-of-Distribution Generalization".

The weights of a search's trials are averaged. They share a start, because they share a seed. They
also share the order of their batches, which the paper's runs do not.
"""

from collections.abc import Callable
from typing import Literal

from torch import Tensor

from epidg.core.files import Json
from epidg.methods.method import Member, Method
from epidg.methods.settings import Combining


class DiWA(Method):
    """Averages the weights of the trials of another method's search."""

    title = "DiWA"
    fits_once = True

    class Settings(Combining):
        # `uniform` averages all trials. `restricted` takes them best first, and keeps those that
        # do not lower the average's score on source validation.
        selection: Literal["uniform", "restricted"] = "uniform"

        def usual_search(self, lr: float) -> Json:
            """Return the paper's mild grid of learning rates and weight decays, scaled to `lr`.

            The paper's rates are 1e-5, 3e-5 and 5e-5.
            """
            rates = [float(f"{share * lr:.3g}") for share in (0.2, 0.6, 1)]
            return {"train.lr": rates, "train.weight_decay": [1e-6, 1e-4]}

    def combine(self, members: list[Member], validate: Callable[[], float]) -> Json:
        """Set the network to the mean of the members' weights, and return which runs are in it.

        This is Algorithm 1. With `selection: restricted`, members are tried best first, and one is
        skipped if it lowers the score on source validation.
        """
        restricted = self.settings.selection == "restricted"
        average: dict[str, Tensor] = {}
        taken: list[str] = []
        best = -float("inf")
        for member in sorted(members, key=lambda member: -member.merit):
            candidate = with_one_more(average, len(taken), member.weights())
            if restricted:
                self.network.load_state_dict(candidate)
                if (merit := validate()) < best:
                    continue
                best = merit
            average = candidate
            taken.append(member.run)
        self.network.load_state_dict(average)
        return {"members": taken}


def with_one_more(mean: dict[str, Tensor], count: int, new: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the mean weights of `count` + 1 networks, from the mean of `count` and a new one.

    Integer tensors are taken from the new one. The loop recomputes batch norm's statistics later.
    """
    joined = dict(new)
    for name, old in mean.items():
        if old.is_floating_point():
            joined[name] = old.lerp(new[name], 1 / (count + 1))
    return joined
