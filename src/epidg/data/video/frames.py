"""Decode a clip into grey frames of a bounded size, one at a time."""

import math
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from epidg.data.video import BadClip
from epidg.data.video.trajectories import LENGTH

# A frame is scaled into this range, so that a track's patch covers only a part of a person.
FEWEST_PIXELS, MOST_PIXELS = 72 * 96, 240 * 320
MAX_FRAMES = 3000
MAX_SIDE = 4096  # pixels, before scaling


def frames_of(clip: Path) -> Iterator[np.ndarray]:
    """Yield a clip's frames, grey, upright and scaled. Raise BadClip if it cannot be used."""
    count = 0
    try:
        # From an open file and with no protocol, so that a playlist cannot lead to other files.
        with (
            clip.open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": ""}) as container,
        ):
            if not container.streams.video:
                raise BadClip("it holds no video")
            stream = container.streams.video[0]
            _refuse_if_too_large(stream.frames, stream.width, stream.height)
            size = None
            for count, frame in enumerate(container.decode(stream), 1):
                _refuse_if_too_large(count, frame.width, frame.height)
                grey = np.rot90(frame.to_ndarray(format="gray"), frame.rotation // 90)
                size = size or _scaled_size(*grey.shape)
                method = cv2.INTER_AREA if size[0] < grey.shape[1] else cv2.INTER_LINEAR
                yield cv2.resize(np.ascontiguousarray(grey), size, interpolation=method)
            declared = stream.frames
    except (av.FFmpegError, OSError) as error:
        raise BadClip(f"it is damaged, or no video ({error.strerror})") from None
    if count < 0.9 * declared:
        raise BadClip(f"it is cut short, with {count} of its {declared} frames")
    if count <= LENGTH:
        raise BadClip(
            f"it is too short, with {count} of the {LENGTH + 1} frames that a track needs"
        )


def _refuse_if_too_large(frames: int, width: int, height: int) -> None:
    """Raise BadClip if a clip has too many frames, or too many pixels on a side."""
    if frames > MAX_FRAMES:
        raise BadClip(f"it is over the limit of {MAX_FRAMES:,} frames, so cut it into clips")
    if max(width, height) > MAX_SIDE:
        raise BadClip(f"it is over the limit of {MAX_SIDE:,} pixels a side, so scale it down")


def _scaled_size(height: int, width: int) -> tuple[int, int]:
    """Return the (width, height) that brings a frame's pixel count into the allowed range."""
    pixels = height * width
    factor = math.sqrt(min(max(pixels, FEWEST_PIXELS), MOST_PIXELS) / pixels)
    return max(1, round(factor * width)), max(1, round(factor * height))
