"""`summary/`: each study's results in the small files that `dvc metrics` and `dvc plots` read."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from epidg.core.files import FORMAT, remove, write_text
from epidg.core.text import csv_of, slug
from epidg.report.results import Results
from epidg.report.table import AVERAGE
from epidg.report.tables.results_table import make_table

SUMMARY = Path("summary")


def write(results: Results) -> None:
    """Write a study's mean scores and validation curves under `summary/`, replacing the old ones.

    A cell that lacks seeds is left out, because these files have no place to say so.
    """
    name, table = results.plan.name, make_table(results)
    means = {
        (column.key, row.name): round(cell.mean, 2)
        for row in table.rows
        for column, cell in zip(table.columns, row.cells, strict=True)
        if cell.complete and cell.mean is not None
    }
    discard(name)
    if not means:
        return
    # Each line stands alone, so that git's union of two versions is still JSON.
    lines = [f" {json.dumps(f'{key}.{row}')}: {mean}," for (key, row), mean in means.items()]
    seeds = f' "seeds": {len(results.study.settings.seeds)},'
    text = "\n".join(["{", *lines, seeds, f' "format": {FORMAT}', "}\n"])
    write_text(SUMMARY / "metrics" / f"{name}.json", text)
    averages = [(key, mean) for (key, row), mean in means.items() if row == AVERAGE]
    if averages:
        write_text(SUMMARY / "accuracy" / f"{name}.csv", csv_of(["method", "accuracy"], averages))
    for number, spec in enumerate(results.study.specs, 1):
        by_step = defaultdict(list)
        for run in {e.run.id for e in results.chosen() if e.spec is spec}:
            record = results.runs[run]
            if not record["curve"]:  # it was fitted in one go, so its checks are not steps
                continue
            for check in record["validation"]:
                by_step[check["step"]].append(check["accuracy"])
        if curve := [(step, round(fmean(by_step[step]), 2)) for step in sorted(by_step)]:
            stem = spec.label if slug(spec.label) == spec.label else f"column{number}"
            path = SUMMARY / "validation" / name / f"{stem}.csv"
            write_text(path, csv_of(["step", "accuracy"], curve))


def discard(study: str) -> None:
    """Delete a study's files under `summary/`."""
    for path in (f"metrics/{study}.json", f"accuracy/{study}.csv", f"validation/{study}"):
        remove(SUMMARY / path)
