"""Write reference.md, commands.md and the JSON schema from the code: python docs/reference.py

A key's meaning is the comment beside its field, or else the comment lines right above it.
"""

import html
import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

import yaml

from epidg.data.own import OwnSettings
from epidg.data.readers.table import Columns
from epidg.methods import ADAPTERS, METHODS
from epidg.networks import NETWORKS, NetworkSettings
from epidg.project import SCHEMA, Config
from epidg.resources import Request
from epidg.settings import Settings
from epidg.study import json_schema
from epidg.study.keys import Overrides, StudySettings
from epidg.training.inputs.augment import AUGMENTATIONS
from epidg.training.settings import TrainSettings

PAGE = Path(__file__).with_suffix(".md")
COMMANDS = PAGE.with_name("commands.md")
INTRODUCTION = """\
# Keys

Every key of a study, with its default. [Study files](studies.md) explains how they fit together.
This page is generated from the settings by `python docs/reference.py`.
"""


def _parts(annotation: object) -> list[object]:
    inner = () if get_origin(annotation) is Literal else get_args(annotation)
    return [annotation, *(part for argument in inner for part in _parts(argument))]


def _nested(annotation: object) -> list[type[Settings]]:
    return [p for p in _parts(annotation) if inspect.isclass(p) and issubclass(p, Settings)]


def table(kind: type[Settings], names: list[str] | None = None) -> str:
    lines = ["| Key | Default | Meaning |", "|---|---|---|"]
    for name in kind.model_fields if names is None else names:
        field, default = kind.model_fields[name], ""
        if field.is_required():
            default = "required"
        elif not isinstance(field.default, Settings) and field.default not in (None, "", [], {}):
            default = f"`{yaml.safe_dump([field.default], default_flow_style=True).strip()[1:-1]}`"
            default = re.sub(r"(\.\d{4})\d+", r"\1", default)
        words = [
            w for p in _parts(field.annotation) if get_origin(p) is Literal for w in get_args(p)
        ]
        listed = ", ".join(f"`{word}`" for word in words)
        choices = f" The choices are {listed}." if words[1:] else ""
        if not (meaning := json_schema.meaning(kind, name)):
            raise SystemExit(f"{kind.__module__}.{kind.__qualname__}.{name} needs a comment.")
        lines.append(f"| `{name}` | {default} | {meaning}.{choices} |")
    return "\n".join(lines)


def sections(title: str, kind: type[Settings], path: str = "") -> list[str]:
    """Its table, and then those of the settings inside it."""
    found = [f"## `{title}`" if path else f"## {title}", table(kind)]
    for name, field in kind.model_fields.items():
        each = ".<name>" * any(get_origin(part) is dict for part in _parts(field.annotation))
        for inner in _nested(field.annotation):
            if name not in ("resources", "augment", "validate_augment") and kind is not Overrides:
                found += sections(f"{path}{name}{each}", inner, f"{path}{name}{each}.")
    return found


def commands() -> str:
    typer = [sys.executable, "-m", "typer", "epidg.cli.main", "utils", "docs"]
    page = subprocess.check_output([*typer, "--name", "epidg", "--title", "Commands"], text=True)
    return html.unescape(page).strip() + "\n"


def text() -> str:
    parts = [INTRODUCTION.strip(), *sections("A study", StudySettings)]
    parts += sections("train", TrainSettings, "train.")
    parts += ["## `train.augment`"]
    for name, augmentation in AUGMENTATIONS.items():
        parts += [f"### {name}", table(augmentation)]
    parts += ["## `dataset`, for your own data", table(OwnSettings)]
    parts += ["## `dataset.columns`", table(Columns), "## `resources.<rule>`", table(Request)]
    parts += ["## `network`", table(NetworkSettings)]
    shared = NetworkSettings.model_fields
    for name, network in NETWORKS.items():
        own = [
            k
            for k, f in network.model_fields.items()
            if k not in shared or f.default != shared[k].default
        ]
        parts += [f"### {name}", table(network, own)]
    parts += ["## `methods.<label>`", table(Overrides)]
    for name, method in (METHODS | ADAPTERS).items():
        # Epi-FCR's ablations have its settings, with some terms off.
        if method.Settings.model_fields and (name == "epi_fcr" or not name.startswith("epi_")):
            parts += [f"### {name}", table(method.Settings)]
    parts += ["## config/config.yaml", "Settings of the machine. None enters a fingerprint."]
    return "\n\n".join([*parts, table(Config)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text())
    COMMANDS.write_text(commands())
    (PAGE.parents[1] / SCHEMA).write_text(json_schema.text())
