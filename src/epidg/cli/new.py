"""`epidg new`: a study of the user's data, with every role spelt out."""

import re
from collections import defaultdict
from pathlib import Path

from epidg.core.files import Json, write_text
from epidg.core.text import inline_yaml
from epidg.core.wording import join_truncated, plural
from epidg.data.cures import IN_THE_STUDY, NeedsSetting
from epidg.data.own import OwnSettings
from epidg.data.read_report import BY_THE_STUDY, ReadReport
from epidg.data.readers import layout
from epidg.data.readers.proposal import Proposal, find_roles, propose
from epidg.errors import UserError
from epidg.metrics import TITLES, TOO_FEW
from epidg.plan.digests import identify
from epidg.plan.plan import Plan
from epidg.project import RESERVED_NAMES, STUDIES, STUDY_NAME, read_config, study_files
from epidg.settings import Document
from epidg.study.recipes import for_unread_data, recipe_for
from epidg.study.study import Study
from epidg.study.writing import as_yaml

_MOST_NAMED = 30  # columns in one line. The study's file names them all.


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
    print(*_account(plan, proposal), sep="\n")
    print(f"Wrote {file}, with {plural(len(plan.runs), 'run')}. Check it, then: epidg run {name}")


def _account(plan: Plan, proposal: Proposal) -> list[str]:
    """Say how the data was read, what is not used and why, and which features are in doubt."""
    domains, report = list(plan.data.digests), ReadReport.from_json(plan.data.read_report)
    if proposal.left_out:  # the study now ignores them, which is not the reason
        report.left_out.pop(BY_THE_STUDY, None)
    for column, reason in proposal.left_out.items():
        report.leave_out(reason, [f"column {column}"])
    for reason, items in report.left_out.items():  # every column is named, but not every row
        if not items[0].startswith("column "):
            report.left_out[reason] = [join_truncated(items, 3)]
    report.doubts = {}
    for column, doubt in proposal.doubts.items():
        report.doubts.setdefault(doubt, []).append(column)
    lines = [
        f"{plural(len(domains), 'domain')}: {join_truncated(domains, 8)}.",
        *report.lines(_MOST_NAMED),
    ]
    columns_by_marks = defaultdict(list)
    for column, marks in proposal.missing.items():
        columns_by_marks[join_truncated(marks)].append(column)
    for listed, columns in columns_by_marks.items():
        lines.append(f"Taken as a gap: {listed}, in {join_truncated(columns, _MOST_NAMED)}.")
    if tiny := [domain for domain in domains if domain not in plan.domains]:
        lines.append(f"Left out, with under {TOO_FEW} samples each: {join_truncated(tiny, 10)}.")
    lines.append(_unscored(plan, report.roles.get("group", [""])[0]))
    if plan.metric != "accuracy":
        lines.append(f"The classes are very unequal, so the metric is {TITLES[plan.metric]}.")
    if (scaling := plan.study.network.scaling) != "standard":
        lines.append(f"The features are mostly zeros, so their scaling is {scaling}.")
    return lines


def _unscored(plan: Plan, group: str) -> str:
    pairs = [(sources, target) for sources, targets in plan.splits.items() for target in targets]
    unscored = sum(len(plan.data.seen_in(sources, target)) for sources, target in pairs)
    if not unscored:
        return "No sample is in two domains, so none is left unscored."
    samples = sum(sum(plan.data.counts[target].values()) for _, target in pairs)
    start = (
        f"{unscored:,} of the {samples:,} samples will not be scored, because another domain has"
    )
    if not group:
        return f"{start} a copy of them."
    return (
        f"{start} the same {group} or a copy of them. If each domain numbers its own {group}, set "
        f"`groups_span_domains: false` {IN_THE_STUDY}."
    )


_HEADER = """\
# yaml-language-server: $schema=../study.schema.json
# Written by `epidg new`. Check the columns' roles. The rest is a start, and is not tuned.
"""


def _study_text(name: str, dataset: Json, proposal: Proposal, recipe: Json) -> str:
    """Write the study, with each doubt and each reason as a comment beside its column."""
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
    return _HEADER + f"title: {inline_yaml(name)}\n" + "\n".join(lines) + "\n" + as_yaml(recipe)
