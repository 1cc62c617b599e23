"""Match images that are copies of each other, in any size, format or quality.

Two images are copies only if they are much nearer to each other than to the images around them.
A fixed distance would not do: different handwritten ones are nearer than a photograph and its JPEG.
The constants were chosen on the tuning half of `benchmarks/guards_images.py`.
"""

from collections.abc import Iterable
from itertools import permutations

import numpy as np

from epidg.data import images
from epidg.data.leaks.keys import Overlaps

THUMBNAIL = 32  # pixels. Images are compared at this size.

# An image's "usual distance" is that to its 4th nearest neighbour. Nearer ones may be copies.
_NEIGHBOUR = 4
# A copy is nearer than these shares of the usual distance and of the image's contrast.
_OF_USUAL_DISTANCE = 0.25
_OF_CONTRAST = 0.1
_ALIKE = 0.4  # Images show the same scene if their usual distance is under this share of contrast.
_LEAST_NOISE = 0.15  # grey levels. An area with less is clean, as in a drawing.
_SAME_NOISE = 0.3  # the correlation from which two images have the same noise

_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_AT_ONCE = 4096  # the images that are transformed together, which bounds the memory


def thumbnails_of(pixels: Iterable[np.ndarray]) -> np.ndarray:
    """Reduce decoded images to the size at which they are compared."""
    return np.stack([images.decode(image, THUMBNAIL) for image in pixels])


def of_images(thumbnails: dict[str, np.ndarray]) -> Overlaps:
    """Flag each image of which another domain has a copy."""
    domains = {name: _Images(pixels) for name, pixels in thumbnails.items()}
    overlaps: Overlaps = {}
    for name, other in permutations(domains, 2):
        if (flags := domains[name].copied_in(domains[other])).any():
            overlaps[name, other] = flags
    return overlaps


class _Images:
    """One domain's distinct images, as points whose nearest neighbours can be looked up."""

    def __init__(self, thumbnails: np.ndarray) -> None:
        """Index one domain's thumbnails in a k-d tree, so that similar images are found quickly.

        Each image becomes a point that describes its coarse shape. Equal points are kept once.
        """
        from scipy.spatial import KDTree

        starts = range(0, len(thumbnails), _AT_ONCE)
        points = np.concatenate([_coarse_shapes(thumbnails[n : n + _AT_ONCE]) for n in starts])
        points, self._first, self._places = np.unique(
            points, axis=0, return_index=True, return_inverse=True
        )
        self._thumbnails, self.contrasts = thumbnails, np.linalg.norm(points, axis=1)
        # With zeros, building a tree overflows the stack if the process flushes denormal numbers.
        self.tree = KDTree(points + 1)

    def thumbnail(self, point: int) -> np.ndarray:
        """Return the thumbnail of the first image that maps to this point of the search tree."""
        return np.asarray(self._thumbnails[self._first[point]])

    def copied_in(self, other: "_Images") -> np.ndarray:
        """Return a flag for each image of this domain: True if the domain `other` has a copy.

        A copy may have been resized or compressed.
        """
        points, limits = self.tree.data, _OF_CONTRAST * self.contrasts
        # An approximate search is enough, because a copy is far nearer than any other image.
        distances, nearest = other.tree.query(points, eps=2, distance_upper_bound=3 * limits.max())
        is_copy = np.zeros(len(points), bool)
        for point in np.flatnonzero(distances < limits).tolist():
            usual = min(
                self.tree.query(points[point], [_NEIGHBOUR + 1], eps=1)[0][0],  # it finds itself
                other.tree.query(points[point], [_NEIGHBOUR], eps=1)[0][0],
            )
            if distances[point] >= _OF_USUAL_DISTANCE * usual:
                continue
            # Of many photographs of one scene, some are that near by chance. Their noise differs.
            is_copy[point] = usual > _ALIKE * self.contrasts[point] or not _differ_in_noise(
                self.thumbnail(point), other.thumbnail(nearest[point])
            )
        return is_copy[self._places.ravel()]


def _coarse_shapes(thumbnails: np.ndarray) -> np.ndarray:
    """Describe each image by its low frequencies, which resizing and compression barely change.

    The distance between two rows is about the root mean square difference of the blurred images.
    """
    from scipy.fft import dctn

    spectra = dctn(thumbnails @ _YCBCR.T, axes=(1, 2), norm="ortho") / thumbnails.shape[1]
    spectra[:, 0, 0, 0] = 0  # the mean brightness, since compression darkens a white page a little
    squared_frequency = np.add.outer(np.arange(8) ** 2, np.arange(8) ** 2)
    blur = np.exp(-squared_frequency / 24)
    brightness = spectra[:, :8, :8, 0] * blur
    colour = spectra[:, :3, :3, 1:] * blur[:3, :3, None] ** 4 / 2  # JPEG keeps less of it
    return np.hstack([part.reshape(len(thumbnails), -1) for part in (brightness, colour)])


def _differ_in_noise(first: np.ndarray, second: np.ndarray) -> bool:
    """Return True if two similar images have unrelated noise, so that neither is a copy.

    The noise is measured in the areas where the images are most even.
    """
    from scipy.ndimage import gaussian_filter, morphological_gradient

    greys = np.stack([first, second]) @ _YCBCR[0]
    blurred = gaussian_filter(greys, (0, 1, 1))
    unevenness = morphological_gradient(blurred.sum(0), 5)
    noise = (greys - blurred)[:, unevenness <= np.quantile(unevenness, 0.3)]
    levels = np.median(abs(noise), axis=1, keepdims=True)
    if levels.min() < _LEAST_NOISE:
        return False
    # Clipped, so that a thin line in both images does not pass for shared noise.
    return bool(np.corrcoef(noise.clip(-2 * levels, 2 * levels))[0, 1] < _SAME_NOISE)
