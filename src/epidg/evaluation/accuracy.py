"""The usual score: a model's accuracy and other metrics on one domain."""

import numpy as np

from epidg.core.files import Json
from epidg.core.wording import join_truncated
from epidg.data.splits import Rows, parts_of, select, target_rows
from epidg.errors import UserError
from epidg.evaluation.predictions import summarise
from epidg.evaluation.scorer import Scorer, Task
from epidg.training.inference import outputs


class Accuracy(Scorer):
    """Scores a model on a target domain, which it was not trained on."""

    def score(self, task: Task) -> Json:
        """Return the metrics on the target, and how many of its samples the sources have too."""
        classes = list(task.model.metadata["classes"][0])
        rows = target_rows(task.target(), task.split, task.seed, classes)
        return score_rows(task, rows) | task.count_copies()


class ValidationAccuracy(Scorer):
    """Scores a model on the validation part of one of its sources, for `protocol: deploy`."""

    needs_sources = True  # the validation parts are split from all sources together

    def score(self, task: Task) -> Json:
        """Return the metrics on the validation rows of the source that the task names."""
        domain, sources = task.target(), task.sources()
        index = sources.validation[sources.domains.index(domain.domain)].index
        return score_rows(task, select(domain, index, list(task.model.metadata["classes"][0])))


class HeldOutAccuracy(Scorer):
    """Scores a model on a source that was left out of its training, to rank a search's trials."""

    def score(self, task: Task) -> Json:
        """Return the metrics on all rows of the left-out source, except its test part."""
        domain = task.target()
        parts = parts_of(domain.domain, domain.manifest, task.split, task.seed)
        index = np.flatnonzero(parts != "test")
        return score_rows(task, select(domain, index, list(task.model.metadata["classes"][0])))


def score_rows(task: Task, planned: Rows) -> Json:
    """Return the model's metrics and counts on the `planned` rows, less those that are left out.

    Raise UserError if the rows share no class with the model, or if its output is not finite.
    """
    model, domain = task.model, planned.store
    rows = planned.without(task.left_out())
    counts = {"samples": len(rows), "left_out": len(planned) - len(rows)}
    if not rows:  # a tiny domain may have no validation part, or nothing that the sources lack
        return counts
    unseen = rows.labels < 0
    if unseen.all():
        raise UserError(
            f"Domain '{domain.domain}' shares no class with the sources: it has "
            f"{join_truncated(domain.spellings.values())}, "
            f"and they have {join_truncated(model.classes)}. "
            "Give a class the same name in every domain."
        )
    logits = outputs(model.top, rows, task.device)
    if not logits.isfinite().all():
        raise UserError(
            f"The model's output on '{domain.domain}' is NaN or infinite. "
            "Check that its values are on the scale of the other domains'."
        )
    summary = summarise(
        logits,
        rows,
        model.classes,
        model.decision,
        task.positive,
        task.predictions_file,
        task.own_metrics,
    )
    # No model can get an unseen class right. Those samples count as errors, and the table says so.
    return summary | counts | {"unseen_class_samples": int(unseen.sum())}
