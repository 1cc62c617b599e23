"""What the readers of feature files share: their result, their settings and the usual names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from epidg.core.errors import UserError
from epidg.core.project import user_path
from epidg.core.settings import Names, Settings
from epidg.core.wording import join_truncated, plural, suggest
from epidg.data.dataset import IN_THE_STUDY
from epidg.data.folders import as_on_disk
from epidg.data.samples import name_key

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
_ROW_NAME = re.compile(r"(sample_|row_|image_)?(id|index|idx|name)|row|unnamed:_0|_index_level_\d_")
_IDENTIFIER = re.compile(r".*_id|(patient|subject|video|speaker|person|actor)s?(id)?|fold")


class Columns(Settings):
    """Which column of a table, or array of a file, is which. `label` may be `first` or `last`."""

    features: Names = []  # the features' columns, or their array
    label: str | None = None  # the classes. It may be `first` or `last`
    domain: str | None = None  # the domains
    path: str | None = None  # the images' files
    split: str | None = None  # `train`, `val` or `test`
    group: str | None = None  # what stays on one side of every split, such as a patient
    ignore: Names = []  # columns to leave out


class TableSettings(Settings):
    """Each of these is worked out from the file, and needed only where that is ambiguous."""

    columns: Columns = Columns()  # which column or array is which
    # Of a text file.
    delimiter: Literal["auto", "comma", "semicolon", "tab", "pipe", "space"] = "auto"
    decimal: Literal["auto", "point", "comma"] = "auto"  # its decimal mark
    samples_in: Literal["auto", "rows", "columns"] = "auto"  # for a square matrix

    def lacks_labels(self, columns: int) -> bool:
        """Whether this many columns of numbers are all features."""
        return False


class Unlabelled(TableSettings):
    """For a model's input, which need not have labels."""

    width: int  # the features that the model takes

    def lacks_labels(self, columns: int) -> bool:
        return columns != self.width + 1


@dataclass
class Table:
    file: Path
    text: dict[str, list[str]]  # by role: label, and whichever of the others the file has
    features: np.ndarray | None  # None when the rows name images
    numbers: Sequence[int]  # of each sample's line or row, as the user's editor counts them
    unit: str = "row"
    names: list[str] = field(default_factory=list)  # of the features, if the file names them
    notes: list[str] = field(default_factory=list)  # what was guessed or left out

    def place(self, row: int) -> str:
        return f"{self.file}, {self.unit} {self.numbers[row]}"


def setting_hint(setting: str) -> str:
    return f"set `{setting}` {IN_THE_STUDY}"


def column_key(name: str) -> str:
    return name_key(name.strip().lstrip("#").replace("-", "_"))


def find_column(names: Sequence[str], wanted: str, file: Path) -> int:
    keys = [column_key(name) for name in names]
    if column_key(wanted) in keys:
        return keys.index(column_key(wanted))
    if wanted in ("first", "last"):
        return 0 if wanted == "first" else len(names) - 1
    raise UserError(f"{file} has nothing called '{wanted}'. {suggest(wanted, names)}")


def find_roles(names: Sequence[str], columns: Columns, file: Path) -> dict[str, int]:
    """The position of the label, domain, path, split and group, where the names show them."""
    roles = {
        role: find_column(names, wanted, file)
        for role in ROLES
        if (wanted := getattr(columns, role)) is not None
    }
    spoken_for = {column_key(name) for name in columns.features + columns.ignore}
    for role in ROLES:
        usual = USUAL_NAMES[role].split()
        found = [
            position
            for position, key in enumerate(map(column_key, names))
            if key in usual and key not in spoken_for and position not in roles.values()
        ]
        # The role's own name settles it: beside `label`, a column `y` is a feature.
        found = [i for i in found if column_key(names[i]).rstrip("s") == role] or found
        if role not in roles and len(found) > 1:
            raise UserError(
                f"{file}: any of {join_truncated(names[i] for i in found)} could be the {role}. "
                f"Rename one, or {setting_hint(f'columns: {{{role}: NAME, ignore: [OTHER]}}')}."
            )
        if role not in roles and found:
            roles[role] = found[0]
    return roles


def feature_columns(
    names: Sequence[str], roles: dict[str, int], columns: Columns, file: Path
) -> list[int]:
    if columns.features:
        return [find_column(names, name, file) for name in columns.features]
    ignored = {column_key(name) for name in columns.ignore}
    chosen = []
    for position, key in enumerate(map(column_key, names)):
        if position in roles.values() or key in ignored or _ROW_NAME.fullmatch(key):
            continue
        # As a feature, any of these would hand the answer to the model.
        second_label = len(key) > 1 and key in USUAL_NAMES["label"].split()
        if second_label or _IDENTIFIER.fullmatch(key):
            name = names[position]
            raise UserError(
                f"{file}: column '{name}' does not look like a feature. To leave it out, "
                f"{setting_hint(f'columns: {{ignore: [{name}]}}')}; to keep its samples together, "
                f"`columns: {{group: {name}}}`."
            )
        chosen.append(position)
    return chosen


def lists_images(file: Path, first_path: str, numeric_columns: int) -> bool:
    """Beside a `path` column, a few numbers are an image's width or age, if the image is there."""
    there = as_on_disk(file.parent / user_path(first_path)).exists()
    return numeric_columns == 0 or (numeric_columns <= 16 and there)


def label_text(value: object) -> str:
    """A whole number has one spelling, be it saved as 3, 3.0, 03, "3,0" or 3.000e+00."""
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    if re.fullmatch(r"[+-]?\d{1,15}([.,]0{1,2}|\.0*)?", text):
        return str(int(re.split(r"[.,]", text)[0]))
    if re.fullmatch(r"-?\d[.,]\d+[eE]\+\d\d", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return "" if value is None or text.lower() in ("nan", "#n/a", "<na>") else text


def looks_like_labels(values: Sequence[object] | np.ndarray) -> bool:
    """A few whole numbers from 0 or 1 up, or a few words."""
    distinct = {label_text(value) for value in set(values)} - {""}
    if not 2 <= len(distinct) < len(values):
        return False
    if all(re.fullmatch(r"-?\d+", text) for text in distinct):
        numbers = [int(text) for text in distinct]
        return min(numbers) >= -1 and max(numbers) <= 2 * len(numbers) + 2
    return not any(re.fullmatch(r"[-+.,\d]+([eE][-+]?\d+)?", text) for text in distinct)


def labels_are_last(
    first: Sequence[object] | np.ndarray, last: Sequence[object] | np.ndarray, file: Path
) -> None:
    """With no name to go by, the last column holds the labels, unless the first might."""
    words = not all(re.fullmatch(r"-?\d*", label_text(value)) for value in set(last))
    if not looks_like_labels(last):
        problem = "nothing is called `label`, and the last column does not look like labels"
    elif looks_like_labels(first) and not words:
        problem = "nothing is called `label`, and the first and last columns both look like labels"
    else:
        return
    raise UserError(
        f"{file}: {problem}. Name the labels `label`, or {setting_hint('columns: {label: NAME}')} "
        "(NAME may be `first` or `last`)."
    )


def check(table: Table, labelled: bool = True) -> Table:
    """Refuse what would train in silence on nonsense."""
    if not len(table.numbers):
        raise UserError(f"{table.file} holds no samples. Fill it or remove it.")
    for role in ("label", "domain") if labelled else ():
        if "" in table.text.get(role, []):
            row = table.text[role].index("")
            raise UserError(f"{table.place(row)}: the {role} is empty. Fill it in or remove it.")
    if table.features is not None:
        with np.errstate(over="ignore"):
            table.features = np.ascontiguousarray(table.features, dtype=np.float32)
        bad = np.flatnonzero(~np.isfinite(table.features).all(axis=1))
        if len(bad):
            raise UserError(
                f"{table.file}: NaN, empty or infinite features in {plural(len(bad), table.unit)}: "
                f"{table.unit} {join_truncated((table.numbers[int(row)] for row in bad), 10)}. "
                "Fill them in or remove them."
            )
    return table
