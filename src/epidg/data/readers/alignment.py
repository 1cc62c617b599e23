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
    """Raise an error if the tables differ in their features' names, number or shape."""
    if all(table.is_sparse for table in tables):
        return
    _refuse_other_names(_with_named_features(tables))
    arrays = [table.features for table in tables if table.features is not None]
    if len(arrays) == len(tables) and all(array.dtype == np.uint8 for array in arrays):
        return  # these are images, which will be resized
    sizes = [0 if table.features is None else table.features[0].size for table in tables]
    if len(set(sizes)) > 1:
        listed = [f"{table.file} has {size}" for table, size in zip(tables, sizes, strict=True)]
        rarest = Counter(sizes).most_common()[-1][0]
        odd = tables[sizes.index(rarest)]
        raise NeedsSetting(
            f"The number of features differs: {join_truncated(listed, 12)}. Make it the same.",
            cure_by_skipping(odd.sheet or odd.file.name),
        )
    shapes = {array.shape[1:] for array in arrays if array.ndim > 2}
    if len(shapes) > 1:
        files = join_truncated(dict.fromkeys(table.file for table in tables))
        raise UserError(f"{files} have samples of different shapes: {sorted(shapes)}.")


def _refuse_other_names(tables: list[Table]) -> None:
    """Raise an error if a table lacks some of the first one's features, or has others.

    A table of numbers that shares no name at all with the first is left to `put_in_one_order`.
    """
    for table in tables[1:]:
        names, first_names = set(table.names), set(tables[0].names)
        if names != first_names and (names & first_names or table.categories):
            differing = sorted(names ^ first_names)
            raise NeedsSetting(
                f"{tables[0].file} and {table.file} do not have the same features: only one has "
                f"{join_truncated(differing)}. Give them the same columns.",
                {
                    "To do without those": {"columns": {"ignore": differing}},
                    **cure_by_skipping(table.sheet or table.file.name),
                },
            )


def cure_by_skipping(name: str) -> dict[str, Json]:
    """Return the suggestion to add this file or sheet to the setting `skip`.

    It has the form that a `NeedsSetting` error takes: `{case: setting}`.
    """
    # A name is matched as a pattern, in which a bracket would mean something else.
    return {f"If {name} is not data": {"skip": [glob.escape(name)]}}


def _with_named_features(tables: list[Table]) -> list[Table]:
    """Return the tables whose features have names, with no name used twice."""
    return [t for t in tables if t.names and len(set(t.names)) == len(t.names)]


def put_in_one_order(tables: list[Table], is_source: Callable[[str], bool], by_place: bool) -> None:
    """Reorder the tables' features by name, into the order that most source files have.

    A table that shares no name with the others is refused, unless `by_place` is set.
    """
    named = _with_named_features(tables)
    if not named:
        return
    if all(table.is_sparse for table in tables):
        order = sorted({name for table in tables for name in table.names}, key=int)
    else:
        order = _commonest_order(named, is_source)
    for table in named:
        if table.names == order:
            continue
        if table.is_sparse:
            reorder(table, order)
        elif set(table.names) == set(order):
            table.report.remarks.append(f"{table.file.name}'s columns are matched by name.")
            reorder(table, order)
        elif not by_place:
            raise NeedsSetting(
                f"{table.file} has other names for all features. Give it those of the other files.",
                {"If they are in the same order": {"match_columns": "place"}},
            )
    tables[0].report.feature_keys = order


def _commonest_order(tables: list[Table], is_source: Callable[[str], bool]) -> list[str]:
    """Return the commonest order of the features among the tables that hold a source domain."""
    if len(tables) > 1:
        with_sources = [table for table in tables if any(map(is_source, domain_codes([table])[1]))]
        tables = with_sources or tables
    orders = Counter(tuple(table.names) for table in tables)
    return list(orders.most_common(1)[0][0])


def reorder(table: Table, names: list[str]) -> None:
    """Give a table exactly these features, in this order. One that it lacks is all zeros."""
    assert table.features is not None
    places = {name: place for place, name in enumerate(table.names)}
    table.features = table.features.take([places.get(name, 0) for name in names], axis=1)
    table.features[:, [name not in places for name in names]] = 0
    table.names = names
