"""Write a study of a user's data, with every column's role spelt out, for `epidg new`."""

import re
from pathlib import Path

from epidg.core.files import Json, write_text
from epidg.core.text import inline_yaml
from epidg.data.cures import NeedsSetting
from epidg.data.own import OwnSettings
from epidg.data.read_report import ReadReport
from epidg.data.readers import layout
from epidg.data.readers.proposal import Proposal, find_roles, propose
from epidg.errors import UserError
from epidg.plan.digests import identify
from epidg.plan.plan import Plan
from epidg.project import RESERVED_NAMES, STUDIES, STUDY_NAME, read_config, study_files
from epidg.settings import Document
from epidg.study.recipes import for_unread_data, recipe_for, recipe_text
from epidg.study.study import Study


def write(name: str, path: Path, label: str, domain: str, encoding: str) -> tuple[Plan, Proposal]:
    """Read the data at `path` and write the study `name`. Return its plan and the columns' roles.

    `label` and `domain` name columns, or are empty. If the user must decide something first, the
    study is written all the same, and the error says what to add to it.
    """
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
    file = STUDIES / f"{name}.yaml"
    given = {role: column for role, column in (("label", label), ("domain", domain)) if column}
    files = layout.table_files(path, OwnSettings.model_validate(dataset), ReadReport())
    if given and not files:
        raise UserError(f"{path} has class folders, which have no columns. Leave out the options.")
    # Until the data has been read, the study says only what is known. A run then decides the rest.
    proposal, recipe = Proposal(), for_unread_data("features" if files else "images")
    try:
        if files:
            dataset["columns"] = given | {"categorical": ["auto"]}
            roles, parts = find_roles(files, settings := OwnSettings.model_validate(dataset))
            dataset["columns"] = roles | dataset["columns"]
            proposal = propose(parts, settings)
            dataset |= {"columns": proposal.columns, "missing": proposal.missing}
            dataset = {key: value for key, value in dataset.items() if value}
        recipe = recipe_for(dataset)
    except NeedsSetting as error:
        if not error.cures:
            raise
        write_text(file, _study_text(name, dataset, proposal, recipe))
        message = f"{error.given(dataset)}\nWrote {file}, which cannot run until then."
        raise UserError(message) from None
    write_text(file, _study_text(name, dataset, proposal, recipe))
    try:
        study = Study(name, Document(file))
        data = study.dataset(read_config())
        plan = Plan(study, data, identify(study, data))
    except UserError as error:
        raise UserError(f"{error}\nWrote {file}, which cannot run until then.") from None
    return plan, proposal


_HEADER = """\
# yaml-language-server: $schema=../study.schema.json
# Written by `epidg new`. Check the columns' roles. The rest is a start, and is not tuned.
"""


def _study_text(name: str, dataset: Json, proposal: Proposal, recipe: Json) -> str:
    """Return the YAML text of a new study's file, from its dataset's and its training's settings.

    A comment beside a column says why it is ignored, or why it may not be a good feature.
    """
    reasons = {column: f"It is {reason}." for column, reason in proposal.left_out.items()}
    comments = {"features": proposal.doubts, "ignore": reasons}
    lines = ["dataset:"]
    for key, value in dataset.items():
        if key != "columns":
            lines.append(f"  {key}: {inline_yaml(value)}")
            continue
        lines.append("  columns:")
        for role, names in value.items():
            if comments.get(role):
                lines.append(f"    {role}:")
                for column in names:
                    comment = f"  # {comments[role][column]}" if column in comments[role] else ""
                    lines.append(f"    - {inline_yaml(column)}{comment}")
            else:
                lines.append(f"    {role}: {inline_yaml(names)}")
        if "features" not in value:
            lines += [f"    # {inline_yaml(c)}: {doubt}" for c, doubt in proposal.doubts.items()]
    return _HEADER + f"title: {inline_yaml(name)}\n" + "\n".join(lines) + "\n" + recipe_text(recipe)
