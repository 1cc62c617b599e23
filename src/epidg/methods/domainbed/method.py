"""Run a DomainBed algorithm as a method: hand it batches, and log the numbers that it returns."""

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
    """Trains with an algorithm of a DomainBed checkout. `bound_to` makes a subclass for each."""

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
        """Seed Python's and NumPy's random generators, and build the algorithm."""
        _seed_like_torch()
        super().__init__(settings, factory)
        self.factory = factory

    @classmethod
    def predictor(cls, settings: DomainBedSettings, factory: Factory) -> Predicting:
        """Build the untrained algorithm, wrapped as a network."""
        kind = getattr(cls.checkout.algorithms, settings.algorithm)
        with calling(settings.algorithm, factory):
            sizes = input_shape(factory), factory.classes[0], factory.sources
            return Predicting(kind(*sizes, dict(settings.all_hparams)), factory)

    def step(self, step: Step) -> None:
        """Call the algorithm's `update` on one batch from each source, and log its numbers.

        After the last step, check that the algorithm predicts the same once it is saved and loaded.
        """
        # Copies, since an algorithm may change its batches in place.
        batches = [(_copy(x), _copy(y)) for x, y in step.batches()]
        _seed_like_torch()
        with calling(self.settings.algorithm, self.factory):
            returned = self.network.algorithm.update(batches, None) or {}
        step.log({str(name): value for name, value in returned.items() if _is_number(value)})
        if step.number + 1 == step.total:
            self._refuse_unsaved_state(batches[0][0])

    def extra_checkpoint_state(self) -> Json:
        """Return all that the algorithm holds, optimisers included, as tensors and plain values."""
        capture = Capture(self.checkout.package, self.factory.device)
        return {"algorithm": capture.node(self.network.algorithm)}

    def load_extra_checkpoint_state(self, state: Json) -> None:
        """Put the state from `extra_checkpoint_state` back into the algorithm."""
        restore = Restore(self.checkout.package, self.factory.device)
        restore.value(state["algorithm"], self.network.algorithm)

    @torch.no_grad()
    def _refuse_unsaved_state(self, x: Tensor) -> None:
        """Raise UserError if a saved and reloaded algorithm predicts differently on `x`.

        Otherwise the model's file would be scored as if it were the algorithm that was trained.
        """
        loaded = self.predictor(self.settings, self.factory).to(x.device).eval()
        loaded.load_state_dict(self.network.state_dict())
        trained_logits, loaded_logits = self.network.eval()(x), loaded(x)
        self.network.train()
        if not torch.allclose(trained_logits, loaded_logits, rtol=1e-3, atol=1e-3, equal_nan=True):
            raise UserError(
                f"{self.settings.algorithm} predicts differently once it is saved and loaded. In "
                "its `__init__`, store everything that `predict` reads as a module or a buffer."
            )


@cache
def bound_to(checkout: Checkout, algorithm: str) -> tuple[type[DomainBed], str]:
    """Return a method class for one of the checkout's algorithms, and that algorithm's name.

    The name is returned as the checkout spells it. Raise Refused if it has no such algorithm.
    """
    classes = [
        name
        for name, value in vars(checkout.algorithms).items()
        if isinstance(value, type) and hasattr(value, "update") and hasattr(value, "predict")
    ]
    matches = [name for name in classes if keyword(name) == keyword(algorithm)]
    if not matches:
        raise Refused(
            "algorithm", f"the checkout has no '{algorithm}'. {suggest(algorithm, classes)}"
        )
    name = algorithm if algorithm in classes else matches[0]
    members = {"checkout": checkout, "code": checkout.code(name), "title": name}
    return type(name, (DomainBed,), members), name


def _seed_like_torch() -> None:
    """Seed Python's and NumPy's global random generators with PyTorch's current seed.

    The loop seeds only PyTorch for each step, and algorithms draw from these two as well.
    """
    random.seed(torch.initial_seed())
    np.random.seed(torch.initial_seed() % 2**32)


def _copy(tensor: Tensor) -> Tensor:
    """Return a contiguous copy of a tensor."""
    return tensor.clone(memory_format=torch.contiguous_format)


def _is_number(value: Any) -> bool:
    """Return True for a real number, or a tensor with one element."""
    return isinstance(value, Real) or (isinstance(value, Tensor) and value.numel() == 1)
