"""Score samples with each block of them left out in turn, which shows a score's sampling error."""

import numpy as np

from epidg import metrics
from epidg.data.splits import Rows


def blocks_of(rows: Rows) -> np.ndarray:
    """Return the number of each row's block. The samples of one group share a block."""
    names, groups = (rows.store.manifest[key][rows.index] for key in ("name", "group"))
    return metrics.blocks_of(np.where(groups == "", names, groups))


def accuracy_without_each_block(right: np.ndarray, rows: Rows) -> np.ndarray:
    """Return the accuracy on `rows` in percent, with each block left out in turn.

    `right` says for each row how often it was classified rightly, from 0 to 1. Leaving out a block
    that holds all the rows gives NaN.
    """
    blocks = blocks_of(rows)
    hits = metrics.without_each_block(np.bincount(blocks, right, metrics.BLOCKS))
    samples = metrics.without_each_block(np.bincount(blocks, minlength=metrics.BLOCKS))
    with np.errstate(invalid="ignore"):
        return np.asarray(100 * hits[1:] / samples[1:])  # the first count is of all the rows
