"""Random samples in the place of a dataset, for timing a run without its data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from epidg.data.samples import form_of
from epidg.data.splits import Rows, Split
from epidg.data.store import COLUMNS, Store, writing


def noise_split(
    folder: Path, shape: Sequence[int], classes: Sequence[int], sources: int, samples: int
) -> Split:
    """Write random samples of this shape into `folder`, and return a split made of them.

    All sources have the same samples, for training and validation. `classes` has one number of
    classes, or one for each source.
    """
    random, path = np.random.default_rng(0), folder / "noise"
    with writing(path) as writer:
        for _ in range(samples):
            if form_of(shape) == "images":
                writer.add(random.integers(0, 256, shape, np.uint8))
            else:
                writer.add(random.random(shape, np.float32).ravel())
        writer.describe(dict.fromkeys(COLUMNS, [""] * samples), {"domain": "noise", "classes": {}})
    store, index = Store(path), np.arange(samples)
    rows = [Rows(store, index, index % classes[source % len(classes)]) for source in range(sources)]
    heads = [{str(label): str(label) for label in range(count)} for count in classes]
    return Split([f"noise {source}" for source in range(sources)], rows, rows, heads, shape)
