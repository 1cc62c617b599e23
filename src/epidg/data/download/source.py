"""A file to download: its address, and the size and checksums that it must have."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from pydantic import field_validator

from epidg.settings import Settings


class Source(Settings):
    url: str
    file: str = ""  # what to save it as, if not the URL's last part
    bytes: int | None = None
    sha256: str = ""
    md5: str = ""
    git_blob: str = ""

    @field_validator("file")
    @classmethod
    def _plain_name(cls, file: str) -> str:
        """Return the name to save a download under, or refuse one with `/` or a leading dot."""
        if "/" in file or file.startswith("."):
            raise ValueError("should be a plain file name, without folders.")
        return file

    @property
    def name(self) -> str:
        """Return the name under which the file is saved."""
        return self.file or Path(unquote(urlsplit(self.url).path)).name.lstrip(".") or "download"
