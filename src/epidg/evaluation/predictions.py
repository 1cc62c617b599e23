"""What is kept of a model's logits on a domain: a score, and each sample's prediction."""

import json
from pathlib import Path

import numpy as np
from torch import Tensor

from epidg.core.files import FORMAT, Json, atomic
from epidg.data.splits import Rows
from epidg.training.inference import accuracy
from epidg.training.metrics import measure

MAX_CLASSES = 100  # for a confusion matrix in the record, and for all probabilities in the file


def summarise(logits: Tensor, rows: Rows, classes: list[str], file: Path | None = None) -> Json:
    """`classes` are the names of the logits. Classes that the model never saw come after them."""
    spelt = [rows.store.spellings[label] for label in rows.store.manifest["label"][rows.index]]
    unseen = sorted({name for name, label in zip(spelt, rows.labels, strict=True) if label < 0})
    names, labels = classes + unseen, rows.labels.copy()
    labels[labels < 0] = [len(classes) + unseen.index(spelt[i]) for i in np.flatnonzero(labels < 0)]
    predicted = logits.argmax(1).numpy()
    if file:
        _write(file, logits, rows, [names[label] for label in labels], classes)
    score = {
        "accuracy": accuracy(logits, labels),
        "samples": len(labels),
        "metrics": measure(logits, labels),
        "classes": names,
        "right_by_class": np.bincount(labels[predicted == labels], minlength=len(names)).tolist(),
        "samples_by_class": np.bincount(labels, minlength=len(names)).tolist(),
    }
    if len(names) <= MAX_CLASSES:
        counts = np.bincount(labels * len(names) + predicted, minlength=len(names) ** 2)
        # A line of text for each true class, or the record would spend a line on each number.
        score["confusion"] = [" ".join(map(str, row)) for row in counts.reshape(len(names), -1)]
    return score


def _write(file: Path, logits: Tensor, rows: Rows, labels: list[str], classes: list[str]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    chances = logits.float().softmax(1).numpy()
    columns = {
        "sample": list(rows.store.manifest["name"][rows.index]),
        "label": labels,
        "prediction": [classes[number] for number in logits.argmax(1).tolist()],
        "confidence": chances.max(1),
    }
    if len(classes) <= MAX_CLASSES:
        columns |= {f"p({name})": chances[:, number] for number, name in enumerate(classes)}
    table = pa.table(columns, metadata={"epidg": json.dumps({"format": FORMAT})})
    with atomic(file) as partial:
        pq.write_table(table, partial)
