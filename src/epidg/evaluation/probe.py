"""Heterogeneous DG: freeze the trained extractor, and fit a linear SVM to a target's classes.

The Episodic paper's section 4.6 names neither C nor the split. We choose C by cross-validation
within the target's training part, and score its test part, or else its validation part.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import linear

from epidg.core.files import Json, fingerprint
from epidg.data import splits
from epidg.data.store import Store
from epidg.evaluation.predictions import summarise
from epidg.evaluation.scorer import Scorer, Task
from epidg.metrics.decision import Decision
from epidg.networks.svm import fit_svm
from epidg.settings import Settings
from epidg.training.inference import outputs

# The features that the SVM can be fitted to: the trained ones, the original ones, or both.
FEATURES = ("concat", "mean", "alone", "original")


class ProbeSettings(Settings):
    """The `probe:` part of a study."""

    # How the trained features are joined with the original ones. The default depends on the
    # network.
    features: list[Literal["concat", "mean", "alone"]] = Field([], min_length=1)
    # The values of the SVM's C that cross-validation chooses among.
    c: list[PositiveFloat] = Field([0.1, 1, 10, 100], min_length=1)
    folds: int = Field(3, ge=2)  # The number of folds of that cross-validation.


@dataclass(frozen=True)
class Probe(Scorer):
    """Scores a run's features by the accuracy of a linear SVM on a target's own classes."""

    settings: ProbeSettings
    use: str  # one of FEATURES

    def fingerprint(self, inputs: list[object]) -> str:
        """Return the hash that identifies this score, so that a stored one can be reused.

        It covers the scorer's version, the SVM's settings that differ from the defaults, and
        `inputs`.
        """
        return fingerprint([self.version, self.settings.changed("features"), *inputs])

    def score(self, task: Task) -> Json:
        """Fit the SVM to the target's training part, and return its held-out metrics."""
        return score(
            self.features(task),
            task.target(),
            self.settings,
            task.split,
            task.seed,
            task.left_out(),
            task.predictions_file,
            task.own_metrics,
        )

    def features(self, task: Task) -> Tensor:
        """Return the features that the SVM is fitted to, with a row for each target sample.

        `self.use` picks those of the trained network ("alone"), those of the network before
        training ("original"), or both together ("concat" or "mean").
        """
        if self.use == "concat":
            return torch.cat([_trained_features(task), _original_features(task)], dim=1)
        if self.use == "mean":
            return (_trained_features(task) + _original_features(task)) / 2
        return _trained_features(task) if self.use == "alone" else _original_features(task)


def _trained_features(task: Task) -> Tensor:
    """Return the target's features from the trained network, cached for the run's other SVMs."""
    key = task.run_id, task.target().path
    return task.cached(key, lambda: _extract(task, task.model.network.extractor))


def _original_features(task: Task) -> Tensor:
    """Return the target's features from the network before training, cached for the seed's runs."""

    def compute() -> Tensor:
        """Build the untrained network and run it. Inputs that are features stay as they are."""
        factory = replace(task.model.factory, seed=task.seed, pretrained=task.pretrained_weights())
        extractor = nn.Identity() if factory.kind == "features" else factory.network().extractor
        return _extract(task, extractor)

    return task.cached((task.network.model_dump_json(), task.seed, task.target().path), compute)


def _extract(task: Task, extractor: nn.Module) -> Tensor:
    """Pass every sample of the target through the model's preprocessing and `extractor`."""
    target = task.target()
    rows = splits.select(target, np.arange(len(target)), [])
    extractor = extractor.eval().to(task.device)
    return outputs(lambda x: extractor(task.model.preprocess(x)), rows, task.device)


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
    """Fit an SVM to the features `x` of a target's samples, and return its held-out metrics.

    The held-out part is the test part, or else the validation part, less the rows `left_out`.
    The SVM is fitted to all other parts.
    """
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
    summary = summarise(
        logits,
        splits.select(target, scored, classes),
        names,
        Decision(),
        1,
        predictions,
        own_metrics,
    )
    return summary | {"c": c, "part": held_out, "left_out": planned - len(scored)}


def choose_c(x: Tensor, y: Tensor, classes: int, settings: ProbeSettings) -> float:
    """Return the value in `settings.c` that cross-validates best on features `x` and labels `y`.

    With too few samples to cross-validate, return the middle value.
    """
    if len(settings.c) == 1 or len(y) < 2 * settings.folds:
        return settings.c[len(settings.c) // 2]
    fold = y.argsort(stable=True).argsort() % settings.folds  # each class is dealt to all folds

    def right(c: float, k: int) -> int:
        """Count the right answers on fold `k` of an SVM that is fitted to the other folds."""
        logits = linear(x[fold == k], *fit_svm(x[fold != k], y[fold != k], classes, c))
        return int((logits.argmax(1) == y[fold == k]).sum())

    return max(settings.c, key=lambda c: sum(right(c, k) for k in range(settings.folds)))
