"""Let TensorBoard follow a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from epidg.core.files import Json
from epidg.errors import UserError

Follower = Callable[[str, Json], None]  # is given "loss" or "validation", and a point of that curve


@contextmanager
def following(folder: Path) -> Iterator[Follower]:
    """Yield a function that writes a run's curve points to TensorBoard's files in `folder`."""
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise UserError("`tensorboard: true` needs its package: pip install tensorboard") from None

    def follow(curve: str, point: Json) -> None:
        """Write each float of a point of the "loss" or "validation" curve to TensorBoard."""
        by_source = {f"accuracy on {d}": value for d, value in point.get("by_source", {}).items()}
        for name, value in (point | by_source).items():
            if isinstance(value, float):
                writer.add_scalar(f"{curve}/{name}", value, point["step"])

    with SummaryWriter(str(folder), flush_secs=10) as writer:
        yield follow
