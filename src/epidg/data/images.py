"""Any ordinary image as the RGB pixels that a viewer would show."""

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
    """How an image becomes a square. A bare number is the size, with the rest as by default."""

    size: int
    crop: float | None = None  # the middle square's share of the shorter side; None squashes all
    interpolation: str = "bilinear"


class BadImage(BadSample):
    """The message says what is wrong with it."""


def is_image(name: str) -> bool:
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
    """Return the range that 16-bit images use, in round figures, or nothing if it is wide."""
    ends: list[int] = []
    for file in files:
        with suppress(Exception), Image.open(file, formats=_FORMATS) as image:  # decoding names it
            if image.mode.startswith("I") and image.width * image.height <= MAX_PIXELS:
                ends += [int(np.min(values := np.asarray(image))), int(np.max(values))]
    if not ends or not 0 < max(ends) - min(ends) < 65536 / 4:
        return []
    step = 2 ** max(0, (max(ends) - min(ends)).bit_length() - 1)  # few images can move these
    return [min(ends) // step * step, (max(ends) // step + 1) * step - 1]


def _resized(image: Image.Image, framing: int | Framing, levels: Sequence[int]) -> np.ndarray:
    size, crop, interpolation = Framing(framing) if isinstance(framing, int) else framing
    box = None
    if crop:
        x, y, half = image.width / 2, image.height / 2, crop * min(image.size) / 2
        box = (x - half, y - half, x + half, y + half)
    resampling = Image.Resampling[interpolation.upper()]
    return np.asarray(_rgb(image, levels).resize((size, size), resampling, box))


def _rgb(image: Image.Image, levels: Sequence[int]) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow would clip these at 255, which turns a 16-bit image white.
        values = np.asarray(image, dtype=np.float64)
        white = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        if not (values.min() >= 0 and values.max() <= white):
            raise BadImage("its values have no known range: save it with 8 or 16 bits")
        black, white = levels if levels and image.mode != "F" else (0, white)
        scaled = ((values - black) * (255 / (white - black))).clip(0, 255)
        image = Image.fromarray(np.rint(scaled).astype(np.uint8))
    if image.has_transparency_data:
        # Sketches are often black on transparent: dropping alpha would leave them all black.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
