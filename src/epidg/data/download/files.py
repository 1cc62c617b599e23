"""Download one file from the first of its sources that works."""

import hashlib
import time
from http import HTTPStatus
from pathlib import Path

import gdown
import requests
from gdown.exceptions import DownloadError, FileURLRetrievalError

from epidg import __version__
from epidg.core.files import remove, sha256, share_like_its_folder, sole_writer, write_json
from epidg.core.progress import Progress, silent
from epidg.data.catalog import Source
from epidg.errors import DownloadFailed

ATTEMPTS = 3  # in a row that bring no new bytes
PAUSE = 0.5  # seconds before the second of them
LONGEST_PAUSE = 120  # seconds, whatever a server asks for
TIMEOUT = (15, 60)  # seconds to connect, and between bytes
_AGENT = f"epidg/{__version__}"
_PAGE = "it sent a web page in place of the file (a login, a quota or a dead link)"


class Failed(Exception):
    """This source is of no use."""


class Interrupted(Failed):
    """Another try may work."""

    pause = 0.0  # seconds, if the server has asked for any


def download(sources: list[Source], folder: Path, progress: Progress = silent) -> Path:
    """Raises DownloadFailed with a line for each source that was tried."""
    tried = []
    for source in sources:
        path = folder / source.name
        with sole_writer(path):
            if path.exists():
                return path
            # Named after its URL, so that one source never continues another's bytes.
            partial = folder / f".{hashlib.sha256(source.url.encode()).hexdigest()[:12]}.parts"
            known = bool(source.sha256 or source.md5 or source.git_blob)
            if not (known or source.name.endswith((".zip", "gz"))):
                remove(partial)  # nothing would show that the file has changed since
            try:
                file = _complete(source, partial, progress)
                digest = _verify(source, file)
            except Failed as problem:
                tried.append(f"  {source.url}: {problem}")
                if not isinstance(problem, Interrupted):  # else the next launch carries on
                    remove(partial)
                continue
            receipt = {"url": source.url, "sha256": digest, "checked": known}
            write_json(folder / f"{path.name}.download.json", receipt)
            share_like_its_folder(file)  # gdown makes it private
            file.replace(path)
            remove(partial)
            return path
    raise DownloadFailed("\n".join(tried))


def _complete(source: Source, partial: Path, progress: Progress) -> Path:
    failures, most = 0, _bytes_in(partial)
    while True:
        try:
            return _receive(source, partial, progress)
        except Interrupted as interruption:
            failures = 1 if _bytes_in(partial) > most else failures + 1
            most = max(most, _bytes_in(partial))
            if failures >= ATTEMPTS:
                raise
            time.sleep(min(LONGEST_PAUSE, max(interruption.pause, PAUSE * failures**2)))


def _receive(source: Source, partial: Path, progress: Progress) -> Path:
    """gdown resumes what it has left in the folder, and fills in Google Drive's forms."""

    def received(done: int, total: int | None) -> None:
        if source.bytes and done > source.bytes:
            raise Failed(f"wrong size: over {source.bytes:,} bytes")
        progress(f"downloading {source.name}", done, source.bytes or total or 0)

    had_some = _bytes_in(partial) > 0
    partial.mkdir(exist_ok=True)
    try:
        gdown.download(
            source.url,
            str(partial / "file"),
            quiet=True,
            resume=True,
            use_cookies=False,
            timeout=TIMEOUT,
            progress=received,
            # Zenodo refuses the default of requests, and Drive wants gdown's.
            user_agent=None if "drive.google.com" in source.url else _AGENT,
        )
    except FileURLRetrievalError:
        raise Failed(_PAGE) from None
    except DownloadError as error:
        if error.__cause__ or (had_some and _can_resume(source, _bytes_in(partial))):
            raise Interrupted("it was cut off") from None
        remove(partial)
        if not had_some:
            raise Interrupted("it was cut off") from None
        return _receive(source, partial, progress)  # the server cannot resume, so start again
    except requests.RequestException as error:
        raise _explained(error) from None
    return partial / "file"


def _can_resume(source: Source, start: int) -> bool:
    """Ask the server again, since gdown takes a busy one for one that cannot resume."""
    headers = {"Range": f"bytes={start}-", "User-Agent": _AGENT}
    try:
        with requests.get(source.url, headers=headers, stream=True, timeout=TIMEOUT) as answer:
            if answer.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                answer.raise_for_status()
            return answer.status_code == HTTPStatus.PARTIAL_CONTENT
    except requests.RequestException as error:
        raise _explained(error) from None


def _explained(error: requests.RequestException) -> Failed:
    if error.response is not None:
        status, pause = error.response.status_code, error.response.headers.get("Retry-After", "")
        if status < 500 and status != 429:
            return Failed(f"HTTP {status}")
        busy = Interrupted(f"HTTP {status}")
        busy.pause = int(pause) if pause.isdecimal() else 0
        return busy
    if isinstance(error, requests.exceptions.SSLError):
        return Failed("its certificate or TLS set-up was refused (REQUESTS_CA_BUNDLE adds a CA)")
    if isinstance(error, ValueError):
        return Failed("not an http or https address")
    return Interrupted("no answer" if isinstance(error, requests.Timeout) else "no connection")


def _is_page(start: bytes) -> bool:
    text = start.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    tags = (b"<!doctype", b"<html", b"<head", b"<body")
    return text.startswith(b"<") and any(tag in text for tag in tags)


def _verify(source: Source, file: Path) -> str:
    size, digest = file.stat().st_size, sha256(file)
    with file.open("rb") as raw:
        start = raw.read(2048)
    if _is_page(start):
        raise Failed(_PAGE)
    if start.startswith(b"version https://git-lfs"):
        raise Failed("it sent a Git LFS pointer in place of the file")
    if not size or size != (source.bytes or size):
        raise Failed(
            f"wrong size: {size:,} bytes" + (f", not {source.bytes:,}" if source.bytes else "")
        )
    starts = {"md5": hashlib.md5(), "git_blob": hashlib.sha1(b"blob %d\0" % size)}
    for kind in ("sha256", "md5", "git_blob"):
        if expected := getattr(source, kind).lower():
            found = digest
            if kind in starts:
                with file.open("rb") as raw:
                    found = hashlib.file_digest(raw, starts[kind].copy).hexdigest()
            if found != expected:
                raise Failed(f"wrong checksum: its {kind} is {found}, not {expected}")
    return digest


def _bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("*"))
