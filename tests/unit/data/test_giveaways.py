"""Columns that reveal the label, and measurements that only seem to."""

import numpy as np
import pandas as pd
import pytest
from helpers import plan_of, study
from sites import FEATURES, new, save, silent, table

from epidg.errors import UserError

pytestmark = pytest.mark.usefixtures("project")


def in_order_of_the_label(frame, values):
    return frame.sort_values("label").assign(extra=values).sample(frac=1, random_state=0)


GIVEAWAYS = {
    "an accession number": lambda f, r: in_order_of_the_label(f, r.integers(1, 9, 600).cumsum()),
    "with wide gaps": lambda f, r: in_order_of_the_label(f, r.integers(1, 9999, 600).cumsum()),
    "a clock": lambda f, r: f.assign(extra=0.02 * np.arange(600)),
    "the label in words": lambda f, r: f.assign(extra=f.label.map({0: "home", 1: "died"})),
    "the label in numbers": lambda f, r: f.assign(extra=np.where(f.index < 3, 7, 5 + 2 * f.label)),
    "a finer label": lambda f, r: f.assign(extra=f.label * r.integers(1, 4, 600)),
    "known for one class": lambda f, r: f.assign(extra=f.b.where(f.label == 1)),
    "a date of entry": lambda f, r: in_order_of_the_label(f, pd.date_range("2020", periods=600)),
}


@pytest.mark.parametrize("kind", GIVEAWAYS)
def test_a_column_that_gives_the_answer_away_is_never_a_feature(random, kind, capsys):
    save(GIVEAWAYS[kind](table(random), random))
    columns = new()["columns"]
    assert (columns["features"], columns["ignore"]) == (FEATURES, ["extra"])
    data = silent(columns={"domain": "site", "categorical": "auto"})
    if kind == "a date of entry":
        assert "orders the rows" in " ".join(data.identity().notes)
    else:
        assert "Column 'extra' is left out" in capsys.readouterr().out
        with pytest.raises(UserError, match=r"column 'extra' .*ignore: \[extra\]"):
            data.identity()


MEASUREMENTS = {
    "floats": lambda f, r: r.normal(10 * f.label, 1),
    "whole numbers": lambda f, r: r.normal(100 + 80 * f.label, 10).round(),
    "large numbers": lambda f, r: r.normal(2e7 + 1e7 * f.label, 5e5).round(),
    "prices": lambda f, r: 500 * r.lognormal(6 + f.label, 1).round(),
    "a good test": lambda f, r: f.label ^ (r.random(600) < 0.05),
}


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_a_measurement_that_separates_the_classes_is_kept(random, kind):
    frame = table(random)
    save(frame.assign(extra=MEASUREMENTS[kind](frame, random)))
    assert silent().identity().shape == [7]


def test_only_the_sources_say_what_gives_the_answer_away(random):
    frame = table(random)
    save(frame.assign(extra=np.where(frame.site == "west", -999, frame.b * 2)))
    study(dataset={"path": "data/mine", "columns": {"domain": "site"}}, targets="west")
    assert plan_of().data.shape == [7]
