"""Typed, strict settings, and YAML files whose errors name the line."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from epidg.core.files import Json
from epidg.core.text import keyword as keyword
from epidg.core.text import read_text
from epidg.core.wording import suggest
from epidg.errors import UserError

COMMAND_LINE = Path("--set")  # stands in for the file of the settings that are given there
MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # with aliases expanded: a few lines of them can stand for billions

Place = Sequence[str | int]


def listed(given: Any) -> Any:
    """Wrap a single text or number in a list. Return anything else unchanged."""
    return [given] if isinstance(given, str | int | float) else given


Names = Annotated[list[str], BeforeValidator(listed)]


def typed(value: Any) -> Any:
    """Turn text into the number, boolean or None that it spells, also inside lists and dicts.

    A study's values are text until a setting's type reads them. This is for values with no type.
    """
    if isinstance(value, list):
        return list(map(typed, value))
    if isinstance(value, dict):
        return {key: typed(inner) for key, inner in value.items()}
    if not isinstance(value, str):
        return value
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    if value == "None":
        return None
    return {"true": True, "false": False}.get(value.lower(), value)


class Refused(ValueError):
    """A setting's value is not allowed. `key` names the setting, so the error can give its line."""

    def __init__(self, key: str, message: str) -> None:
        """Keep the message, and the name of the setting that it is about."""
        super().__init__(message)
        self.key = key


class Settings(BaseModel):
    """The base class of all settings: typed, immutable, and refusing unknown keys.

    A released default never changes, because defaults are left out of fingerprints.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def shorthand(cls, text: str) -> Json:
        """Expand a single word into the settings that it stands for. By default it is refused."""
        raise PydanticCustomError("model_type", "")

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: Any) -> Any:
        """Normalise the keys and keywords as a user wrote them, before pydantic validates them.

        It expands a shorthand, refuses unknown and repeated keys, reads `1e3` as a whole number,
        and drops empty values so that their defaults apply.
        """
        if isinstance(given, str):
            given = cls.shorthand(given)
        if not isinstance(given, dict):
            return given
        tidy: Json = {}
        for written, value in given.items():
            key = keyword(written)
            if key not in cls.model_fields:
                raise Refused(written, f"unknown key. {suggest(key, cls.model_fields)}")
            if key in tidy:
                raise Refused(written, "this key is given twice. Keep one.")
            kind = cls.model_fields[key].annotation
            if isinstance(value, str) and get_origin(kind) is Literal:
                value = keyword(value)
            elif int in (kind, *get_args(kind)) and re.fullmatch(r"\d+[eE]\+?\d", str(value)):
                value = float(value)
            tidy[key] = value
        return {key: value for key, value in tidy.items() if value is not None}

    def changed(self, *excluded: str) -> Json:
        """Return the settings that differ from their defaults, without the keys in `excluded`."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude=set(excluded))


S = TypeVar("S", bound=Settings)


class Document:
    """A YAML file's content, with the line of each key so that errors can name it.

    Values stay text until a setting's type reads them. So `1e-3` is a number where one is wanted,
    and domains called `no` or `007` keep their names.
    """

    def __init__(self, path: Path, text: str | None = None) -> None:
        """Read and parse the YAML file, or raise UserError.

        If `text` is given, it is used in place of the file, so that a job does not see later edits.
        """
        self.path = path
        self._lines: dict[tuple[str, ...], int] = {}
        self._values = 0
        self.tildes: set[tuple[str, ...]] = set()  # the places that say `~`, and are not just empty
        self.context: Json = {}  # for validators
        self.base: Document | None = None  # the file that it extends, whose lines errors may name
        if text is None and path.is_file() and path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_BYTES:,} bytes. Split it.")
        self.text = read_text(path) if text is None else text
        try:
            nodes = yaml.compose_all(_clean_pasted_text(self.text), yaml.SafeLoader)
            parts = [part for node in nodes if (part := self._read(node, ())) is not None]
        except yaml.YAMLError as error:
            raise UserError(self._syntax_message(error)) from None
        except RecursionError:
            raise UserError(f"{path} is nested too deeply, or refers to itself.") from None
        if len(parts) > 1:
            raise UserError(f"{path} holds several documents. Remove the `---` between them.")
        self.content: Any = parts[0] if parts else {}
        if not isinstance(self.content, dict):
            raise UserError(f"{path}:1: expected lines of the form `key: value`.")

    def parse(self, kind: type[S], value: Any, *places: Place) -> S:
        """Validate `value` as the settings `kind`, or raise a UserError that names the lines.

        `places` are the paths of keys that `value` came from. If it was merged from several, give
        the overriding one first.
        """
        try:
            return kind.model_validate({} if value is None else value, context=self.context)
        except ValidationError as invalid:
            problems = []
            for problem in invalid.errors()[:10]:
                inner, message = _explain(problem)
                options = [(*place, *inner) for place in places or [()]]
                place = next(
                    (p for p in options if self._longest_written_prefix(p) == _key(p)), options[-1]
                )
                problems.append(str(self.error(place, message)))
            raise UserError("\n".join(problems)) from None

    def where(self, place: Place) -> str:
        """Describe where a path of keys is written, such as "study.yaml:12: train.lr"."""
        known = self._longest_written_prefix(place)
        if self.base and known not in self._lines:
            inherited = "" if self.path == COMMAND_LINE else f" (inherited by {self.path.name})"
            return self.base.where(place) + inherited
        line = f":{self._lines[known]}" if known and self.path != COMMAND_LINE else ""
        keys = ".".join(str(part) for part in place)
        return f"{self.path}{line}" + (f": {keys}" if keys else "")

    def error(self, place: Place, message: str) -> UserError:
        """Return a UserError with this message, after the file, line and key of `place`."""
        return UserError(f"{self.where(place)}: {message}")

    def _longest_written_prefix(self, place: Place) -> tuple[str, ...]:
        """Return the longest start of a path of keys that this file, or one it extends, has."""
        known = _key(place)
        while known and known not in self._lines:
            known = known[:-1]
        return max(known, self.base._longest_written_prefix(place), key=len) if self.base else known

    def _read(self, node: yaml.Node, place: tuple[str, ...]) -> Any:
        """Turn a YAML node into dicts, lists and text, and note the line of each key.

        It merges `<<` aliases, and refuses a key that is given twice.
        """
        self._values += 1
        if self._values > MAX_VALUES:
            raise UserError(f"{self.path} holds more than {MAX_VALUES:,} values. Split it.")
        self._lines.setdefault(_key(place), node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            if node.tag.endswith(":null") and node.value:
                self.tildes.add(_key(place))
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._read(item, (*place, str(i))) for i, item in enumerate(node.value)]
        written: Json = {}
        merged: Json = {}
        for key, value in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            if name == "<<":
                bases = self._read(value, place)
                for base in reversed(bases) if isinstance(bases, list) else [bases]:
                    if not isinstance(base, dict):
                        raise self.error(place, "`<<` needs an alias of `key: value` pairs.")
                    merged |= base
                continue
            self._lines[_key((*place, name))] = key.start_mark.line + 1
            if name in written:
                raise self.error((*place, name), "this key is given twice. Keep one.")
            written[name] = self._read(value, (*place, name))
        return merged | written

    def _syntax_message(self, error: yaml.YAMLError) -> str:
        """Word a YAML syntax error for the user, with its file, its line and a hint."""
        mark = getattr(error, "problem_mark", None)
        start = getattr(error, "context_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        line = f":{mark.line + 1}" if mark else ""
        since = f", in the part that starts on line {start.line + 1}" if start else ""
        return (
            f"{self.path}{line}: not valid YAML ({problem}{since}). "
            "Check the indentation and brackets, and put text that holds `:` or `#` in quotes."
        )


def _clean_pasted_text(text: str) -> str:
    """Remove code fences from YAML text, and turn no-break spaces and tabs into spaces."""
    text = re.sub(r"(?m)^```\w*\s*?$", "", text.replace("\xa0", " "))
    return text.expandtabs(min(map(len, re.findall(r"(?m)^ +(?=[^\s#])", text)), default=2))


def _key(place: Place) -> tuple[str, ...]:
    """Return a path of keys as a tuple of normalised keywords, for looking up its line."""
    return tuple(keyword(part) for part in place)


def _explain(problem: ErrorDetails) -> tuple[Place, str]:
    """Return the path of keys that a pydantic error is about, and a plain message for it."""
    place, kind, given = problem["loc"], problem["type"], problem["input"]
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, Refused):
        return (*place, cause.key), str(cause)
    if cause is not None:
        return place, str(cause)
    if kind == "missing":
        return place, "this key is required. Add it."
    expected = {
        "model_type": "should be settings like {key: value}",
        "dict_type": "should be settings like {key: value}",
        "list_type": "should be a list like [a, b]",
        "too_short": "should not be empty",
        "int_parsing": "should be a whole number",
        "float_parsing": "should be a number like 0.001 or 1e-3",
        "bool_parsing": "should be true or false",
    }.get(kind, problem["msg"].removeprefix("Input "))
    return place, f"{expected}, but is {repr(given)[:60]}."
