"""The Episodic paper's Figure 6: target accuracy as Gaussian noise on the weights grows."""

from dataclasses import replace

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from epidg import seeds
from epidg.core.files import Json
from epidg.data.splits import SplitSettings, target_rows
from epidg.data.store import Store
from epidg.settings import Names, Settings
from epidg.training.inference import outputs
from epidg.training.models.model import Model

VERSION = 1


class NoiseSettings(Settings):
    # The labels of the columns whose weights are perturbed.
    methods: Names = Field(["agg", "epi_fcr"], min_length=1)
    # The standard deviations of the noise.
    levels: list[PositiveFloat] = Field([0.2, 0.4, 0.6, 0.8, 1.0], min_length=1)
    # Whether the levels are multiples of each tensor's own standard deviation, so that they suit
    # any network.
    relative: bool = True
    draws: PositiveInt = 5  # How many times the noise is drawn at each level.
    samples: PositiveInt = 1000  # The most samples of the target that are scored.


@torch.no_grad()
def score(
    model: Model,
    target: Store,
    settings: NoiseSettings,
    split: SplitSettings,
    seed: int,
    left_out: np.ndarray,
    device: torch.device,
) -> Json:
    """Every method gets the same draws and samples for a seed, so that they compare in pairs."""
    rows = target_rows(target, split, seed, list(model.metadata["classes"][0])).without(left_out)
    kept = np.sort(seeds.generator(seed, "noise").permutation(len(rows))[: settings.samples])
    rows = replace(rows, index=rows.index[kept], labels=rows.labels[kept])
    parameters = dict(model.network.named_parameters())
    trained = {name: parameter.clone() for name, parameter in parameters.items()}

    def perturbed(level: float, draw: int) -> float:
        for name, parameter in parameters.items():
            random = torch.Generator().manual_seed(seeds.derive(seed, "noise", name, draw))
            unit = trained[name].std(correction=0) if settings.relative else 1
            noise = torch.randn(parameter.shape, generator=random).to(device)
            parameter.copy_(trained[name] + level * unit * noise)
        predicted = model.decision.classes(outputs(model.top, rows, device))
        return 100 * int((predicted == rows.labels).sum()) / len(rows)

    levels = sorted(settings.levels)
    noisy = [[perturbed(level, draw) for draw in range(settings.draws)] for level in levels]
    return {"levels": [0, *levels], "accuracies": [[perturbed(0, 0)], *noisy], "samples": len(rows)}
