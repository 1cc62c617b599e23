"""Users' text: read from their files, and made safe in a CSV file or a file's name."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import yaml
from charset_normalizer import from_bytes

from epidg.errors import UserError

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def decode(raw: bytes, path: Path, encoding: str = "auto") -> tuple[str, str]:
    """Decode a text file's bytes. Return the text, with plain newlines, and the encoding's name.

    "auto" detects the encoding. Raise UserError, which names `path`, if the bytes are not text.
    """
    if encoding == "auto":  # the detector's usual threshold would reject tables as not text
        best = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=100).best()
        text, encoding = (str(best), best.encoding) if best is not None else ("\0", "")
    else:
        try:
            text = raw.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise UserError(f"{path}: {error}. Correct `encoding`, or remove it.") from None
    if "\0" in text:
        raise UserError(f"{path} is not a text file. Save it as plain text in UTF-8.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")
    return text, "utf-8" if encoding == "ascii" else encoding.replace("_", "-")


def read_text(path: Path) -> str:
    """Read a user's text file in any common encoding, or raise UserError."""
    try:
        return decode(path.read_bytes(), path)[0]
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None


def csv_of(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return the header and the rows as CSV text, with text that looks like a formula defused."""

    def inert(value: object) -> object:
        """Put an apostrophe before text that a spreadsheet would run as a formula."""
        risky = isinstance(value, str) and re.match(r"[=+\-@\t\r](?![\d.]*$)", value)
        return f"'{value}" if risky else value

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(map(inert, header))
    for row in rows:
        writer.writerow(map(inert, row))
    return text.getvalue()


@lru_cache(maxsize=1024)
def slug(text: str, limit: int = 80) -> str:
    """Turn any text into a safe ASCII file name of at most `limit` characters.

    Different texts may give the same name, so add a fingerprint where that matters.
    """
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_+-]+", "_", letters)[:limit].strip("-") or "_"


def inline_yaml(value: object) -> str:
    """Write a value as YAML on one line, with quotes around any text that needs them."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    return re.sub(r"\s*\n\s*", " ", text).strip()[1:-1]


def keyword(text: object) -> str:
    """Normalise a name to lower case with underscores, so that `Epi-FCR` becomes `epi_fcr`."""
    word = str(text)
    if not word.isidentifier():
        word = re.sub(r"[\s-]+", "_", word.strip())
    return word.lower()
