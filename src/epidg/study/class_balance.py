"""The defaults that depend on how common each class is. Only source domains are counted."""

from collections import Counter
from collections.abc import Iterable

from epidg.data.dataset import Identity
from epidg.data.samples import natural
from epidg.metrics import Metric

VERY_UNEQUAL = 5  # the commonest class has over this many times the samples of the rarest


def count(data: Identity, sources: Iterable[str]) -> dict[str, int]:
    """Count each label's samples in these sources, in the order of a model's logits.

    Return {} for a benchmark, whose counts are not known before it is downloaded.
    """
    total: Counter[str] = Counter()
    for source in sources:
        total.update(data.counts.get(source, {}))
    return {label: total[label] for label in sorted(total, key=natural)}


def suitable_metric(counts: dict[str, int]) -> Metric:
    """Return `accuracy`, unless the classes' counts are very unequal.

    Then always answering with the commonest class would score well, so return `auroc` for two
    classes and `balanced_accuracy` for more.
    """
    if not counts or max(counts.values()) <= VERY_UNEQUAL * min(counts.values()):
        return "accuracy"
    return "auroc" if len(counts) == 2 else "balanced_accuracy"


def positive_place(counts: dict[str, int], named: str = "") -> int:
    """Return the index of the positive class: the `named` one, or else the rarer of the two.

    Return 1 if the two are equally common, or if there are not exactly two classes.
    """
    if len(counts) != 2:
        return 1
    if named in counts:
        return list(counts).index(named)
    first, second = counts.values()
    return 0 if first < second else 1
