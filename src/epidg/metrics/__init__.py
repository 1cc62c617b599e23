"""The metrics that predictions are judged by, in percent. Selection and tables share them.

Each metric is computed as an array, whose first element is its value on all samples. If the samples
are divided into blocks, the other elements are its values with each block left out in turn (a
jackknife). From those the report tells how much a figure depends on the samples that happened to be
scored. NaN means undefined.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, ValidationInfo

from epidg.core.own_code import METRICS_FOLDER
from epidg.core.wording import suggest
from epidg.metrics import own_metrics
from epidg.settings import keyword

StockMetric = Literal[
    "accuracy",
    "balanced_accuracy",
    "macro_f1",
    "auroc",
    "calibration_error",
    "worst_class",
    "worst_domain",
    "average_precision",
    "sensitivity",
    "specificity",
    "mcc",
    "kappa",
]
TOO_FEW = 30  # samples. An accuracy on fewer can be 18 points off by chance.
TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro-F1",
    "auroc": "AUROC",
    "calibration_error": "calibration error",
    "worst_class": "worst-class accuracy",
    "worst_domain": "accuracy",
    "average_precision": "average precision",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "mcc": "Matthews correlation",
    "kappa": "Cohen's kappa",
}
FROM_ACCURACY = ("accuracy", "worst_domain")  # computed from accuracies alone
# The stock metrics that a score stores under "metrics", beside its accuracy.
FURTHER = [metric for metric in TITLES if metric not in FROM_ACCURACY]
OF_THE_POSITIVE = ("average_precision", "sensitivity", "specificity")  # if there are two classes
OF_THE_RANKING = ("auroc", "average_precision")
OF_AGREEMENT = ("mcc", "kappa")  # they run from -100 to 100, and 0 is chance
BINS = 15  # the number of confidence bins of the calibration error
BLOCKS = 40  # Scores store a value for each, so this number is part of the format.


def _known_metric(given: object, info: ValidationInfo) -> str:
    """Validate a metric's name in a study, and return its full name or raise ValueError.

    A project's own metric gets its code's digest added to its name.
    """
    name, code = keyword(given), (info.context or {}).get("code")
    if str(given) in own_metrics.DEFINED:
        return str(given)
    # The project's own comes first, so a stock metric of a later release cannot replace it.
    if code and (full_name := own_metrics.find(name, code)):
        return full_name
    if name in TITLES:
        return name
    known = list(TITLES)
    if code:
        known += code.files(METRICS_FOLDER)
    hint = suggest(name, known)
    raise ValueError(f"unknown metric '{given}'. {hint}")


Metric = Annotated[StockMetric | str, BeforeValidator(_known_metric)]


@dataclass(frozen=True)
class Predictions:
    """A model's answers for some samples. Classes are numbers, in the order of its logits."""

    probabilities: np.ndarray  # samples x classes
    predicted: np.ndarray
    labels: np.ndarray  # a label beyond the probabilities is a class that the model never saw
    positive: int = 1  # the positive class, if there are two
    blocks: np.ndarray | None = None  # each sample's block, from `blocks_of`
    classes: Sequence[str] = ()  # their names, which only a project's own metric needs

    @property
    def positives(self) -> list[int]:
        """The classes that count as positive: the chosen one of two, or else all of them."""
        return positives(self.probabilities.shape[1], self.positive)

    def count(self, keys: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
        """Count the samples that have each key from 0 to `size` - 1, or sum their `weights`.

        Row 0 of the result is for all samples. If the samples are divided into blocks for a
        jackknife, each further row leaves one block out.
        """
        if self.blocks is None:
            return np.bincount(keys, weights, size)[None]
        by_block = np.bincount(self.blocks * size + keys, weights, BLOCKS * size)
        return without_each_block(by_block.reshape(BLOCKS, size))


def blocks_of(names: Iterable[str]) -> np.ndarray:
    """Assign each name of a sample or group to one of BLOCKS blocks, and return their numbers.

    A jackknife leaves out one block at a time to estimate a score's error. The number is a hash of
    the name, so every method and seed gets the same blocks.
    """
    digests = (hashlib.blake2b(name.encode(), digest_size=4).digest() for name in names)
    return np.array([int.from_bytes(digest) % BLOCKS for digest in digests], dtype=np.int64)


def without_each_block(by_block: np.ndarray) -> np.ndarray:
    """Return the counts for all samples, and then the counts with each block left out.

    `by_block` has a row of counts for each block of samples. The result is for a jackknife.
    """
    total = by_block.sum(0, keepdims=True)
    return np.concatenate([total, total - by_block])


def positives(classes: int, positive: int) -> list[int]:
    """Return the classes that count as positive: `[positive]` if there are two, or else all."""
    return [positive] if classes == 2 else list(range(classes))


@np.errstate(invalid="ignore", divide="ignore")
def measure(answers: Predictions, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """Compute the `wanted` metrics of some predictions, in percent.

    Each is an array that starts with its value on all samples. If the samples are divided into
    blocks for a jackknife, its values with each block left out follow.
    """
    labels, probabilities = answers.labels, answers.probabilities
    classes = max(probabilities.shape[1], labels.max() + 1)
    right = answers.count(labels, classes, answers.predicted == labels)
    actual = answers.count(labels, classes)
    values = from_counts(
        right, actual, answers.count(answers.predicted, classes), answers.positives
    )
    if "calibration_error" in wanted:
        confidence = probabilities.max(1)
        surplus = (probabilities.argmax(1) == labels) - confidence
        by_bin = answers.count(np.ceil(BINS * confidence).astype(int), BINS + 1, surplus)
        values["calibration_error"] = 100 * abs(by_bin).sum(1) / actual.sum(1)
    if set(OF_THE_RANKING) & set(wanted):
        by_class = [
            _auroc_and_average_precision(answers, label) for label in range(probabilities.shape[1])
        ]
        aurocs, precisions = np.stack(by_class, axis=-1)
        values["auroc"] = _mean_percent(aurocs)
        values["average_precision"] = _mean_percent(precisions[:, answers.positives])
    for metric in wanted:
        if metric not in values:
            values[metric] = _measure_own_metric(answers, metric)
    return {metric: values[metric] for metric in wanted}


def _measure_own_metric(answers: Predictions, metric: str) -> np.ndarray:
    """Compute a metric that the user wrote, in percent, and return an array of its values.

    The first is for all samples. Any others each leave out one block of samples, for a jackknife.
    """
    import pandas as pd

    function, names = own_metrics.DEFINED[metric].function, np.array(answers.classes, object)
    frame = pd.DataFrame(answers.probabilities, columns=names[: answers.probabilities.shape[1]])

    def value_on(rows: np.ndarray) -> float:
        """Call the user's function on the chosen rows, with class names in place of numbers."""
        result = function(names[answers.labels[rows]], names[answers.predicted[rows]], frame[rows])
        return np.nan if result is None else 100 * float(result)

    values = np.full(1 if answers.blocks is None else 1 + BLOCKS, np.nan)
    values[0] = value_on(np.ones(len(frame), bool))
    for block in range(len(values) - 1):
        with suppress(ValueError, ZeroDivisionError):  # the block may hold all of a class
            values[1 + block] = value_on(np.asarray(answers.blocks) != block)
    return values


@np.errstate(invalid="ignore", divide="ignore")
def from_counts(
    right: np.ndarray, actual: np.ndarray, predicted: np.ndarray, positive: list[int]
) -> dict[str, np.ndarray]:
    """Compute accuracy, macro-F1 and the other metrics that need only counts by class.

    For each class, `right` counts its correct predictions, `actual` its samples, and `predicted`
    how often it was predicted. The classes are the last axis. The values are in percent.
    """
    recalls = right / actual
    negatives = actual.sum(-1, keepdims=True) - actual
    samples = actual.sum(-1).astype(float)
    by_chance = (actual * predicted).sum(-1)
    beyond_chance = samples * right.sum(-1) - by_chance
    spreads = (samples**2 - (actual**2).sum(-1)) * (samples**2 - (predicted**2).sum(-1))
    return {
        "mcc": 100 * beyond_chance / np.sqrt(np.maximum(spreads, 1)),  # 0 for a constant answer
        "kappa": 100 * beyond_chance / (samples**2 - by_chance),
        "accuracy": 100 * right.sum(-1) / actual.sum(-1),
        "balanced_accuracy": _mean_percent(recalls),
        "worst_class": 100 * np.fmin.reduce(recalls, axis=-1),
        "macro_f1": _mean_percent(2 * right / (actual + predicted)),
        "sensitivity": _mean_percent(recalls[..., positive]),
        "specificity": _mean_percent((1 - (predicted - right) / negatives)[..., positive]),
    }


def _auroc_and_average_precision(answers: Predictions, label: int) -> np.ndarray:
    """Return one class's AUROC and average precision against the rest, from 0 to 1."""
    scores, is_positive = answers.probabilities[:, label], answers.labels == label
    thresholds = np.unique(scores[is_positive])

    def above(chosen: np.ndarray, side: Literal["left", "right"]) -> np.ndarray:
        """Count the `chosen` samples, and then those whose score passes each threshold.

        With `side` "left" a score must exceed the threshold. With "right" it may also equal it.
        """
        passed = answers.count(
            np.searchsorted(thresholds, scores, side), len(thresholds) + 1, chosen
        )
        return passed[:, ::-1].cumsum(1)[:, ::-1]

    hits, alarms = above(is_positive, "right"), above(~is_positive, "right")
    # Each positive sample counts at its own threshold, where a tied negative one counts half.
    shares = (hits - above(is_positive, "left"))[:, 1:] / hits[:, :1]
    outranked = (alarms + above(~is_positive, "left"))[:, 1:] / 2 / alarms[:, :1]
    precisions = np.nan_to_num(hits / (hits + alarms))[:, 1:]
    areas = np.stack([1 - (shares * outranked).sum(1), (shares * precisions).sum(1)])
    return np.where((hits[:, 0] > 0) & (alarms[:, 0] > 0), areas, np.nan)


def _mean_percent(shares: np.ndarray) -> np.ndarray:
    """Return the mean over the last axis in percent, leaving out NaN."""
    return np.asarray(100 * np.nansum(shares, -1) / np.isfinite(shares).sum(-1))


def value(score: Mapping[str, Any], metric: str) -> float | None:
    """Read a metric from one domain's score. None means that it is undefined there."""
    stored = score if metric in FROM_ACCURACY else score.get("metrics", {})
    number = stored.get(stored_as(metric))
    return None if number is None else float(number)


def stored_as(metric: str) -> str:
    """Return the key that a score stores a metric under. For `worst_domain` it is "accuracy"."""
    return "accuracy" if metric in FROM_ACCURACY else metric


def across_domains(values: Iterable[float], metric: str) -> float:
    """Combine the domains' values into one: their minimum for `worst_domain`, else their mean."""
    return min(values) if metric == "worst_domain" else fmean(values)


def lower_is_better(metric: str) -> bool:
    """Return True for the calibration error, and for a project's own metric that says so."""
    own_metric = own_metrics.DEFINED.get(metric)
    return own_metric.lower_is_better if own_metric else metric == "calibration_error"


def title_of(metric: str) -> str:
    """Return a metric's name as tables print it, such as "macro-F1"."""
    return TITLES.get(metric) or own_metrics.DEFINED[metric].title


def limits(metric: str) -> tuple[float, float]:
    """Return the least and the greatest value that a metric can have."""
    if metric in own_metrics.DEFINED:
        return -np.inf, np.inf
    return -100 if metric in OF_AGREEMENT else 0, 100


def merit(number: float, metric: str) -> float:
    """Return a metric's value, negated if lower is better, so that more is always better."""
    return -number if lower_is_better(metric) else number
