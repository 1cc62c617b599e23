"""Choose the rows of each batch. They depend only on the seed and the step's number."""

from functools import lru_cache

import numpy as np

from epidg import seeds
from epidg.errors import UserError


def draw(count: int, batch: int, step: int, seed: int, *stream: str | int) -> np.ndarray:
    """Return the positions of one step's batch among `count` rows.

    The rows are shuffled anew for each epoch, and a batch may reach into the next epoch. `stream`
    names the random sequence, so that each source domain can have a different one.
    """
    start, stop = step * batch, (step + 1) * batch
    epochs = range(start // count, (stop - 1) // count + 1)
    pieces = [
        _epoch(count, seed, *stream, epoch)[max(0, start - epoch * count) : stop - epoch * count]
        for epoch in epochs
    ]
    return np.concatenate(pieces) if len(pieces) > 1 else pieces[0].copy()


@lru_cache(maxsize=4096)  # more than a step needs: one for each source and stream
def _epoch(count: int, seed: int, *names: str | int) -> np.ndarray:
    """Return the shuffled order of `count` rows for one epoch of training.

    `names` are the random stream's name and the epoch's number. The same arguments always give the
    same order.
    """
    return seeds.generator(seed, "batches", *names).permutation(count)


class Balanced:
    """Draws batches from one domain in which all classes are equally frequent."""

    def __init__(self, labels: np.ndarray) -> None:
        """Group a domain's rows by their `labels`, so that `draw` can pick rows by class."""
        self._rows = np.argsort(labels, kind="stable")
        _, self._starts, self._sizes = np.unique(
            labels[self._rows], return_index=True, return_counts=True
        )

    def draw(self, batch: int, step: int, seed: int, *stream: str | int) -> np.ndarray:
        """Return the row numbers of one training step's batch, with the classes equally frequent.

        Within each class, the rows are drawn with replacement.
        """
        random = seeds.generator(seed, "balanced", *stream, step)
        classes = random.permutation(np.resize(random.permutation(len(self._sizes)), batch))
        return np.asarray(self._rows[self._starts[classes] + random.integers(self._sizes[classes])])


class Aligned:
    """Draws a batch from each domain, so that samples at the same position share a class."""

    def __init__(self, labels: list[np.ndarray]) -> None:
        """Group each domain's rows by class, for the classes that every domain has.

        `labels` has an array for each domain. Raise UserError if no class is in all of them.
        """
        shared = sorted(set.intersection(*(set(domain.tolist()) for domain in labels)))
        if not shared:
            raise UserError("This method pairs samples by class, but no class is in every source.")
        self._rows = [[np.flatnonzero(domain == label) for label in shared] for domain in labels]
        # A class is drawn in proportion to its count in the domain that has the fewest of it.
        smallest = np.min([[len(rows) for rows in domain] for domain in self._rows], axis=0)
        self._shares = smallest / smallest.sum()

    def draw(self, batch: int, step: int, seed: int, stream: str = "aligned") -> list[np.ndarray]:
        """Return the row numbers of one training step's batch, as an array for each domain.

        The rows at the same position of these arrays have the same class.
        """
        random = seeds.generator(seed, stream, step)
        classes = random.choice(len(self._shares), batch, p=self._shares)
        batches = []
        for rows_by_class in self._rows:
            positions = []
            for label, fraction in zip(classes, random.random(batch), strict=True):
                rows = rows_by_class[label]
                positions.append(rows[int(fraction * len(rows))])
            batches.append(np.array(positions))
        return batches
