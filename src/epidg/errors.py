"""Errors that the user can cure. They are shown as one message, without a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input. The message names the file, the place and the cure."""


class Unavailable(UserError):
    """Data or weights that cannot be had. It leaves a study out, unless that was asked for."""


def is_out_of_memory(error: BaseException) -> bool:
    """On the CPU, torch and safetensors have no class of error for it."""
    words = r"(?i)can(no|')t allocate|out of memory"
    return isinstance(error, MemoryError) or bool(re.search(words, str(error)))


def suggest(word: str, known: Iterable[str]) -> str:
    """Name the nearest known word, or all of them when none is near."""
    choices = list(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {some(choices, 25)}." if choices else "There is none to choose from."


def some(items: Iterable[object], limit: int = 5) -> str:
    """A list short enough for a message."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
