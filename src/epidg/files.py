"""Stored files: written whole or not at all, versioned, and named by fingerprints."""

import codecs
import csv
import hashlib
import io
import json
import os
import re
import shutil
import unicodedata
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock

from epidg.errors import UserError

FORMAT = 1  # of every JSON document that epidg stores, a model's description included

Json = dict[str, Any]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or folder, which becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        if partial.is_file():
            with partial.open("rb") as written:
                os.fsync(written.fileno())
        partial.replace(path)
    finally:
        remove(partial)


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Wait until no other process is making `path`, and clear what a killed one left."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        clear_partials(path)
        yield


def clear_partials(path: Path) -> None:
    """What killed writers of `path` left. The caller must be its only writer."""
    for entry in path.parent.glob(".*.partial"):
        if entry.name.startswith(f".{path.name[:100]}."):
            remove(entry)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def csv_of(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def inert(value: object) -> object:
        """A spreadsheet would run text that starts like a formula."""
        risky = isinstance(value, str) and re.match(r"[=+\-@\t\r](?![\d.]*$)", value)
        return f"'{value}" if risky else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        map(inert, row) for row in chain([header] * bool(header), rows)
    )
    return text.getvalue()


def write_json(path: Path, content: Json) -> None:
    write_text(path, json.dumps({"format": FORMAT, **content}, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Json:
    return parse_json(path.read_bytes(), path)


def parse_json(text: str | bytes, path: Path) -> Json:
    try:
        content: Json = json.loads(text)
        version = int(content.pop("format"))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(
            f"{path} is damaged. Restore it from a copy, or delete it and it will be made again."
        ) from None
    if version > FORMAT:
        raise UserError(f"{path} was written by a newer epidg (format {version}). Upgrade epidg.")
    return content


def encoding_of(start: bytes) -> str:
    """The encoding of a text file as an editor or a spreadsheet saved it, from its start."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[:400].count(0) > len(start[:400]) / 3:
        return "utf-16-le" if start[1:400:2].count(0) > start[:400:2].count(0) else "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"  # what Excel and Notepad write in western locales
    return "utf-8-sig"


def read_text(path: Path) -> str:
    """A user's text file, with plain newlines."""
    try:
        raw = path.read_bytes()
        text = raw.decode(encoding_of(raw + b"\n"))
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{path} is not a text file. Save it as plain text in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")


def fingerprint(content: Any) -> str:
    """Twelve hex digits that stand for any JSON value."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=1024)
def slug(text: str, limit: int = 80) -> str:
    """Any text as a file name. Different texts may share one: add a fingerprint."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_+-]+", "_", letters)[:limit].strip("-") or "_"
