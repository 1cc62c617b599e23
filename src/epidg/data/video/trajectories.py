"""Dense trajectories (Wang et al. 2011), with the paper's constants.

Points on a grid are followed through the median-filtered optical flow, at several scales. Each
track that really moves is described by its shape, and by histograms of the gradients (HOG), the
flow (HOF) and the flow's gradients (MBH) in the cells of a tube around it.
"""

from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np

from epidg.data.video import MAX_TRACKS, SHAPE

LENGTH = 15  # steps of a track
STRIDE = 5  # pixels between the grid's points
PATCH = 32  # pixels. It has 2 x 2 cells.
SLICES = 3  # of the tube, in time
BINS = (8, 9, 8, 8)  # of HOG, HOF, MBHx and MBHy. HOF's last is for pixels that stand still.
STILL_FLOW = 0.4  # pixels a frame
SMALLEST_SIDE = 48  # pixels, of the coarsest scale

cv2.setNumThreads(0)  # the clips are shared out among threads, not the frames of one


def dense_trajectories(frames: Iterable[np.ndarray]) -> np.ndarray:
    """Return a row of descriptors for each track, or for a random sample of MAX_TRACKS of them."""
    trackers: list[Tracker] = []
    kept, priorities = np.empty((0, SHAPE[1]), np.float32), np.empty(0)
    random = np.random.default_rng(0)
    for earlier, later in pairwise(map(_pyramid, frames)):
        trackers = trackers or [Tracker() for _ in earlier]
        ended = np.concatenate(list(map(Tracker.step, trackers, earlier, later)))
        if len(ended):  # keep the tracks with the lowest random numbers, which is a fair sample
            kept, priorities = (
                np.concatenate([kept, ended]),
                np.append(priorities, random.random(len(ended))),
            )
            lowest = np.sort(np.argsort(priorities)[:MAX_TRACKS])
            kept, priorities = kept[lowest], priorities[lowest]
    return kept


def _pyramid(frame: np.ndarray) -> list[np.ndarray]:
    """Return a frame at several scales, each smaller than the last by the square root of 2."""
    scales = [frame]
    while min(scales[-1].shape) / 2**0.5 >= SMALLEST_SIDE:
        scales.append(
            cv2.resize(scales[-1], None, fx=2**-0.5, fy=2**-0.5, interpolation=cv2.INTER_AREA)
        )
    return scales


class Tracker:
    """The tracks that are under way at one scale. Points are (x, y)."""

    def __init__(self) -> None:
        """Start with no tracked points, and so with empty arrays of paths, ages and histograms."""
        self._paths = np.empty((0, LENGTH + 1, 2), np.float32)
        self._ages = np.empty(0, int)
        self._histograms = np.empty((0, SLICES, 4, sum(BINS)), np.float32)  # by slice and cell

    def step(self, frame: np.ndarray, following: np.ndarray) -> np.ndarray:
        """Move every point on by one frame, and return the descriptors of the tracks that end."""
        self._start_tracks(frame)
        flow = optical_flow(frame, following)
        tracks, points = np.arange(len(self._ages)), self._points()
        cells = _cell_sums(orientation_maps(frame, flow), points)
        self._histograms[tracks, self._ages * SLICES // LENGTH] += cells
        x, y = points.round().astype(int).T
        self._ages += 1
        self._paths[tracks, self._ages] = points = points + flow[y, x]

        inside = ((points >= 0) & (points <= np.array(frame.shape[::-1]) - 1)).all(axis=1)
        ended = inside & (self._ages == LENGTH)
        paths, histograms = self._paths[ended], self._histograms[ended]
        going = inside & ~ended
        self._paths, self._ages = self._paths[going], self._ages[going]
        self._histograms = self._histograms[going]
        moving = _is_real_motion(paths)
        return _descriptors(paths[moving], histograms[moving])

    def _points(self) -> np.ndarray:
        """Return the current position of each track."""
        return np.asarray(self._paths[np.arange(len(self._ages)), self._ages])

    def _start_tracks(self, frame: np.ndarray) -> None:
        """Start a track at each grid point that has texture to follow and no track nearby."""
        texture = cv2.cornerMinEigenVal(frame, 3)
        is_free = texture[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE] > 0.001 * texture.max()
        x, y = np.minimum(self._points() // STRIDE, np.array(is_free.shape[::-1]) - 1).astype(int).T
        is_free[y, x] = False
        starts = STRIDE * np.argwhere(is_free)[:, ::-1] + STRIDE // 2
        paths = np.zeros((len(starts), LENGTH + 1, 2), np.float32)
        paths[:, 0] = starts
        self._paths = np.concatenate([self._paths, paths])
        self._ages = np.append(self._ages, np.zeros(len(starts), int))
        empty = np.zeros((len(starts), *self._histograms.shape[1:]), np.float32)
        self._histograms = np.concatenate([self._histograms, empty])


def optical_flow(frame: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Return each pixel's motion (x, y), by Farneback's method and a median filter."""
    start = np.zeros((*frame.shape, 2), np.float32)
    flow = cv2.calcOpticalFlowFarneback(frame, following, start, 0.5, 2, 9, 2, 5, 1.1, 0)
    return np.dstack([cv2.medianBlur(part, 3) for part in cv2.split(flow)])


def orientation_maps(frame: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Return what each pixel adds to the bins of the histograms HOG, HOF, MBHx and MBHy.

    They count the directions of the image's gradient, of the optical `flow`, and of the gradients
    of the flow's x and y. The result is height x width x bins.
    """
    flow_x, flow_y = cv2.split(flow)
    fields = [_gradient(frame), (flow_x, flow_y), _gradient(flow_x), _gradient(flow_y)]
    maps = np.zeros((frame.size, sum(BINS)), np.float32)
    pixels, first = np.arange(frame.size), 0
    for (x, y), bins in zip(fields, BINS, strict=True):
        magnitude, angle = (part.ravel() for part in cv2.cartToPolar(x, y))
        if bins == 9:
            maps[:, first + 8] = is_still = magnitude <= STILL_FLOW
            magnitude[is_still] = 0
        # A vote is shared between the two nearest of eight directions.
        share, below = np.modf(angle * np.float32(8 / (2 * np.pi)))
        lower = below.astype(int)
        maps[pixels, first + lower % 8] = magnitude * (1 - share)
        maps[pixels, first + (lower + 1) % 8] = magnitude * share
        first += bins
    return maps.reshape(*frame.shape, -1)


def _gradient(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an image's derivatives along x and along y."""
    return cv2.Sobel(image, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=1)


def _cell_sums(maps: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Sum the pixels' histograms in `maps` over each of the 2 x 2 cells around each point.

    The result is points x cells x bins.
    """
    integral = cv2.integral(maps, sdepth=cv2.CV_64F)
    size = np.array(maps.shape[1::-1])
    corners = np.clip(points.round().astype(int) - PATCH // 2, 0, np.maximum(0, size - PATCH))
    edges = np.minimum(corners[:, None] + np.array([0, PATCH // 2, PATCH])[:, None], size)
    at_corners = integral[edges[:, :, None, 1], edges[:, None, :, 0]]
    sums = np.diff(np.diff(at_corners, axis=1), axis=2)
    return np.asarray(sums.reshape(len(points), 4, sum(BINS)).clip(min=0), np.float32)


def _is_real_motion(paths: np.ndarray) -> np.ndarray:
    """Flag the tracks to keep: those that do not stand still, move too far or jump."""
    spread = paths.std(axis=1).max(axis=1)
    steps = np.linalg.norm(np.diff(paths, axis=1), axis=2)
    longest = steps.max(axis=1)
    jumps = (longest > 20) | (longest > 0.7 * steps.sum(axis=1))
    return np.asarray((spread >= 3**0.5) & (spread <= 50) & ~jumps)


def _descriptors(paths: np.ndarray, histograms: np.ndarray) -> np.ndarray:
    """Return a row for each track: its normalised shape, then HOG, HOF, MBHx and MBHy."""
    steps = np.diff(paths, axis=1)
    shape = steps / np.linalg.norm(steps, axis=2).sum(axis=1)[:, None, None]
    parts = [shape.reshape(len(paths), 2 * LENGTH)]
    for votes in np.split(histograms, np.cumsum(BINS)[:-1], axis=-1):
        flat = votes.reshape(len(paths), SLICES * 4 * votes.shape[-1])
        parts.append(np.sqrt(flat / flat.sum(axis=1, keepdims=True).clip(min=1e-12)))  # unit length
    return np.concatenate(parts, axis=1)
