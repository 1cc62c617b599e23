"""Columns with `settings_from`, which take the settings that a search chose for another column."""

from epidg.core.files import Json
from epidg.settings import Settings, keyword
from epidg.study.search import NESTED, PARTS


def inherited_entry(
    entry: Json, other: Json, kind: type[Settings], other_kind: type[Settings]
) -> Json:
    """Return a method's entry in the study, with the keys that it inherits through `settings_from`.

    `other` is the entry that it inherits from. Keys in `entry` are kept. `kind` and `other_kind`
    are the settings classes of the two methods.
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
    """Return True if a method with `settings_from` copies the searched setting `key`.

    It copies the other method's chosen value of a key like `train.lr`, unless its own `entry` gives
    that setting, or the two methods' settings classes do not share it.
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
    """Return True if a method's `value` for the key `name` replaces the inherited one as a whole.

    That holds for a value that is no mapping, and for a `network` that gives a `name`. Other
    mappings are merged with the inherited one, key by key.
    """
    if not isinstance(value, dict):
        return True
    return name == "network" and "name" in map(keyword, value)
