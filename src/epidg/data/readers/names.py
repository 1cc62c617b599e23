"""Find a role by its column's or array's name, and labels by their looks."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from epidg.core.wording import join_truncated, suggest
from epidg.data.cures import NeedsSetting
from epidg.data.readers.table import Columns, column_key, label_text
from epidg.data.samples import MISSING


class NoTable(NeedsSetting):
    """It may be something else than samples, such as a sheet of notes."""


# In order of preference.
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
CODES = ("label", "domain")  # whose values keep their leading zeros


def find_column(names: Sequence[str], wanted: str, file: Path) -> int:
    keys = [column_key(name) for name in names]
    if column_key(wanted) in keys:
        return keys.index(column_key(wanted))
    if wanted in ("first", "last"):
        return 0 if wanted == "first" else len(names) - 1
    raise NoTable(f"{file} has nothing called '{wanted}'. {suggest(wanted, names)}")


def roles_by_name(
    names: Sequence[str], columns: Columns, file: Path, usual_roles: Sequence[str] = ROLES
) -> dict[str, int]:
    """Return the places of the roles that the study names, and of the `usual_roles` by name."""
    roles = {
        role: find_column(names, wanted, file)
        for role in ROLES
        if (wanted := getattr(columns, role)) is not None
    }
    spoken_for = {
        column_key(name) for name in columns.features + columns.categorical + columns.ignore
    }
    for role in usual_roles:
        usual = USUAL_NAMES[role].split()
        found = [
            position
            for position, key in enumerate(map(column_key, names))
            if key in usual and key not in spoken_for and position not in roles.values()
        ]
        # The role's own name settles it: beside `label`, a column `y` is a feature.
        found = [i for i in found if column_key(names[i]).rstrip("s") == role] or found
        if role not in roles and len(found) > 1:
            choices = [names[i] for i in found]
            raise NeedsSetting(
                f"{file}: any of {join_truncated(choices)} could be the {role}.",
                {
                    f"If it is {name}": {
                        "columns": {role: name, "ignore": [n for n in choices if n != name]}
                    }
                    for name in choices[:3]
                },
            )
        if role not in roles and found:
            roles[role] = found[0]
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


def labels_are_last(first: Sequence[object], last: Sequence[object], name: str, file: Path) -> None:
    """With no name to go by, the last column holds the labels, unless the first might."""
    words = not all(re.fullmatch(r"-?\d*", label_text(value)) for value in set(last))
    is_plausible = {"first": looks_like_labels(first), "last": looks_like_labels(last)}
    if not is_plausible["last"]:
        problem = (
            f"nothing is called `label`, and the last column does not look like labels. "
            f"If '{name}' is what to predict, it needs classes: regression is not supported"
        )
    elif is_plausible["first"] and not words:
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
