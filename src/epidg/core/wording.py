"""Format numbers, lists and suggestions for messages."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a hint for a mistyped word: "Did you mean ...?", or the choices if none is near."""
    choices = list(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    if choices:
        return f"Choose from: {join_truncated(choices, 25)}."
    return "There is none to choose from."


def join_truncated(items: Iterable[object], limit: int = 5) -> str:
    """Join the first `limit` items with commas, and count the rest, as in "a, b and 3 more"."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def join_with_and(items: Iterable[object], limit: int = 5) -> str:
    """Write a list for a sentence, like `a, b and c`. Items beyond the limit are only counted."""
    texts = [str(item) for item in items]
    if not 1 < len(texts) <= limit:
        return join_truncated(texts, limit)
    return f"{', '.join(texts[:-1])} and {texts[-1]}"


def plural(number: int, noun: str, irregular: str = "") -> str:
    """Return a number with its noun, as in "1 run" or "2 runs". `irregular` is another plural."""
    if number != 1:
        noun = irregular or f"{noun}s"
    return f"{number:,} {noun}"


def sentence_case(text: str) -> str:
    """Return the text with its first letter in upper case, and the rest unchanged."""
    return text[:1].upper() + text[1:]


def setting_text(value: object) -> str:
    """Write a setting's value for a reader: numbers rounded, and lists without brackets."""
    if isinstance(value, dict):  # `train.average`
        return str(value.get("use", value))
    if isinstance(value, list | tuple):
        return "/".join(map(setting_text, value)) or "none"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else str(float(f"{value:.4g}"))
    return str(value)


def duration(seconds: float) -> str:
    """Format a time in a unit that suits it, such as "40 s", "12 min", "2.5 h" or "4 days"."""
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    if seconds < 5 * 60:
        return f"{round(seconds / 30) / 2:g} min"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    if seconds < 72 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 86400:,.0f} days"


def size(byte_count: float) -> str:
    """Format a number of bytes, such as "350 MB" or "1.2 GB"."""
    if 1e5 <= byte_count < 3e6:
        return f"{round(byte_count / 1e6, 1):g} MB"
    return f"{byte_count / 1e9:.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.0f} MB"
