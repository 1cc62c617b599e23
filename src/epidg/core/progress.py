"""The callback through which long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # what, done, total (0 when unknown)


def silent(what: str, done: int, total: int) -> None:
    """Ignore a progress report. This is the default for callers that show none."""
