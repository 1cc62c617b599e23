"""Heterogeneous DG: freeze the trained extractor, and fit a linear SVM to a target's own classes.

The Episodic paper's section 4.6 names neither C nor the split. We choose C by cross-validation
within the target's training part, and score its test part, or else its validation part.
"""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import linear

from epidg.core.files import Json
from epidg.data import splits
from epidg.data.store import Store
from epidg.evaluation.predictions import summarise
from epidg.metrics.decision import Decision
from epidg.networks.factory import Factory
from epidg.networks.svm import fit_svm
from epidg.settings import Settings
from epidg.training.inference import outputs
from epidg.training.models.model import Model

VERSION = 1


class ProbeSettings(Settings):
    # How the trained features are joined with the original ones. The default depends on the
    # network.
    features: list[Literal["concat", "mean", "alone"]] = Field([], min_length=1)
    # The values of the SVM's C that cross-validation chooses among.
    c: list[PositiveFloat] = Field([0.1, 1, 10, 100], min_length=1)
    folds: int = Field(3, ge=2)  # The number of folds of that cross-validation.


def features(model: Model, extractor: nn.Module, target: Store, device: torch.device) -> Tensor:
    """Of every sample of the target."""
    rows = splits.select(target, np.arange(len(target)), [])
    extractor = extractor.eval().to(device)
    return outputs(lambda x: extractor(model.preprocess(x)), rows, device)


def original_extractor(factory: Factory) -> nn.Module:
    """The run's network before training. Where the inputs are features, they are the originals."""
    return nn.Identity() if factory.kind == "features" else factory.network().extractor


def combined(how: str, trained: Callable[[], Tensor], original: Callable[[], Tensor]) -> Tensor:
    if how == "concat":
        return torch.cat([trained(), original()], dim=1)
    if how == "mean":
        return (trained() + original()) / 2
    return trained() if how == "alone" else original()


def score(
    x: Tensor,
    target: Store,
    settings: ProbeSettings,
    split: splits.SplitSettings,
    seed: int,
    left_out: np.ndarray,
    predictions: Path | None = None,
    own_metrics: Collection[str] = (),
) -> Json:
    parts = splits.parts_of(target.domain, target.manifest, split, seed)
    held_out = "test" if (parts == "test").any() else "val"
    splits.need(target.domain, parts, "train")
    planned = int((parts == held_out).sum())
    fitted = np.flatnonzero(parts != held_out)
    parts[left_out] = ""
    scored = splits.need(target.domain, parts, held_out)

    classes = list(splits.classes_of([target]))
    rows = splits.select(target, np.arange(len(target)), classes)
    y = torch.from_numpy(rows.labels)
    c = choose_c(x[fitted], y[fitted], len(classes), settings)
    logits = linear(x[scored], *fit_svm(x[fitted], y[fitted], len(classes), c))
    names = [target.spellings[label] for label in classes]
    found = summarise(
        logits,
        splits.select(target, scored, classes),
        names,
        Decision(),
        1,
        predictions,
        own_metrics,
    )
    return found | {"c": c, "part": held_out, "left_out": planned - len(scored)}


def choose_c(x: Tensor, y: Tensor, classes: int, settings: ProbeSettings) -> float:
    if len(settings.c) == 1 or len(y) < 2 * settings.folds:
        return settings.c[len(settings.c) // 2]
    fold = y.argsort(stable=True).argsort() % settings.folds  # each class is dealt to all folds

    def right(c: float, k: int) -> int:
        logits = linear(x[fold == k], *fit_svm(x[fold != k], y[fold != k], classes, c))
        return int((logits.argmax(1) == y[fold == k]).sum())

    return max(settings.c, key=lambda c: sum(right(c, k) for k in range(settings.folds)))
