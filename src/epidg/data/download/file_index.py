"""Find a benchmark's files, wherever its packaging has put them."""

import os
from collections import deque
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from epidg.data.images import is_image
from epidg.data.readers.folders import is_junk
from epidg.data.samples import name_key

_DEPTH = 5  # the levels of folders that are searched
_ENOUGH_IMAGES = 20  # a folder with this many holds nothing else of interest


class FileIndex:
    """A list of the files and folders under some root folders, which patterns can search."""

    def __init__(self, roots: list[Path]) -> None:
        """Keep the folders to search. They are not listed until the first search."""
        self.roots = roots

    def find(self, *patterns: str) -> Path | None:
        """Return the first path that `find_all` would return, or None."""
        return next(iter(self.find_all(*patterns)), None)

    def find_all(self, *patterns: str) -> list[Path]:
        """Return the paths whose last parts match one of the glob patterns, in any letter case.

        A pattern for a folder ends in `/`. Earlier roots come first, and within a root the
        shallower paths.
        """
        wanted = [(name_key(p).rstrip("/").split("/")[::-1], p.endswith("/")) for p in patterns]
        matches = []
        for path, names, is_folder in self._entries:
            for parts, wants_folder in wanted:
                can_match = is_folder == wants_folder and len(names) >= len(parts)
                if can_match and all(map(fnmatchcase, names, parts)):
                    matches.append(path)
                    break
        return matches

    @cached_property
    def _entries(self) -> list[tuple[Path, tuple[str, ...], bool]]:
        """List (path, its parts from last to first, is it a folder) for all but the images."""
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
    """List a folder's entries by name, without images, system files and download receipts."""
    kept, image_count = [], 0
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if is_image(entry.name):
                    image_count += 1
                    if image_count > _ENOUGH_IMAGES:
                        break
                elif not (is_junk(entry.name) or entry.name.endswith(".download.json")):
                    kept.append(entry)
    except OSError:
        return []
    return sorted(kept, key=lambda entry: entry.name)
