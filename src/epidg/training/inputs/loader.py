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

HOST_ROOM = 256 << 20  # bytes, for all sources together
GPU_SHARE = 1 / 16  # of its memory, which other jobs may need too


def fits(size: int, device: torch.device) -> bool:
    """Whether to keep so many bytes of training rows on the device."""
    if device.type == "cuda":
        return size <= GPU_SHARE * int(torch.cuda.get_device_properties(device).total_memory)
    return size <= HOST_ROOM


class Feed:
    def __init__(self, rows: Rows, preprocess: nn.Module, device: torch.device, keep: bool) -> None:
        self.rows, self._preprocess, self._device, self._keep = rows, preprocess, device, keep
        # Features are never augmented, so they can be scaled once for all steps.
        self._scaled = keep and not rows.store.holds_images
        self._ahead: dict[bytes, Future[Tensor]] = {}

    def take(
        self, at: np.ndarray, augment: Callable[[Tensor], Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """The inputs at these positions, ready for the network, and their labels."""
        if self._keep:
            x = self._kept.index_select(0, send(at, self._device))
        else:
            ahead = self._ahead.pop(at.tobytes(), None)
            x = send(ahead.result() if ahead else self._read(at), self._device)
        if not self._scaled:
            x = self._preprocess(augment(x) if augment else x)
        return x, send(self.rows.labels[at], self._device)

    def read_ahead(self, at: np.ndarray) -> None:
        """Start on a batch that will be taken soon, so that the disk works during the step."""
        self._ahead[at.tobytes()] = self._reader.submit(self._read, at)
        if len(self._ahead) > 8:  # of streams that were not asked for again
            del self._ahead[next(iter(self._ahead))]

    def _read(self, at: np.ndarray) -> Tensor:
        x = torch.from_numpy(self.rows.store.inputs[self.rows.index[at]])
        return x.pin_memory() if self._device.type == "cuda" else x

    @cached_property
    def _reader(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1)  # its thread ends when the feed is dropped

    @cached_property
    def _kept(self) -> Tensor:
        def ready(chunk: np.ndarray) -> Tensor:
            x = send(chunk, self._device)
            return self._preprocess(x) if self._scaled else x

        first, done = ready(self.rows.store.inputs[[0]]), 0
        kept = first.new_empty(len(self.rows), *first.shape[1:])
        for chunk in chunks(self.rows.store, self.rows.index):
            kept[done : done + len(chunk)] = ready(chunk)
            done += len(chunk)
        return kept
