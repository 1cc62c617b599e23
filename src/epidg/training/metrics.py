"""What predictions are judged by, in percent. Selection and tables share these."""

from collections.abc import Collection, Iterable
from statistics import fmean
from typing import Literal

import numpy as np
from torch import Tensor

from epidg.core.files import Json

Metric = Literal[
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
]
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
}
FROM_ACCURACY = ("accuracy", "worst_domain")  # every score has what these need
FURTHER = [metric for metric in TITLES if metric not in FROM_ACCURACY]
OF_THE_POSITIVE = ("average_precision", "sensitivity", "specificity")  # if there are two classes
BINS = 15


def measure(
    logits: Tensor, labels: np.ndarray, wanted: Collection[str] = FURTHER
) -> dict[str, float | None]:
    """None where it is undefined. A label beyond the logits is a class that the model never saw."""
    chances = logits.double().softmax(1).numpy()
    predicted, confidence = logits.argmax(1).numpy(), chances.max(1)
    right, classes = predicted == labels, max(chances.shape[1], labels.max() + 1)
    hits, actual, said = (
        np.bincount(x, minlength=classes) for x in (labels[right], labels, predicted)
    )
    bins = np.ceil(BINS * confidence).astype(int)
    found: dict[str, float | None] = {
        **from_counts(hits, actual, said),
        **detection(hits, actual, said, chances.shape[1]),
        "calibration_error": 100
        * float(abs(np.bincount(bins, right - confidence)).sum() / len(bins)),
    }
    if {"auroc", "average_precision"} & set(wanted):
        from sklearn.metrics import average_precision_score, roc_auc_score

        # Each class against the rest, if the domain has both.
        ranked = [n for n in range(chances.shape[1]) if 0 < actual[n] < len(labels)]
        found["auroc"] = _mean(roc_auc_score(labels == n, chances[:, n]) for n in ranked)
        found["average_precision"] = _mean(
            average_precision_score(labels == n, chances[:, n])
            for n in ranked
            if n in positives(chances.shape[1])
        )
    return {metric: found[metric] for metric in wanted}


def positives(classes: int) -> range:
    """Of two classes, the second: `1`, `yes` or `true`. Of more, each in turn."""
    return range(1, 2) if classes == 2 else range(classes)


def detection(
    hits: np.ndarray, actual: np.ndarray, said: np.ndarray, classes: int
) -> dict[str, float | None]:
    """`classes` is how many the model knows."""
    negatives, false_alarms = actual.sum() - actual, said - hits
    return {
        "sensitivity": _mean(hits[n] / actual[n] for n in positives(classes) if actual[n]),
        "specificity": _mean(
            1 - false_alarms[n] / negatives[n] for n in positives(classes) if negatives[n]
        ),
    }


def _mean(shares: Iterable[float]) -> float | None:
    listed = list(shares)
    return 100 * fmean(listed) if listed else None


def from_counts(hits: np.ndarray, actual: np.ndarray, said: np.ndarray | None) -> dict[str, float]:
    """From each class's right predictions, its samples and, if known, all predictions of it."""
    recalls = hits[actual > 0] / actual[actual > 0]
    found = {
        "balanced_accuracy": 100 * float(recalls.mean()),
        "worst_class": 100 * float(recalls.min()),
    }
    if said is not None:
        met = actual + said > 0
        found["macro_f1"] = 100 * float(np.mean(2 * hits[met] / (actual + said)[met]))
    return found


def value(score: Json, metric: str) -> float | None:
    """From one domain's score."""
    found = score["accuracy"] if metric in FROM_ACCURACY else score.get("metrics", {}).get(metric)
    return None if found is None else float(found)


def across_domains(values: Iterable[float], metric: str) -> float:
    return min(values) if metric == "worst_domain" else fmean(values)


def sentence_case(title: str) -> str:
    return title[0].upper() + title[1:]


def lower_is_better(metric: str) -> bool:
    return metric == "calibration_error"


def merit(number: float, metric: str) -> float:
    """More is better."""
    return -number if lower_is_better(metric) else number
