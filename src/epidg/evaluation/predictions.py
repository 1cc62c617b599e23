"""Turn a model's logits on a domain into a score, and into a file of each sample's prediction."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from epidg import metrics
from epidg.core.files import FORMAT, Json, atomic
from epidg.data.splits import Rows
from epidg.evaluation import jackknife
from epidg.metrics.decision import Decision

MAX_CLASSES = 100  # with more, no confusion matrix and no probability for each class is kept
RECALLS = np.linspace(0.05, 1, 20)  # the recalls at which the precision is stored
CALIBRATION_BINS = 10


def summarise(
    logits: Tensor,
    rows: Rows,
    classes: list[str],
    decision: Decision,
    positive: int,
    file: Path | None = None,
    own_metrics: Collection[str] = (),
) -> Json:
    """Return the score of `logits` on `rows`: metrics, counts by class, and curves.

    `classes` name the logits, and `positive` is the index of the positive class. Classes that the
    model never saw are listed after them, and count as errors. If `file` is given, each sample's
    prediction is written there.
    """
    manifest = {key: rows.store.manifest[key][rows.index] for key in ("name", "label")}
    written = [rows.store.spellings[label] for label in manifest["label"]]
    unseen = sorted({name for name, label in zip(written, rows.labels, strict=True) if label < 0})
    names, labels = classes + unseen, rows.labels.copy()
    labels[labels < 0] = [
        len(classes) + unseen.index(written[i]) for i in np.flatnonzero(labels < 0)
    ]
    answers = decision.predictions(logits, labels, positive, jackknife.blocks_of(rows))
    answers, further = replace(answers, classes=names), [*metrics.FURTHER, *own_metrics]
    if file:
        _write(file, answers, list(manifest["name"]), names)
    measured = metrics.measure(answers, ["accuracy", *further])
    defined = {metric: values for metric, values in measured.items() if np.isfinite(values[0])}
    right = labels[answers.predicted == labels]
    score = {
        "accuracy": float(measured["accuracy"][0]),
        "samples": len(labels),
        "metrics": {m: float(defined[m][0]) if m in defined else None for m in further},
        "without_each_block": {metric: as_line(values[1:]) for metric, values in defined.items()},
        "classes": names,
        "right_by_class": np.bincount(right, minlength=len(names)).tolist(),
        "samples_by_class": np.bincount(labels, minlength=len(names)).tolist(),
    }
    if len(names) <= MAX_CLASSES:
        counts = np.bincount(labels * len(names) + answers.predicted, minlength=len(names) ** 2)
        score["confusion"] = [" ".join(map(str, row)) for row in counts.reshape(len(names), -1)]
    if len(classes) == 2:
        score["positive"] = classes[positive]
        score["curves"] = _curves(answers.probabilities[:, positive], labels == positive)
    return score


def positive_place(score: Mapping[str, Any]) -> int:
    """Return the index of a score's positive class. If the score names none, it is 1."""
    return int(score["classes"].index(score["positive"])) if "positive" in score else 1


def as_line(numbers: np.ndarray) -> str:
    """Join numbers into one string, so that the record needs only one line for them."""
    return " ".join(f"{number:.7g}" for number in numbers)


def _curves(probabilities: np.ndarray, is_positive: np.ndarray) -> Json:
    """Return the points of a precision-recall curve and a calibration curve, in percent.

    `probabilities` are those of the positive class. Return {} if the samples are all of one class.
    """
    if is_positive.all() or not is_positive.any():
        return {}
    order = np.argsort(probabilities, kind="stable")
    ranked, of_positives = probabilities[order], np.sort(probabilities[is_positive])
    thresholds = np.quantile(of_positives, 1 - RECALLS, method="lower")
    hits = len(of_positives) - np.searchsorted(of_positives, thresholds)
    alarms = len(ranked) - np.searchsorted(ranked, thresholds)
    # Bins hold equally many samples, since a rare class's probabilities are all small.
    bins = np.array_split(order, min(CALIBRATION_BINS, 1 + len(order) // 20))
    points = {
        "recall": hits / len(of_positives),
        "precision": hits / alarms,
        "predicted": np.array([probabilities[rows].mean() for rows in bins]),
        "observed": np.array([is_positive[rows].mean() for rows in bins]),
    }
    return {name: as_line((100 * shares).round(2)) for name, shares in points.items()}


def _write(file: Path, answers: metrics.Predictions, samples: list[str], names: list[str]) -> None:
    """Write each sample's name, label, prediction and probabilities to a Parquet file.

    `names` are those of the classes. With more than MAX_CLASSES, only the predicted class's
    probability is written.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    probabilities = answers.probabilities.astype(np.float32)
    columns = {
        "sample": samples,
        "label": [names[label] for label in answers.labels],
        "prediction": [names[label] for label in answers.predicted],
        "confidence": probabilities[np.arange(len(samples)), answers.predicted],
    }
    if probabilities.shape[1] <= MAX_CLASSES:
        columns |= {f"p({n})": column for n, column in zip(names, probabilities.T, strict=False)}
    table = pa.table(columns, metadata={"epidg": json.dumps({"format": FORMAT})})
    with atomic(file) as partial:
        pq.write_table(table, partial)
