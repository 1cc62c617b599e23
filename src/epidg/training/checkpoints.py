"""Everything that a stopped run needs to carry on to the same bytes."""

import pickle
import time
from pathlib import Path

import torch

from epidg.files import FORMAT, Json, atomic, remove


class Checkpoints:
    def __init__(self, path: Path | None = None, every_seconds: float = 0) -> None:
        """Without a path, none is ever due."""
        self._path, self._every, self._last = path, every_seconds, time.monotonic()

    def due(self) -> bool:
        return self._path is not None and time.monotonic() - self._last >= self._every

    def save(self, state: Json) -> None:
        assert self._path
        with atomic(self._path) as partial:
            torch.save({"format": FORMAT, **state}, partial)
        self._last = time.monotonic()

    def load(self) -> Json | None:
        """An unreadable checkpoint only costs time: the run starts again, to the same end."""
        if not (self._path and self._path.exists()):
            return None
        try:  # weights_only: tensors and plain values are read, and no code is run
            state: Json = torch.load(self._path, map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
            return None
        return state if state.get("format") == FORMAT else None

    def discard(self) -> None:
        if self._path:
            remove(self._path)
