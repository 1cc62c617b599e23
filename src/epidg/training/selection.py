"""Choose a checkpoint by the unweighted mean of the sources' validation accuracies."""

from functools import partial
from statistics import fmean

import torch
from torch import Tensor, nn

from epidg.data.splits import Split
from epidg.files import Json
from epidg.methods import Method
from epidg.training.inference import accuracy, outputs
from epidg.training.stepper import Diverged


class Selection:
    def __init__(self, method: Method, preprocess: nn.Module, split: Split, device: torch.device):
        self._method, self._preprocess, self._split, self._device = (
            method,
            preprocess,
            split,
            device,
        )
        self._kept = nn.ModuleList([method.network, method.partners()])
        self._state: dict[str, Tensor] = {}
        self.checks: list[Json] = []
        self.best: Json = {}

    def check(self, step: int, eligible: bool = True, **choices: object) -> None:
        by_source = self.validate(step)
        found = {"step": step, "accuracy": fmean(by_source.values()), "by_source": by_source}
        self.checks.append(found | choices)
        if eligible and found["accuracy"] > self.best.get("accuracy", -1):  # ties: the earliest
            self.best = self.checks[-1]
            self._state = {k: v.to("cpu", copy=True) for k, v in self._kept.state_dict().items()}

    def validate(self, step: int) -> dict[str, float]:
        method, split = self._method, self._split

        def predict(x: Tensor, source: int) -> Tensor:
            logits: Tensor = method.network(self._preprocess(x), source)
            return logits

        method.before_validation()
        method.eval()
        by_source = {}
        for source, (domain, rows) in enumerate(zip(split.domains, split.validation, strict=True)):
            logits = outputs(partial(predict, source=source), rows, self._device)
            if not logits.isfinite().all():
                raise Diverged("The network's output", step)
            by_source[domain] = accuracy(logits, rows.labels)
        method.train()
        return by_source

    def state(self) -> Json:
        return {"checks": self.checks, "best": self.best, "weights": self._state}

    def resume(self, state: Json) -> None:
        self.checks, self.best, self._state = state["checks"], state["best"], state["weights"]

    def restore(self) -> None:
        self._kept.load_state_dict(self._state)
