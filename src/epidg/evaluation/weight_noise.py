"""The Episodic paper's Figure 6: target accuracy as Gaussian noise on the weights grows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from typing_extensions import TypedDict

from epidg import seeds
from epidg.core.files import Json
from epidg.data.splits import target_rows
from epidg.evaluation.jackknife import accuracy_without_each_block
from epidg.evaluation.predictions import as_line
from epidg.evaluation.scorer import Analysis, StudyMethod, Task, method_labelled
from epidg.settings import Names, Refused
from epidg.training.inference import outputs


class WeightNoiseRecord(TypedDict):
    """The keys that `WeightNoise` writes into its record."""

    levels: list[float]  # the first is 0
    accuracies: list[list[float]]  # by level, and then by draw


class WeightNoise(Analysis):
    """Adds noise to a model's weights and scores it again, to show how flat its minimum is."""

    record_type = WeightNoiseRecord

    # The labels of the columns whose weights are perturbed.
    methods: Names = Field(["agg", "epi_fcr"], min_length=1)
    # The standard deviations of the noise. The defaults suit a network of a few layers. ResNet-18
    # is reduced to guessing at about 0.3.
    levels: list[PositiveFloat] = Field([0.2, 0.4, 0.6, 0.8, 1.0], min_length=1)
    # Whether the levels are multiples of each tensor's own standard deviation.
    relative: bool = True
    draws: PositiveInt = 5  # How many times the noise is drawn at each level.
    samples: PositiveInt = 1000  # The most samples of the target that are scored.

    def check(self, methods: Mapping[str, StudyMethod], targets: list[str]) -> None:
        """Raise Refused unless every named method is in the study and trains a network."""
        for label in self.methods:
            if method_labelled(label, methods, "methods").kind.fits_once:
                raise Refused(
                    "methods", f"{label} has no network whose weights could be perturbed."
                )

    def applies_to(self, method: StudyMethod) -> bool:
        """Return True if the setting `methods` names this method."""
        return method.label in self.methods

    @torch.no_grad()
    def score(self, task: Task) -> Json:
        """Return the target accuracy without noise, and for each draw at each level of noise.

        All methods get the same noise and samples for a seed, so that they compare in pairs.
        """
        model, seed = task.model, task.seed
        classes = list(model.metadata["classes"][0])
        rows = target_rows(task.target(), task.split, seed, classes).without(task.left_out())
        kept = np.sort(seeds.generator(seed, "noise").permutation(len(rows))[: self.samples])
        rows = replace(rows, index=rows.index[kept], labels=rows.labels[kept])
        parameters = dict(model.network.named_parameters())
        trained = {name: parameter.clone() for name, parameter in parameters.items()}

        def right_with_noise(level: float, draw: int) -> np.ndarray:
            """Set the weights to the trained ones plus noise, and say which samples are right."""
            for name, parameter in parameters.items():
                random = torch.Generator().manual_seed(seeds.derive(seed, "noise", name, draw))
                unit = trained[name].std(correction=0) if self.relative else 1
                noise = torch.randn(parameter.shape, generator=random).to(task.device)
                parameter.copy_(trained[name] + level * unit * noise)
            predicted = model.decision.classes(outputs(model.top, rows, task.device))
            return np.asarray(predicted == rows.labels)

        levels = sorted(self.levels)
        try:
            clean = right_with_noise(0, 0)
            noisy = [[right_with_noise(level, n) for n in range(self.draws)] for level in levels]
        finally:  # the run's next scorer is given the same model
            for name, parameter in parameters.items():
                parameter.copy_(trained[name])
        accuracies = [
            [100 * int(right.sum()) / len(rows) for right in draws] for draws in [[clean], *noisy]
        ]
        return {
            "levels": [0, *levels],
            "accuracies": accuracies,
            "samples": len(rows),
            "without_each_block": {
                "clean": as_line(accuracy_without_each_block(clean, rows)),
                "noisy": as_line(accuracy_without_each_block(np.mean(noisy, axis=(0, 1)), rows)),
            },
        }
