"""Unpack zip and tar archives safely: never outside the given folder, and up to a size limit."""

import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from epidg.core.files import atomic, sole_writer
from epidg.core.progress import Progress, silent
from epidg.core.wording import size
from epidg.data.readers.folders import is_junk
from epidg.errors import UserError

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_MEMBERS = 5_000_000
MAX_NESTING = 2  # Visual Decathlon is a tar of tars

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error)
_UNSUPPORTED = (EOFError, RuntimeError, NotImplementedError)  # cut short, encrypted, exotic
_CLASHES = (FileExistsError, NotADirectoryError, IsADirectoryError)


def is_archive(name: str) -> bool:
    """Return True if a file's name ends like a zip or tar archive's, such as `.tar.gz`."""
    return name.lower().endswith(SUFFIXES)


def unpack(archive: Path, folder: Path, max_bytes: float, progress: Progress = silent) -> None:
    """Unpack an archive into `folder`, unless that exists. It appears only when it is complete."""
    with sole_writer(folder):
        if folder.exists():
            return
        with atomic(folder) as partial:
            partial.mkdir()
            try:
                _Unpacker(archive, max_bytes, progress).extract(archive, partial, MAX_NESTING)
            except (*_DAMAGE, *_UNSUPPORTED, *_CLASHES) as error:
                raise UserError(
                    f"{archive} is damaged or cut short ({str(error).splitlines()[0][:80]}). "
                    "Delete it, and get it again."
                ) from None


class _Unpacker:
    """Unpacks an archive and those inside it, and counts their bytes and files against limits."""

    def __init__(self, archive: Path, max_bytes: float, progress: Progress) -> None:
        """Prepare to unpack `archive`, which may expand to at most `max_bytes` bytes."""
        self.archive, self.max_bytes, self.progress = archive, max_bytes, progress
        self.bytes = self.members = 0

    def extract(self, archive: Path, folder: Path, levels: int) -> None:
        """Write an archive's files into `folder`. If `levels` > 1, unpack inner archives too."""
        inner: list[Path] = []
        with archive.open("rb") as raw:
            total = archive.stat().st_size
            for name, content in self._files(raw):
                parts = PurePosixPath(name.replace("\\", "/")).parts
                if not parts or parts[0].startswith("/") or ".." in parts:
                    raise self._refusal(f"'{name}' would be written outside its folder")
                if any(map(is_junk, parts)):
                    continue
                path = folder.joinpath(*parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                if is_archive(name) and levels > 1:
                    inner.append(path)
                self.progress(f"unpacking {archive.name}", raw.tell(), total)
        for path in dict.fromkeys(inner):
            self.extract(path, path.parent, levels - 1)
            path.unlink()

    def _files(self, raw: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
        """Yield the name and the content of each plain file in a zip or tar archive.

        Links are refused, because a link could send a later file outside the folder.
        """
        is_zip = raw.read(2) == b"PK"
        raw.seek(0)
        if is_zip:
            with zipfile.ZipFile(raw) as zipped:
                files = [info for info in zipped.infolist() if not info.is_dir()]
                self._count_against_limits(sum(info.file_size for info in files), len(files))
                for info in files:
                    if stat.S_ISLNK((info.external_attr >> 16) & 0xFFFF):  # the Unix mode
                        raise self._refusal(f"'{info.filename}' is a link")
                    with zipped.open(info) as content:  # yields no more than its declared size
                        yield info.filename, content
            return
        with tarfile.open(fileobj=raw) as tar:
            for member in tar:
                self._count_against_limits(member.size, 1)
                if member.isfile() and (stream := tar.extractfile(member)):
                    yield member.name, stream
                elif not member.isdir():
                    raise self._refusal(f"'{member.name}' is a link or a device")

    def _count_against_limits(self, byte_count: int, members: int) -> None:
        """Add bytes and files to the totals, and raise a UserError if a total is too large."""
        self.bytes += byte_count
        self.members += members
        if self.bytes > self.max_bytes:
            raise UserError(
                f"{self.archive} unpacks to more than the limit of {size(self.max_bytes)}. "
                "If that is right, raise `max_unpacked_gb` in config/config.yaml."
            )
        if self.members > MAX_MEMBERS:
            raise self._refusal(f"it holds more than {MAX_MEMBERS:,} files")

    def _refusal(self, reason: str) -> UserError:
        """Return the error which says that the archive is not unpacked, and why."""
        return UserError(
            f"{self.archive} is not unpacked: {reason}. "
            "If you trust it, unpack it yourself and put its folder in its place."
        )
