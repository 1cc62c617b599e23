"""What the readers of tables and arrays share: their settings and their results."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

import numpy as np

from epidg.core.files import Json
from epidg.data.input_schema import GapMarks
from epidg.data.read_report import ReadReport
from epidg.data.samples import name_key
from epidg.settings import Names, Settings


class Columns(Settings):
    """Which column of a table, or array of a file, is which. `label` may be `first` or `last`."""

    features: Names = []  # The columns of the features, or the name of their array.
    # Columns to encode as categories. `auto` takes those of text whose values recur.
    categorical: Names = []
    label: str | None = None  # The column of the classes. It may also be `first` or `last`.
    domain: str | None = None  # The column that says which domain a row is from.
    path: str | None = None  # The column with each image's file.
    split: str | None = None  # The column that says whether a row is for `train`, `val` or `test`.
    # The column of groups, such as patients. A group stays on one side of every split.
    group: str | None = None
    ignore: Names = []  # columns to leave out


class TableSettings(Settings):
    """Each of these is worked out from the file, and needed only where that is ambiguous."""

    # Which column or array holds the label, the domain, the features and so on.
    columns: Columns = Columns()
    # The character between the values of a text table.
    delimiter: Literal["auto", "comma", "semicolon", "tab", "pipe", "space"] = "auto"
    decimal: Literal["auto", "point", "comma"] = "auto"  # The decimal mark of a text table.
    encoding: str = "auto"  # The encoding of a text table, such as `cp1251`.
    # Whether the samples of a square matrix are its rows or its columns.
    samples_in: Literal["auto", "rows", "columns"] = "auto"
    # What the values of the `split` column mean, like `{0: train, 1: test}`.
    split_map: dict[str, Literal["train", "val", "test"]] = {}
    # Further values that mark a gap: `{pain: [99]}` for one column, or `[-999]` for all of them.
    missing: Names | dict[str, Names] = []
    # What comes first in a date like 01/02/2024.
    date_order: Literal["auto", "day", "month"] = "auto"
    # Whether the features of different files are matched by their names, or by their places.
    match_columns: Literal["name", "place"] = "name"
    skip: Names = []  # The names of files and sheets to leave out. `*` stands for any text.

    def written(self) -> Json:
        """Return the settings that the user wrote, even those that equal their defaults."""
        return self.model_dump(mode="json", exclude_unset=True)

    def skips(self, name: str) -> bool:
        """Return True if the setting `skip` matches the name of this file or sheet."""
        return any(fnmatch(name.lower(), pattern.lower()) for pattern in self.skip)

    def gap_marks(self, column: str) -> list[str] | None:
        """Return the values that mark a gap in a column, or None if the study does not say."""
        missing: GapMarks = self.missing
        if isinstance(missing, list):
            return missing if "missing" in self.model_fields_set else None
        return {column_key(name): marks for name, marks in missing.items()}.get(column_key(column))

    def numbers_groups_by_domain(self) -> bool:
        """Return True if the same group's name stands for different groups in different domains."""
        return False

    def lacks_labels(self, columns: int) -> bool:
        """Return True if a table with this many columns has only features, and no label."""
        return False


class Unlabelled(TableSettings):
    """The settings for reading a trained model's input, which need not have labels."""

    width: int  # the number of features that the model takes

    def lacks_labels(self, columns: int) -> bool:
        """Return True if a model's input with this many columns is taken to have no label column.

        It is taken to have one only if it has exactly one column more than the model has features.
        """
        return columns != self.width + 1


@dataclass
class Table:
    """The samples of one file or sheet: their features, and their labels, domains and so on."""

    file: Path
    text: dict[str, np.ndarray]  # by role: label, and whichever of the others the file has
    features: np.ndarray | None  # None when the rows name images
    numbers: np.ndarray  # of each sample's line or row, as the user's editor counts them
    unit: str = "row"  # what messages call those numbers: a line or a row
    names: list[str] = field(default_factory=list)  # of the features, if the file names them
    report: ReadReport = field(default_factory=ReadReport)
    categories: dict[str, dict[float, str]] = field(default_factory=dict)  # by name, then by code
    sheet: str = ""  # if its workbook has several
    is_sparse: bool = False  # a feature that it does not name is zero
    _distinct: dict[str, tuple[np.ndarray, list[str]]] = field(default_factory=dict)

    def set_text(self, role: str, places: np.ndarray, values: list[str]) -> None:
        """Store the column for a role, such as `label`, so that row `i` has `values[places[i]]`.

        `values` may hold a text more than once.
        """
        order = {value: place for place, value in enumerate(dict.fromkeys(values))}
        self._distinct[role] = np.array([order[value] for value in values])[places], list(order)
        self.text[role] = np.array(values, object)[places]

    def distinct(self, role: str) -> tuple[np.ndarray, list[str]]:
        """Return a role's column, such as `label`, as each row's index and the distinct values.

        For example, the labels b, a, b give the indices 0, 1, 0 and the values b, a.
        """
        import pandas as pd

        if role not in self._distinct:
            places, values = pd.factorize(self.text[role])
            self._distinct[role] = places, list(values)
        return self._distinct[role]

    def feature_name(self, place: int) -> str:
        """Return the name of the feature at this position, or one like `feature_3`."""
        return self.names[place] if self.names else f"feature_{place + 1}"

    def place(self, row: int) -> str:
        """Say where a row is, for a message: `patients.csv, line 63`."""
        return f"{self.file}, {self.unit} {self.numbers[row]}"


def column_key(name: str) -> str:
    """Return the form in which columns' names are compared: `#Body-Mass` is `body_mass`."""
    return name_key(name.strip().lstrip("#").replace("-", "_"))


def label_text(value: object) -> str:
    """Return a cell as text, or "" for a gap. 3, 3.0, 03, "3,0" and 3.000e+00 all give `3`."""
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    if re.fullmatch(r"[+-]?\d{1,15}([.,]0{1,2}|\.0*)?", text):
        return str(int(re.split(r"[.,]", text)[0]))
    if re.fullmatch(r"-?\d[.,]\d+[eE]\+\d\d", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return "" if value is None or text.lower() in ("nan", "#n/a", "<na>") else text


def code_text(value: object) -> str:
    """Return a cell as `label_text` does, but keep leading zeros, so `007` and `07` differ."""
    if isinstance(value, str) and re.fullmatch(r"0\d+", value.strip()):
        return value.strip()
    return label_text(value)
