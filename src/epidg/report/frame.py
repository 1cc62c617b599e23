"""Scores as a DataFrame: `results.parquet`, and `epidg.results()` for notebooks."""

from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import pandas as pd

from epidg.core.errors import UserError
from epidg.core.files import Json
from epidg.core.project import RESULTS, find_root, read_config, study_files
from epidg.report.results import COLUMNS, Results
from epidg.runs.plan import Plan

_OF_A_RUN = ("study", "method", "sources", "seed", "run")


def frame(rows: list[Json]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def of_project(
    names: list[str], inside: Path, settings: bool = False, curves: bool = False
) -> pd.DataFrame:
    """From the records, so it is never out of date."""
    if not (root := find_root(inside)):
        raise UserError(f"{inside.resolve()} is in no epidg project. Pass `project=FOLDER`.")
    with chdir(root):
        names = names or [name for name in study_files() if (RESULTS / name / "records").exists()]
        studies = [Results(Plan.named(name, read_config())) for name in names]
    rows = [(row, results.runs[row["run"]]) for results in studies for row in results.rows()]
    if curves:
        runs = {tuple(row[key] for key in _OF_A_RUN): record for row, record in rows}
        points = [(*run, *point) for run, record in runs.items() for point in _points(record)]
        found = pd.DataFrame(points, columns=[*_OF_A_RUN, "step", "curve", "value"])
    else:
        found = frame([row for row, _ in rows])
    if not settings:
        return found
    by_run = {(row["study"], row["run"]): _settings(record) for row, record in rows}
    keys = zip(found["study"], found["run"], strict=True)
    return found.join(pd.DataFrame([by_run[key] for key in keys]))


def _points(record: Json) -> Iterator[tuple[int, str, float]]:
    for point in record["curve"]:
        for name, value in point.items():
            if name != "step":
                kind = "logged" if name in record.get("logged", ()) else "loss"
                yield point["step"], f"{kind}.{name}", value
    for check in record["validation"]:
        yield check["step"], "validation", check["accuracy"]
        yield from ((check["step"], f"validation.{d}", v) for d, v in check["by_source"].items())


def _settings(record: Json) -> Json:
    parts = ("settings", "network", "train", "split")
    return {f"{part}.{key}": value for part in parts for key, value in record[part].items()}
