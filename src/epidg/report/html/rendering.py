"""Fill in a page's template. Whatever a user wrote is escaped."""

import base64
import io
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from epidg import __version__

_TEMPLATES = Environment(
    loader=PackageLoader("epidg.report.html"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(version=__version__, **values)


def embedded(image: Image.Image) -> str:
    """Return an address that holds the picture itself, so that the page needs no other file."""
    image.save(file := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def thumbnail(pixels: np.ndarray) -> str:
    (image := Image.fromarray(np.asarray(pixels))).thumbnail((128, 128))
    return embedded(image)
