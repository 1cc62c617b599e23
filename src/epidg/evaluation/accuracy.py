"""A model's score on a domain: above all on a target, which it has not seen."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch

from epidg.core.files import Json
from epidg.core.wording import join_truncated
from epidg.data.splits import SplitSettings, select, target_rows
from epidg.data.store import Store
from epidg.errors import UserError
from epidg.evaluation.predictions import summarise
from epidg.training.inference import outputs
from epidg.training.models.model import Model

VERSION = 1  # raise it when the same model and data would get another score


def score(
    model: Model,
    target: Store,
    split: SplitSettings,
    seed: int,
    left_out: np.ndarray,
    device: torch.device,
    predictions: Path | None = None,
    source_rows: np.ndarray | None = None,
    positive: int = 1,
    own_metrics: Collection[str] = (),
) -> Json:
    """`source_rows` are the rows to score if the domain is a source of the study."""
    classes = list(model.metadata["classes"][0])
    if source_rows is not None:
        rows = select(target, source_rows, classes)
    else:
        rows = target_rows(target, split, seed, classes)
    planned, rows = len(rows), rows.without(left_out)
    counted = {"samples": len(rows), "left_out": planned - len(rows)}
    if not rows:  # a tiny domain may have no validation part, or nothing that the sources lack
        return counted
    unseen = rows.labels < 0
    if unseen.all():
        raise UserError(
            f"Domain '{target.domain}' shares no class with the sources: it has "
            f"{join_truncated(target.spellings.values())}, "
            f"and they have {join_truncated(model.classes)}. "
            "Give a class the same name in every domain."
        )
    logits = outputs(model.top, rows, device)
    if not logits.isfinite().all():
        raise UserError(
            f"The model's output on '{target.domain}' is NaN or infinite. "
            "Check that its values are on the scale of the other domains'."
        )
    # No model can get an unseen class right. Those count as errors, and the table says so.
    found = summarise(
        logits, rows, model.classes, model.decision, positive, predictions, own_metrics
    )
    return found | counted | {"unseen_class_samples": int(unseen.sum())}
