"""Check a study's splits and classes against its data, once all of the data has been read."""

import numpy as np

from epidg.checks.audit import Audit
from epidg.core.wording import join_truncated, plural
from epidg.data import splits
from epidg.errors import UserError
from epidg.metrics import TITLES
from epidg.plan.plan import Plan


def parts_of(plan: Plan, data: Audit) -> dict[str, np.ndarray]:
    """Return each sample's part (train, val or test) by domain, as the first seed splits it.

    Raise an error if a split would have nothing to train or to validate on.
    """
    parts = {
        domain: splits.parts_of(domain, manifest, plan.split, plan.study.settings.seeds[0])
        for domain, manifest in data.manifests.items()
    }
    for sources in plan.splits:
        for source in sources:
            splits.need(source, parts[source], "train")
        if plan.split.validates:
            splits.need(sources[-1], np.concatenate([parts[source] for source in sources]), "val")
    return parts


def notes_on_overlap(plan: Plan, data: Audit) -> list[str]:
    """Return notes for the user about duplicate samples, each with a few examples.

    They name the target samples that will not be scored, because a source domain has the same
    sample or its group, and the samples that occur twice within one domain.
    """
    lines = [
        f"{plural(len(rows), 'sample')} of {target} will not be scored, since a source has them or "
        f"their group: {join_truncated(data.manifests[target]['name'][rows], 3)}."
        for sources, targets in plan.splits.items()
        for target in targets
        if len(rows := plan.left_out(sources, target))
    ]
    if data.repeated:
        pairs = join_truncated(data.repeated, 3)
        lines.append(f"some {plan.data.kind} occur twice within a domain: {pairs}.")
    return lines


def notes_on_classes(plan: Plan, data: Audit) -> list[str]:
    """Name the targets that have one class, or a class that no source has.

    Raise an error if the sources have only one class, or share none with a target.
    """
    if not plan.protocol.shares_classes:
        return []
    notes = []
    for sources, targets in plan.splits.items():
        learnt = {label for source in sources for label in data.counts[source]}
        if len(learnt) < 2:
            raise UserError(
                f"Only one class, '{data.spellings[min(learnt)]}', is there to learn from "
                f"{join_truncated(sources)}. Check the labels above."
            )
        for target in targets:
            if len(data.counts[target]) == 1 and (ranking := _ranking_metrics(plan)):
                notes.append(f"{target} has one class, so its {ranking} is undefined.")
            unseen = [data.spellings[label] for label in data.counts[target] if label not in learnt]
            if len(unseen) == len(data.counts[target]):
                raise UserError(
                    f"Domain '{target}' shares no class with {join_truncated(sources)}. "
                    "Give a class the same name in every domain."
                )
            if unseen:
                notes.append(
                    f"no source has {join_truncated(unseen)}, "
                    f"so those samples of {target} count as errors."
                )
    return list(dict.fromkeys(notes))


def _ranking_metrics(plan: Plan) -> str:
    """Name the study's metrics that need two classes, such as AUROC, or return an empty text."""
    used = {plan.metric, *(run.spec.train.select_by for run in plan.runs.values())}
    return " and ".join(TITLES[name] for name in ("auroc", "average_precision") if name in used)
