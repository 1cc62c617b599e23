"""Recognise a full or read-only disk, so that it gets one sentence wherever it is met."""

import errno
import os
import re
import tempfile

_FULL = "The disk is full, but no finished run is lost: make room and run this again."
_READ_ONLY = "The disk is read-only, but no finished run is lost: mend that and run this again."
_SENTENCES = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EFBIG: _FULL,
    errno.EROFS: _READ_ONLY,
}


def explain(error: BaseException | None) -> str:
    """Return a message for the user if a full or read-only disk caused this error, or else ""."""
    while error:  # Snakemake, torch and safetensors wrap the system's errors in their own
        if isinstance(error, OSError):
            number = error.errno
        else:
            quoted = re.search(r"\(os error (\d+)\)", str(error))
            number = int(quoted[1]) if quoted else None
        if number in _SENTENCES:
            return _SENTENCES[number]
        error = error.__context__
    return ""


def is_sentence(reason: str) -> bool:
    """Return True if a failure's reason is our message for a full or read-only disk."""
    return reason in _SENTENCES.values()


def try_writing() -> str:
    """Test whether the disk is full or read-only, by writing a temporary file in this folder.

    Return a message for the user if it is, and otherwise "".
    """
    try:
        with tempfile.TemporaryFile(dir=".", buffering=0) as file:
            for _ in range(16):  # a write that only partly fits is no error, but the next one is
                file.write(bytes(4096))
            os.fsync(file.fileno())  # a network file system tells of a quota only now
    except OSError as error:
        return explain(error)
    return ""
