"""Digests of data's content. A file is read again only when it may have changed."""

import hashlib
import json
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from epidg.core.errors import UserError
from epidg.core.files import Json, fingerprint, read_json, sha256, write_json
from epidg.core.project import SCRATCH
from epidg.data.samples import Content, Domain, name_key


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

    def of_samples(self, domain: Domain) -> list[str]:
        if isinstance(domain.contents, np.ndarray):
            raw, size = domain.contents.tobytes(), domain.contents[0].nbytes
            starts = range(0, len(raw), size)
            return [hashlib.sha256(raw[at : at + size]).hexdigest() for at in starts]
        return list(map(self._of_content, domain.contents))

    def _of_content(self, content: Content) -> str:
        if isinstance(content, Path):
            return self.of(content)
        content = content() if callable(content) else content
        raw = content if isinstance(content, bytes) else np.ascontiguousarray(content).tobytes()
        return hashlib.sha256(raw).hexdigest()

    def save(self) -> None:
        if self._now != self._before:
            with suppress(OSError):
                write_json(self._path, {"entries": self._now})


def digest_of(domain: Domain, samples: list[str], keep_case: bool = False) -> str:
    """Of each sample's `[name, label, part, group, digest]` as JSON, written out for speed."""
    described = partial(zip, domain.labels, domain.parts, domain.groups, strict=True)
    middles = {
        row: json.dumps([name_key(row[0], keep_case), *row[1:]])[1:-1] for row in set(described())
    }
    listed = "\n".join(domain.names)
    if re.fullmatch(r"(?:row [0-9]++\n)++", listed + "\n"):  # a table's
        names = listed.replace(" ", "_").split("\n")
    else:
        names = [json.dumps(name_key(name))[1:-1] for name in domain.names]
    rows = zip(names, described(), samples, strict=True)
    text = "".join([f'["{name}", {middles[row]}, "{sample}"]' for name, row, sample in rows])
    return hashlib.sha256(text.encode()).hexdigest()[:16]
