"""Numbers and lists as they stand in messages."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggest(word: str, known: Iterable[str]) -> str:
    """Name the nearest known word, or all of them when none is near."""
    choices = list(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return (
        f"Choose from: {join_truncated(choices, 25)}."
        if choices
        else "There is none to choose from."
    )


def join_truncated(items: Iterable[object], limit: int = 5) -> str:
    """A list short enough for a message."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def plural(number: int, noun: str, irregular: str = "") -> str:
    return f"{number:,} {noun if number == 1 else irregular or noun + 's'}"


def sentence_case(text: str) -> str:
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
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    if seconds < 72 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 86400:,.0f} days"


def size(byte_count: float) -> str:
    return f"{byte_count / 1e9:.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.0f} MB"
