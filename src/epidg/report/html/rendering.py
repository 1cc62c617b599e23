"""Fill in a page's template. Whatever a user wrote is escaped."""

import base64
import html
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image

from epidg import __version__
from epidg.core.formulas import has_formula, mathml, typeset

_TEMPLATES = Environment(
    loader=PackageLoader("epidg.report.html"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
# Users' text is escaped, so each `<` of a page starts a tag.
_MARKUP = re.compile(r"(<script.*?</script>|<style.*?</style>|<title.*?</title>|<[^>]*>)", re.S)


def with_code(message: str) -> Markup:
    """Escape a message, and show what it has between backticks as code."""
    escaped = str(escape(message))  # as Markup, it would escape the tags that are put into it
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped))


def download(file: Path, text: str, study: str) -> Markup:
    """Return a link that saves one of a study's files under a name that begins with the study's.

    The link holds the file, because a browser does not rename a file that it takes from the disk.
    """
    content = base64.b64encode(file.read_bytes()).decode()
    link = Markup('<a download="{}" href="data:application/octet-stream;base64,{}">{}</a>')
    return link.format(f"{study}-{file.name}", content, text)


_TEMPLATES.filters |= {"with_code": with_code, "download": download}


def render(template: str, **values: Any) -> str:
    """Return the HTML of one of `templates/`, filled in with these values."""
    return _TEMPLATES.get_template(template).render(version=__version__, **values)


def with_formulas(page: str, titles: Iterable[str]) -> str:
    """Typeset the formulas of these titles wherever a rendered page shows one of the titles.

    This is done to the whole page, because titles also stand inside sentences.
    """
    titles = list(filter(has_formula, titles))
    if not titles:
        return page
    pieces = _MARKUP.split(page)
    for number in range(0, len(pieces), 2):  # the texts between the tags
        pieces[number] = typeset(html.unescape(pieces[number]), titles, escape, mathml)
    return "".join(pieces)


def embedded(image: Image.Image) -> str:
    """Return an address that holds the picture itself, so that the page needs no other file."""
    image.save(file := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def thumbnail(pixels: np.ndarray) -> str:
    """Shrink an image to at most 128 pixels a side, and return it as `embedded` does."""
    image = Image.fromarray(np.asarray(pixels))
    image.thumbnail((128, 128))
    return embedded(image)
