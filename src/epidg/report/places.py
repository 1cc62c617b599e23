"""What only the user's own file can tell: each row's line, and each category's spelling.

A row's name, like `row 62`, counts within its domain. Its line in the file is stored nowhere,
because a title or an edit of another domain moves the line and changes no digest. Both listings
come from the data's cells, so they are written beside the predictions, which git ignores.
"""

from contextlib import suppress
from itertools import chain

import numpy as np
import pandas as pd

from epidg.data.own import OwnData
from epidg.data.readers.table import column_key
from epidg.errors import UserError
from epidg.plan.digests import of_data
from epidg.plan.plan import Plan

FILE = "predictions/places"  # .csv
CATEGORIES_FILE = "predictions/categories"  # .parquet, which keeps a category like `-` as it is


def unchanged_data(plan: Plan) -> OwnData | None:
    """Return the user's own data, if it is on this machine and still as it was planned."""
    data = plan.dataset
    with suppress(UserError):
        if isinstance(data, OwnData) and of_data(plan.study, data).digests == plan.data.digests:
            return data
    return None


def of_rows(plan: Plan, data: OwnData | None) -> pd.DataFrame:
    """Return each scored row's `target`, its name as a `sample`, and its `place` in the file.

    It is empty without the data, or if the data is not a table.
    """
    columns: dict[str, list[str]] = {"target": [], "sample": [], "place": []}
    for target in dict.fromkeys(chain(*plan.splits.values())):
        if data and (domain := data.domain(target)).places:
            columns["target"] += [target] * len(domain.names)
            columns["sample"] += domain.names
            columns["place"] += domain.places
    return pd.DataFrame(columns, dtype=object)


def categories(plan: Plan, data: OwnData | None) -> pd.DataFrame:
    """Count the `rows` of each `category` in each `domain`, with its `column` as it was typed.

    `place` is the column's number among the features, and `code` is what a stored row holds.
    """
    counts = []
    if data and plan.data.schema.categories:
        names = feature_names(plan)
        for domain in plan.domains:
            rows = np.asarray(data.domain(domain).contents)
            for place, spellings in data.category_spellings().items():
                for code, count in pd.Series(rows[:, place]).value_counts().items():
                    counts.append((names[place], spellings[code], domain, count, place, code))  # type: ignore[index]
    return pd.DataFrame(counts, columns=["column", "category", "domain", "rows", "place", "code"])


def feature_names(plan: Plan) -> list[str]:
    """Return the features' names as the file spells them, or nothing if it names none."""
    spellings = {column_key(name): name for name in plan.data.read_report.get("features", [])}
    return [spellings.get(key, key) for key in plan.data.schema.feature_names]
