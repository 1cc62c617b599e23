"""Video clips."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from epidg.core.files import Json
from epidg.core.wording import plural
from epidg.data import video
from epidg.data.images import Framing
from epidg.data.kinds.base import FileKind, InputSettings, register


@register
class Videos(FileKind):
    """A sample is a clip. It is stored as its tracks, and a network gets their bag of words."""

    name = "videos"
    form = "features"
    noun = "clip"
    unusable = "unusable clip"
    version = video.VERSION
    uses_codebooks = True
    samples_per_task = 1

    def matches(self, file_name: str) -> bool:
        """Return True if the name ends as a video's does."""
        return video.is_video(file_name)

    def decode(self, content: Any, size: int | Framing, levels: Sequence[int]) -> np.ndarray:
        """Track moving points through the video file `content`, and return a row for each track.

        A row describes the track's shape, and the appearance and motion around it.
        """
        if not isinstance(content, Path):
            raise video.BadClip("it is not the path of a video file")
        return video.describe(content)

    def stored_bytes(self, network: InputSettings, shape: Sequence[int]) -> int:
        """Return the size on disk of one clip's descriptors, which are float16."""
        return 2 * math.prod(video.SHAPE)

    def input_shape(self, network: InputSettings, shape: Sequence[int]) -> tuple[int, ...]:
        """Return the shape of one clip as the network gets it, which is a flat bag of words.

        It has a count for each of the `network.words` visual words of each kind of descriptor.
        """
        return (len(video.DESCRIPTORS) * network.words,)

    def model_metadata(self) -> Json:
        """Return the decoding's version, and the shape of the tracks that the model takes."""
        return super().model_metadata() | {"input_shape": video.SHAPE}

    def require_libraries(self) -> None:
        """Raise `Unavailable` if PyAV or OpenCV is not installed."""
        video.require_extra()

    def is_blank(self, values: np.ndarray, is_own_data: bool) -> bool:
        """Return True for a decoded clip in which no moving point was found."""
        return not values.any()

    def remark_on_blanks(self, domain: str, count: int) -> str:
        """Return the note that says how many of a domain's clips have no motion."""
        return f"Without any motion in {domain}, and kept all the same: {plural(count, 'clip')}."
