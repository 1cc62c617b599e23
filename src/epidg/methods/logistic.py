"""Logistic regression on the pooled sources, by scikit-learn. Source validation picks its C."""

from collections.abc import Callable, Iterator

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import nn

from epidg.core.files import Json
from epidg.methods.method import Batch, Method
from epidg.methods.parts import NEVER, pooled_rows
from epidg.methods.settings import MethodSettings
from epidg.networks import Network
from epidg.networks.factory import Factory


class Logistic(Method):
    """Logistic regression, fitted to the rows of all sources together."""

    title = "Logistic regression"
    is_linear_baseline = True
    tunes_itself = True
    competitor = False
    needs_rows = fits_once = True

    class Settings(MethodSettings):
        # The inverse weights of the L2 penalty. Of those that tie, the first is chosen.
        c: list[PositiveFloat] = Field([1, 0.1, 0.01, 10], min_length=1)
        # The most training rows that are used. Of more, a random sample is taken.
        max_samples: PositiveInt = 200_000

    @classmethod
    def predictor(cls, settings: Settings, factory: Factory) -> Network:
        """Build a linear classifier on the flattened input."""
        width = torch.Size(factory.shape).numel()
        return Network({"flatten": nn.Flatten()}, width, factory.classes)

    @torch.no_grad()
    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        """Fit a logistic regression for each C in the settings, and copy it into the network.

        It yields `{"c": C}` after each, so that the caller can validate that model.
        """
        from sklearn.linear_model import LogisticRegression

        x, y = pooled_rows(draw(self.settings.max_samples))
        head = self.network.classifier()
        weight, bias = head.get_parameter("weight"), head.get_parameter("bias")
        for c in self.settings.c:
            fitted = LogisticRegression(C=c, max_iter=300).fit(x, y)
            weight.zero_()
            bias.fill_(NEVER)
            bias[fitted.classes_] = 0
            modelled = fitted.classes_[-len(fitted.coef_) :]  # of two classes, only the second
            weight[modelled] = weight.new_tensor(fitted.coef_)
            bias[modelled] = bias.new_tensor(fitted.intercept_)
            yield {"c": c}
