"""Sharing through real git and real DVC. The remote is a folder, or else EPIDG_TEST_REMOTE."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    CHECKOUT,
    command,
    feature_files,
    image_folders,
    made_since,
    put,
    run_here,
    snakemake,
    stamps,
    study,
)

from epidg.cli.track import track_all
from epidg.errors import UserError

TABLE = Path("results/mine/table.md")


@pytest.fixture(autouse=True)
def tools(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc"))
    person = "[user]\nname = test\nemail = test@localhost\n[pull]\nrebase = false\n"
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(put(tmp_path / "gitconfig", person)))


def git(*arguments):
    done = subprocess.run(["git", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def dvc(*arguments, **options):
    return command("dvc", *arguments, **options)


def add_remote(tmp_path):
    given = os.environ.get("EPIDG_TEST_REMOTE")
    url = f"{given}/{tmp_path.name}" if given else str(tmp_path / "remote")
    dvc("remote", "add", "--default", "store", url)


def commit():
    put(".git/info/exclude", "/data/mine/")
    git("add", "--all")
    git("commit", "--message", "Add runs")


def models():
    return {path: path.read_bytes() for path in stamps("*.safetensors")}


def test_a_clone_with_no_data_pulls_and_rebuilds_everything(project, tmp_path, monkeypatch):
    image_folders()
    settings = {"methods": {"agg": {}, "epi_fcr": {}}, "targets": "west"}
    settings["figures"] = {"routing": {}, "weight_noise": {"draws": 1}}
    settings["dataset"] = {"path": "data/mine", "show_samples": True}
    study(**settings)
    add_remote(tmp_path)
    example = Path(shutil.copy(CHECKOUT / "config/studies/glyphs.yaml", "config/studies"))
    assert "Tracked 2 new models" in dvc("repro") and not Path("results/glyphs").exists()
    example.unlink()
    commit()
    assert not git("status", "--porcelain")
    dvc("push")
    table, trained = TABLE.read_text(), models()
    made = {path for path in stamps("*") if not {"datasets", "predictions"} & set(path.parts)}

    # G
    git("clone", project, tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert not (TABLE.exists() or models() or Path("data").exists())
    dvc("pull")
    before = stamps("*")
    assert "to train" not in snakemake()
    assert (TABLE.read_text(), models()) == (table, trained)
    assert made <= stamps("*").keys() and made_since(before) == []
    assert not Path("data").exists() and not git("status", "--porcelain")
    assert "Unavailable" in next(Path("results/datasets").glob("*.html")).read_text()
    shown = json.loads(dvc("metrics", "show", "--json"))[""]["data"]["summary/metrics/mine.json"]
    assert f"{shown['data']['agg.west']:.1f}" in table

    # B and C, given the data. One run fails, and the others are tracked all the same.
    shutil.copytree(project / "data/mine", "data/mine")
    wild = {"method": "agg", "train": {"lr": 1e20}}
    methods = {"agg": {}, "epi_fcr": {"lambda_f": 1}, "epi_r": {}, "wild": wild}
    study(**settings | {"methods": methods})
    assert "Tracked 2 new models" in dvc("repro", status=255)
    assert [path.parts[3] for path in made_since(before)] == ["epi_fcr", "epi_r"]
    assert "epi_r.Average" in dvc("metrics", "diff")
    dvc("plots", "show")
    assert "epi_r" in Path("dvc_plots/index.html").read_text()
    study(**settings)
    assert "to train" not in snakemake()
    assert TABLE.read_text() == table


def test_partial_pulls_unpushed_runs_and_merges_lose_nothing(project, tmp_path, monkeypatch):
    def work_in(folder, seeds, methods):
        monkeypatch.chdir(folder)
        feature_files()
        study(targets="west", seeds=seeds, methods=methods)
        run_here()
        track_all()
        return models()

    add_remote(tmp_path)
    first = work_in(project, [0, 1], ["agg"])
    commit()
    dvc("push")
    clone = tmp_path / "clone"
    git("clone", project, clone)

    # One model is pulled, and more are trained. Meanwhile the other person adds a seed.
    monkeypatch.chdir(clone)
    dvc("pull", f"{min(first)}.dvc")
    ours = work_in(clone, [0, 1], ["agg", "epi_r"])
    assert len(ours) == 3 and max(first) not in ours
    commit()
    theirs = work_in(project, [0, 1, 2], ["agg"])
    git("checkout", "config")  # the two edits of the study would be a plain conflict in git
    commit()
    dvc("push")

    # Their run arrives over ours, which are not pushed, and over one that is not even tracked.
    monkeypatch.chdir(clone)
    study("other", targets="west")
    run_here("other")
    ours = models()
    git("pull", "--no-edit")
    json.loads(Path("summary/metrics/mine.json").read_text())
    dvc("pull", "-R", "results/mine")
    assert models() == ours | theirs
    track_all()
    commit()
    dvc("push")
    monkeypatch.chdir(project)
    git("pull", clone)
    dvc("pull")
    assert models() == ours | theirs and len(models()) == 6


def test_a_model_that_a_new_score_needs_is_pulled_and_never_retrained(project, tmp_path):
    feature_files()
    settings = {"protocol": "single_source", "sources": "north"}
    study(**settings, targets="west")
    run_here()
    track_all()
    [(model, trained)] = models().items()
    record = stamps("run.json")
    model.unlink()
    cache = Path(".dvc/cache").rename(tmp_path / "cache")

    study(**settings)
    assert f"dvc pull --force {model}.dvc" in snakemake(status=1)  # there is no remote yet
    dvc("remote", "add", "--default", "store", str(cache))
    assert "0 runs to train and 1 to score" in snakemake()
    assert (model.read_bytes(), stamps("run.json")) == (trained, record)
    assert "failed" not in TABLE.read_text()


def test_a_damaged_model_is_not_tracked(project):
    feature_files()
    study()
    run_here()
    damaged = min(models())
    damaged.write_bytes(damaged.read_bytes()[:100])
    with pytest.raises(UserError, match="is damaged, so it is not tracked"):
        track_all()
    assert len(stamps("*.dvc")) == 2 and not Path(f"{damaged}.dvc").exists()


def test_the_checkout_ignores_results_until_they_are_tracked(project):
    shutil.copy(CHECKOUT / ".gitignore", ".gitignore")
    feature_files()
    study(targets="west")
    run_here()
    assert "results" not in git("status", "--porcelain")
    track_all()
    commit()
    kinds = {Path(name).suffix for name in git("ls-files", "results/mine").splitlines()}
    assert kinds == {".json", ".dvc"}
    assert git("ls-files", "results/mine/weights").count(".dvc") == 1
    next(iter(models())).unlink()
    dvc("checkout")
    assert len(models()) == 1
