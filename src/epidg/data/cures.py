"""Errors in a user's data that a setting can resolve. The message gives the line to paste."""

import json
from typing import Any

from epidg.core.files import Json
from epidg.core.text import inline_yaml
from epidg.errors import UserError

IN_THE_STUDY = "under `dataset:` in the study"


class NeedsSetting(UserError):
    """The data cannot be read until the user corrects it or adds a setting.

    `cures` gives the setting for each case, as in `{"If it marks a gap": {"missing": [-999]}}`.
    """

    def __init__(
        self, problem: str, cures: dict[str, Json] | None = None, place: str = IN_THE_STUDY
    ) -> None:
        """Build a message from the `problem` and a sentence for each setting that may solve it.

        `cures` maps a case, like "If it marks a gap", to the setting to add in that case. `place`
        tells the user where to write it.
        """
        self.problem, self.cures = problem, cures or {}
        sentences = [f"{case}, set `{_as_line(cure)}`" for case, cure in self.cures.items()]
        if sentences:
            sentences[0] += f" {place}"
        super().__init__(" ".join([problem, *(f"{sentence}." for sentence in sentences)]))

    def given(self, written: Json, place: str = IN_THE_STUDY) -> "NeedsSetting":
        """Return a copy of this error whose suggested settings include those already `written`.

        The suggested line can then replace the user's line without losing what that line says.
        """
        cures = {
            case: {key: _merged(written.get(key), value, key) for key, value in setting.items()}
            for case, setting in self.cures.items()
        }
        return type(self)(self.problem, cures, place)


def _as_line(setting: Json) -> str:
    """Format a setting as one line of YAML, such as `missing: [-999]`."""
    line = inline_yaml(setting)
    if "`" in line:  # it would seem to end the line in the message
        line = json.dumps(setting, ensure_ascii=False).replace("`", "\\u0060")
    return line[1:-1]  # without the braces around its one key


def _merged(old: Any, new: Any, key: str) -> Any:
    """Combine the old and the suggested value of the setting `key`. Lists and dicts are joined."""
    if key == "missing" and isinstance(old, list) and isinstance(new, dict):
        new = [mark for marks in new.values() for mark in marks]  # a list holds for every column
    if isinstance(old, list) and isinstance(new, list):
        return old + [item for item in new if item not in old]
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    if key == "columns":  # a column that is to be ignored loses its other roles
        ignored = {name.casefold() for name in new.get("ignore", [])}
        old = {role: _without(names, ignored) for role, names in old.items()}
        old = {role: names for role, names in old.items() if names}
    return old | {inner: _merged(old.get(inner), value, inner) for inner, value in new.items()}


def _without(names: str | list[str] | None, ignored: set[str]) -> str | list[str] | None:
    """Remove the ignored columns from a list of names, or return None for one ignored name."""
    if isinstance(names, list):
        return [name for name in names if name.casefold() not in ignored]
    return None if names is None or names.casefold() in ignored else names
