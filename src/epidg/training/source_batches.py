"""Choose each step's rows from the sources, and turn them into batches."""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from epidg import seeds
from epidg.data.batches import Aligned, Balanced, draw
from epidg.data.splits import Rows
from epidg.methods import Batch
from epidg.training.inputs.augment import augmented
from epidg.training.inputs.loader import Feed, fits
from epidg.training.settings import TrainSettings


class SourceBatches:
    """Gives one batch from each source, augmented and preprocessed.

    A batch depends only on the seed, the step's number and the stream. A stream is a name for one
    of several independent sequences of batches.
    """

    def __init__(
        self,
        sources: list[Rows],
        preprocess: nn.Module,
        settings: TrainSettings,
        seed: int,
        device: torch.device,
    ) -> None:
        """Set up a feed for each source, which keeps its samples in memory if they all fit."""
        self._sources, self._settings, self._seed = sources, settings, seed
        keep = fits(sum(len(rows) * rows.store.inputs[0].nbytes for rows in sources), device)
        self._feeds = [Feed(rows, preprocess, device, keep) for rows in sources]
        self._reads_ahead = not keep
        is_balanced = settings.balance == "classes"
        self._balanced = [Balanced(rows.labels) for rows in sources] if is_balanced else []
        self._full: list[Batch] = []

    def random(self, step: int, stream: str) -> list[Batch]:
        """Return a batch of random rows from each source."""

        def positions(number: int, source: int) -> np.ndarray:
            """Return the positions of the rows in one source's batch at step `number`."""
            return self._draw(source, self._settings.batch_per_domain, number, stream)

        return self._take_and_read_ahead(positions, step, stream)

    def aligned(self, step: int, stream: str) -> list[Batch]:
        """Return a batch from each source, with the same class at the same position in all."""
        size = self._settings.batch_per_domain
        tuples = cache(lambda number: self._aligned.draw(size, number, self._seed, stream))
        return self._take_and_read_ahead(lambda number, at: tuples(number)[at], step, stream)

    def full(self, step: int, stream: str) -> list[Batch]:
        """Return all training rows of each source as its batch.

        Without augmentation every step gets the same tensors, so they must not be changed.
        """
        if self._settings.augment or not self._full:
            every_row = [np.arange(len(rows)) for rows in self._sources]
            self._full = self._take(every_row, step, stream)
        return list(self._full)

    def sample(self, step: int, limit: int) -> list[Batch]:
        """Return each source's training rows as one batch, with about `limit` rows in all at most.

        If there are more, the same share of each source is drawn at random.
        """
        share = min(1, limit / sum(map(len, self._sources)))
        sizes = [max(1, int(share * len(rows))) for rows in self._sources]
        chosen = [np.sort(self._draw(source, size, 0, "fit")) for source, size in enumerate(sizes)]
        return self._take(chosen, step, "fit")

    @cached_property
    def _aligned(self) -> Aligned:
        """Index the sources' rows by class. Only aligned batches need that."""
        return Aligned([rows.labels for rows in self._sources])

    def _draw(self, source: int, size: int, step: int, stream: str) -> np.ndarray:
        """Return the positions of `size` random rows of a source.

        With `train.balance`, they are drawn evenly from the source's classes.
        """
        if self._balanced:
            return self._balanced[source].draw(size, step, self._seed, stream, source)
        return draw(len(self._sources[source]), size, step, self._seed, stream, source)

    def _take_and_read_ahead(
        self, positions: Callable[[int, int], np.ndarray], step: int, stream: str
    ) -> list[Batch]:
        """Return this step's batches, and start reading the next step's if they come from disk.

        `positions(step number, source)` gives the rows of a batch.
        """
        chosen = [positions(step, source) for source in range(len(self._feeds))]
        batches = self._take(chosen, step, stream)
        if self._reads_ahead:
            for source, feed in enumerate(self._feeds):
                feed.read_ahead(positions(step + 1, source))
        return batches

    def _take(self, chosen: list[np.ndarray], step: int, stream: str) -> list[Batch]:
        """Return a batch of the `chosen` rows of each source, augmented and preprocessed."""

        def augment(source: int, x: Tensor) -> Tensor:
            """Augment one source's images, with the draws of this stream and step."""
            random = seeds.generator(self._seed, "augment", stream, source, step)
            return augmented(x, self._settings.augment, random)

        return [
            Batch(*feed.take(at, partial(augment, source) if self._settings.augment else None))
            for source, (feed, at) in enumerate(zip(self._feeds, chosen, strict=True))
        ]
