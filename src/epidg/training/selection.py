"""Choose a checkpoint on the sources' validation data, each source counting the same."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from epidg import metrics, seeds
from epidg.core.files import Json
from epidg.data.splits import Split
from epidg.errors import UserError
from epidg.methods import Method
from epidg.metrics.decision import Decision
from epidg.training.inference import accuracy, outputs
from epidg.training.inputs.augment import Augmentation, augmented
from epidg.training.stepper import Diverged

AUGMENTED_TOGETHER = 10  # validation images: a random filter is drawn once for each such group


def score_of(check: Json) -> float:
    """Return a validation check's value of the metric that selects checkpoints."""
    return float(check["score" if "score" in check else "accuracy"])


class Selection:
    """Validates a method on the sources, and keeps a copy of its best weights so far."""

    def __init__(
        self,
        method: Method,
        preprocess: nn.Module,
        split: Split,
        device: torch.device,
        metric: str = "accuracy",
        augment: Sequence[Augmentation] = (),
    ) -> None:
        """Prepare to validate a method on its sources, and to keep its best weights by `metric`.

        `augment` is applied to the validation images.
        """
        self._method, self._preprocess, self._split = method, preprocess, split
        self._device, self._metric, self._augment = device, metric, augment
        self._modules = nn.ModuleList([method.network, method.partners()])
        self._best_weights: dict[str, Tensor] = {}
        self._logits: dict[str, tuple[Tensor, np.ndarray]] = {}  # with the labels
        self.checks: list[Json] = []
        self.best: Json = {}

    def check(self, step: int, eligible: bool = True, **choices: object) -> None:
        """Validate the predictor, record the result, and keep its weights if they are the best.

        A check that is not `eligible` is only recorded. `choices` are stored with the result.
        """
        self._method.before_validation()
        check = self._measure(step) | choices
        self.checks.append(check)
        if not eligible:
            return
        if not self.best or self._merit_of(check) > self._merit_of(self.best):  # ties: the earliest
            self._keep(check)

    def settle_on(self, step: int, **choices: object) -> None:
        """Validate the predictor if possible, and keep its present weights whatever they score."""
        check = self._measure(step) if self._split.validation else {"step": step, "accuracy": None}
        self._keep(check | choices)

    def merit(self) -> float:
        """Validate the predictor now, and return its score, signed so that more is better."""
        return self._merit_of(self._measure(0))

    def validate(self, step: int) -> dict[str, float]:
        """Return the predictor's accuracy on each source's validation rows, and keep the logits.

        Raise Diverged if a logit is NaN or infinite.
        """
        method, split = self._method, self._split
        random = seeds.generator(0, "validation")  # every check and every run meets the same draws

        def predict(x: Tensor, source: int) -> Tensor:
            """Return the logits for one source's stored samples, after any augmentation."""
            if self._augment:
                groups = x.split(AUGMENTED_TOGETHER)
                x = torch.cat([augmented(group, self._augment, random) for group in groups])
            logits: Tensor = method.network(self._preprocess(x), source)
            return logits

        method.eval()
        by_source = {}
        for source, (domain, rows) in enumerate(zip(split.domains, split.validation, strict=True)):
            if not rows:
                continue
            logits = outputs(partial(predict, source=source), rows, self._device)
            if not logits.isfinite().all():
                raise Diverged("The network's output", step)
            by_source[domain] = accuracy(logits, rows.labels)
            self._logits[domain] = logits, rows.labels
        method.train()
        return by_source

    def loss(self) -> float:
        """Return the cross-entropy of the last validation, as a mean over the sources."""
        pairs = self._logits.values()
        return fmean(float(cross_entropy(z.double(), torch.from_numpy(y))) for z, y in pairs)

    def state(self) -> Json:
        """Return the checks so far, the best one and its weights, for a checkpoint."""
        return {"checks": self.checks, "best": self.best, "weights": self._best_weights}

    def resume(self, state: Json) -> None:
        """Continue from what `state` returned."""
        self.checks, self.best, self._best_weights = (
            state["checks"],
            state["best"],
            state["weights"],
        )

    def restore(self) -> None:
        """Load the kept weights back into the predictor and its domain-specific networks."""
        self._modules.load_state_dict(self._best_weights)

    def _merit_of(self, check: Json) -> float:
        """Return a check's score, signed so that more is better."""
        return metrics.merit(score_of(check), self._metric)

    def _keep(self, check: Json) -> None:
        """Make `check` the best one, and copy the present weights to the CPU."""
        self.best, self._best_weights = check, {}  # never two copies at once
        self._best_weights = {
            k: v.to("cpu", copy=True) for k, v in self._modules.state_dict().items()
        }

    def _measure(self, step: int) -> Json:
        """Validate, and return the check: its step, its accuracies and the selecting metric."""
        by_source = self.validate(step)
        check = {"step": step, "accuracy": fmean(by_source.values()), "by_source": by_source}
        if self._metric != "accuracy":
            values = (
                by_source if self._metric in metrics.FROM_ACCURACY else self._metric_by_source()
            )
            check["score"] = metrics.across_domains(values.values(), self._metric)
        return check

    def _metric_by_source(self) -> dict[str, float]:
        """Return the selecting metric for each source, from the last validation's logits.

        A source where it is undefined is left out: a small one may have a single class. Raise
        UserError if that leaves none.
        """
        values = {}
        for domain, (logits, labels) in self._logits.items():
            answers = Decision().predictions(logits, labels, self._split.positive)
            head = self._split.domains.index(domain) % len(self._split.classes)
            answers = replace(answers, classes=list(self._split.classes[head].values()))
            [value] = metrics.measure(answers, [self._metric])[self._metric]
            if np.isfinite(value):
                values[domain] = float(value)
        if not values:
            raise UserError(
                f"The validation part of every source has one class, which leaves "
                f"{metrics.title_of(self._metric)} undefined. Set another `train.select_by`."
            )
        return values
