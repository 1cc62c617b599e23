"""The baseline of the transfer protocol: the network as it was before any source was seen."""

from collections.abc import Callable, Iterator

from epidg.core.files import Json
from epidg.methods.method import Batch, Method
from epidg.methods.settings import MethodSettings


class Untrained(Method):
    """Leaves the network with its initial or pretrained weights."""

    title = "Untrained"
    is_untrained = True
    competitor = False
    fits_once = True

    class Settings(MethodSettings):
        heterogeneous = True

    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        """Change nothing, and yield once so that the network is validated and saved."""
        yield {}
