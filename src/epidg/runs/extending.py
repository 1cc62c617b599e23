"""`extends:` in a study file. It starts from another study's settings, and changes some."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.project import study_file, study_files
from epidg.settings import Document, keyword


def read_study(name: str, extended_by: Sequence[str] = ()) -> Document:
    document = Document(study_file(name))
    base = _value(document.content, "extends")
    if not base:
        return document
    if not isinstance(base, str):
        raise document.error(["extends"], "give the name of one study.")
    base = base.removesuffix(".yaml").removesuffix(".yml")
    if base not in study_files():
        hint = suggest(base, study_files())
        raise document.error(["extends"], f"there is no study '{base}'. {hint}")
    if base in (name, *extended_by):
        circle = " → ".join([*extended_by, name, base])
        raise document.error(["extends"], f"these studies form a circle: {circle}. Break it.")
    return _extend(document, read_study(base, [*extended_by, name]))


def bases_of(document: Document) -> list[tuple[str, str]]:
    """The file and the text of each study that it builds on, the nearest first."""
    base = document.base
    return [(str(base.path), base.text), *bases_of(base)] if base else []


def from_texts(texts: Sequence[Sequence[str]]) -> Document:
    """A study as it was, from its own file and text and then those of `bases_of`."""
    (file, text), *bases = texts
    document = Document(Path(file), text)
    return _extend(document, from_texts(bases)) if bases else document


def _extend(document: Document, base: Document) -> Document:
    document.content, document.base = _merged(base.content, document.content, ()), base
    return document


def _merged(base: Any, own: Any, place: tuple[str, ...]) -> Any:
    """Settings are merged key by key. Any other value replaces the base's, and `~` removes it."""
    if place == ("methods",):
        base = dict.fromkeys(base, {}) if _is_names(base) else base
        if _is_names(own) and isinstance(base, dict):  # a list keeps only these columns
            return {label: _value(base, label) or {} for label in own}
    if len(place) == 2 and place[0] == "methods" and own is None:
        return base  # `agg:` is short for `agg: {}`
    if place[-1:] == ("network",) and isinstance(own, dict):
        base = {"name": base} if isinstance(base, str) else base
        name = _value(own, "name")
        if isinstance(base, dict) and name and keyword(name) != keyword(_value(base, "name")):
            return own  # another network has other keys
    if not (isinstance(base, dict) and isinstance(own, dict)) or _is_range(own):
        return own
    merged, spelt = dict(base), {keyword(key): key for key in base}
    for key, value in own.items():
        same = spelt.pop(keyword(key), key)
        merged[same] = _merged(base.get(same), value, (*place, keyword(key)))
    if len(place) == 1 and place[0] in ("tables", "figures"):
        return {key: v for key, v in merged.items() if v is not None or key not in own}
    return merged


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_range(settings: Json) -> bool:
    """Of a search. Two kinds of range for one setting would contradict each other."""
    return any(keyword(key) in ("choice", "uniform", "log_uniform") for key in settings)


def _value(settings: Json, wanted: str) -> Any:
    return next((v for key, v in settings.items() if keyword(key) == keyword(wanted)), None)
