"""Find the columns or arrays that hold the label, the domain and so on, by name or by values."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from epidg.core.wording import join_truncated, suggest
from epidg.data.cures import NeedsSetting
from epidg.data.readers.table import Columns, column_key, label_text
from epidg.data.samples import MISSING


class NoTable(NeedsSetting):
    """A file or sheet has no usable samples. It may be something else, such as notes."""


# The names by which a column or an array is recognised for each role.
USUAL_NAMES = {
    "label": "label labels class classes class_name class_label class_id category target targets "
    "y gt gnd ground_truth lbl lab labs",
    "domain": "domain domains domain_name domain_id env environment",
    "path": "path paths filepath file_path image_path img_path image img file filename file_name",
    "split": "split part subset partition",
    "group": "group groups group_id",
    "features": "features feature feats feat feas fea fts x data desc descriptors embeddings "
    "embedding inputs images",
}
ROLES = ("label", "domain", "path", "split", "group")
CODES = ("label", "domain")  # the roles whose values keep their leading zeros


def find_column(names: Sequence[str], wanted: str, file: Path) -> int:
    """Return the position of the column `wanted`, which may also be `first` or `last`."""
    keys = [column_key(name) for name in names]
    if column_key(wanted) in keys:
        return keys.index(column_key(wanted))
    if wanted in ("first", "last"):
        return 0 if wanted == "first" else len(names) - 1
    raise NoTable(f"{file} has nothing called '{wanted}'. {suggest(wanted, names)}")


def roles_by_name(
    names: Sequence[str], columns: Columns, file: Path, usual_roles: Sequence[str] = ROLES
) -> dict[str, int]:
    """Return the position among `names` of each role's column.

    The study's `columns` come first. Each of the `usual_roles` that it does not give is looked for
    under its usual names.
    """
    roles = {
        role: find_column(names, wanted, file)
        for role in ROLES
        if (wanted := getattr(columns, role)) is not None
    }
    listed = {column_key(name) for name in columns.features + columns.categorical + columns.ignore}
    for role in usual_roles:
        usual = USUAL_NAMES[role].split()
        matches = [
            position
            for position, key in enumerate(map(column_key, names))
            if key in usual and key not in listed and position not in roles.values()
        ]
        # A column with the role's exact name wins: beside `label`, a column `y` is a feature.
        matches = [i for i in matches if column_key(names[i]).rstrip("s") == role] or matches
        if role not in roles and len(matches) > 1:
            choices = [names[i] for i in matches]
            raise NeedsSetting(
                f"{file}: any of {join_truncated(choices)} could be the {role}.",
                {
                    f"If it is {name}": {
                        "columns": {role: name, "ignore": [n for n in choices if n != name]}
                    }
                    for name in choices[:3]
                },
            )
        if role not in roles and matches:
            roles[role] = matches[0]
    return roles


def looks_like_labels(values: Sequence[object] | np.ndarray) -> bool:
    """Return True for a few whole numbers from 0 or 1 up, or a few words."""
    distinct = {label_text(value) for value in set(values)} - {""}
    distinct = {text for text in distinct if text.lower() not in MISSING}
    if not 2 <= len(distinct) < len(values):
        return False
    if all(re.fullmatch(r"-?\d+", text) for text in distinct):
        numbers = [int(text) for text in distinct]
        return min(numbers) >= -1 and max(numbers) <= 2 * len(numbers) + 2
    return not any(re.fullmatch(r"[-+.,\d]+([eE][-+]?\d+)?", text) for text in distinct)


def require_labels_last(
    first: Sequence[object], last: Sequence[object], name: str, file: Path
) -> None:
    """Raise NoTable unless the last column clearly holds the labels.

    This is for a file in which no column is called `label`. `first` and `last` are the values of
    its first and last columns, and `name` is the last one's name.
    """
    last_has_words = not all(re.fullmatch(r"-?\d*", label_text(value)) for value in set(last))
    is_plausible = {"first": looks_like_labels(first), "last": looks_like_labels(last)}
    if not is_plausible["last"]:
        problem = (
            f"nothing is called `label`, and the last column does not look like labels. "
            f"If '{name}' is what to predict, it needs classes: regression is not supported"
        )
    elif is_plausible["first"] and not last_has_words:
        problem = "nothing is called `label`, and the first and last columns both look like labels"
    else:
        return
    raise NoTable(
        f"{file}: {problem}. Name the labels `label`, or give their column as the study's `label`.",
        {
            f"If it is the {end} one": {"columns": {"label": end}}
            for end in ("first", "last")
            if is_plausible[end]
        },
    )
