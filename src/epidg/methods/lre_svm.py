"""LRE-SVM: Xu et al. 2014, "Exploiting Low-Rank Structure from Latent Domains for Domain
Generalization".

A logistic classifier for every training sample, against all other classes. The matrix of what a
class's classifiers say of its samples is pushed to low rank. It uses no domain labels. Our
choices: rows have unit length, L-BFGS does the descent, and source validation picks how many of a
class's most confident classifiers vote. The other defaults are not checked against the paper.
"""

from collections.abc import Callable, Iterator

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize, pad, softplus

from epidg.core.files import Json
from epidg.methods.method import Batch, Method
from epidg.methods.parts import Fitted, on_rows
from epidg.methods.settings import MethodSettings
from epidg.networks import Network
from epidg.networks.factory import Factory


class LRESettings(MethodSettings):
    c_positive: PositiveFloat = 10.0  # The weight of the exemplar's loss.
    c_negative: PositiveFloat = 1.0  # The weight of the negative samples' loss.
    lambda_rank: NonNegativeFloat = 10.0  # the weight of the nuclear norm
    lambda_fit: NonNegativeFloat = 10.0  # how closely the scores follow their low-rank form
    # The numbers of exemplars that vote for a class, which source validation chooses among.
    voters: list[PositiveInt] = Field([1, 5, 20, 80], min_length=1)
    rounds: int = Field(3, ge=0)  # The number of rounds of the alternating optimisation.
    # The number of L-BFGS iterations in each round. Twice as many come before the first.
    iterations: PositiveInt = 10
    # The most training samples that are used. The time grows with their square.
    max_samples: int = Field(3000, ge=10)


def with_bias(x: Tensor) -> Tensor:
    return pad(normalize(x), (0, 1), value=1.0)


def shrink(matrix: Tensor, threshold: float) -> Tensor:
    """Lower every singular value by the threshold, but not below zero."""
    u, values, vh = torch.linalg.svd(matrix, full_matrices=False)
    shrunk: Tensor = u * (values - threshold).clamp(min=0) @ vh
    return shrunk


def objective(w: Tensor, x: Tensor, others: Tensor, f: Tensor | None, s: LRESettings) -> Tensor:
    """Without the nuclear norm of F, which does not depend on w. Row i of w is sample i's."""
    own, rest = softplus(-(w * x).sum(1)).sum(), softplus(others @ w.T).sum()
    loss = w.pow(2).sum() + s.c_positive * own + s.c_negative * rest
    return loss if f is None else loss + s.lambda_fit * (f - (x @ w.T).sigmoid()).pow(2).sum()


def exemplars(x: Tensor, others: Tensor, settings: LRESettings) -> Iterator[Tensor]:
    """The weights after each descent: first independent classifiers, then the alternation."""
    w = torch.zeros_like(x, requires_grad=True)

    def descend(f: Tensor | None, iterations: int) -> Tensor:
        def closure() -> Tensor:
            w.grad = None
            (loss := objective(w, x, others, f, settings)).backward()
            return loss.detach()

        torch.optim.LBFGS([w], max_iter=iterations, line_search_fn="strong_wolfe").step(closure)
        return w.detach().clone()

    yield descend(None, 2 * settings.iterations)
    for _ in range(settings.rounds if settings.lambda_fit else 0):
        g = (x @ w.detach().T).sigmoid()
        yield descend(
            shrink(g, settings.lambda_rank / (2 * settings.lambda_fit)), settings.iterations
        )


class Votes(Fitted):
    holds_samples = True  # a classifier for each sample, which points towards that sample
    weights: Tensor
    owners: Tensor  # each classifier's class, in rising order
    voters: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.register_buffer("weights", torch.zeros(()))
        self.register_buffer("owners", torch.tensor(0))
        self.register_buffer("voters", torch.tensor(0))

    def forward(self, x: Tensor) -> Tensor:
        """A class's score is the mean of its surest voters. No shape depends on a tensor's values,
        so that it can be exported.
        """
        votes, order = (with_bias(x) @ self.weights.T).sigmoid().sort(1, descending=True)
        votes = votes.gather(1, self.owners[order].argsort(dim=1, stable=True))  # by class again
        members = self.owners[:, None] == torch.arange(self.classes, device=x.device)
        voting = (members & (members.cumsum(0) <= self.voters)).to(votes.dtype)
        scores = votes @ voting / voting.sum(0).clamp(min=1)
        return scores.clamp(min=1e-30).log()  # so that a softmax gives each class its share


class LRESVM(Method):
    title = "LRE-SVM"
    needs_rows = fits_once = True
    Settings = LRESettings

    @classmethod
    def predictor(cls, settings: LRESettings, factory: Factory) -> Network:
        return on_rows(Votes(factory.classes[0]), factory)

    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        votes, batches = self.network.classifier(), draw(self.settings.max_samples)
        assert isinstance(votes, Votes)
        x = with_bias(torch.cat([batch.x for batch in batches]).flatten(1))
        y = torch.cat([batch.y for batch in batches])
        fitted = []
        for label in y.unique():
            *_, last = exemplars(x[y == label], x[y != label], self.settings)
            fitted.append(last)
        votes.weights, votes.owners = torch.cat(fitted), y.sort().values
        for voters in self.settings.voters:
            votes.voters = y.new_tensor(voters)
            yield {"voters": voters}
