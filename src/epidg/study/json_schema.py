"""A JSON schema of study files, for editors. Unlike pydantic's own, it allows the short forms."""

import inspect
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BeforeValidator

from epidg.core.files import Json
from epidg.core.own_code import METHODS_FOLDER, NETWORKS_FOLDER, OwnCode
from epidg.data.benchmarks import catalog
from epidg.data.own import OwnSettings
from epidg.methods import ADAPTERS, METHODS, Method
from epidg.networks import NETWORKS, NetworkSettings
from epidg.settings import Settings
from epidg.study.keys import Overrides, StudySettings
from epidg.training.inputs.augment import AUGMENTATIONS
from epidg.training.settings import TrainSettings

_LIMITS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_NULL, _TEXT = {"type": "null"}, {"type": ["string", "number", "boolean"]}
_NAMES = {"type": ["array", "string"]}
_LIKE_1E3 = {"type": "string", "pattern": r"^[-+]?[\d.]+[eE][-+]?\d+$"}  # text, to YAML 1.1


def meaning(kind: type[Settings], name: str) -> str:
    """Return a setting's description: the comment beside or right above it in the source code."""
    for base in kind.__mro__:
        if name in vars(base).get("__annotations__", {}):
            match = re.search(rf"(?m)((?:^ +# .*\n)*)^ +{name}: .*?(?:  # (.*))?$", _source(base))
            if not match:
                continue
            above = (line.strip().removeprefix("# ") for line in match[1].splitlines())
            if comment := match[2] or " ".join(above):
                return (comment[:1].upper() + comment[1:]).rstrip(".")
    return ""


@cache
def _source(kind: type) -> str:
    """Return a class's source code, or "" if it is not available."""
    with suppress(OSError, TypeError):  # a project's own class is run from memory
        return inspect.getsource(kind)
    return ""


def text(code: OwnCode | None = None) -> str:
    """Return the schema as JSON text. With `code`, it has the user's methods and networks too."""
    methods, networks = METHODS | ADAPTERS, dict(NETWORKS)
    if code:
        for name in code.files(METHODS_FOLDER):
            methods[name] = code.find(METHODS_FOLDER, name, Method) or Method
        for name in code.files(NETWORKS_FOLDER):
            networks[name] = code.find(NETWORKS_FOLDER, name, NetworkSettings) or NetworkSettings
    listed = {"type": "array", "items": _suggested(methods)}
    study = _object(
        StudySettings,
        dataset={"anyOf": [_suggested(catalog.names()), _object(OwnSettings)]},
        network=_reference("network"),
        train=_reference("train"),
        methods={"anyOf": [listed, _TEXT, _columns(methods)]},
    )
    parameters = {name: _object(kind) for name, kind in AUGMENTATIONS.items()}
    one = [_suggested(AUGMENTATIONS), {"type": "object", "properties": parameters}]
    augment = {"anyOf": [*one, {"type": "array", "items": {"anyOf": one}}]}
    train = _object(TrainSettings, augment=augment, validate_augment=augment)
    definitions = {"train": train, "network": _network(networks)}
    changes = {
        "train": _reference("train"),
        "network": _reference("network"),
        "search": {"type": "object"},
    }
    shared = _object(Overrides, method={"enum": list(methods)}, **changes)["properties"]
    definitions |= {f"entry.{key}": value for key, value in shared.items()}
    for name, kind in methods.items():
        entry = definitions[f"method.{name}"] = _object(kind.Settings)
        entry["properties"] = {key: _reference(f"entry.{key}") for key in shared} | entry[
            "properties"
        ]
    by_key = [
        {"if": {"properties": {"method": {"const": name}}}, "then": _reference(f"method.{name}")}
        for name in methods
    ]
    definitions["entry"] = {"properties": {"method": _reference("entry.method")}, "allOf": by_key}
    start = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "An epidg study"}
    return json.dumps(start | study | {"definitions": definitions}, separators=(",", ":")) + "\n"


def _columns(methods: dict[str, type[Method]]) -> Json:
    """Return the schema of `methods:` as a mapping from labels to entries.

    An entry takes the settings of the method that its `method` key names, or else its label.
    """
    has_method = {"if": {"type": "object", "required": ["method"]}, "then": _reference("entry")}
    labelled = {name: has_method | {"else": _reference(f"method.{name}")} for name in methods}
    return {"type": "object", "properties": labelled, "additionalProperties": has_method}


def _network(networks: dict[str, type[NetworkSettings]]) -> Json:
    """Return the schema of `network:`, which allows the keys of all networks.

    That is because a method's entry may change some keys without naming the network.
    """
    properties: Json = {}
    kinds: list[type[Settings]] = [NetworkSettings, *networks.values()]
    for kind in kinds:
        for key, schema in _object(kind)["properties"].items():
            if key not in properties:
                properties[key] = {"description": schema["description"], "anyOf": []}
            options = properties[key]["anyOf"]
            options += [option for option in schema["anyOf"] if option not in options]
    properties["name"] |= _suggested(networks)
    settings = {"type": "object", "properties": properties, "additionalProperties": False}
    return {"anyOf": [_suggested(networks), settings]}


def _object(kind: type[Settings], **given: Json) -> Json:
    """Return the schema of a settings class. `given` replaces the schemas of single keys.

    No key is required and any may be empty, since `extends` may supply or remove it.
    """
    properties: Json = {}
    for name, field in kind.model_fields.items():
        schema = given.get(name) or _of_type(field.annotation, field.metadata)
        options = schema.get("anyOf", [schema])
        properties[name] = {"description": meaning(kind, name), "anyOf": [*options, _NULL]}
        if isinstance(field.default, str | int | float) and field.default != "":
            properties[name]["default"] = field.default
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def _of_type(kind: Any, metadata: list[Any]) -> Json:
    """Return the schema of a type annotation, with the limits in pydantic's `metadata`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        inner = [part for note in arguments[1:] for part in getattr(note, "metadata", [note])]
        return _of_type(arguments[0], metadata + inner)
    if origin in (Union, UnionType):
        return {"anyOf": [_of_type(part, metadata) for part in arguments if part is not NoneType]}
    if origin is Literal:  # unquoted, YAML reads these as truth values
        truths = {"true": True, "on": True, "false": False, "off": False}
        return {"enum": [*arguments, *{truths[word] for word in arguments if word in truths}]}
    has_short_form = any(isinstance(note, BeforeValidator) for note in metadata)
    if origin in (list, tuple):
        item = _of_type(arguments[0], [])
        return {"anyOf": [{"type": "array", "items": item}, *([item] if has_short_form else [])]}
    if origin is dict:
        value = {} if has_short_form else _of_type(arguments[1], [])
        return {"type": "object", "additionalProperties": {"anyOf": [value, _NULL]}}
    if inspect.isclass(kind) and issubclass(kind, Settings):
        short = [_NAMES] if has_short_form or "shorthand" in vars(kind) else []
        return {"anyOf": [_object(kind), *short]}
    if kind in (int, float):
        limits = {
            word: getattr(note, key)
            for note in metadata
            for key, word in _LIMITS.items()
            if hasattr(note, key)
        }
        return {"anyOf": [{"type": "integer" if kind is int else "number", **limits}, _LIKE_1E3]}
    plain: dict[object, Json] = {bool: {"type": "boolean"}, str: _TEXT}
    return plain.get(kind, {})


def _suggested(names: Iterable[str]) -> Json:
    """Return a schema that makes editors suggest these names, but accepts any string."""
    return {"anyOf": [{"enum": list(names)}, {"type": "string"}]}


def _reference(definition: str) -> Json:
    """Return a `$ref` to one of the schema's definitions."""
    return {"$ref": f"#/definitions/{definition}"}
