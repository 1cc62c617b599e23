"""Which rows make up a batch. It depends on the step's number and on no loader state."""

from functools import lru_cache

import numpy as np

from epidg import seeds


def draw(count: int, batch: int, step: int, seed: int, *stream: str | int) -> np.ndarray:
    """Positions among `count` rows: an endless series of shuffled epochs, cut into batches."""
    start, stop = step * batch, (step + 1) * batch
    epochs = range(start // count, (stop - 1) // count + 1)
    return np.concatenate(
        [
            _epoch(count, seed, *stream, epoch)[
                max(0, start - epoch * count) : stop - epoch * count
            ]
            for epoch in epochs
        ]
    )


@lru_cache(maxsize=128)
def _epoch(count: int, seed: int, *names: str | int) -> np.ndarray:
    return seeds.generator(seed, "batches", *names).permutation(count)
