"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # what, done, total (0 when unknown)


def silent(what: str, done: int, total: int) -> None:
    """For callers that show no progress."""
