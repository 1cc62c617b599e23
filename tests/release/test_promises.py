"""What the releases stored and computed still holds. Never remake the archives.

Each is a project that its commit made with `epidg init` and `epidg run`: its Snakefile and
profiles, generated data, a method of its own, the finished studies `rows` and `pictures`, and the
study `stopped`, whose run has a checkpoint at step 15 of 30. That of d515a35 also has `patients`,
a table with gaps and categories, and the answers that the release gave with each of its models.
In that of 2c7240c the table has a group too. It adds the searches `grid`, `drawn` and `listed`, and
a model from `epidg deploy` with its answers.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import CPU, made_since, plan_of, snakemake, stamps
from release import loss_curves

import epidg
from epidg.cli.verify import verify_all
from epidg.data.store import opened
from epidg.methods import METHODS
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime


@pytest.fixture(params=["e909f23", "d515a35", "2c7240c"])
def released(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.gz")) as archive:
        archive.extractall(tmp_path / "released", filter="data")
    monkeypatch.chdir(tmp_path / "released")
    opened.cache_clear()


@pytest.mark.slow
def test_its_own_snakefile_retrains_nothing_and_gives_the_same_scores(released):
    before = stamps("*")
    tables = {path: pd.read_csv(path) for path in Path("results").glob("*/results.csv")}
    said = snakemake("--config", "device=cpu")
    assert "stopped: 0 runs to train, 1 to copy" in said  # `rows` has finished that very run
    assert "rows: " not in said.split("stopped: 0 runs")[0]
    for pattern in ("*.safetensors", "run.json", "accuracy-*.json"):
        assert [path.parts[1] for path in made_since(before, pattern)] == ["stopped"]
    assert Path("results/rows/results.csv") in tables
    for path, then in tables.items():
        pd.testing.assert_frame_equal(pd.read_csv(path)[then.columns], then)


def test_its_models_load_and_give_their_recorded_scores(released, capsys):
    assert verify_all(["rows", "pictures"], 0)
    assert "the 3 models on disk. Made 3 scores again" in capsys.readouterr().out
    west = np.load("data/mine/west.npz")
    for row in epidg.results("rows").itertuples():
        said = epidg.load(row.model)(torch.tensor(west["features"])).argmax(1).numpy()
        assert 100 * np.mean(said == west["labels"]) == pytest.approx(row.accuracy)


@pytest.mark.parametrize("released", ["d515a35", "2c7240c"], indirect=True)
def test_its_models_of_a_table_give_the_same_probabilities(released):
    answers, frame = np.load("answers.npz"), pd.read_csv("data/patients.csv")
    assert verify_all(["patients"], 0) and len(answers) == 3
    for row in epidg.results("patients").itertuples():
        probabilities = epidg.load(row.model).predict_proba(frame)
        np.testing.assert_allclose(probabilities, answers[row.method], atol=1e-5)


def test_none_of_its_finished_studies_has_work_left(released):
    finished = [path.parent.name for path in Path("results").glob("*/results.csv")]
    assert "rows" in finished
    for name in finished:
        work = Work(plan_of(name))
        assert not work.to_train and not work.to_copy and not any(work.to_score.values()), name


@pytest.mark.parametrize("released", ["2c7240c"], indirect=True)
@pytest.mark.parametrize("search", ["grid", "drawn", "listed"])
def test_its_searches_choose_the_same_trials(released, search):
    then = pd.read_csv(f"results/{search}/results.csv")
    now = epidg.results(search)
    assert [Path(model).name for model in now.model] == [Path(model).name for model in then.model]
    assert list(now.accuracy) == pytest.approx(list(then.accuracy))
    assert len(epidg.results(search, trials=True)) == 2


@pytest.mark.parametrize("released", ["2c7240c"], indirect=True)
def test_its_deployed_model_gives_the_same_answers_outside_its_project(released, monkeypatch):
    answers, frame = np.load("deployed.npz"), pd.read_csv("data/patients.csv")
    Path("deployed.safetensors").rename("../deployed.safetensors")
    monkeypatch.chdir("..")
    model = epidg.load("deployed.safetensors")
    np.testing.assert_allclose(model.predict_proba(frame), answers["probabilities"], atol=1e-5)
    assert list(model.predict(frame)) == list(answers["classes"])


def test_its_checkpoint_resumes_to_the_releases_own_curve(released):
    plan, steps = plan_of("stopped"), []
    [run] = plan.runs.values()
    trainer.train_and_record(plan, Runtime(CPU, lambda what, done, total: steps.append(done)), run)
    assert steps == list(range(16, 31))
    unbroken = Records(plan_of("rows")).read(run)["curve"]
    assert Records(plan).read(run)["curve"] == [pytest.approx(p, rel=1e-3) for p in unbroken]


@pytest.mark.parametrize("method", loss_curves.STEPPING)
def test_a_methods_losses_change_only_with_its_version(project, method):
    """`loss_curves.py` says how to record a new version's."""
    recorded = json.loads(loss_curves.FILE.read_text())[method]
    assert METHODS[method].version == recorded["version"]
    expected = {t: pytest.approx(v, rel=2e-3, abs=1e-5) for t, v in recorded["losses"].items()}
    assert loss_curves.curve(method) == expected
