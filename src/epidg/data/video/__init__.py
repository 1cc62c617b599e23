"""A video clip as its dense trajectories (Wang et al. 2011).

This file says what is stored of a clip. The code that computes it needs the extra `video`.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from epidg.data.samples import BadSample, EmptySample
from epidg.errors import Unavailable

VERSION = 1  # raise it when the same clip would give other descriptors
SUFFIXES = (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv")

# A track's five descriptors, in their order, with their lengths.
DESCRIPTORS = {"shape": 30, "hog": 96, "hof": 108, "mbh_x": 96, "mbh_y": 96}
# Each clip is stored as this many tracks: a random sample of its tracks, or all padded with zeros.
MAX_TRACKS = 1000
SHAPE = (MAX_TRACKS, sum(DESCRIPTORS.values()))


class BadClip(BadSample):
    """A clip cannot be decoded. The message says why."""


def is_video(name: str) -> bool:
    """Return True if a file's name ends like a video's, such as `.mp4` or `.avi`."""
    return name.lower().endswith(SUFFIXES)


def require_extra() -> None:
    """Raise `Unavailable` if PyAV or OpenCV is not installed."""
    if not (find_spec("av") and find_spec("cv2")):
        raise Unavailable(
            "Reading video clips needs PyAV and OpenCV. In epidg's checkout, run: "
            "pip install '.[video]'"
        )


def describe(clip: Path) -> np.ndarray:
    """Return the descriptors of a clip's tracks, as a float16 array of the shape `SHAPE`."""
    require_extra()
    from epidg.data.video.frames import frames_of
    from epidg.data.video.trajectories import dense_trajectories

    tracks = dense_trajectories(frames_of(clip))
    if not len(tracks):
        raise EmptySample("nothing in it moves", np.zeros(SHAPE, np.float16))
    return np.pad(tracks, [(0, MAX_TRACKS - len(tracks)), (0, 0)]).astype(np.float16)
