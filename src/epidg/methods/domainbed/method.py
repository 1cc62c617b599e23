"""Our loop's side of the adapter: it hands the algorithm batches, and keeps what it returns."""

import random
from functools import cache
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.errors import UserError
from epidg.methods.domainbed.checkout import Checkout
from epidg.methods.domainbed.featurizer import calling, input_shape
from epidg.methods.domainbed.hparams import DomainBedSettings
from epidg.methods.domainbed.predictor import Predicting
from epidg.methods.domainbed.state import Capture, Restore
from epidg.methods.method import Method, Step
from epidg.networks.factory import Factory
from epidg.settings import Refused, keyword


class DomainBed(Method):
    title = "DomainBed"
    remark = (
        "DomainBed's algorithms have their own optimisers. They take `lr` and `weight_decay` from "
        "the study, and neither its optimiser nor its schedule."
    )
    is_domainbed = True
    recipe = {"precision": "float32", "compile": "false"}
    Settings = DomainBedSettings
    checkout: ClassVar[Checkout]
    network: Predicting

    def __init__(self, settings: DomainBedSettings, factory: Factory) -> None:
        _seed_like_torch()
        super().__init__(settings, factory)
        self.factory = factory

    @classmethod
    def predictor(cls, settings: DomainBedSettings, factory: Factory) -> Predicting:
        kind = getattr(cls.checkout.algorithms, settings.algorithm)
        with calling(settings.algorithm, factory):
            sizes = input_shape(factory), factory.classes[0], factory.sources
            return Predicting(kind(*sizes, dict(settings.all_hparams)), factory)

    def step(self, step: Step) -> None:
        # Copies, since an algorithm may change its batches in place.
        batches = [(_copy(x), _copy(y)) for x, y in step.batches()]
        _seed_like_torch()
        with calling(self.settings.algorithm, self.factory):
            returned = self.network.algorithm.update(batches, None) or {}
        step.log({str(name): value for name, value in returned.items() if _is_number(value)})
        if step.number + 1 == step.total:
            self._refuse_unsaved_state(batches[0][0])

    def loose_state(self) -> Json:
        capture = Capture(self.checkout.package, self.factory.device)
        return {"algorithm": capture.node(self.network.algorithm)}

    def resume_loose_state(self, state: Json) -> None:
        restore = Restore(self.checkout.package, self.factory.device)
        restore.value(state["algorithm"], self.network.algorithm)

    @torch.no_grad()
    def _refuse_unsaved_state(self, x: Tensor) -> None:
        """Or the model's file would be scored as if it were the algorithm that was trained."""
        loaded = self.predictor(self.settings, self.factory).to(x.device).eval()
        loaded.load_state_dict(self.network.state_dict())
        theirs, ours = self.network.eval()(x), loaded(x)
        self.network.train()
        if not torch.allclose(theirs, ours, rtol=1e-3, atol=1e-3, equal_nan=True):
            raise UserError(
                f"{self.settings.algorithm} predicts otherwise once it is saved and loaded. Make "
                "all that its `predict` reads a module or a buffer, in its `__init__`."
            )


@cache
def bound_to(checkout: Checkout, algorithm: str) -> tuple[type[DomainBed], str]:
    """The method for one of its algorithms, and that one's name as the checkout spells it."""
    classes = [
        name
        for name, value in vars(checkout.algorithms).items()
        if isinstance(value, type) and hasattr(value, "update") and hasattr(value, "predict")
    ]
    alike = [name for name in classes if keyword(name) == keyword(algorithm)]
    if not alike:
        raise Refused(
            "algorithm", f"the checkout has no '{algorithm}'. {suggest(algorithm, classes)}"
        )
    name = algorithm if algorithm in classes else alike[0]
    members = {"checkout": checkout, "code": checkout.code(name), "title": name}
    return type(name, (DomainBed,), members), name


def _seed_like_torch() -> None:
    """The loop has seeded torch for this run and step. Algorithms also draw from these two."""
    random.seed(torch.initial_seed())
    np.random.seed(torch.initial_seed() % 2**32)


def _copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) or (isinstance(value, Tensor) and value.numel() == 1)
