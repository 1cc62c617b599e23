"""Save and load the checkpoint from which a stopped run continues to the very same weights."""

import logging
import time
from pathlib import Path

import torch

from epidg.core.files import FORMAT, Json, atomic, clear_partials, remove, upgrade
from epidg.errors import UserError
from epidg.training.signals import requests

log = logging.getLogger("epidg")


def _first_release_defaults() -> Json:
    """Return default values for the keys that the first release's checkpoints lack."""
    return {"own_optimizers": {}, "logged": [], "compiled": False, "training_loss": []}


class Checkpoints:
    """The checkpoint file of one run, and the timer that says when to write it."""

    def __init__(self, path: Path | None = None, every_seconds: float = 0) -> None:
        """Plan a checkpoint at `path` every so many seconds. Without a path, none is written."""
        self._path, self._every, self._last = path, every_seconds, time.monotonic()

    def due(self) -> bool:
        """Return True if it is time to save, or a signal has asked to save or to stop."""
        late = time.monotonic() - self._last >= self._every
        return self._path is not None and (requests.take_save() or late)

    def save(self, state: Json) -> None:
        """Write the checkpoint atomically. Then raise Stopped if a signal has asked to stop."""
        assert self._path
        with atomic(self._path) as partial, partial.open("wb") as file:
            torch.save({"format": FORMAT, **state}, file)
        self._last = time.monotonic()
        requests.stop_if_asked()

    def load(self) -> Json | None:
        """Return the saved state, or None if the checkpoint is missing or damaged.

        A damaged checkpoint only costs time: the run starts again, and ends with the same weights.
        """
        if self._path:
            clear_partials(self._path)
        if not (self._path and self._path.exists()):
            return None
        try:  # weights_only: tensors and plain values are read, and no code is run
            stored = torch.load(self._path, map_location="cpu", weights_only=True)
            state = _first_release_defaults() | upgrade(stored, self._path)
        except UserError:  # a newer epidg can still carry on from it
            raise
        except Exception:  # a damaged file can fail in any way
            log.warning("The checkpoint %s is damaged, so its run starts again.", self._path)
            return None
        log.info("Carrying on from step %s.", state.get("done"))
        return state

    def discard(self) -> None:
        """Delete the checkpoint file, if there is one."""
        if self._path:
            remove(self._path)
