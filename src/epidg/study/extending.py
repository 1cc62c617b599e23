"""`extends:` in a study file. It starts from another study's settings, as `--set` does too."""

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
    """Apply settings like `train.lr=1e-3`, as a study that extends this one would."""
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
    """Return the settings that the command line has changed, as they were written there."""
    if document.path != COMMAND_LINE or not document.base:
        return []
    return [
        *changes_in(document.base),
        json.loads(document.text.partition("\n")[0].removeprefix("# ")),
    ]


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
    inherited = dict(base.content)
    if document.path != COMMAND_LINE:  # another study has a title of its own
        inherited = {key: value for key, value in inherited.items() if keyword(key) != "title"}
    document.content, document.base = _merged(inherited, document.content, ()), base
    if isinstance(methods := _value(document.content, "methods"), dict):
        for label in [label for label in methods if ("methods", keyword(label)) in document.tildes]:
            del methods[label]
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
