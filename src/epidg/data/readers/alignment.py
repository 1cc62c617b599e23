"""Check that several files have the same features, and put those in the same order."""

import glob
from collections import Counter
from collections.abc import Callable

import numpy as np

from epidg.core.files import Json
from epidg.core.wording import join_truncated
from epidg.data.cures import NeedsSetting
from epidg.data.readers.domains import domain_codes
from epidg.data.readers.table import Table
from epidg.errors import UserError


def refuse_other_features(tables: list[Table]) -> None:
    if all(table.is_sparse for table in tables):
        return
    named = _with_named_features(tables)
    for table in named[1:]:
        ours, first = set(table.names), set(named[0].names)
        if ours != first and (ours & first or table.categories):
            raise NeedsSetting(
                f"{named[0].file} and {table.file} do not have the same features: only one has "
                f"{join_truncated(differing := sorted(ours ^ first))}. Give them the same columns.",
                {
                    "To do without those": {"columns": {"ignore": differing}},
                    **cure_by_skipping(table.sheet or table.file.name),
                },
            )
    arrays = [table.features for table in tables if table.features is not None]
    if len(arrays) == len(tables) and all(array.dtype == np.uint8 for array in arrays):
        return  # images are resized
    sizes = [(t.file, 0 if t.features is None else t.features[0].size) for t in tables]
    if len({size for _, size in sizes}) > 1:
        listed = join_truncated((f"{file} has {size}" for file, size in sizes), 12)
        rarest = Counter(size for _, size in sizes).most_common()[-1][0]
        odd = next(t for t, (_, size) in zip(tables, sizes, strict=True) if size == rarest)
        raise NeedsSetting(
            f"The number of features differs: {listed}. Make it the same.",
            cure_by_skipping(odd.sheet or odd.file.name),
        )
    if len(shapes := {array.shape[1:] for array in arrays if array.ndim > 2}) > 1:
        raise UserError(
            f"{join_truncated(dict(sizes))} have samples of other shapes: {sorted(shapes)}."
        )


def cure_by_skipping(name: str) -> dict[str, Json]:
    # A name is matched as a pattern, in which a bracket would mean something else.
    return {f"If {name} is no data": {"skip": [glob.escape(name)]}}


def _with_named_features(tables: list[Table]) -> list[Table]:
    """A name that two columns share identifies neither."""
    return [t for t in tables if t.names and len(set(t.names)) == len(t.names)]


def put_in_one_order(tables: list[Table], is_source: Callable[[str], bool], by_place: bool) -> None:
    """Features are matched by name, in the order that most sources have: a target has no say."""
    if not (named := _with_named_features(tables)):
        return
    if all(table.is_sparse for table in tables):
        order = sorted({name for table in tables for name in table.names}, key=int)
    else:
        voters = [t for t in named if named[1:] and any(map(is_source, domain_codes([t])[1]))]
        order = list(Counter(tuple(table.names) for table in voters or named).most_common(1)[0][0])
    for table in (table for table in named if table.names != order):
        if table.is_sparse or set(table.names) == set(order):
            if not table.is_sparse:
                table.report.remarks.append(f"{table.file.name}'s columns are matched by name.")
            reorder(table, order)
        elif not by_place:
            raise NeedsSetting(
                f"{table.file} has other names for all features. Give it those of the other files.",
                {"If they are in the same order": {"match_columns": "place"}},
            )
    tables[0].report.feature_keys = order


def reorder(table: Table, names: list[str]) -> None:
    """A feature that it lacks becomes zero, as in a sparse file."""
    assert table.features is not None
    places = {name: place for place, name in enumerate(table.names)}
    table.features = table.features.take([places.get(name, 0) for name in names], axis=1)
    table.features[:, [name not in places for name in names]] = 0
    table.names = names
