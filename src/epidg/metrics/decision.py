"""Turn a network's logits into probabilities and a predicted class.

Balanced batches teach a network that all classes are equally common, and a threshold of 0.5 hardly
ever predicts a rare class. So a shift of the logits and a threshold are fitted to the sources'
validation samples. Each is used only if its gain there is larger than the noise.
"""

from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from epidg import metrics

_LARGEST_LOGIT = 30  # beyond which a probability cannot be told from 0 or 1


@dataclass(frozen=True)
class Decision:
    """How a model turns logits into a class. The defaults predict the likeliest class."""

    shift: list[float] = field(default_factory=list)  # added to the network's logits
    positive: int = 1  # the place of the positive class, if there are two
    threshold: float = 0.5  # on the positive class's probability

    def classes(self, logits: Tensor) -> np.ndarray:
        """Return each sample's predicted class, from logits to which `self.shift` was added.

        With two classes, it is the positive one if its probability is above the threshold. With
        more, it is the likeliest class before the shift, which only corrects the probabilities.
        """
        values = logits.double().numpy()
        if values.shape[1] != 2:
            return np.asarray((values - (self.shift or 0)).argmax(1))
        threshold_log_odds = np.log(self.threshold / (1 - self.threshold))
        return np.where(
            _log_odds(values, self.positive) > threshold_log_odds, self.positive, 1 - self.positive
        )

    def predictions(
        self, logits: Tensor, labels: np.ndarray, positive: int, blocks: np.ndarray | None = None
    ) -> metrics.Predictions:
        """Bundle the logits' probabilities and predicted classes with the labels, for metrics."""
        probabilities = logits.double().softmax(1).numpy()
        return metrics.Predictions(probabilities, self.classes(logits), labels, positive, blocks)


def threshold_metric(select_by: str, balanced: bool) -> str:
    """Return the metric that the decision threshold is chosen to maximise.

    It is `select_by` if that has a sensible best threshold. Otherwise, as for AUROC, it is the
    balanced accuracy, which also replaces accuracy if the batches were `balanced`.
    """
    if select_by in ("macro_f1", "worst_class", *metrics.OF_AGREEMENT):
        return select_by
    return "balanced_accuracy" if balanced or select_by not in metrics.FROM_ACCURACY else "accuracy"


def fit(logits: Tensor, labels: np.ndarray, positive: int, metric: str) -> Decision:
    """Fit the rule that turns a model's logits into probabilities and classes, and return it.

    It shifts the logits so that each class's mean probability matches its share of the `labels`.
    For two classes, it also has a threshold for the class `positive` that maximises `metric`.
    """
    shift = _prevalence_shift(logits, labels)
    if logits.shape[1] != 2:
        return Decision(shift.tolist())
    odds = _log_odds(logits.double().numpy(), positive)
    cut = _best_cut(odds, labels == positive, metric) + _log_odds(shift[None], positive)[0]
    threshold = 1 / (1 + np.exp(-cut.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)))
    return Decision(shift.tolist(), positive, float(threshold))


def _log_odds(logits: np.ndarray, positive: int) -> np.ndarray:
    """Return each sample's log odds of the positive class, from the logits of two classes."""
    return np.asarray(logits[:, positive] - logits[:, 1 - positive])


def _prevalence_shift(logits: Tensor, labels: np.ndarray) -> np.ndarray:
    """Return the logits' shift that makes each class's mean probability its share of the labels.

    The shift is zero if the two already agree within their sampling noise.
    """
    probabilities = logits.double().softmax(1).numpy()
    shift = np.zeros(logits.shape[1])
    errors = probabilities - (labels[:, None] == np.arange(len(shift)))
    noise = (errors.std(0) + 1 / np.sqrt(len(labels))) / np.sqrt(len(labels))
    if (abs(errors.mean(0)) <= noise).all():
        return shift
    wanted = np.bincount(labels, minlength=len(shift)).clip(min=0.5)  # no class is impossible
    wanted /= wanted.sum()
    for _ in range(200):  # iterative scaling
        scaled = probabilities * np.exp(shift)
        shares = (scaled / scaled.sum(1, keepdims=True)).mean(0)
        step = np.log(wanted / shares.clip(min=1e-12))
        shift = (shift + step).clip(-_LARGEST_LOGIT / 2, _LARGEST_LOGIT / 2)
        if abs(step).max() < 1e-4:
            break
    return shift


def _best_cut(odds: np.ndarray, is_positive: np.ndarray, metric: str) -> np.float64:
    """Return the log odds above which to predict "positive", so that `metric` is highest.

    It is 0, the network's own choice, unless another cut gains more than the sampling noise.
    """
    negatives, positives = np.sort(odds[~is_positive]), np.sort(odds[is_positive])
    if not (len(negatives) and len(positives)):
        return np.float64(0)
    distinct = np.unique(odds)
    cuts = np.concatenate([[0], (distinct[1:] + distinct[:-1]) / 2])
    rejected = np.searchsorted(negatives, cuts, "right")
    missed = np.searchsorted(positives, cuts, "right")
    right = np.stack([rejected, len(positives) - missed], axis=1)
    predicted = np.stack([rejected + missed, len(odds) - rejected - missed], axis=1)
    actual = np.array([[len(negatives), len(positives)]])
    scores = metrics.from_counts(right, actual, predicted, [1])[metric]
    # The largest standard error that the metric can have on these samples, in points.
    noise = 50 / np.sqrt(len(odds)) if metric == "accuracy" else 25 * np.sqrt((1 / actual).sum())
    return np.float64(cuts[scores.argmax()] if scores.max() > scores[0] + noise else 0)
