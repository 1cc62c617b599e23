"""`epidg new`: a study of the user's data, with every role spelt out."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from epidg.cli.guess_columns import guess_columns
from epidg.core.errors import UserError
from epidg.core.files import Json, write_text
from epidg.core.project import RESERVED_NAMES, STUDIES, STUDY_NAME, read_config, study_files
from epidg.core.settings import Document
from epidg.core.wording import join_truncated, plural
from epidg.data import layout
from epidg.data.account import Account
from epidg.data.dataset import Identity
from epidg.data.own import OwnData, OwnSettings
from epidg.runs import classes
from epidg.runs.digests import identify
from epidg.runs.plan import Plan
from epidg.runs.study import Study
from epidg.training.metrics import TITLES

MANY_DOMAINS = 10  # beyond which each cannot have a run of its own


def write_study(
    name: str, path: Path, label: str = "", domain: str = "", encoding: str = "auto"
) -> None:
    if not re.fullmatch(STUDY_NAME, name) or name in RESERVED_NAMES:
        raise UserError(f"'{name}' cannot be a study's name. Use letters, digits and `_.+-`.")
    if name in study_files():
        raise UserError(f"{study_files()[name]} exists. Choose another name, or delete it.")
    if not path.exists():
        raise UserError(f"There is no {path}. Check the path.")
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    dataset: Json = {"path": path.as_posix()} | (
        {} if encoding == "auto" else {"encoding": encoding}
    )
    settings = OwnSettings.model_validate(dataset)
    given = {role: column for role, column in (("label", label), ("domain", domain)) if column}
    if files := layout.table_files(path, settings, Account()):
        dataset["columns"] = guess_columns(files, settings, given)
    elif given:
        raise UserError(f"{path} has image folders, which have no columns. Leave out the options.")
    dataset = {key: value for key, value in dataset.items() if value}

    text = as_yaml({"title": name, "dataset": dataset} | recipe_for(dataset))
    file = STUDIES / f"{name}.yaml"
    study = Study(name, Document(file, _HEADER + text))
    data = study.dataset(read_config())
    plan = Plan(study, data, identify(study, data))  # nothing is written unless it can run
    write_text(file, _HEADER + text)
    domains = list(plan.data.digests)
    print(f"{plural(len(domains), 'domain')}: {join_truncated(domains, 8)}.")
    print(*plan.data.told(30), sep="\n")
    if plan.metric != "accuracy":
        print(f"The classes are very unequal, so methods are judged by {TITLES[plan.metric]}.")
    print(f"Wrote {file}, with {plural(len(plan.runs), 'run')}. Check it, then: epidg run {name}")


_HEADER = """\
# yaml-language-server: $schema=../study.schema.json
# Written by `epidg new`. Check the columns' roles. The rest is a start, and is not tuned.
"""


def as_yaml(content: Json) -> str:
    plain = json.loads(json.dumps(content, default=_plain))  # without tuples and NumPy's numbers
    return yaml.safe_dump(
        plain, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, range) else str(value)


def recipe_for(dataset: Json) -> Json:
    """All keys of a study but `dataset`. They depend on the data's form, and on no score."""
    settings = OwnSettings.model_validate(dataset)
    data = OwnData(settings)
    identity = data.identity()
    if identity.kind == "features" and not identity.account["features"] and data.holds_pixels:
        data = OwnData(settings, as_images=True)
        identity = data.identity()
    count = len(identity.digests)
    if count < 2:
        raise UserError(
            f"{data.path} has one domain, and a study needs two or more. Name the column of sites, "
            "people or the like with `--domain COLUMN`, or give a folder with a file for each."
        )
    recipe: Json = {"protocol": "leave_one_out"}
    if count > MANY_DOMAINS:
        recipe = {"protocol": "k_fold", "folds": 5}
    metric = classes.suitable_metric(classes.count(identity, identity.digests))
    recipe |= {"metric": metric} | _network(identity) | {"seeds": [0, 1, 2]}
    recipe["train"] |= {"optimizer": "adam", "lr": 1e-3, "reduction": "mean", "validate_every": 50}
    recipe["train"]["select_by"] = metric
    if count > MANY_DOMAINS:
        recipe["train"]["batch_per_domain"] = max(2, 512 // count)
    baselines = ["majority", "logistic"] + (["boosting"] if identity.kind == "features" else [])
    several = ["coral", "groupdro"] if count > 2 else ["mixup"]
    several += ["epi_fcr"] if 2 < count <= MANY_DOMAINS else []
    return recipe | {"methods": [*baselines, "erm", *several], "tables": {"main": {"sizes": True}}}


def _network(identity: Identity) -> Json:
    if identity.kind == "images":  # its features are computed once, so that a laptop will do
        network = {"name": "resnet18", "weights": "torchvision", "frozen": True, "top": [128]}
        return {"network": network, "train": {"steps": 500}, "keep_weights": "first_seed"}
    if identity.kind == "windows" and identity.shape[0] >= 12:
        kernel = 9 if identity.shape[0] >= 32 else 3
        return {"network": {"name": "conv1d", "kernel": kernel}, "train": {"steps": 1000}}
    return {"network": {"name": "mlp", "hidden": [128, 64]}, "train": {"steps": 500}}
