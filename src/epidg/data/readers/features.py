"""Decide what each remaining column is, from all files together, and fill in the features.

A run and `epidg new` decide alike. Where a run refuses a column, `epidg new` writes the cure.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from epidg.data.readers import values
from epidg.data.readers.domains import domain_codes
from epidg.data.readers.giveaways import COMMON, REASONS, giveaway
from epidg.data.readers.names import IDENTIFIER, PERSON, USUAL_NAMES, NoTable
from epidg.data.readers.roles import Roles
from epidg.data.readers.table import TableSettings, Unlabelled, column_key, setting_hint
from epidg.data.samples import FEW_CATEGORIES
from epidg.errors import UserError


@dataclass(eq=False)
class Column:
    """The columns of one name, in all the frames that have it."""

    key: str
    places: dict[Roles, int] = field(default_factory=dict)
    kind: str = "number"  # or date, category, or words, which are no feature
    values: dict[Roles, np.ndarray] = field(default_factory=dict)
    texts: dict[float, str] = field(default_factory=dict)  # of a category's codes
    giveaway: str = ""  # a key of `REASONS`
    unused: str = ""  # why it is no feature

    @property
    def name(self) -> str:
        roles, place = next(iter(self.places.items()))
        return roles.frame.names[place]

    @property
    def cells(self) -> list[pa.ChunkedArray]:
        return [roles.frame.columns[place] for roles, place in self.places.items()]


def survey(
    frames: list[Roles], settings: TableSettings, is_source: Callable[[str], bool]
) -> list[Column]:
    """Read every column that may be a feature, and judge it by the sources' rows."""
    by_key: dict[tuple[str, int], Column] = {}
    for roles in frames:
        seen: Counter[str] = Counter()  # a file may have a name twice
        for place in roles.candidates:
            key = column_key(roles.frame.names[place])
            by_key.setdefault((key, seen[key]), Column(key)).places[roles] = place
            seen[key] += 1
            if settings.missing and (cells := roles.frame.columns[place]).type == pa.string():
                is_gap = pc.is_in(cells, pa.array(settings.missing))
                roles.frame.columns[place] = pc.if_else(is_gap, "", cells)
    columns = list(by_key.values())
    for column in columns:
        column.kind = _kind(column, settings)
    numeric = [column for column in columns if column.kind == "number"]
    marks = {
        roles: values.decimal_mark(
            roles.frame, [c.places[roles] for c in numeric if roles in c.places], settings
        )
        for roles in frames
    }
    judge = _judge(frames, settings, is_source)

    def read(column: Column) -> None:
        _read(column, settings, marks, numeric)
        judge(column)
        with np.errstate(over="ignore"):
            column.values = {roles: own.astype(np.float32) for roles, own in column.values.items()}

    with ThreadPoolExecutor(2) as pool:  # Arrow and NumPy work outside the GIL
        list(pool.map(read, columns))
    _leave_out_extras(
        [c for c in columns if not c.unused], [r for r in frames if r.frame.has_header]
    )
    return columns


def _kind(column: Column, settings: TableSettings) -> str:
    declared = {
        roles.frame.declared.get(roles.frame.names[n]) for roles, n in column.places.items()
    }
    if column.key in map(column_key, settings.columns.categorical) or "category" in declared:
        return "category"
    kinds, is_auto = set(map(values.kind_of, column.cells)), "auto" in settings.columns.categorical
    if "date" in kinds:
        return "date"
    if is_auto and kinds & {"words", "levels"} and _recurs(column):
        return "category"
    return "words" if "words" in kinds and not settings.columns.features else "number"


def _recurs(column: Column) -> bool:
    """Return True if it has few values, or if common ones make up half of its rows."""
    cells = pa.chunked_array([c for own in column.cells for c in own.cast(pa.string()).chunks])
    counts = cells.filter(pc.not_equal(cells, "")).value_counts().field("counts").to_numpy()
    if len(counts) <= FEW_CATEGORIES:
        return bool(len(counts) < counts.sum() or len(counts) < 3)
    return bool(counts[counts >= COMMON].sum() > counts.sum() / 2)


def _read(
    column: Column, settings: TableSettings, marks: dict[Roles, str], numeric: list[Column]
) -> None:
    order, with_na = str(settings.date_order), False
    if column.kind == "date" and order == "auto":
        dates = [
            date
            for own in column.cells
            if own.type == "string"
            for date in own.unique().to_pylist()
        ]
        order = values.date_order(dates) or order
    if isinstance(settings, Unlabelled):
        with_na = column.key in settings.with_na
    elif column.kind == "category" and values.has_category_na(column.cells, False):
        texts = (cells for other in numeric for cells in other.cells if cells.type == "string")
        with_na = values.has_category_na(
            column.cells, any(pc.index(c, "NA").as_py() >= 0 for c in texts)
        )
    for roles, place in column.places.items():
        cells = roles.frame.columns[place]
        if column.kind in ("category", "words"):
            column.values[roles], texts_of_codes = values.categories(cells, with_na)
            column.texts |= texts_of_codes
        elif column.kind == "date" and cells.type == "string":
            column.values[roles] = values.days(roles.frame, place, order)
            roles.frame.report.date_orders += [order] * (order != "auto")
        else:
            column.values[roles] = values.floats(roles.frame, place, marks[roles])


def _judge(
    frames: list[Roles], settings: TableSettings, is_source: Callable[[str], bool]
) -> Callable[[Column], None]:
    """Return a function that finds out if a column gives the answer away, unless it is listed."""
    if settings.columns.features or isinstance(settings, Unlabelled):
        return lambda column: setattr(column, "unused", "text" * (column.kind == "words"))
    ends = np.cumsum([len(roles.frame.numbers) for roles in frames])
    labels = _label_codes(frames)
    domains, names = domain_codes([roles.table for roles in frames])
    in_sources = np.array([*map(is_source, names), False])[domains]
    by_frame = dict(zip(frames, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    listed = set(map(column_key, settings.columns.categorical))

    def judge(column: Column) -> None:
        own, *rest = column.values.values()
        own = np.concatenate([own, *rest]) if rest else own
        if column.key not in listed and own.ndim == 1:
            rows: slice | np.ndarray = slice(None)
            if len(own) < ends[-1] or not in_sources.all():
                rows = np.concatenate([by_frame[roles] for roles in column.places])
                own, rows = own[in_sources[rows]], rows[in_sources[rows]]
            kind = "words" if column.texts else column.kind
            found = giveaway(own, kind, labels[rows], domains[rows]) if len(own) else ""
            column.giveaway = _with_its_name(column, found, own)
        if column.kind == "words" and column.giveaway != "group":
            column.giveaway, column.unused = "", "text"
        elif column.kind == "date" and column.giveaway:
            column.giveaway, column.unused = "", "a date that orders the rows or tells the label"

    return judge


def _label_codes(frames: list[Roles]) -> np.ndarray:
    order: dict[str, int] = {}
    codes = []
    for roles in frames:
        places, labels = roles.table.distinct("label")
        codes.append(np.array([order.setdefault(label, len(order)) for label in labels])[places])
    return np.concatenate(codes)


def _with_its_name(column: Column, found: str, own: np.ndarray) -> str:
    """Add what the column's name says. Free text that recurs, or a list of names, is no group."""
    if IDENTIFIER.fullmatch(column.key):
        repeats, is_few = len(np.unique(own)) < len(own), len(np.unique(own)) <= FEW_CATEGORIES
        if is_few and repeats and not (found or PERSON.fullmatch(column.key)):
            return "" if column.kind == "category" else "code"
        return "group" if repeats and column.key != "fold" else "identifier"
    if len(column.key) > 1 and column.key in USUAL_NAMES["label"].split():
        return found or ("" if column.kind == "category" else "second label")
    if found == "group" and column.texts:
        is_codes = all(
            " " not in t and "_" not in t[-1:] and any(map(str.isdigit, t))
            for t in column.texts.values()
        )
        return "group" if is_codes else ""
    return found


def _leave_out_extras(columns: list[Column], frames: list[Roles]) -> None:
    """A column that few files have is left out, if some file has just the others."""
    extras = [c for c in columns if 0 < len(c.places.keys() & set(frames)) <= len(frames) / 2]
    shared = [column for column in columns if column not in extras]
    fit_in = all(any(roles in column.places for column in shared) for roles in frames)
    if fit_in and any(all(roles not in column.places for column in extras) for roles in frames):
        for column in extras:
            column.giveaway, column.unused = "", "in only some of the files"


def fill(frames: list[Roles], columns: list[Column], settings: TableSettings) -> None:
    """Give each frame's table its features, or refuse a column that the study must decide on."""
    used: dict[Roles, dict[int, Column]] = defaultdict(dict)
    for column in columns:
        for roles, place in column.places.items():
            if column.giveaway:
                raise UserError(
                    f"{roles.frame.file}: column '{column.name}' {REASONS[column.giveaway]}. To "
                    f"leave it out, {setting_hint(f'columns: {{ignore: [{column.name}]}}')}; to "
                    f"keep its rows together, `columns: {{group: {column.name}}}`; to use it, list "
                    "it under `categorical`, or with all the others under `features`."
                )
            if column.unused:
                roles.leave_out(column.unused, [place])
            else:
                used[roles][place] = column
    for roles in frames:
        if chosen := [used[roles][place] for place in roles.candidates if place in used[roles]]:
            _fill_table(roles, chosen, bool(settings.columns.features))
        elif "path" not in roles.places:
            raise NoTable(
                f"{roles.frame.file} has no column of numbers, and text is not supported as a "
                f"feature. For categories, {setting_hint('columns: {categorical: auto}')}. Turn "
                "free text into embeddings first, as with the package sentence-transformers."
            )


def _fill_table(roles: Roles, chosen: list[Column], are_listed: bool) -> None:
    table, report = roles.table, roles.frame.report
    rows = len(table.numbers)
    blocks = [column.values.pop(roles).reshape(rows, -1) for column in chosen]
    table.features = np.empty((rows, width := sum(b.shape[1] for b in blocks)), np.float32)
    for start in range(0, rows, 4096):  # pieces that stay in the processor's cache
        piece = slice(start, start + 4096)
        np.concatenate([block[piece] for block in blocks], axis=1, out=table.features[piece])
    table.categories = {column.key: column.texts for column in chosen if column.kind == "category"}
    for column, block in zip(chosen, blocks, strict=True):
        name = roles.frame.names[column.places[roles]]
        report.features.append(name)
        report.categorical += [name] * (column.kind == "category")
        report.dates += [name] * (column.kind == "date")
        report.gaps += [name] * bool(np.isnan(block).any())
    if (roles.frame.has_header or table.categories or are_listed) and width == len(chosen):
        table.names = [column.key for column in chosen]
