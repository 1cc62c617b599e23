"""Where the scored rows of a user's table are in its file.

A row's name, like `row 62`, counts within its domain. Its line in the file is stored nowhere,
because a title or an edit of another domain moves the line and changes no digest.
"""

from contextlib import suppress
from itertools import chain

import pandas as pd

from epidg.data.own import OwnData
from epidg.errors import UserError
from epidg.plan.digests import of_data
from epidg.plan.plan import Plan

FILE = "predictions/places"  # .csv. It is beside the predictions, which git never sees.


def of_rows(plan: Plan) -> pd.DataFrame:
    """Read the data, and return each row's `target`, its name as a `sample`, and its `place`.

    It is empty if the data is no table, is not on this machine, or is no longer the plan's.
    """
    columns: dict[str, list[str]] = {"target": [], "sample": [], "place": []}
    with suppress(UserError):
        is_own = isinstance(plan.dataset, OwnData)
        if is_own and of_data(plan.study, plan.dataset).digests == plan.data.digests:
            for target in dict.fromkeys(chain(*plan.splits.values())):
                if (domain := plan.dataset.domain(target)).places:
                    columns["target"] += [target] * len(domain.names)
                    columns["sample"] += domain.names
                    columns["place"] += domain.places
    return pd.DataFrame(columns, dtype=object)
