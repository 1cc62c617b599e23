"""Write a study's results, tables and figures, and tell whether they are up to date."""

from contextlib import suppress

from epidg.errors import UserError
from epidg.files import atomic, read_json, remove, slug, write_json, write_text
from epidg.report import formats
from epidg.report.results import COLUMNS, Results
from epidg.report.table import main_table
from epidg.runs.plan import Plan

FIGURES = {
    "targets": "Accuracy on each target: mean, standard error and single seeds.",
    "curves": "Training curves, as means over seeds. They show the sources only.",
}
FILES = [
    "table.md",
    "table.tex",
    "table.csv",
    "results.csv",
    "results.parquet",
    *(f"figures/{name}.{kind}" for name in FIGURES for kind in ("png", "pdf")),
]
_STAMP = ".report.json"


def is_current(results: Results) -> bool:
    folder = results.plan.folder
    with suppress(OSError, UserError):
        made_from = read_json(folder / _STAMP)["stamp"]
        return made_from == results.stamp and all((folder / name).exists() for name in FILES)
    return False


def write(results: Results) -> None:
    import pandas as pd

    from epidg.report import figures

    folder, table, rows = results.plan.folder, main_table(results), results.rows()
    remove(folder / _STAMP)
    with atomic(folder / "results.parquet") as partial:
        pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS).to_parquet(partial, index=False)
    lines = ([row[name] for name in COLUMNS] for row in rows)
    write_text(folder / "results.csv", formats.csv_of(list(COLUMNS), lines))
    write_text(folder / "table.csv", formats.table_csv(table))
    write_text(folder / "table.tex", formats.latex(table, slug(results.plan.name)))
    write_text(folder / "table.md", formats.markdown(table))
    figures.save(lambda: figures.targets(table), folder / "figures/targets")
    figures.save(lambda: figures.curves(results), folder / "figures/curves")
    write_json(folder / _STAMP, {"stamp": results.stamp})


def discard(plan: Plan) -> None:
    """For a study that could not start: a table with no result in it is no table."""
    for name in (*FILES, _STAMP):
        remove(plan.folder / name)
    for folder in (plan.folder / "figures", plan.folder):
        with suppress(OSError):
            folder.rmdir()
