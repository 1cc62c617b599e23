"""Columns with `settings_from`, which take the settings that a search chose for another column."""

from epidg.core.files import Json
from epidg.settings import Settings, keyword
from epidg.study.search import NESTED, PARTS


def inherited_entry(
    entry: Json, other: Json, kind: type[Settings], other_kind: type[Settings]
) -> Json:
    """Return an ablation's entry, filled in from the entry of the column that it follows.

    `kind` and `other_kind` are the settings classes of the two methods.
    """
    written = {keyword(key): value for key, value in entry.items()}
    filled = dict(entry)
    for key, value in other.items():
        name = keyword(key)
        if name == "title" or not (name in PARTS or is_shared(name, kind, other_kind)):
            continue
        if name not in written:
            filled[key] = value
        elif name in NESTED and isinstance(value, dict) and not _replaces(name, written[name]):
            changed = set(map(keyword, written[name]))
            kept = {inner: v for inner, v in value.items() if keyword(inner) not in changed}
            filled = {k: v for k, v in filled.items() if keyword(k) != name}
            filled[name] = kept | written[name]
    return filled


def is_taken(key: str, entry: Json, kind: type[Settings], other_kind: type[Settings]) -> bool:
    """Return True if an ablation takes the chosen value of a searched setting, like `train.lr`.

    It does not if its own entry gives that setting.
    """
    name, _, inner = key.partition(".")
    if not (name in PARTS or is_shared(name, kind, other_kind)):
        return False
    written = {keyword(key): value for key, value in entry.items()}
    if name not in written:
        return True
    if not inner or _replaces(name, written[name]):
        return False
    return inner not in map(keyword, written[name])


def is_shared(name: str, kind: type[Settings], other_kind: type[Settings]) -> bool:
    """Return True if two methods have this setting with the same default.

    So Epi-F takes `lambda_f` from Epi-FCR, but not `lambda_c`, which it sets to zero.
    """
    field, other_field = kind.model_fields.get(name), other_kind.model_fields.get(name)
    return bool(field and other_field and field.default == other_field.default)


def _replaces(name: str, value: object) -> bool:
    """Return True if a value takes the place of all the other column's keys under this name."""
    if not isinstance(value, dict):
        return True
    return name == "network" and "name" in map(keyword, value)
