"""Find a benchmark's files, wherever its packaging has put them."""

import os
from collections import deque
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from epidg.data.images import is_image
from epidg.data.readers.folders import is_junk
from epidg.data.samples import name_key

_DEPTH = 5
_ENOUGH_IMAGES = 20  # a folder with this many holds nothing else of interest


class FileIndex:
    def __init__(self, roots: list[Path]) -> None:
        self.roots = roots

    def find(self, *patterns: str) -> Path | None:
        return next(iter(self.find_all(*patterns)), None)

    def find_all(self, *patterns: str) -> list[Path]:
        """Paths that end like a pattern, in any letter case. A pattern for a folder ends in `/`.

        Earlier roots come first, and within a root the shallower paths.
        """
        wanted = [(name_key(p).rstrip("/").split("/")[::-1], p.endswith("/")) for p in patterns]
        return [
            path
            for path, names, is_folder in self._entries
            if any(
                is_folder == folder
                and len(names) >= len(parts)
                and all(map(fnmatchcase, names, parts))
                for parts, folder in wanted
            )
        ]

    @cached_property
    def _entries(self) -> list[tuple[Path, tuple[str, ...], bool]]:
        """Each path with its names from the last to the first. Images are not listed."""
        entries: list[tuple[Path, tuple[str, ...], bool]] = []
        for root in self.roots:
            queue: deque[tuple[Path, tuple[str, ...]]] = deque([(root, ())])
            while queue:
                folder, above = queue.popleft()
                for entry in _scan(folder):
                    names = (name_key(entry.name), *above)
                    entries.append((folder / entry.name, names, entry.is_dir()))
                    if entry.is_dir() and len(names) < _DEPTH:
                        queue.append((folder / entry.name, names))
        return entries


def _scan(folder: Path) -> list[os.DirEntry[str]]:
    found, images = [], 0
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                images += is_image(entry.name)
                if images > _ENOUGH_IMAGES:
                    break
                if not (is_junk(entry.name) or is_image(entry.name)):
                    found.append(entry)
    except OSError:
        return []
    return sorted((e for e in found if not e.name.endswith(".download.json")), key=lambda e: e.name)
