"""A column that may be a feature: what kind it is, and its cells as numbers."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from epidg.data.input_schema import InputSchema
from epidg.data.readers import numbers
from epidg.data.readers.columns import gaps, ids, values
from epidg.data.readers.columns.giveaways import KEEP, Verdict
from epidg.data.readers.columns.roles import Roles
from epidg.data.readers.table import TableSettings, column_key, label_text
from epidg.data.samples import FEW_CATEGORIES, LEAST_CATEGORY_ROWS

TEXT = Verdict("leave out", "text")


@dataclass(eq=False)
class Column:
    """A column that may be a feature, with its cells in all the frames that have its name."""

    key: str
    places: dict[Roles, int] = field(default_factory=dict)
    kind: Literal["number", "date", "category", "words"] = "number"  # words are left out
    values: dict[Roles, np.ndarray] = field(default_factory=dict)
    texts: dict[float, str] = field(default_factory=dict)  # the category for each code
    verdict: Verdict = KEEP

    @property
    def name(self) -> str:
        """Return the column's name as the first file that has it spells it."""
        roles, place = next(iter(self.places.items()))
        return roles.frame.names[place]

    @property
    def cells(self) -> list[pa.ChunkedArray]:
        """Return the column's cells, as one array for each file or sheet that has the column."""
        return [roles.frame.columns[place] for roles, place in self.places.items()]

    @property
    def all_text(self) -> pa.ChunkedArray:
        """Return its cells in all the frames as one array of text, with gaps as ""."""
        chunks = [chunk for cells in self.cells for chunk in cells.cast(pa.string()).chunks]
        return pa.chunked_array(chunks, pa.string()).fill_null("")


def read_by_schema(roles: Roles, schema: InputSchema, settings: TableSettings) -> list[Column]:
    """Read the feature columns of new data for a trained model, and return them.

    The model's `schema` says which are categories. They are not checked for ids or label leaks.
    """
    has_names = len(roles.candidates) == len(schema.feature_names)
    columns, with_na = [], set()
    for number, place in enumerate(roles.candidates):
        name = schema.feature_names[number] if has_names else roles.frame.names[place]
        column = Column(column_key(name), {roles: place})
        columns.append(column)
        _blank_marks(column, settings)
        if number in schema.categories:
            column.kind = "category"
            if "na" in schema.categories[number]:
                with_na.add(column.key)
        elif (kind := values.kind_of(column.cells[0])) == "date":
            column.kind = "date"
        elif kind == "words" and not roles.are_listed:
            column.kind, column.verdict = "words", TEXT
    read = column_reader([roles], columns, settings, with_na)
    for column in columns:
        read(column)
        to_float32(column)
    return columns


def by_name(places: dict[Roles, list[int]], settings: TableSettings) -> list[Column]:
    """Join the columns that have the same name in several files or sheets into one `Column`.

    `places` gives the positions of the columns to take from each file or sheet.
    """
    by_key: dict[tuple[str, int], Column] = {}
    for roles, chosen in places.items():
        seen: Counter[str] = Counter()  # a file may have a name twice
        for place in chosen:
            key = column_key(roles.frame.names[place])
            by_key.setdefault((key, seen[key]), Column(key)).places[roles] = place
            seen[key] += 1
    for column in by_key.values():
        _blank_marks(column, settings)
    return list(by_key.values())


def _blank_marks(column: Column, settings: TableSettings) -> None:
    """Replace by "" the text cells that the study's setting `missing` lists for this column.

    They then count as missing values, and not as words.
    """
    if not (marks := settings.gap_marks(column.key)):
        return
    for roles, place in column.places.items():
        if (cells := roles.frame.columns[place]).type == pa.string():
            roles.frame.columns[place] = pc.if_else(pc.is_in(cells, pa.array(marks)), "", cells)


def kind_of_column(
    column: Column, settings: TableSettings
) -> Literal["number", "date", "category", "words"]:
    """Decide how to read a column, from the study's settings, the file and the cells."""
    declared = {
        roles.frame.declared.get(roles.frame.names[n]) for roles, n in column.places.items()
    }
    if column.key in map(column_key, settings.columns.categorical) or "category" in declared:
        return "category"
    kinds = set(map(values.kind_of, column.cells))
    if "date" in kinds:
        return "date"
    if column.verdict == ids.ONLY_THE_NAME and _are_few_codes(column):
        return "category"  # such as `ward_id`, whose numbers measure nothing
    if "auto" in settings.columns.categorical and kinds & {"words", "levels"} and _recurs(column):
        return "category"
    return "words" if "words" in kinds and not settings.columns.features else "number"


def _are_few_codes(column: Column) -> bool:
    """Return True if a column has few different values, all whole numbers or words."""
    texts = column.all_text.unique()
    if ids.what_it_names(column.name) == "row" or len(texts) > FEW_CATEGORIES:
        return False
    spellings = map(label_text, texts.to_pylist())
    return all(text.lstrip("-").isdecimal() or not numbers.is_number(text) for text in spellings)


def _recurs(column: Column) -> bool:
    """Return True if a column's values repeat often enough to be learnt as categories."""
    cells = column.all_text
    counts = cells.filter(pc.not_equal(cells, "")).value_counts().field("counts").to_numpy()
    if len(counts) <= FEW_CATEGORIES:
        return bool(len(counts) < counts.sum() or len(counts) < 3)
    return bool(counts[counts >= LEAST_CATEGORY_ROWS].sum() > counts.sum() / 2)


def column_reader(
    frames: list[Roles],
    columns: list[Column],
    settings: TableSettings,
    with_na: set[str] | None = None,
) -> Callable[[Column], None]:
    """Return a function that parses one of these columns' cells into its `values`.

    It reads them as numbers, dates or categories, as the column's `kind` says. `with_na` names the
    columns in which `NA` is a category. By default their cells decide that.
    """
    numeric = [column for column in columns if column.kind == "number"]
    decimal_marks = {
        roles: values.decimal_mark(
            roles.frame, [c.places[roles] for c in numeric if roles in c.places], settings
        )
        for roles in frames
    }

    def has_category_na(column: Column) -> bool:
        """Return True if `NA` in this column is a category, and not a missing value."""
        if with_na is not None:
            return column.key in with_na
        if not values.has_category_na(column.cells, False):
            return False
        texts = (cells for other in numeric for cells in other.cells if cells.type == "string")
        marks_gaps = any(pc.index(cells, "NA").as_py() >= 0 for cells in texts)
        return values.has_category_na(column.cells, marks_gaps)

    def read(column: Column) -> None:
        """Parse a column's cells into its `values`, as categories, dates or numbers."""
        if column.kind == "category":
            is_na_a_category = has_category_na(column)
            for roles, cells in zip(column.places, column.cells, strict=True):
                column.values[roles], texts = values.categories(cells, is_na_a_category)
                column.texts |= texts
        elif column.kind == "date":
            _read_dates(column, settings)
        elif column.kind == "number":
            marks = gaps.numeric_marks(settings.gap_marks(column.key) or [])
            for roles, place in column.places.items():
                cells = values.floats(roles.frame, place, decimal_marks[roles])
                column.values[roles] = gaps.blanked(cells, marks)

    return read


def _read_dates(column: Column, settings: TableSettings) -> None:
    """Fill in a column's values as days, with one order of day and month for all its files."""
    order = str(settings.date_order)
    if order == "auto":
        order = values.date_order(column.all_text.unique().to_pylist()) or order
    for roles, place in column.places.items():
        if roles.frame.columns[place].type != "string":
            column.values[roles] = values.floats(roles.frame, place, ".")
            continue
        column.values[roles] = values.days(roles.frame, place, order)
        if order != "auto":
            roles.frame.report.date_orders.append(order)


def to_float32(column: Column) -> None:
    """Convert a column's values to float32. A number that is too large becomes infinite."""
    with np.errstate(over="ignore"):
        column.values = {roles: part.astype(np.float32) for roles, part in column.values.items()}
