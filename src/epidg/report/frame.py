"""Scores as a DataFrame: `results.parquet`, and `epidg.results()` for notebooks."""

from contextlib import chdir
from pathlib import Path

import pandas as pd

from epidg.core.errors import UserError
from epidg.core.files import Json
from epidg.core.project import RESULTS, find_root, read_config, study_files
from epidg.report.results import COLUMNS, Results
from epidg.runs.plan import Plan


def frame(rows: list[Json]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def of_project(names: list[str], inside: Path) -> pd.DataFrame:
    """From the records, so it is never out of date."""
    if not (root := find_root(inside)):
        raise UserError(f"{inside.resolve()} is in no epidg project. Pass `project=FOLDER`.")
    with chdir(root):
        names = names or [name for name in study_files() if (RESULTS / name / "records").exists()]
        return frame([row for n in names for row in Results(Plan.named(n, read_config())).rows()])
