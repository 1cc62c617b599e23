"""`method: sklearn`."""

import subprocess
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from helpers import feature_files, image_folders, plan_of, put, run_here, score_rows, study
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import epidg
from epidg.cli import use
from epidg.errors import UserError
from epidg.methods import estimator
from epidg.report import outputs
from epidg.stages import training as trainer
from epidg.training.models import model_file


def wrapped(path, **more):
    return {"it": {"method": "sklearn", "estimator": path} | more}


@pytest.fixture(autouse=True)
def trusted(monkeypatch):
    monkeypatch.setattr(estimator, "TRUSTED", set(estimator.TRUSTED))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("path", "params"),
    [
        ("sklearn.svm.LinearSVC", {"C": 0.1}),
        ("sklearn.ensemble.RandomForestClassifier", {"n_estimators": 4, "max_depth": None}),
        ("sklearn.neighbors.KNeighborsClassifier", {"n_neighbors": 4}),
        ("sklearn.ensemble.HistGradientBoostingClassifier", {"max_iter": 3}),
    ],
)
def test_it_predicts_as_the_same_estimator_fitted_by_hand(project, path, params, classes):
    random = np.random.default_rng(0)
    for name in ("north", "south", "west"):
        y = np.arange(90) % classes
        np.savez(put(f"data/mine/{name}.npz", ""), x=random.normal(y[:, None], 1.5, (90, 4)), y=y)
    study(targets="west", seeds=[3], methods=wrapped(path, params=params))
    results = run_here()
    [row], [run] = score_rows(results), results.plan.runs.values()

    sources = trainer.split_of(results.plan, run).train
    x = np.concatenate([rows.store.inputs[rows.index] for rows in sources])
    by_hand, scaler = resolve_name(path)(**params), StandardScaler().fit(x)
    if "random_state" in by_hand.get_params():
        by_hand.set_params(random_state=3)
    by_hand.fit(scaler.transform(x), np.concatenate([rows.labels for rows in sources]))
    west = np.load("data/mine/west.npz")
    expected = by_hand.predict(scaler.transform(west["x"].astype(np.float32)))
    assert 40 < row["accuracy"] < 95
    assert epidg.load(row["model"]).predict(west["x"]).tolist() == expected.tolist()
    assert pd.read_parquet(row["predictions"]).prediction.astype(int).tolist() == expected.tolist()


@pytest.mark.slow
def test_it_is_searched_on_a_frozen_networks_features(project):
    image_folders()
    methods = wrapped("sklearn.svm.LinearSVC", search={"params.C": [1e-9, 1]})
    study(targets="west", network={"name": "lenet", "image_size": 16}, methods=methods)
    outputs.write(results := run_here())
    assert [run.spec.settings.params for run in results.plan.runs.values()] == [
        {"C": 1e-9},
        {"C": 1},
    ]
    assert len(pd.read_csv("results/mine/trials.csv")) == 2
    [row] = score_rows(results)
    assert epidg.load(row["model"]).predict(["data/mine/west/dog/0.png"]).tolist() == ["dog"]
    with pytest.raises(UserError, match="estimator cannot be exported"):
        use.export(Path(row["model"]), Path("model.pt2"), False)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (wrapped("sklearn.svm.LinearSCV"), "it.estimator: .*Did you mean 'sklearn.svm.LinearSVC'"),
        (wrapped("LinearSVC"), "cannot be imported. Did you mean 'sklearn.svm.LinearSVC'"),
        (
            wrapped("sklearn.svm.LinearSVR"),
            "is not a classifier. Did you mean 'sklearn.svm.LinearSVC'",
        ),
        (wrapped("absent.Zzz"), "Is its package installed"),
        (wrapped("os.system"), "is not a classifier"),
        (wrapped("sklearn.svm.SVC", params={"kernal": "rbf"}), "Did you mean 'kernel'"),
        (
            wrapped("sklearn.svm.SVC", params={"C": -1}),
            r"mine.yaml:\d+: methods.it.params: The 'C'",
        ),
        (
            {"erm": {"search": {"train.lr": [1, 2]}}}
            | wrapped("sklearn.svm.SVC", search={"params.C": [1, 2, 3]}),
            "every searched method gets the same budget",
        ),
    ],
)
def test_a_mistake_is_refused_before_training(project, entry, message):
    feature_files()
    study(methods=entry)
    with pytest.raises(UserError, match=message):
        plan_of()


def test_another_packages_classifier_loads_only_where_it_is_trusted(project, monkeypatch):
    code = (
        "class Last:\n    def fit(self, x, y):\n        self.classes_ = sorted(set(y.tolist()))\n"
    )
    put("site/a_lab.py", code + "    def predict(self, x):\n        return x[:, :3].argmax(1)\n")
    monkeypatch.syspath_prepend("site")
    feature_files()
    study(targets="west", methods=wrapped("a_lab.Last"))
    [row] = score_rows(run_here())
    assert row["accuracy"] > 90
    estimator.TRUSTED.remove("a_lab")
    with pytest.raises(
        UserError, match=r"holds a_lab.Last, which epidg does not load.*epidg.trust"
    ):
        epidg.load(row["model"])
    assert len(epidg.load(row["model"], ".").predict(np.zeros((2, 6)))) == 2


def test_a_model_that_names_a_function_is_refused(project):
    feature_files()
    study(targets="west", methods=wrapped("sklearn.svm.LinearSVC"))
    [row] = score_rows(run_here())
    state, metadata = model_file.read(Path(row["model"]))
    planted = skops.io.dumps(FunctionTransformer(subprocess.check_output))
    state["network.heads.0._extra_state"] = torch.tensor(list(planted), dtype=torch.uint8)
    model_file.write(state, metadata, Path("planted.safetensors"))
    with pytest.raises(UserError, match="holds subprocess.check_output"):
        epidg.load("planted.safetensors")
    assert not estimator._is_trusted("sklearn.utils._testing.check_output")
    assert not estimator._is_trusted("sklearn.datasets.fetch_openml")
