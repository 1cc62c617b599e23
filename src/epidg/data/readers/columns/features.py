"""Decide which columns are features, from all files together, and fill in the tables.

A run and `epidg new` decide alike. Each column is judged by itself, on the sources' rows.
"""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from epidg.data.readers import numbers
from epidg.data.readers.columns import gaps, giveaways, ids
from epidg.data.readers.columns.column import (
    TEXT,
    Column,
    by_name,
    column_reader,
    kind_of_column,
    to_float32,
)
from epidg.data.readers.columns.giveaways import GROUP, KEEP, Verdict
from epidg.data.readers.columns.roles import Roles
from epidg.data.readers.domains import domain_codes
from epidg.data.readers.names import USUAL_NAMES, NoTable
from epidg.data.readers.table import TableSettings, column_key
from epidg.data.samples import MISSING

_IN_FEW_FILES = Verdict("leave out", "in only some of the files")
_SECOND_LABEL = Verdict(doubt="Its name suggests a second label. If it is one, ignore it.")


class Evidence:
    """The label and the domain of every row, by which the columns are judged."""

    def __init__(
        self, frames: list[Roles], settings: TableSettings, is_source: Callable[[str], bool]
    ) -> None:
        """Number the label and the domain of every row in these files, to judge columns against.

        A label outside the source domains counts as unknown, so that no target affects a decision.
        """
        self._settings = settings
        order: dict[str, int] = {}
        labels = []
        for roles in frames:
            places, texts = roles.table.distinct("label")
            codes = [order.setdefault(text, len(order)) if text else -1 for text in texts]
            labels.append(np.array(codes)[places])
        domains, names = domain_codes([roles.table for roles in frames])
        in_sources = np.array([*map(is_source, names), False])[domains]  # False is for domain -1
        # A target's labels must not affect any decision, so they count as unknown (-1).
        self._labels, self._domains = np.where(in_sources, np.concatenate(labels), -1), domains + 1
        ends = np.cumsum([len(roles.frame.numbers) for roles in frames])
        self._rows = dict(zip(frames, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))

    def _labels_and_domains(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and the domains, as numbers, of the rows that have this column."""
        if len(column.places) == len(self._rows):
            return self._labels, self._domains
        rows = np.concatenate([self._rows[roles] for roles in column.places])
        return self._labels[rows], self._domains[rows]

    def on_its_name(self, column: Column) -> Verdict:
        """Decide whether a column named like an id is an id, the group or an ordinary feature.

        The group is what several rows belong to, such as a patient. The cells need not be numbers.
        """
        labels, domains = self._labels_and_domains(column)
        texts, places = numbers.distinct(column.all_text)
        places = places.astype(np.int64)
        if self._settings.numbers_groups_by_domain():
            pairs, places = np.unique(domains * len(texts) + places, return_inverse=True)
            texts = [texts[pair % len(texts)] for pair in pairs]
        return ids.judge(column.name, texts, places, labels, domains)

    def on_its_values(self, column: Column) -> Verdict:
        """Decide from a parsed column's values whether it is safe to use as a feature.

        It is not if it gives the label away, or only identifies a row or a group of rows.
        """
        if is_text := column.kind in ("category", "words"):
            texts, places = numbers.distinct(column.all_text)
            is_gap = np.array([text.lower() in MISSING for text in texts])
            cells = np.where(is_gap[places], np.nan, places)
        else:
            cells = np.concatenate(list(column.values.values()))
        if cells.ndim > 1:  # a list of numbers in each row
            return KEEP
        labels, domains = self._labels_and_domains(column)
        if not (known := labels >= 0).all():
            cells, labels, domains = cells[known], labels[known], domains[known]
        if not is_text:  # values like -999 must not hide that a column is a copy of the label
            cells = gaps.blanked(cells, gaps.suspected_marks(cells))
        return giveaways.judge(cells, is_text, labels, domains)


def survey(
    frames: list[Roles], settings: TableSettings, is_source: Callable[[str], bool]
) -> list[Column]:
    """Parse the columns that may be features, and return them with a verdict to keep or drop.

    Ids, free text and columns that give the label away are dropped, unless the study lists them. A
    column of ids, such as patients' numbers, may become the group that splits keep together.
    """
    evidence = Evidence(frames, settings, is_source)
    columns = by_name({roles: roles.candidates for roles in frames}, settings)
    listed = set(map(column_key, settings.columns.features + settings.columns.categorical))
    judged = [column for column in columns if column.key not in listed]
    # A column that is not a feature may still be the group, as a patient's id beside images is.
    unused = by_name({roles: roles.unused for roles in frames}, settings)
    for column in judged + unused:
        if ids.what_it_names(column.name) and not pa.types.is_nested(column.cells[0].type):
            column.verdict = evidence.on_its_name(column)
    readable = [column for column in columns if column.verdict.action == "keep"]
    for column in readable:
        column.kind = kind_of_column(column, settings)
    read = column_reader(frames, readable, settings)

    def read_and_judge(column: Column) -> None:
        """Parse a column, and decide whether to keep it, unless the study lists it by name."""
        read(column)
        if column.key not in listed:
            column.verdict = _verdict(column, evidence.on_its_values(column))
        to_float32(column)

    with ThreadPoolExecutor(2) as pool:  # Arrow and NumPy work outside the GIL
        list(pool.map(read_and_judge, readable))
    _choose_group(frames, judged + unused)
    _leave_out_extras(columns, [roles for roles in frames if roles.frame.has_header])
    return columns


def _verdict(column: Column, on_its_values: Verdict) -> Verdict:
    """Return the final decision on whether a column is a feature.

    It combines the verdict `on_its_values` with the column's kind and name. For example, free text
    is left out even if its values give nothing away.
    """
    if column.kind == "date" and on_its_values == GROUP:
        return giveaways.SHARED  # rows with the same date are not one individual
    if on_its_values == GROUP and column.kind != "number" and not _are_codes(column):
        return giveaways.LABEL_COPY  # such as the name of a car's model, which tells its maker
    if on_its_values.action != "keep":
        return on_its_values
    if column.kind == "words":
        return TEXT
    if len(column.key) > 1 and column.key in USUAL_NAMES["label"].split():
        return _SECOND_LABEL
    return on_its_values if on_its_values.doubt else column.verdict


def _are_codes(column: Column) -> bool:
    """Return True if over 90% of a column's distinct texts are codes like `P0042`.

    A code is one word with a digit in it.
    """
    are_codes = pc.match_substring_regex(column.all_text.unique(), r"^\S*\d\S*$")
    return bool(pc.mean(are_codes).as_py() > 0.9)


def _choose_group(frames: list[Roles], columns: list[Column]) -> None:
    """Choose the column of ids, such as a patient's, whose rows a split must keep together.

    It gets the role `group`. Nothing changes if the data has a group already, or no column suits.
    """
    groups = [column for column in columns if column.verdict == GROUP]
    if groups and not any("group" in roles.places for roles in frames):
        order = ["individual", "thing", "row", ""]
        chosen = min(groups, key=lambda column: order.index(ids.what_it_names(column.name)))
        for roles, place in chosen.places.items():
            roles.take_as_group(place)


def _leave_out_extras(columns: list[Column], frames: list[Roles]) -> None:
    """Leave out the columns that at most half of the files have, if some file has none of them.

    Nothing is left out if a file would then have no feature.
    """
    columns = [column for column in columns if column.verdict.action == "keep"]
    extras = [c for c in columns if 0 < len(c.places.keys() & set(frames)) <= len(frames) / 2]
    shared = [column for column in columns if column not in extras]
    all_keep_a_feature = all(any(roles in column.places for column in shared) for roles in frames)
    if all_keep_a_feature and any(
        all(roles not in column.places for column in extras) for roles in frames
    ):
        for column in extras:
            column.verdict = _IN_FEW_FILES


def fill(frames: list[Roles], columns: list[Column]) -> None:
    """Put the kept columns into each file's table as its features, and report the others.

    Raise an error if a file is left with no feature, unless its samples are the files that it
    lists.
    """
    kept: dict[Roles, dict[int, Column]] = defaultdict(dict)
    for column in columns:
        for roles, place in column.places.items():
            if column.verdict.action == "keep":
                kept[roles][place] = column
            elif place != roles.places.get("group"):
                roles.leave_out(column.verdict.reason, [place])
    for roles in frames:
        roles.leave_out(roles.why_unused, roles.unused)
        if chosen := [kept[roles][place] for place in roles.candidates if place in kept[roles]]:
            _fill_table(roles, chosen)
        elif "path" not in roles.places:
            raise _no_features(roles, columns)


def _no_features(roles: Roles, columns: list[Column]) -> NoTable:
    """Return the error for a frame of which no column can be a feature, with the reasons."""
    reasons = [f"'{c.name}' is {c.verdict.reason}" for c in columns if roles in c.places][:5]
    if words := [column.name for column in columns if column.verdict == TEXT]:
        return NoTable(
            f"{roles.frame.file} has no column of numbers, and text is not supported as a feature. "
            "Turn free text into embeddings first, as with the package sentence-transformers.",
            {"If the text names categories": {"columns": {"categorical": words}}},
        )
    names = [column.name for column in columns if roles in column.places]
    return NoTable(
        ". ".join([f"{roles.frame.file} has no features", *reasons]) + ".",
        {"To use them all the same": {"columns": {"features": names}}} if names else {},
    )


def _fill_table(roles: Roles, chosen: list[Column]) -> None:
    """Make the chosen columns the features of a frame's table, and list them in its report."""
    table, report = roles.table, roles.frame.report
    rows = len(table.numbers)
    blocks = [column.values.pop(roles).reshape(rows, -1) for column in chosen]
    width = sum(block.shape[1] for block in blocks)
    table.features = np.empty((rows, width), np.float32)
    for start in range(0, rows, 4096):  # pieces that stay in the processor's cache
        piece = slice(start, start + 4096)
        np.concatenate([block[piece] for block in blocks], axis=1, out=table.features[piece])
    table.categories = {column.key: column.texts for column in chosen if column.kind == "category"}
    for column, block in zip(chosen, blocks, strict=True):
        name = roles.frame.names[column.places[roles]]
        report.features.append(name)
        if column.kind == "category":
            report.categorical.append(name)
        if column.kind == "date":
            report.dates.append(name)
        if np.isnan(block).any():
            report.gaps.append(name)
        if column.verdict.doubt:
            report.doubts.setdefault(column.verdict.doubt, []).append(name)
    # Without a header, the columns' numbers tell a model which ones it takes.
    needs_names = table.categories or roles.are_listed or len(chosen) < len(roles.candidates)
    if (roles.frame.has_header or needs_names) and width == len(chosen):
        table.names = [column.key for column in chosen]
