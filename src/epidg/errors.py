"""Errors that the user can cure. They are shown as one message, without a traceback."""

import re


class UserError(Exception):
    """Bad input. The message names the file, the place and the cure."""


class Unavailable(UserError):
    """Data or weights that are not on disk, and have no known source to download them from.

    The study is left out, unless it was asked for by name.
    """


class DownloadFailed(UserError):
    """Data or weights have a known source, but did not arrive. This is always an error."""


def is_out_of_memory(error: BaseException) -> bool:
    """Return True if an error says that memory ran out.

    It also reads the message, because torch and safetensors have no class for this on a CPU.
    """
    words = r"(?i)can(no|')t allocate|out of memory"
    return isinstance(error, MemoryError) or bool(re.search(words, str(error)))
