"""Get a source's training rows to the device: kept there if they are few, or else read ahead."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from epidg.data.splits import Rows
from epidg.sending import send
from epidg.training.inference import chunks

HOST_ROOM = 256 << 20  # the most bytes of all sources' rows that are kept in main memory
GPU_SHARE = 1 / 16  # the share of a GPU's memory that rows may take. Other jobs need it too.


def fits(size: int, device: torch.device) -> bool:
    """Return True if training rows of `size` bytes are few enough to keep on the device."""
    if device.type == "cuda":
        return size <= GPU_SHARE * int(torch.cuda.get_device_properties(device).total_memory)
    return size <= HOST_ROOM


class Feed:
    """Gives batches of one source's training rows, on the device and ready for the network."""

    def __init__(self, rows: Rows, preprocess: nn.Module, device: torch.device, keep: bool) -> None:
        """Prepare to supply batches of one source's training rows on `device`.

        With `keep`, all rows will stay on the device. Otherwise each batch is read from disk.
        """
        self.rows, self._preprocess, self._device, self._keep = rows, preprocess, device, keep
        # Features are never augmented, so they can be scaled once for all steps.
        self._scaled = keep and not rows.store.holds_images
        self._ahead: dict[bytes, Future[Tensor]] = {}

    def take(
        self, at: np.ndarray, augment: Callable[[Tensor], Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the preprocessed inputs and the labels of the rows at the positions `at`.

        `augment` is applied to the stored images before they are preprocessed.
        """
        if self._keep:
            x = self._kept.index_select(0, send(at, self._device))
        else:
            ahead = self._ahead.pop(at.tobytes(), None)
            x = send(ahead.result() if ahead else self._read(at), self._device)
        if not self._scaled:
            x = self._preprocess(augment(x) if augment else x)
        return x, send(self.rows.labels[at], self._device)

    def read_ahead(self, at: np.ndarray) -> None:
        """Start reading the rows at `at` in a background thread, for a later `take`."""
        self._ahead[at.tobytes()] = self._reader.submit(self._read, at)
        if len(self._ahead) > 8:  # drop the oldest, which nobody has asked for
            del self._ahead[next(iter(self._ahead))]

    def _read(self, at: np.ndarray) -> Tensor:
        """Read the stored inputs at these positions into a CPU tensor, pinned for CUDA."""
        x = torch.from_numpy(self.rows.store.inputs[self.rows.index[at]])
        return x.pin_memory() if self._device.type == "cuda" else x

    @cached_property
    def _reader(self) -> ThreadPoolExecutor:
        """The background thread that reads batches ahead."""
        return ThreadPoolExecutor(1)  # its thread ends when the feed is dropped

    @cached_property
    def _kept(self) -> Tensor:
        """All of the source's training inputs on the device. Feature rows are already scaled."""

        def ready(chunk: np.ndarray) -> Tensor:
            """Send stored inputs to the device, and scale them if they are feature rows."""
            x = send(chunk, self._device)
            return self._preprocess(x) if self._scaled else x

        first, done = ready(self.rows.store.inputs[[0]]), 0
        kept = first.new_empty(len(self.rows), *first.shape[1:])
        for chunk in chunks(self.rows.store, self.rows.index):
            kept[done : done + len(chunk)] = ready(chunk)
            done += len(chunk)
        return kept
