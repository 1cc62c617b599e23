"""`epidg clean` keeps every run that some study plans."""

from pathlib import Path

import pytest
from helpers import feature_files, plan_of, put, stamps, study

from epidg import stages
from epidg.cli.clean import clean
from epidg.cli.train import train_one
from epidg.records.one_run import Choice
from epidg.records.pending import Work
from epidg.stages.runtime import Runtime

OLD, NEW = Path("config/studies/mine.yaml"), Path("config/studies/ours.yaml")


@pytest.fixture(autouse=True)
def trained(project):
    """One run of the study as it is, and one with `--set`."""
    feature_files()
    study(targets="west", train={"steps": 2})
    for changes in ([], ["train.lr=0.5"]):
        train_one("mine", Choice("agg"), "", None, False, changes)


def models_after_cleaning(**options):
    clean([], delete=True, **options)
    return sorted(path.parts[1] for path in stamps("*.safetensors"))


def test_runs_made_with_set_are_kept_until_their_file_is_deleted(capsys):
    assert models_after_cleaning() == ["mine", "mine"]
    [file] = Path("results/mine/variants").iterdir()
    assert f"with train.lr=0.5. To drop them, delete {file}." in capsys.readouterr().out
    file.unlink()
    assert models_after_cleaning() == ["mine"] and not Work(plan_of()).to_score


def test_a_renamed_studys_runs_are_kept_until_it_has_copied_them():
    OLD.rename(NEW)
    assert models_after_cleaning() == ["mine", "mine"]
    work = Work(plan_of("ours"))
    assert len(work.to_copy) == 1
    stages.run_all(work, Runtime())
    assert models_after_cleaning() == ["mine", "ours"]  # the one of `--set` has no copy
    NEW.unlink()
    assert models_after_cleaning() == []


def test_a_renamed_study_keeps_its_runs_without_its_data():
    OLD.rename(NEW)
    Path("data/mine").rename("elsewhere")
    assert models_after_cleaning() == ["mine", "mine"]


def test_a_renamed_study_with_a_typing_error_keeps_its_runs(capsys):
    put(OLD.rename(NEW), "methods: [")
    assert models_after_cleaning() == ["mine", "mine"]
    assert "it may have been renamed to ours" in capsys.readouterr().out
    assert models_after_cleaning(force=True) == []


def test_a_copy_of_the_file_keeps_what_the_edited_study_has_dropped():
    put(NEW, OLD.read_text())
    study(targets="west", train={"steps": 3})
    assert models_after_cleaning() == ["mine"] and len(Work(plan_of("ours")).to_copy) == 1
