"""Decode an image file into the RGB pixels that an image viewer would show."""

import io
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from epidg.data.samples import BadSample

MAX_PIXELS = 100_000_000

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif", ".jp2"}
    | {".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm"}
)
# Images that Pillow cannot read. They are listed with the rest, so that they are never left
# out in silence.
FOREIGN_SUFFIXES = frozenset([".heic", ".heif", ".dcm", ".svg", ".cr2", ".nef", ".dng", ".jxl"])
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM", "JPEG2000")

# Our own limit applies instead, and damaged EXIF data does no harm to the pixels.
warnings.filterwarnings("ignore", module=r"PIL\.")


class Framing(NamedTuple):
    """How an image is made square. Where a plain number is allowed instead, it is the `size`."""

    size: int
    # The side of the central square that is kept, as a share of the image's shorter side.
    # With None, the whole image is squashed into a square.
    crop: float | None = None
    interpolation: str = "bilinear"


class BadImage(BadSample):
    """An image cannot be decoded. The message says why."""


def is_image(name: str) -> bool:
    """Return True if a file name ends like an image's, even in a format that we cannot read."""
    suffix = name[name.rfind(".") :].lower()
    return suffix in SUFFIXES or suffix in FOREIGN_SUFFIXES


def decode(
    source: Path | bytes | np.ndarray | Image.Image, size: int | Framing, levels: Sequence[int] = ()
) -> np.ndarray:
    """Return `size` x `size` x 3 bytes. By default the image is squashed, as in both papers' code.

    `levels` are the values of a 16-bit image that become black and white.
    """
    try:
        if isinstance(source, Image.Image):
            return _resized(ImageOps.exif_transpose(source), size, levels)
        if isinstance(source, np.ndarray):
            return _resized(Image.fromarray(source), size, levels)
        file = source if isinstance(source, Path) else io.BytesIO(source)
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            return _resized(image, size, levels)
    except Image.DecompressionBombError:
        raise BadImage(f"over the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise BadImage("not an image in a known format") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise BadImage(getattr(error, "strerror", None) or str(error)) from None


def levels_of(files: Iterable[Path]) -> list[int]:
    """Return the values to show as black and white if these files are dim 16-bit images.

    Return [] if there are no 16-bit images, or if they use a quarter or more of the full range.
    """
    extremes: list[int] = []
    for file in files:
        # A damaged file is reported later, when it is decoded.
        with suppress(Exception), Image.open(file, formats=_FORMATS) as image:
            if image.mode.startswith("I") and image.width * image.height <= MAX_PIXELS:
                values = np.asarray(image)
                extremes += [int(values.min()), int(values.max())]
    if not extremes:
        return []
    darkest, brightest = min(extremes), max(extremes)
    if not 0 < brightest - darkest < 65536 / 4:
        return []
    # Round outwards to a power of two, so that adding a few images seldom changes the result.
    step = 2 ** ((brightest - darkest).bit_length() - 1)
    return [darkest // step * step, (brightest // step + 1) * step - 1]


def _resized(image: Image.Image, framing: int | Framing, levels: Sequence[int]) -> np.ndarray:
    """Convert an image to RGB, and crop and resize it to a square array of bytes."""
    size, crop, interpolation = Framing(framing) if isinstance(framing, int) else framing
    box = None
    if crop:
        x, y, half = image.width / 2, image.height / 2, crop * min(image.size) / 2
        box = (x - half, y - half, x + half, y + half)
    resampling = Image.Resampling[interpolation.upper()]
    return np.asarray(_rgb(image, levels).resize((size, size), resampling, box))


def _rgb(image: Image.Image, levels: Sequence[int]) -> Image.Image:
    """Convert an image of any mode to 8-bit RGB. Transparent areas become white."""
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow would clip these at 255, which turns a 16-bit image white.
        values = np.asarray(image, dtype=np.float64)
        white = 65535
        if image.mode == "F":
            white = 1 if values.max() <= 1 else 255
        if not (values.min() >= 0 and values.max() <= white):
            raise BadImage("its values have no known range: save it with 8 or 16 bits")
        black, white = levels if levels and image.mode != "F" else (0, white)
        scaled = ((values - black) * (255 / (white - black))).clip(0, 255)
        image = Image.fromarray(np.rint(scaled).astype(np.uint8))
    if image.has_transparency_data:
        # Sketches are often black on transparent: dropping alpha would leave them all black.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
