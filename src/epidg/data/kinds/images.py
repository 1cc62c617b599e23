"""Images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from epidg.core.files import Json
from epidg.core.wording import plural
from epidg.data import images
from epidg.data.images import Framing
from epidg.data.kinds.base import FileKind, InputSettings, register


@register
class Images(FileKind):
    """A sample is an image. It is stored as RGB bytes, in the size that the network takes."""

    name = "images"
    form = "images"
    noun = "image"
    unusable = "unreadable image"
    suggested_network = "convnet"

    def matches(self, file_name: str) -> bool:
        """Return True if the name ends as an image's does, even in a format that we cannot read."""
        return images.is_image(file_name)

    def decode(self, content: Any, size: int | Framing, levels: Sequence[int]) -> np.ndarray:
        """Return the resized pixels of an image: a path, bytes, an array or a PIL image."""
        return images.decode(content, size, levels)

    def decoding_key(self, size: int | Framing) -> object:
        """Return the image size and crop, so that images are prepared again when these change."""
        return size

    def stored_bytes(self, network: InputSettings, shape: Sequence[int]) -> int:
        """Return the size on disk of one image: a byte for each colour of each pixel."""
        return 3 * network.image_size**2

    def input_shape(self, network: InputSettings, shape: Sequence[int]) -> tuple[int, ...]:
        """Return the shape of one image as the network gets it: (height, width, 3)."""
        return (network.image_size, network.image_size, 3)

    def model_metadata(self) -> Json:
        """Return an empty dict, because a model's input shape shows that it takes images."""
        return {}

    def is_blank(self, values: np.ndarray, is_own_data: bool) -> bool:
        """Return True if an image is nearly black and is from the user's own data.

        For a benchmark's image, always return False.
        """
        return is_own_data and bool(values.max() < 20)

    def remark_on_blanks(self, domain: str, count: int) -> str:
        """Return the note that says how many of a domain's images are nearly black."""
        return f"Blank or nearly black in {domain}: {plural(count, 'image')}."
