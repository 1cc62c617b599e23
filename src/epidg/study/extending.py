"""Merge a study with the one that it `extends`, and with the changes of `--set`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.errors import UserError
from epidg.project import study_file, study_files
from epidg.settings import COMMAND_LINE, Document, keyword


def read_study(name: str, extended_by: Sequence[str] = ()) -> Document:
    """Read a study's file, merged with the studies that it extends.

    `extended_by` names the studies that led here, so that a circle can be refused.
    """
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


def with_changes(document: Document, changes: Sequence[str]) -> Document:
    """Return the study with changes like `train.lr=1e-3` applied, as by `--set`."""
    for change in changes:
        key, equals, value = change.partition("=")
        if not (equals and re.fullmatch(r"[^.\n]+(\.[^.\n]+)*", key)):
            raise UserError(f"--set {change}: write KEY=VALUE, such as train.lr=1e-3.")
        levels = [
            " " * depth + f"{json.dumps(part.strip())}:"
            for depth, part in enumerate(key.split("."))
        ]
        text = f"# {json.dumps(change)}\n" + "\n".join(levels) + f" {value}"
        document = _extend(Document(COMMAND_LINE, text), document)
    return document


def changes_in(document: Document) -> list[str]:
    """Return the `--set` changes that were applied to a study, in order and as written."""
    if document.path != COMMAND_LINE or not document.base:
        return []
    return [
        *changes_in(document.base),
        json.loads(document.text.partition("\n")[0].removeprefix("# ")),
    ]


def bases_of(document: Document) -> list[tuple[str, str]]:
    """Return the path and the text of each study that this one extends, the nearest first."""
    base = document.base
    return [(str(base.path), base.text), *bases_of(base)] if base else []


def from_texts(texts: Sequence[Sequence[str]]) -> Document:
    """Rebuild a study from (path, text) pairs: first its own, then those from `bases_of`."""
    (file, text), *bases = texts
    document = Document(Path(file), text)
    return _extend(document, from_texts(bases)) if bases else document


def _extend(document: Document, base: Document) -> Document:
    """Fill `document` with the settings that it inherits from `base`, and return it."""
    inherited = dict(base.content)
    if document.path != COMMAND_LINE:  # another study has a title of its own
        inherited = {key: value for key, value in inherited.items() if keyword(key) != "title"}
    document.content, document.base = _merged(inherited, document.content, ()), base
    if isinstance(methods := _value(document.content, "methods"), dict):
        for label in [label for label in methods if ("methods", keyword(label)) in document.tildes]:
            del methods[label]
    return document


def _merged(base: Any, changes: Any, place: tuple[str, ...]) -> Any:
    """Return the value `base` with the value `changes` laid over it, at the keys `place`.

    Mappings are merged key by key. Any other value replaces the base's, and `~` removes it.
    """
    if place == ("methods",):
        base = dict.fromkeys(base, {}) if _is_names(base) else base
        if _is_names(changes) and isinstance(base, dict):  # a list keeps only these columns
            return {label: _value(base, label) or {} for label in changes}
    if len(place) == 2 and place[0] == "methods" and changes is None:
        return base  # `agg:` is short for `agg: {}`
    if place[-1:] == ("network",) and isinstance(changes, dict):
        base = {"name": base} if isinstance(base, str) else base
        name = _value(changes, "name")
        if isinstance(base, dict) and name and keyword(name) != keyword(_value(base, "name")):
            return changes  # another network has other keys
    if not (isinstance(base, dict) and isinstance(changes, dict)) or _is_range(changes):
        return changes
    merged, base_keys = dict(base), {keyword(key): key for key in base}
    for key, value in changes.items():
        same = base_keys.pop(keyword(key), key)
        merged[same] = _merged(base.get(same), value, (*place, keyword(key)))
    if len(place) == 1 and place[0] in ("tables", "figures"):
        return {key: v for key, v in merged.items() if v is not None or key not in changes}
    return merged


def _is_names(value: Any) -> bool:
    """Return True if the value is a list of strings."""
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_range(settings: Json) -> bool:
    """Return True if this is a search's range, which replaces an inherited one as a whole."""
    return any(keyword(key) in ("choice", "uniform", "log_uniform") for key in settings)


def _value(settings: Json, wanted: str) -> Any:
    """Return the value of a key, whatever its case or separators, or None if it is absent."""
    return next((v for key, v in settings.items() if keyword(key) == keyword(wanted)), None)
