"""Download one file from the first of its sources that works."""

import hashlib
import time
from pathlib import Path

import requests
from gdown.download import get_url_from_gdrive_confirmation
from gdown.exceptions import FileURLRetrievalError
from urllib3.exceptions import HTTPError

from epidg.data.catalog import Source
from epidg.errors import Unavailable
from epidg.files import sha256, sole_writer, write_json
from epidg.progress import Progress, silent

ATTEMPTS = 3  # in a row that bring no new bytes
PAUSE = 0.5  # seconds before the second of them
TIMEOUT = (15, 60)  # seconds to connect, and between bytes


class Failed(Exception):
    """This source is of no use."""


class Interrupted(Failed):
    """Another try may work."""


def download(sources: list[Source], folder: Path, progress: Progress = silent) -> Path:
    """Raises Unavailable with a line for each source that was tried."""
    tried = []
    for source in sources:
        path = folder / source.name
        with sole_writer(path):
            if path.exists():
                return path
            # Named after its URL, so that one source never continues another's bytes.
            partial = folder / f".{hashlib.sha256(source.url.encode()).hexdigest()[:12]}.part"
            try:
                digest = _complete(source, partial, progress)
            except Failed as problem:
                tried.append(f"  {source.url}: {problem}")
                continue
            known = bool(source.sha256 or source.md5 or source.git_blob)
            receipt = {"url": source.url, "sha256": digest, "checked": known}
            write_json(folder / f"{path.name}.download.json", receipt)
            return partial.replace(path)
    raise Unavailable("\n".join(tried))


def _complete(source: Source, partial: Path, progress: Progress) -> str:
    """Get all of the file into `partial`, and return its sha256."""
    failures, most = 0, _size(partial)
    with requests.Session() as session:
        while True:
            try:
                _receive(session, source, source.url, partial, progress)
                break
            except Interrupted:
                failures = 1 if _size(partial) > most else failures + 1
                most = max(most, _size(partial))
                if failures >= ATTEMPTS:
                    raise  # the bytes so far stay, for the next launch
                time.sleep(PAUSE * failures**2)
    partial.with_suffix(".tag").unlink(missing_ok=True)
    try:
        return _verify(source, partial)
    except Failed:
        partial.unlink()
        raise


def _receive(
    session: requests.Session, source: Source, url: str, partial: Path, progress: Progress
) -> None:
    have, tag = _size(partial), partial.with_suffix(".tag")
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
        if tag.exists():
            headers["If-Range"] = tag.read_text()  # a file that has changed comes whole
    try:
        with session.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            status = response.status_code
            continues = response.headers.get("Content-Range", "").startswith(f"bytes {have}-")
            if status == 416 or (status == 206 and not continues):
                partial.unlink(missing_ok=True)
                raise Interrupted("the server could not resume")
            if status not in (200, 206):
                raise (Interrupted if status >= 500 or status == 429 else Failed)(f"HTTP {status}")
            have = have if status == 206 else 0
            # Some servers label a .gz file as compressed for transport. It must stay as it is.
            chunks = response.raw.stream(1 << 16, decode_content=not source.name.endswith("gz"))
            first = next(chunks, b"")
            if not have and _is_page(first):
                page = (first + next(chunks, b"")).decode(errors="replace")
                return _receive(session, source, _confirmed(page, url, source), partial, progress)
            validator = response.headers.get("ETag", "W/")
            if validator.startswith("W/"):
                validator = response.headers.get("Last-Modified", "")
            if validator:
                tag.write_text(validator)
            length = int(response.headers.get("Content-Length", 0))
            total = source.bytes or (have + length if length else 0)
            with partial.open("ab" if have else "wb") as file:
                file.write(first)
                for chunk in chunks:
                    file.write(chunk)
                    progress(f"downloading {source.name}", file.tell(), total)
                    if source.bytes and file.tell() > source.bytes:
                        break  # the check of its size refuses it
    except (requests.RequestException, HTTPError) as error:
        reason = (
            "no connection" if isinstance(error, requests.ConnectionError) else "it was cut off"
        )
        if isinstance(error, ValueError):
            raise Failed("not an http or https address") from None
        raise Interrupted("no answer" if isinstance(error, requests.Timeout) else reason) from None


def _is_page(start: bytes) -> bool:
    text = start[:2048].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    return text.startswith(b"<") and any(
        t in text for t in (b"<!doctype", b"<html", b"<head", b"<body")
    )


def _confirmed(page: str, url: str, source: Source) -> str:
    """Google Drive answers a large file's link with a form to confirm. No other page is of use."""
    if url == source.url:
        try:
            return str(get_url_from_gdrive_confirmation(page))
        except FileURLRetrievalError:
            pass
    raise Failed("it sent a web page in place of the file (a login, a quota or a dead link)")


def _verify(source: Source, file: Path) -> str:
    size, digest = _size(file), sha256(file)
    with file.open("rb") as raw:
        if raw.read(40).startswith(b"version https://git-lfs"):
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


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
