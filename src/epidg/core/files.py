"""Stored files: written whole or not at all, versioned, and named by fingerprints."""

import errno
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from epidg.core import locks
from epidg.errors import UserError

FORMAT = 1  # of every JSON document that epidg stores, a model's description included

Json = dict[str, Any]

# For each earlier format, the function that turns one of its documents into the next format's.
MIGRATIONS: dict[int, Callable[[Json, Path], Json]] = {}


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write a file or folder at, and rename it to `path` at the end.

    If the block raises, the temporary is removed and `path` stays as it was.
    """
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
    """Hold the lock for writing `path` in a block, after waiting for any other process that has it.

    Partial files that a killed writer left are removed first.
    """
    with locks.waiting_for(path.with_name(f".{path.name}.lock"), f"writing {path}"):
        clear_partials(path)
        yield


def has_flock(folder: Path) -> bool:
    """Return True if the folder's file system supports `flock` locks.

    Without them, filelock silently uses marker files, which may outlive a killed process.
    """
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
    except OSError as error:
        return error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
    return True


def clear_partials(path: Path) -> None:
    """Delete the temporary files that killed writers of `path` left behind.

    The caller must be the only writer of `path`.
    """
    for entry in path.parent.glob(".*.partial"):
        if entry.name.startswith(f".{path.name[:100]}."):
            remove(entry)


def share_like_its_folder(file: Path) -> None:
    """Give a file the read and write permissions of its folder.

    Some libraries make their files private, which would lock out the rest of a team.
    """
    file.chmod(file.parent.stat().st_mode & 0o666)


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write text to a file in UTF-8, atomically, making its folders if needed."""
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, content: Json) -> None:
    """Write a dict as JSON, atomically, with the number of the present format added."""
    write_text(path, json.dumps({"format": FORMAT, **content}, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Json:
    """Read a JSON file that epidg stored, and upgrade it to the present format."""
    return parse_json(path.read_bytes(), path)


def parse_json(text: str | bytes, path: Path) -> Json:
    """Parse stored JSON and upgrade it to the present format. Raise UserError if it is damaged.

    `path` is the file that it came from, for messages and migrations.
    """
    try:
        return upgrade(json.loads(text), path)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(
            f"{path} is damaged. Restore it from a copy, or delete it and it will be made again."
        ) from None


def upgrade(content: Json, path: Path) -> Json:
    """Migrate a stored document to the present format, and return it without the key "format".

    Raise UserError if a newer epidg wrote it.
    """
    version = int(content.pop("format"))
    if version > FORMAT:
        raise UserError(f"{path} was written by a newer epidg (format {version}). Upgrade epidg.")
    for earlier in range(version, FORMAT):
        content = MIGRATIONS[earlier](content, path)
    return content


def fingerprint(content: Any) -> str:
    """Return a hash of any JSON value as twelve hex digits. The order of keys does not matter."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def sha256(path: Path) -> str:
    """Return the SHA-256 of a file's content, as hex digits."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
