"""Digests of data's content. A file is read again only when it may have changed."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from epidg.core.files import Json, fingerprint, read_json, sha256, write_json
from epidg.data.samples import Content, Domain, name_key
from epidg.errors import UserError
from epidg.project import SCRATCH

_UNSAVED: dict[Path, Json] = {}


def stamp(file: Path) -> list[int]:
    """Return a file's size, mtime and ctime, which together show whether it has changed.

    The ctime changes even when a tool edits a file and then restores its mtime.
    """
    status = os.stat(file)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


class Hashes:
    """A cache on disk of files' digests and other slow results. It is safe to delete."""

    def __init__(self, *name: object) -> None:
        """Load a cache of file digests from disk, or start empty if it cannot be read.

        The values in `name` are hashed to give the cache's file name.
        """
        self._path = SCRATCH.absolute() / "hashes" / f"{fingerprint(name)}.json"
        self._before: Json = {}
        with suppress(OSError, UserError, KeyError):
            self._before = _UNSAVED.get(self._path) or read_json(self._path)["entries"]
        self._now: Json = {}

    def recall(self, key: str, stamps: object) -> Json | None:
        """Return the value cached under `key`, or None if there is none or it is out of date.

        It is out of date if `stamps`, such as a file's size and times, differ from those cached
        with it.
        """
        entry = self._before.get(key)
        if entry is None or entry[0] != stamps:
            return None
        self._now[key] = entry
        return dict(entry[1])

    def remember(self, key: str, stamps: object, value: Json) -> Json:
        """Cache a value under `key`, and return it.

        `stamps`, such as a file's size and times, are kept with it to show when it is out of date.
        """
        self._now[key] = [stamps, value]
        return value

    def of(self, file: Path) -> str:
        """Return a file's SHA-256, or "unreadable". An unchanged file is not read again."""
        try:
            stamps = stamp(file)
            entry = self.recall(str(file), stamps)
            if not entry:
                entry = self.remember(str(file), stamps, {"sha": sha256(file)})
            return str(entry["sha"])
        except OSError:
            return "unreadable"  # preparing the data reports all unreadable files together

    def of_samples(self, domain: Domain) -> list[str]:
        """Return the SHA-256 of the content of each of a domain's samples."""
        return list(map(self._of_content, domain.contents))

    def _of_content(self, content: Content) -> str:
        """Return the SHA-256 of a sample's file, bytes or array, loading it first if needed."""
        if isinstance(content, Path):
            return self.of(content)
        content = content() if callable(content) else content
        raw = content if isinstance(content, bytes) else np.ascontiguousarray(content).tobytes()
        return hashlib.sha256(raw).hexdigest()

    def save(self) -> None:
        """Write the entries that were used to disk, if they have changed. A failure is ignored."""
        if self._now != self._before:
            with suppress(OSError):
                write_json(self._path, {"entries": self._now})

    def save_later(self) -> None:
        """Hold the cache's changes in memory until `save_all` writes them to disk.

        This is for use while a study is planned, because planning must not write files.
        """
        if self._now != self._before:
            _UNSAVED[self._path] = self._now


def save_all() -> None:
    """Save the caches that were filled while studies were planned."""
    while _UNSAVED:
        path, entries = _UNSAVED.popitem()
        with suppress(OSError):
            write_json(path, {"entries": entries})


def digest_of_columns(domain: Domain) -> str:
    """Hash a large table's features as a whole, and then each of its other columns."""
    assert isinstance(domain.contents, np.ndarray)
    digest = hashlib.sha256(np.ascontiguousarray(domain.contents).data)
    for column in (domain.labels, domain.parts, domain.groups, map(str, domain.contents.shape)):
        digest.update("\0".join(column).encode() + b"\1")
    return digest.hexdigest()[:16]


def digest_of(domain: Domain, samples: list[str], keep_case: bool = False) -> str:
    """Return a domain's digest, which covers each sample's name, label, part, group and content.

    `samples` holds the digests of the contents, as `Hashes.of_samples` returns them.
    """
    digest = hashlib.sha256()
    rows = zip(domain.names, domain.labels, domain.parts, domain.groups, samples, strict=True)
    for name, label, *rest in rows:
        digest.update(json.dumps([name_key(name), name_key(label, keep_case), *rest]).encode())
    return digest.hexdigest()[:16]
