"""DICA and uDICA: Muandet et al. 2013, "Domain Generalization via Invariant Feature
Representation".

A kernel projection that keeps the labels' relation to the data (uDICA: the data's variance) while
the sources' distributions come close, and then a linear SVM. The authors give no defaults. Our
choices: a Gaussian kernel of the median distance, and the number of components by source
validation. Test samples are centred by the training samples; the authors' code centres them by
their own mean, which looks at the target.
"""

from collections.abc import Callable, Iterator, Sequence

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import one_hot

from epidg.core.files import Json
from epidg.methods.method import Batch, Method
from epidg.methods.parts import Fitted, squared_distances
from epidg.methods.settings import MethodSettings
from epidg.networks import Network
from epidg.networks.factory import Factory
from epidg.networks.svm import fit_svm


def domain_matrix(sizes: Sequence[int]) -> Tensor:
    """Return the paper's matrix Q for domains with these numbers of samples.

    For a kernel matrix K, trace(K Q) is the variance of the domains' mean embeddings.
    """
    shares = [torch.full((size,), 1 / size, dtype=torch.float64) for size in sizes]
    within: Tensor = torch.block_diag(*(torch.outer(share, share) for share in shares))
    overall = torch.cat(shares) / len(sizes)
    return within / len(sizes) - torch.outer(overall, overall)


def right_side(k: Tensor, sizes: Sequence[int], ridge: float) -> Tensor:
    """Return K Q K + K + ridge I, the right side of DICA's generalised eigenproblem.

    `k` is the centred kernel matrix, and `sizes` are the domains' numbers of samples.
    """
    return k @ domain_matrix(sizes) @ k + k + ridge * torch.eye(len(k), dtype=k.dtype)


def unsupervised_directions(k: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Return the eigenvalues e and eigenvectors v of uDICA's problem K K v = e (right) v."""
    lower = torch.linalg.cholesky(right)
    half = torch.linalg.solve_triangular(lower, k, upper=False)
    values, vectors = torch.linalg.eigh(half @ half.T)
    return values, torch.linalg.solve_triangular(lower.T, vectors, upper=True)


def supervised_directions(k: Tensor, right: Tensor, y: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """Return the eigenvalues e and the eigenvectors v of DICA's problem, which uses the labels.

    The problem is Ky (Ky + n eps I)^-1 K K v = e (right) v. Ky is Y Y' for the centred one-hot
    labels Y, so every v is (right)^-1 Y c. Finding c is an eigenproblem the size of the number of
    classes. It is not symmetric.
    """
    labels = one_hot(y).to(k.dtype)
    labels -= labels.mean(0)
    basis = torch.linalg.solve(right, labels)
    gram = labels.T @ labels + len(y) * eps * torch.eye(labels.shape[1], dtype=k.dtype)
    values, vectors = torch.linalg.eig(torch.linalg.solve(gram, (k @ labels).T @ (k @ basis)))
    return values.real, basis @ vectors.real


class Projection(Fitted):
    """Projects rows onto DICA's directions, through a Gaussian kernel on the training samples."""

    holds_samples = True
    samples: Tensor
    width: Tensor
    means: Tensor
    directions: Tensor

    def __init__(self) -> None:
        """Register placeholder buffers, which fitting or loading replaces."""
        super().__init__()
        for name in ("samples", "width", "means", "directions"):
            self.register_buffer(name, torch.zeros(()))

    def centred_kernel(self, x: Tensor) -> Tensor:
        """Return the centred Gaussian kernel between the rows of `x` and the training samples.

        It is H (k(x) - K 1/n). For the training samples themselves, that is H K H.
        """
        k = torch.exp(-squared_distances(x, self.samples) / (2 * self.width)) - self.means
        return k - k.mean(1, keepdim=True)

    def forward(self, x: Tensor) -> Tensor:
        """Return each row's coordinates along the fitted directions."""
        return self.centred_kernel(x) @ self.directions


class DICA(Method):
    """Fits a domain-invariant kernel projection, and then a linear SVM on its components."""

    title = "DICA"
    needs_rows = fits_once = True
    supervised = True

    class Settings(MethodSettings):
        ridge: PositiveFloat = 0.1  # The ridge of the eigenproblem, which the paper calls lambda.
        eps: PositiveFloat = 1e-4  # The ridge on the kernel of the labels.
        # The numbers of components that source validation chooses among.
        components: list[PositiveInt] = Field([4, 16, 64, 256], min_length=1)
        c: PositiveFloat = 10.0  # The C of the linear SVM on the components.
        # The most training samples that are used. The time grows with their cube.
        max_samples: int = Field(3000, ge=10)

    @classmethod
    def predictor(cls, settings: Settings, factory: Factory) -> Network:
        """Build a network of an unfitted projection and a linear classifier."""
        stages = {"flatten": nn.Flatten(), "projection": Projection()}
        return Network(stages, max(settings.components), factory.classes)

    @torch.no_grad()
    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        """Fit DICA's kernel projection, and then a linear SVM for each number of components to try.

        It yields `{"components": m}` after each SVM, so that the caller can validate that model.
        """
        settings, projection, head = self.settings, self.network.extractor[1], self.network.heads[0]
        assert isinstance(projection, Projection) and isinstance(head, nn.Linear)
        batches = draw(settings.max_samples)
        x = torch.cat([batch.x for batch in batches]).flatten(1)
        y = torch.cat([batch.y for batch in batches]).cpu()

        projection.samples = x.cpu().double()
        squared = squared_distances(projection.samples, projection.samples)
        projection.width = squared.median().clamp(min=1e-12)
        projection.means = torch.exp(-squared / (2 * projection.width)).mean(0)
        k = projection.centred_kernel(projection.samples)
        right = right_side(k, [len(batch.y) for batch in batches], settings.ridge)
        if self.supervised:
            values, vectors = supervised_directions(k, right, y, settings.eps)
        else:
            values, vectors = unsupervised_directions(k, right)
        order = values.argsort(descending=True)[: self.network.width]
        order = order[values[order] > 1e-9 * values.max()]  # DICA has one fewer than the classes
        b = vectors[:, order] / vectors[:, order].norm(dim=0) / values[order].sqrt()
        projection.directions = nn.functional.pad(b, (0, self.network.width - len(order)))
        projection.float().to(x.device)

        features = projection(x)
        for m in sorted({min(m, len(order)) or 1 for m in settings.components}):
            weights, biases = fit_svm(features[:, :m], y, head.out_features, settings.c)
            head.weight.zero_()[:, :m] = weights
            head.bias.copy_(biases)
            yield {"components": m}


class UDICA(DICA):
    """DICA without labels: the projection keeps the variance of the data."""

    title = "uDICA"
    supervised = False
