"""The figure `embedding`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import feature_files, patients, plan_of, run_here, study

from epidg.errors import UserError
from epidg.evaluation.embedding import GRID, _project
from epidg.records.pending import Work
from epidg.report.figures import canvas, figures_of
from epidg.report.figures.embedding import embedding_data
from epidg.report.results import Results


def test_it_draws_the_chosen_trial_of_the_first_seed_and_trains_nothing(project):
    feature_files()
    settings = {"targets": "west", "search": {"space": {"train.lr": [1e-7, 0.03]}}}
    study(**settings, methods=["agg", "majority"])
    run_here()
    study(**settings, methods=["agg", "majority"], figures={"embedding": {"samples": 20}})
    assert not Work(plan_of()).to_train
    results = run_here()
    data = embedding_data(results)
    assert set(data.method) == {"agg"}
    assert list(data.domain[data.role == "target"]) == ["west"] * 20
    assert set(data.domain[data.role == "source"]) == {"north", "south"}
    [chosen] = [e.run for e in results.chosen() if e.spec.label == "agg"]
    [score] = [score for e, score in results.planned("embedding") if e.run == chosen]
    stored = " ".join(cloud["points"] for cloud in score["clouds"]).split()
    assert stored == [f"{x},{y}" for x, y in zip(data.x, data.y, strict=True)]
    # The classes are far apart, so a point's nearest neighbour is of its own class.
    points, classes = data[["x", "y"]].to_numpy(), data["class"].to_numpy()
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 2 * GRID * np.eye(len(points))
    assert (classes[distances.argmin(1)] == classes).mean() > 0.9
    canvas.save(figures_of(results)["embedding"].draw, results, Path("embedding"))
    by_class, panel, by_domain, other_panel = canvas.tiles(Path("embedding.png"))
    # Each legend, which is low, comes before its panel.
    assert by_class.height < panel.height / 2 and by_domain.height < other_panel.height / 2


def test_its_record_holds_no_name_or_order_of_samples(project):
    Path("data").mkdir(exist_ok=True)
    pd.DataFrame(patients()).to_csv("data/all.csv", index=False)
    columns = {"label": pd.read_csv("data/all.csv").columns[-1], "domain": "hospital"}
    study(
        dataset={"path": "data/all.csv", "columns": columns},
        targets="site1",
        figures={"embedding": {"samples": 10}},
    )
    results = run_here()
    [(evaluation, _)] = results.planned("embedding")
    record = json.loads(results.records.path(evaluation.run, evaluation.name).read_text())
    assert set(record) == {"format", "scorer", "weights_sha256", "target", "sha256", "clouds"}
    assert len(record["clouds"]) >= 3
    for cloud in record["clouds"]:
        assert set(cloud) == {"domain", "class", "points"}
        points = [list(map(int, point.split(","))) for point in cloud["points"].split()]
        assert points == sorted(points)


def test_only_one_target_and_one_seed_are_scored(project):
    feature_files()
    study(seeds=[3, 1], figures={"embedding": {"target": "South"}})
    [planned] = [e for e in plan_of().evaluations if e.scorer == "embedding"]
    assert (planned.target, planned.run.seed) == ("south", 3)
    assert set(planned.reads) == {"north", "south", "west"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"figures": {"embedding": {"target": "wets"}}}, "embedding.target: no such target.*west"),
        ({"figures": {"embedding": {"methods": "erm"}}}, "`methods` has no 'erm'"),
        ({"figures": ["embedding"], "methods": ["logistic"]}, "no method trains a network"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused(project, changes, message):
    feature_files()
    study(**changes)
    with pytest.raises(UserError, match=message):
        plan_of()


@pytest.mark.parametrize("features", [np.ones((9, 4)), np.arange(9.0)[:, None], np.eye(2)])
def test_equal_narrow_or_few_features_still_get_positions(features):
    positions = _project(features, 30, 0)
    assert positions.shape == (len(features), 2)
    assert positions.min() >= 0 and positions.max() <= GRID


def test_a_record_without_its_scorers_keys_is_named_as_damaged(project):
    feature_files()
    study(targets="west", figures={"embedding": {"samples": 5}})
    results = run_here()
    [(evaluation, _)] = results.planned("embedding")
    file = results.records.path(evaluation.run, evaluation.name)
    file.write_text(file.read_text().replace('"clouds"', '"other"'))
    [message] = Results(results.plan).damaged
    assert f"{file} is damaged: it lacks `clouds`" in message
