"""Generated tables of three sites, and studies of them from `epidg new`."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from helpers import own, put, run_here

from epidg.cli.new import write_study
from epidg.report.tables.results_table import make_table

SITES = ["east", "north", "west"]
FEATURES = list("abcdef")
STUDY = Path("config/studies/mine.yaml")


def table(random, rows=200, signal=0.0):
    """With no signal, nothing honest scores above 50%. With 3, about 93%."""
    label = random.integers(2, size=3 * rows)
    frame = pd.DataFrame(random.normal(size=(3 * rows, 6)).round(3), columns=FEATURES)
    return frame.assign(a=frame.a + signal * label, site=np.repeat(SITES, rows), label=label)


def save(frame):
    put("data/mine/table.csv", frame.to_csv(index=False))


def save_by_site(frame, change=lambda rows: rows):
    for site, rows in frame.groupby("site"):
        rows = rows.drop(columns="site")
        put(f"data/mine/{site}.csv", (change(rows) if site == "west" else rows).to_csv(index=False))


def new(**options):
    """The `dataset` that `epidg new` writes."""
    STUDY.unlink(missing_ok=True)
    write_study("mine", Path("data/mine"), **options)
    return yaml.safe_load(STUDY.read_text())["dataset"]


def run_new(method="logistic", **changes):
    new()
    content = yaml.safe_load(STUDY.read_text())
    put(STUDY, yaml.safe_dump(content | {"methods": [method], "seeds": [0]} | changes))
    return run_here()


def accuracy(results):
    return make_table(results).average.cells[0].mean


def silent(**dataset):
    """The data, as a study reads it that names only its domains' column."""
    return own(**{"columns": {"domain": "site"}} | dataset)
