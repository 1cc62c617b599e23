"""The bag of meta features (BoMF): Wan et al. 2022, Algorithm 1 of the supplement.

Each window of a feature map is replaced by its least-squares fit from a few atoms ("meta
features") of a learnt dictionary. This is a reconstruction: the supplement gives the outline and
Eq. 1 and 2, and every other formula is our choice. docs/papers.md lists them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from epidg.networks.windows import Windows

TIE_BREAK = 1e-4  # small beside real differences in score, and large enough for float32


class BoMF(nn.Module):
    """A layer that replaces each window of a feature map by its fit from a few learnt atoms.

    It maps N x C x H x W to the same shape, so it can follow any layer of any network. After a
    forward pass in training mode, add `block.reconstruction_loss` to your loss. It trains the atoms
    and nothing else.
    """

    usage: Tensor

    def __init__(
        self,
        channels: int,
        window: int = 1,
        stride: int = 1,
        atoms: int = 128,
        selected: int = 4,
        sparsity: float = 0.1,  # the lasso's lambda
        iterations: int = 5,  # k
        usage_bias: float = 0.3,  # gamma
        ridge: float = 1e-4,  # keeps the fit stable when atoms are nearly collinear
        variable_support: bool = False,  # drop the selected atoms that ISTA left at zero
        centre: bool = False,  # discard each window's mean
        normalise: bool = False,  # discard each window's contrast
        raw_codes: bool = False,  # give Eq. 2 the codes as they are, not as shares of the largest
    ) -> None:
        """Start with a dictionary of random atoms, none of which has been used."""
        super().__init__()
        if not 1 <= selected <= atoms:
            raise ValueError(f"`selected` is {selected}, but must be from 1 to `atoms` ({atoms}).")
        self.channels, self.windows = channels, Windows(window, stride)
        self.selected, self.sparsity, self.iterations = selected, sparsity, iterations
        self.usage_bias, self.ridge, self.variable_support = usage_bias, ridge, variable_support
        self.centre, self.normalise, self.raw_codes = centre, normalise, raw_codes
        # M, an atom to a row. They start at unit length: longer ones would turn more slowly.
        self.dictionary = nn.Parameter(unit(torch.randn(atoms, channels * window**2)))
        self.register_buffer("usage", torch.zeros(atoms, dtype=torch.int64))  # u
        self.reconstruction_loss = torch.zeros(())

    def forward(self, x: Tensor) -> Tensor:
        """Return the feature map, with each window replaced by its fit from the selected atoms.

        In training it also counts the atoms' use, and sets `reconstruction_loss`.
        """
        with torch.autocast(x.device.type, enabled=False):  # the solve needs float32 or better
            p, atoms = self.decompose(x), unit(self.dictionary)
            gram, correlation = atoms @ atoms.T, p @ atoms.T
            chosen, kept = self.address(p, gram, correlation)
            beta = self.coefficients(gram, correlation, chosen, kept)
            weights = torch.zeros_like(correlation).scatter(1, chosen, beta)
            if self.training:
                self.usage.scatter_add_(0, chosen.flatten(), kept.flatten().long())
                # beta minimises this loss, so holding it constant leaves M's gradient exact.
                error = functional.mse_loss(weights.detach() @ atoms, p.detach())
                self.reconstruction_loss = (
                    error + self.ridge * beta.detach().pow(2).sum() / p.numel()
                )
            return self.windows.fold(weights @ atoms, x.shape).to(x.dtype)

    def decompose(self, x: Tensor) -> Tensor:
        """Cut a feature map into windows, one in each row: the local features p of section 3.1.

        Each is centred and normalised if the settings say so.
        """
        p = self.windows.unfold(x.to(self.dictionary.dtype))
        if self.centre:  # by channel, unless the window is a single position
            groups = p.view(len(p), self.channels if self.windows.size > 1 else 1, -1)
            p = (groups - groups.mean(2, keepdim=True)).flatten(1)
        if self.normalise:  # the constant keeps flat windows flat
            p = p * (p.pow(2).mean(1, keepdim=True) + 0.01).rsqrt()
        return p

    @torch.no_grad()
    def address(self, p: Tensor, gram: Tensor, correlation: Tensor) -> tuple[Tensor, Tensor]:
        """Select each window's atoms by sparse coding (section 3.2).

        Return their indices, and a mask of those that take part in the fit. `gram` is M'M, and
        `correlation` is M'p.
        """
        # As for p / |p|, so that lambda does not depend on the features' scale.
        correlation = correlation / p.norm(dim=1, keepdim=True).clamp(min=1e-12)
        code = ista(gram, correlation, self.sparsity, self.iterations).abs_()
        score = code / (1 if self.raw_codes else code.amax(1, keepdim=True).clamp(min=1e-12))
        if self.training:  # Eq. 2
            score = score.lerp_(bias(self.usage).to(score.dtype), self.usage_bias)
        chosen = score.add_(correlation.abs_(), alpha=TIE_BREAK).topk(self.selected).indices
        if self.variable_support:
            return chosen, code.gather(1, chosen) > 0
        return chosen, torch.ones_like(chosen, dtype=torch.bool)

    def coefficients(
        self, gram: Tensor, correlation: Tensor, chosen: Tensor, kept: Tensor
    ) -> Tensor:
        """Return each window's ridge regression coefficients on its chosen atoms (section 3.3).

        They are beta = (M_p' M_p + eps I)^-1 M_p' p, and 0 where `kept` is False. ISTA's shrunken
        values are not used.
        """
        pairs = chosen[:, :, None] * len(gram) + chosen[:, None, :]
        # `gather`, because the gradient of indexing adds up in an order that varies between runs.
        normal = gram.flatten().gather(0, pairs.flatten()).view(pairs.shape)
        eye = torch.eye(self.selected, dtype=gram.dtype, device=gram.device)
        normal = torch.where(kept[:, :, None] & kept[:, None, :], normal + self.ridge * eye, eye)
        beta: Tensor = torch.linalg.solve_ex(normal, correlation.gather(1, chosen) * kept).result
        return beta

    @torch.no_grad()
    def selections(self, x: Tensor) -> Tensor:
        """Count how many windows of `x` select each atom. Windows of zeros are not counted."""
        p, atoms = self.decompose(x), unit(self.dictionary)
        chosen, kept = self.address(p, atoms @ atoms.T, p @ atoms.T)
        return torch.bincount(chosen[kept & p.any(1, keepdim=True)], minlength=len(atoms))

    def __getstate__(self) -> dict[str, object]:
        """Return the state for a copy or a pickle, with the last loss detached from its graph."""
        return self.__dict__ | {"reconstruction_loss": self.reconstruction_loss.detach()}


def unit(rows: Tensor) -> Tensor:
    """Scale each row to length 1."""
    return functional.normalize(rows, dim=1)


def ista(gram: Tensor, correlation: Tensor, sparsity: float, iterations: int) -> Tensor:
    """Return sparse codes for the windows, from some steps of ISTA on the lasso.

    It starts at G = 0 and lowers |p - M G|^2 / 2 + lambda |G|_1. `gram` is M'M, `correlation` is
    M'p, and `sparsity` is lambda. A step is G <- soft(G + M'(p - M G) / L, lambda / L). We keep L
    G, so that it is a single product.
    """
    if gram.device.type == "cpu":
        largest: Tensor = torch.linalg.eigvalsh(gram.nan_to_num())[-1]  # L
    else:
        largest = largest_eigenvalue(gram)
    carried = torch.eye(len(gram), dtype=gram.dtype, device=gram.device) - gram / largest
    code = functional.softshrink(correlation, sparsity)
    for _ in range(iterations - 1):
        code = functional.softshrink(torch.addmm(correlation, code, carried), sparsity)
    return code.div_(largest)


def largest_eigenvalue(gram: Tensor) -> Tensor:
    """Return a Gram matrix's largest eigenvalue to within 0.01%, by repeated squaring.

    On a GPU, `eigvalsh` would make every step wait.
    """
    power = gram
    for _ in range(16):
        power = power @ power
        power = power / power.norm()
    return (gram * power).sum() / power.diagonal().sum()


def bias(usage: Tensor) -> Tensor:
    """Return each atom's bonus for being rarely used: 1 minus its share of all uses (Eq. 1)."""
    return 1 - usage / usage.sum().clamp(min=1)
