"""Micro-batches: the same gradient, from pieces that fit in the cache or in memory."""

from itertools import pairwise
from math import ceil

from epidg.methods import Batch

Pieces = list[tuple[float, list[Batch]]]  # each with its share of the mean


def pieces_of(batches: list[Batch], per_source: int | None, loss: object) -> Pieces:
    """Split the sources' batches into micro-batches, each with its weight in the mean loss.

    A piece has at most `per_source` samples of each source, and None means no splitting. If `loss`
    is decorated with `by_source`, a piece has as many samples in all, but from one source.
    """
    if not (per_source and batches):
        return [(1.0, batches)]
    size = len(batches[0].y)
    if per_source >= size:
        return [(1.0, batches)]
    if not getattr(loss, "by_source", False):
        return [
            (share, [Batch(x[part], y[part]) for x, y in batches])
            for share, part in _cuts(size, per_source)
        ]
    # As many samples at a time, but all from one source: they meet one network, in a single pass.
    empty = [Batch(x[:0], y[:0]) for x, y in batches]
    return [
        (share, [*empty[:source], Batch(x[part], y[part]), *empty[source + 1 :]])
        for source, (x, y) in enumerate(batches)
        for share, part in _cuts(size, per_source * len(batches))
    ]


def _cuts(size: int, largest: int) -> list[tuple[float, slice]]:
    """Cut `size` samples into slices of at most `largest`, each with its share of the samples.

    They are as even as can be, since a small last piece costs nearly as much as a full one.
    """
    count = ceil(size / largest)
    edges = [size * number // count for number in range(count + 1)]
    return [((stop - start) / size, slice(start, stop)) for start, stop in pairwise(edges)]
