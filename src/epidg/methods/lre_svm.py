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
    """Scale each row to unit length, and append a constant 1 for the bias."""
    return pad(normalize(x), (0, 1), value=1.0)


def shrink(matrix: Tensor, threshold: float) -> Tensor:
    """Return the matrix with every singular value lowered by `threshold`, but not below zero."""
    u, values, vh = torch.linalg.svd(matrix, full_matrices=False)
    shrunk: Tensor = u * (values - threshold).clamp(min=0) @ vh
    return shrunk


def objective(w: Tensor, x: Tensor, others: Tensor, f: Tensor | None, s: LRESettings) -> Tensor:
    """Return the loss of one class's exemplar classifiers `w`, where row i is sample i's.

    `x` has the class's samples, and `others` those of all other classes. If a low-rank matrix `f`
    is given, the classifiers' scores on `x` are also pulled towards it. The nuclear norm of `f` is
    left out, because it does not depend on `w`.
    """
    positive_loss = softplus(-(w * x).sum(1)).sum()
    negative_loss = softplus(others @ w.T).sum()
    loss = w.pow(2).sum() + s.c_positive * positive_loss + s.c_negative * negative_loss
    return loss if f is None else loss + s.lambda_fit * (f - (x @ w.T).sigmoid()).pow(2).sum()


def exemplars(x: Tensor, others: Tensor, settings: LRESettings) -> Iterator[Tensor]:
    """Fit a classifier for each row of `x` against `others`. Yield the weights after each round.

    The first round fits them independently. Each later one pulls their scores towards low rank.
    """
    w = torch.zeros_like(x, requires_grad=True)

    def descend(f: Tensor | None, iterations: int) -> Tensor:
        """Minimise the objective with L-BFGS, and return a copy of the weights."""

        def closure() -> Tensor:
            """Compute the objective and its gradient, and return its value for L-BFGS."""
            w.grad = None
            loss = objective(w, x, others, f, settings)
            loss.backward()
            return loss.detach()

        torch.optim.LBFGS([w], max_iter=iterations, line_search_fn="strong_wolfe").step(closure)
        return w.detach().clone()

    yield descend(None, 2 * settings.iterations)
    if not settings.lambda_fit:
        return
    for _ in range(settings.rounds):
        g = (x @ w.detach().T).sigmoid()
        low_rank = shrink(g, settings.lambda_rank / (2 * settings.lambda_fit))
        yield descend(low_rank, settings.iterations)


class Votes(Fitted):
    """Scores each class by the votes of its most confident exemplar classifiers."""

    holds_samples = True  # a classifier for each sample, which points towards that sample
    weights: Tensor
    owners: Tensor  # each classifier's class, in rising order
    voters: Tensor

    def __init__(self, classes: int) -> None:
        """Register placeholder buffers, which fitting or loading replaces."""
        super().__init__()
        self.classes = classes
        self.register_buffer("weights", torch.zeros(()))
        self.register_buffer("owners", torch.tensor(0))
        self.register_buffer("voters", torch.tensor(0))

    def forward(self, x: Tensor) -> Tensor:
        """Return logits: for each class, the log of the mean score of its surest classifiers.

        No shape depends on a tensor's values, so that the model can be exported.
        """
        votes, order = (with_bias(x) @ self.weights.T).sigmoid().sort(1, descending=True)
        votes = votes.gather(1, self.owners[order].argsort(dim=1, stable=True))  # by class again
        members = self.owners[:, None] == torch.arange(self.classes, device=x.device)
        voting = (members & (members.cumsum(0) <= self.voters)).to(votes.dtype)
        scores = votes @ voting / voting.sum(0).clamp(min=1)
        return scores.clamp(min=1e-30).log()  # so that a softmax gives each class its share


class LRESVM(Method):
    """Fits a classifier for every training sample, and predicts by their votes."""

    title = "LRE-SVM"
    needs_rows = fits_once = True
    Settings = LRESettings

    @classmethod
    def predictor(cls, settings: LRESettings, factory: Factory) -> Network:
        """Build a network that flattens its input for an unfitted `Votes` head."""
        return on_rows(Votes(factory.classes[0]), factory)

    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        """Fit a classifier for each training sample, to tell it from other classes' samples.

        Then, for each n in `settings.voters`, let each class's n surest classifiers vote, and yield
        `{"voters": n}` so that the caller can validate that model.
        """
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
