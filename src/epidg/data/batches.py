"""Which rows make up a batch. It depends on the step's number and on no loader state."""

from functools import lru_cache

import numpy as np

from epidg import seeds
from epidg.errors import UserError


def draw(count: int, batch: int, step: int, seed: int, *stream: str | int) -> np.ndarray:
    """Positions among `count` rows: an endless series of shuffled epochs, cut into batches."""
    start, stop = step * batch, (step + 1) * batch
    epochs = range(start // count, (stop - 1) // count + 1)
    pieces = [
        _epoch(count, seed, *stream, epoch)[max(0, start - epoch * count) : stop - epoch * count]
        for epoch in epochs
    ]
    return np.concatenate(pieces) if pieces[1:] else pieces[0].copy()


@lru_cache(maxsize=4096)  # more than a step needs: one for each source and stream
def _epoch(count: int, seed: int, *names: str | int) -> np.ndarray:
    return seeds.generator(seed, "batches", *names).permutation(count)


class Balanced:
    """One domain's rows, with every class as often as any other."""

    def __init__(self, labels: np.ndarray) -> None:
        self._rows = np.argsort(labels, kind="stable")
        _, self._starts, self._sizes = np.unique(
            labels[self._rows], return_index=True, return_counts=True
        )

    def draw(self, batch: int, step: int, seed: int, *stream: str | int) -> np.ndarray:
        random = seeds.generator(seed, "balanced", *stream, step)
        classes = random.permutation(np.resize(random.permutation(len(self._sizes)), batch))
        return np.asarray(self._rows[self._starts[classes] + random.integers(self._sizes[classes])])


class Aligned:
    """Tuples of one sample from each domain, all of one class."""

    def __init__(self, labels: list[np.ndarray]) -> None:
        shared = sorted(set.intersection(*(set(domain.tolist()) for domain in labels)))
        if not shared:
            raise UserError("This method pairs samples by class, but no class is in every source.")
        self._rows = [[np.flatnonzero(domain == label) for label in shared] for domain in labels]
        # As if each class were cut down to its smallest count in any domain.
        smallest = np.min([[len(rows) for rows in domain] for domain in self._rows], axis=0)
        self._shares = smallest / smallest.sum()

    def draw(self, batch: int, step: int, seed: int, stream: str = "aligned") -> list[np.ndarray]:
        random = seeds.generator(seed, stream, step)
        classes = random.choice(len(self._shares), batch, p=self._shares)
        return [
            np.array(
                [
                    rows[c][int(u * len(rows[c]))]
                    for c, u in zip(classes, random.random(batch), strict=True)
                ]
            )
            for rows in self._rows
        ]
