"""Accuracy on a domain that the model has not seen."""

import numpy as np
import torch

from epidg.data.splits import SplitSettings, target_rows
from epidg.data.store import Store
from epidg.errors import UserError, some
from epidg.files import Json
from epidg.training.inference import accuracy, outputs
from epidg.training.model import Model

VERSION = 1  # raise it when the same model and data would get another score


def score(
    model: Model, target: Store, split: SplitSettings, seed: int, device: torch.device
) -> Json:
    classes = list(model.about["classes"][0])
    rows = target_rows(target, split, seed, classes)
    unseen = rows.labels < 0
    if unseen.all():
        raise UserError(
            f"Domain '{target.domain}' shares no class with the sources: it has "
            f"{some(target.spellings.values())}, and they have {some(model.classes)}. "
            "Give a class the same name in every domain."
        )
    logits = outputs(model.top, rows, device)
    if not logits.isfinite().all():
        raise UserError(
            f"The model's output on '{target.domain}' is NaN or infinite. "
            "Check that its values are on the scale of the other domains'."
        )
    right = logits.argmax(1).numpy() == rows.labels
    return {
        "accuracy": accuracy(logits, rows.labels),
        "samples": len(rows),
        # No model can get these right. They count as errors, and the table says so.
        "unseen_class_samples": int(unseen.sum()),
        "right_by_class": np.bincount(rows.labels[right], minlength=len(classes)).tolist(),
        "samples_by_class": np.bincount(rows.labels[~unseen], minlength=len(classes)).tolist(),
    }
