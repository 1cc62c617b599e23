"""Check a stored score against itself: its metrics must follow from its counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from epidg.metrics import from_counts


def contradictions(score: Mapping[str, Any]) -> list[str]:
    """Return a message for each metric of a score that does not follow from its counts.

    The list is empty if all agree, and also if the score holds no counts, like that of a figure.
    """
    if "right_by_class" not in score and "confusion" not in score:
        return []
    right, actual = np.array(score["right_by_class"]), np.array(score["samples_by_class"])
    predicted, evidence = None, "counts by class"
    if "confusion" in score:
        matrix = np.array([line.split() for line in score["confusion"]], dtype=int)
        if list(matrix.diagonal()) != list(right) or list(matrix.sum(1)) != list(actual):
            return ["its counts by class are not those of its confusion matrix"]
        predicted, evidence = matrix.sum(0), "confusion matrix"
    if not actual.sum():
        return ["it counts no sample"]
    counted = from_counts(right, actual, actual if predicted is None else predicted, [])
    names = ["accuracy", "balanced_accuracy", "worst_class"]
    if predicted is not None:
        names.append("macro_f1")
    expected = {"samples": actual.sum()} | {name: counted[name] for name in names}
    recorded = {**score, **score["metrics"]}
    return [
        f"{key} is {recorded[key]:g}, but {value:g} by its {evidence}"
        for key, value in expected.items()
        if not abs(recorded[key] - value) < 1e-6
    ]
