"""Download one file from the first of its sources that works."""

import hashlib
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from pathlib import Path

import gdown
import requests
from gdown.exceptions import DownloadError, FileURLRetrievalError

from epidg import __version__
from epidg.core.files import remove, sha256, share_like_its_folder, sole_writer, write_json
from epidg.core.progress import Progress, silent
from epidg.data.download.retries import Failed, Interrupted, classify, with_retries
from epidg.data.download.source import Source
from epidg.errors import DownloadFailed

TIMEOUT = (15, 60)  # seconds to connect, and between bytes
_HEADERS = {"User-Agent": f"epidg/{__version__}"}  # Zenodo refuses the default of requests
_PAGE = "it sent a web page in place of the file (a login, a quota or a dead link)"


class WrongFile(Failed):
    """The host sent something other than the expected file, so the download cannot be resumed."""


def download(sources: list[Source], folder: Path, progress: Progress = silent) -> Path:
    """Download a file into `folder` from the first source that works, and return its path.

    A file that is there already is kept. If no source works, raise DownloadFailed with a line for
    each.
    """
    tried = []
    for source in sources:
        path = folder / source.name
        with sole_writer(path):
            try:
                if not path.exists():
                    _download_to(path, source, progress)
                return path
            except Failed as problem:
                tried.append(f"  {source.url}: {problem}")
    raise DownloadFailed("\n".join(tried))


def headers_of(url: str, progress: Progress = silent) -> Mapping[str, str] | None:
    """Return the headers of the host's first answer for a file, or None if that is a 404."""

    def ask() -> Mapping[str, str] | None:
        """Send one HEAD request for the URL, and return its headers, or None for a 404."""
        try:
            answer = requests.head(url, headers=_HEADERS, timeout=TIMEOUT)
            if answer.status_code == HTTPStatus.NOT_FOUND:
                return None
            answer.raise_for_status()
        except requests.RequestException as error:
            raise classify(error) from None
        return answer.headers

    try:
        return with_retries(ask, progress)
    except Failed as problem:
        raise DownloadFailed(f"  {url}: {problem}") from None


def _download_to(path: Path, source: Source, progress: Progress) -> None:
    """Download one source to `path`, and check it.

    After a failure, the bytes received so far are kept for the next try, unless they are wrong.
    """
    # Named after its URL, so that one source never continues another's bytes.
    parts = path.with_name(f".{hashlib.sha256(source.url.encode()).hexdigest()[:12]}.parts")
    has_checksum = bool(source.sha256 or source.md5 or source.git_blob)
    if not (has_checksum or source.name.endswith((".zip", "gz"))):
        remove(parts)  # nothing would show that the file has changed since
    try:
        receive = partial(_receive, source, parts, progress)
        file = with_retries(receive, progress, partial(_bytes_in, parts))
        digest = _verify(source, file)
    except WrongFile:
        remove(parts)
        raise
    receipt = {"url": source.url, "sha256": digest, "checked": has_checksum}
    write_json(path.with_name(f"{path.name}.download.json"), receipt)
    share_like_its_folder(file)  # gdown makes it private
    file.replace(path)
    remove(parts)


def _receive(source: Source, parts: Path, progress: Progress) -> Path:
    """Try once to download a source into the folder `parts`, and return the file.

    gdown resumes an unfinished download in that folder, and handles Google Drive's forms.
    """

    def received(done: int, total: int | None) -> None:
        """Report the download's progress, or raise WrongFile if it exceeds the expected size."""
        if source.bytes and done > source.bytes:
            raise WrongFile(f"wrong size: over {source.bytes:,} bytes")
        progress(f"downloading {source.name}", done, source.bytes or total or 0)

    start = _bytes_in(parts)
    parts.mkdir(exist_ok=True)
    try:
        gdown.download(
            source.url,
            str(parts / "file"),
            quiet=True,
            resume=True,
            use_cookies=False,
            timeout=TIMEOUT,
            progress=received,
            # Google Drive needs the user agent that gdown sends by default.
            user_agent=None if "drive.google.com" in source.url else _HEADERS["User-Agent"],
        )
    except FileURLRetrievalError:
        raise Failed(_PAGE) from None
    except DownloadError as error:
        if error.__cause__ or not start or not _cannot_resume(source, _bytes_in(parts)):
            raise Interrupted("it was cut off") from None
        remove(parts)
        return _receive(source, parts, progress)
    except requests.RequestException as error:
        raise classify(error) from None
    return parts / "file"


def _cannot_resume(source: Source, start: int) -> bool:
    """Return True if the server cannot send the file from byte `start` on.

    We ask the server ourselves, because gdown gives the same error for a server that is just busy.
    """
    headers = _HEADERS | {"Range": f"bytes={start}-"}
    try:
        with requests.get(source.url, headers=headers, stream=True, timeout=TIMEOUT) as answer:
            if answer.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return True
            answer.raise_for_status()
            if answer.status_code == HTTPStatus.PARTIAL_CONTENT:
                return False
            if _is_page(next(answer.iter_content(2048), b"")):  # such as "down for maintenance"
                raise Interrupted(_PAGE)
            return True
    except requests.RequestException as error:
        raise classify(error) from None


def _is_page(start: bytes) -> bool:
    """Return True if these first bytes of a file are those of an HTML page."""
    text = start.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    tags = (b"<!doctype", b"<html", b"<head", b"<body")
    return text.startswith(b"<") and any(tag in text for tag in tags)


def _verify(source: Source, file: Path) -> str:
    """Return a downloaded file's SHA-256, or raise WrongFile if it is not what `source` says."""
    size, digest = file.stat().st_size, sha256(file)
    with file.open("rb") as raw:
        start = raw.read(2048)
    if _is_page(start):
        raise WrongFile(_PAGE)
    if start.startswith(b"version https://git-lfs"):
        raise WrongFile("it sent a Git LFS pointer in place of the file")
    if source.bytes and size != source.bytes:
        raise WrongFile(f"wrong size: {size:,} bytes, not {source.bytes:,}")
    if not size:
        raise WrongFile("wrong size: 0 bytes")
    hashers = {"md5": hashlib.md5(), "git_blob": hashlib.sha1(b"blob %d\0" % size)}
    for kind in ("sha256", "md5", "git_blob"):
        if expected := getattr(source, kind).lower():
            actual = digest
            if kind in hashers:
                with file.open("rb") as raw:
                    actual = hashlib.file_digest(raw, hashers[kind].copy).hexdigest()
            if not actual.startswith(expected):  # torchvision publishes only the first digits
                raise WrongFile(f"wrong checksum: its {kind} is {actual}, not {expected}")
    return digest


def _bytes_in(folder: Path) -> int:
    """Return the total size of the files directly in a folder, or 0 if it does not exist."""
    return sum(file.stat().st_size for file in folder.glob("*"))
