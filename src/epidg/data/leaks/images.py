"""Match images that are copies of each other, in any size, format or quality."""

from collections.abc import Iterable
from itertools import permutations

import numpy as np

from epidg.data import images
from epidg.data.leaks.keys import Overlaps

THUMBNAIL = 16  # pixels. Images are compared at this size.
_CROWD = 4  # images of one domain that are equally near: they are alike, and no copies


def thumbnails_of(pixels: Iterable[np.ndarray]) -> np.ndarray:
    """Reduce decoded images to the size at which they are compared."""
    return np.stack([images.decode(image, THUMBNAIL) for image in pixels])


def of_images(thumbnails: dict[str, np.ndarray]) -> Overlaps:
    """Match images whose reduced pixels agree, as they do after resizing or compression."""
    from scipy.spatial import KDTree

    side = THUMBNAIL // 4
    # With zeros, building a tree overflows the stack in a process that flushes denormal numbers.
    coarse = {
        name: 1 + own.reshape(len(own), 4, side, 4, -1).mean((2, 4)).reshape(len(own), -1)
        for name, own in thumbnails.items()
    }
    trees, found = {name: KDTree(own) for name, own in coarse.items()}, {}
    for name, other in permutations(thumbnails, 2):
        near = trees[other].query(coarse[name], k=2 * _CROWD, distance_upper_bound=16)[1]
        flags = np.zeros(len(near), bool)
        for row in np.flatnonzero(near[:, 0] < len(coarse[other])):
            candidates = thumbnails[other][near[row][near[row] < len(coarse[other])]]
            flags[row] = _has_copy(thumbnails[name][row].astype(np.float32), candidates)
        if flags.any():
            found[name, other] = flags
    return found


def _has_copy(image: np.ndarray, candidates: np.ndarray) -> bool:
    errors = (candidates - image).std((1, 2, 3))  # compression darkens a white page a little
    contrast = np.sqrt(image.var((0, 1)).mean())
    equally_near = (errors <= 2 * errors.min() + 0.5).sum()
    return bool(errors.min() <= 0.12 * contrast and equally_near < _CROWD)
