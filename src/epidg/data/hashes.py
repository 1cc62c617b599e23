"""Digests of data's content. A file is read again only when it may have changed."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from epidg.core.errors import UserError
from epidg.core.files import Json, fingerprint, read_json, sha256, write_json
from epidg.core.project import SCRATCH
from epidg.data.samples import Sample, name_key


def stamp(file: Path) -> list[int]:
    """With ctime, which also moves when a tool changes a file and restores its mtime."""
    status = os.stat(file)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


class Hashes:
    """A cache, which may be lost at any time."""

    def __init__(self, *name: object) -> None:
        self._path = SCRATCH / "hashes" / f"{fingerprint(name)}.json"
        self._before: Json = {}
        with suppress(OSError, UserError, KeyError):
            self._before = read_json(self._path)["entries"]
        self._now: Json = {}

    def recall(self, key: str, stamps: object) -> Json | None:
        entry = self._before.get(key)
        if entry is None or entry[0] != stamps:
            return None
        self._now[key] = entry
        return dict(entry[1])

    def remember(self, key: str, stamps: object, value: Json) -> Json:
        self._now[key] = [stamps, value]
        return value

    def of(self, file: Path) -> str:
        try:
            stamps = stamp(file)
            known = self.recall(str(file), stamps)
            return str((known or self.remember(str(file), stamps, {"sha": sha256(file)}))["sha"])
        except OSError:
            return "unreadable"  # preparation names it, together with all the others

    def of_sample(self, sample: Sample) -> str:
        if isinstance(sample.content, Path):
            return self.of(sample.content)
        content = sample.content() if callable(sample.content) else sample.content
        raw = content if isinstance(content, bytes) else np.ascontiguousarray(content).tobytes()
        return hashlib.sha256(raw).hexdigest()

    def of_domain(self, samples: list[Sample], keep_case: bool = False) -> str:
        digest = hashlib.sha256()
        for sample in samples:
            label = name_key(sample.label, keep_case)
            row = [name_key(sample.name), label, sample.part, sample.group, self.of_sample(sample)]
            digest.update(json.dumps(row).encode())
        return digest.hexdigest()[:16]

    def save(self) -> None:
        if self._now != self._before:
            with suppress(OSError):
                write_json(self._path, {"entries": self._now})
