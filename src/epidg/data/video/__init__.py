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
MAX_TRACKS = 1000  # of a clip. Of more, a random sample is kept, and fewer are padded with zeros.
SHAPE = (MAX_TRACKS, sum(DESCRIPTORS.values()))


class BadClip(BadSample):
    """The message says what is wrong with it."""


def is_video(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def require_extra() -> None:
    if not (find_spec("av") and find_spec("cv2")):
        raise Unavailable(
            "Reading video clips needs PyAV and OpenCV. In epidg's checkout, run: "
            "pip install '.[video]'"
        )


def describe(clip: Path) -> np.ndarray:
    """Return the descriptors of a clip's tracks as they are stored: `SHAPE`, in float16."""
    require_extra()
    from epidg.data.video.frames import frames_of
    from epidg.data.video.trajectories import dense_trajectories

    tracks = dense_trajectories(frames_of(clip))
    if not len(tracks):
        raise EmptySample("nothing in it moves", np.zeros(SHAPE, np.float16))
    return np.pad(tracks, [(0, MAX_TRACKS - len(tracks)), (0, 0)]).astype(np.float16)
