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
    """A check's value of `train.select_by`."""
    return float(check["score" if "score" in check else "accuracy"])


class Selection:
    def __init__(
        self,
        method: Method,
        preprocess: nn.Module,
        split: Split,
        device: torch.device,
        metric: str = "accuracy",
        augment: Sequence[Augmentation] = (),
    ) -> None:
        self._method, self._preprocess, self._split = method, preprocess, split
        self._device, self._metric, self._augment = device, metric, augment
        self._kept = nn.ModuleList([method.network, method.partners()])
        self._state: dict[str, Tensor] = {}
        self._logits: dict[str, tuple[Tensor, np.ndarray]] = {}  # with the labels
        self.checks: list[Json] = []
        self.best: Json = {}

    def check(self, step: int, eligible: bool = True, **choices: object) -> None:
        self._method.before_validation()
        self.checks.append(found := self._measure(step) | choices)
        merits = [metrics.merit(score_of(one), self._metric) for one in (found, self.best) if one]
        if eligible and (not self.best or merits[0] > merits[1]):  # ties: the earliest
            self._keep(found)

    def settle_on(self, step: int, **choices: object) -> None:
        """Keep the predictor as it is now, whatever it scores."""
        found = self._measure(step) if self._split.validation else {"step": step, "accuracy": None}
        self._keep(found | choices)

    def merit(self) -> float:
        """Of the predictor as it is now. More is better."""
        return metrics.merit(score_of(self._measure(0)), self._metric)

    def validate(self, step: int) -> dict[str, float]:
        """The accuracy on each source. Their logits are left in `_logits`."""
        method, split = self._method, self._split
        random = seeds.generator(0, "validation")  # every check and every run meets the same draws

        def predict(x: Tensor, source: int) -> Tensor:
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
        """At the last validation."""
        pairs = self._logits.values()
        return fmean(float(cross_entropy(z.double(), torch.from_numpy(y))) for z, y in pairs)

    def state(self) -> Json:
        return {"checks": self.checks, "best": self.best, "weights": self._state}

    def resume(self, state: Json) -> None:
        self.checks, self.best, self._state = state["checks"], state["best"], state["weights"]

    def restore(self) -> None:
        self._kept.load_state_dict(self._state)

    def _keep(self, found: Json) -> None:
        self.best, self._state = found, {}  # never two copies at once
        self._state = {k: v.to("cpu", copy=True) for k, v in self._kept.state_dict().items()}

    def _measure(self, step: int) -> Json:
        by_source = self.validate(step)
        found = {"step": step, "accuracy": fmean(by_source.values()), "by_source": by_source}
        if self._metric != "accuracy":
            values = by_source if self._metric in metrics.FROM_ACCURACY else self._further()
            found["score"] = metrics.across_domains(values.values(), self._metric)
        return found

    def _further(self) -> dict[str, float]:
        """Of the sources where the metric is defined: a small one may have a single class."""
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
