"""A tensor as a core and a factor matrix for each axis. The last axis runs over domains."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from epidg.methods.parts import Fitted


def along(tensor: Tensor, matrix: Tensor, axis: int) -> Tensor:
    """Multiply a tensor by a matrix along one axis: the mode-n product."""
    return (tensor.movedim(axis, -1) @ matrix.T).movedim(-1, axis)


class Tucker(Fitted):
    """A trainable tensor in Tucker form: a core, and a factor matrix for each axis."""

    def __init__(self, tensor: Tensor, error: float) -> None:
        """Factorise by higher-order SVD, at the lowest ranks within the relative `error`."""
        super().__init__()
        allowed = error**2 * tensor.double().pow(2).sum() / tensor.ndim
        factors, core = [], tensor
        for axis, length in enumerate(tensor.shape):
            unfolded = tensor.movedim(axis, 0).reshape(length, -1).double()
            energies, vectors = torch.linalg.eigh(unfolded @ unfolded.T)  # in rising order
            dropped = min(length - 1, int((energies.clamp(min=0).cumsum(0) < allowed).sum()))
            factors.append(vectors[:, dropped:].to(tensor.dtype).contiguous())
            core = along(core, factors[-1].T, axis)
        self.core = nn.Parameter(core.movedim(-1, 0).contiguous())  # domains first: it is faster
        self.factors = nn.ParameterList(factors)

    def core_at(self, z: Tensor) -> Tensor:
        """Return the Tucker core for one mix of the domains, where `z` has each domain's weight."""
        mixed: Tensor = z @ self.factors[-1] @ self.core.flatten(1)
        return mixed.view(self.core.shape[1:])

    def weight(self, z: Tensor) -> Tensor:
        """Return the full tensor, contracted with the vector `z` along its last (domain) axis."""
        weight = self.core_at(z)
        for axis in range(weight.ndim):
            weight = along(weight, self.factors[axis], axis)
        return weight

    def times(self, x: Tensor, z: Tensor) -> Tensor:
        """Return `linear(x, self.weight(z))`, without the cost of building the weight."""
        return linear(linear(x @ self.factors[1], self.core_at(z)), self.factors[0])
