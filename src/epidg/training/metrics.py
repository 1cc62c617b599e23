"""What predictions are judged by, in percent. Selection and tables share these."""

from collections.abc import Iterable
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
]
TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro-F1",
    "auroc": "AUROC",
    "calibration_error": "calibration error",
    "worst_class": "worst-class accuracy",
    "worst_domain": "accuracy",
}
FROM_ACCURACY = ("accuracy", "worst_domain")  # every score has what these need
FURTHER = [metric for metric in TITLES if metric not in FROM_ACCURACY]
BINS = 15


def measure(logits: Tensor, labels: np.ndarray) -> dict[str, float | None]:
    """All of `FURTHER`. A label beyond the logits is a class that the model never saw."""
    from sklearn.metrics import roc_auc_score

    chances = logits.double().softmax(1).numpy()
    predicted, confidence = logits.argmax(1).numpy(), chances.max(1)
    right, classes = predicted == labels, max(chances.shape[1], labels.max() + 1)
    hits, actual, said = (
        np.bincount(x, minlength=classes) for x in (labels[right], labels, predicted)
    )
    areas = [
        roc_auc_score(labels == number, chances[:, number])
        for number in range(chances.shape[1])
        if 0 < actual[number] < len(labels)
    ]
    bins = np.ceil(BINS * confidence).astype(int)
    return {
        **from_counts(hits, actual, said),
        "auroc": 100 * fmean(areas) if areas else None,  # each class against the rest
        "calibration_error": 100
        * float(abs(np.bincount(bins, right - confidence)).sum() / len(bins)),
    }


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
