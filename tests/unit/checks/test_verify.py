"""`epidg verify`, and `epidg reference`, which lets only sound runs in."""

import json
import re
import shutil
import subprocess
from itertools import product
from pathlib import Path

import pytest
from helpers import command, feature_files, plan_of, put, run_here, stamps, study

from epidg.checks.reference_runs import missing
from epidg.cli.reference import add_all
from epidg.cli.train import train_one
from epidg.cli.verify import verify_all
from epidg.errors import UserError
from epidg.plan import digests
from epidg.records.one_run import Choice

WEAK = {"steps": 4, "batch_per_domain": 8, "lr": 0.01}  # so that some samples are wrong


@pytest.fixture
def finished(project):
    feature_files()
    study(train=WEAK, targets="west")
    run_here()


def only(pattern):
    [file] = stamps(pattern)
    return file


def edit(file, change):
    content = json.loads(file.read_text())
    change(content)
    put(file, json.dumps(content))


def failures(capsys, *names, tolerance=5):
    passed = verify_all(list(names), tolerance)
    found = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Failed")]
    assert passed == (not found)
    return found


def all_right(score):
    """A forgery that agrees with itself."""
    score["right_by_class"] = counts = score["samples_by_class"]
    rows = [[n * (i == j) for j in range(len(counts))] for i, n in enumerate(counts)]
    score["confusion"] = [" ".join(map(str, row)) for row in rows]
    score["accuracy"] = 100
    score["metrics"] |= dict.fromkeys(["balanced_accuracy", "macro_f1", "worst_class"], 100)


@pytest.mark.slow
def test_the_command_passes_changes_nothing_and_then_names_an_edited_score(finished):
    before = stamps("*")
    said = command("epidg", "verify", "mine")
    assert "1 run and 1 score, and the 1 model on disk. Made 1 score again" in said
    assert stamps("*") == before
    edit(only("accuracy-*.json"), lambda score: score.update(accuracy=99.5))
    said = command("epidg", "verify", status=1)
    assert f"{only('accuracy-*.json')}: accuracy is 99.5, but" in said


@pytest.mark.parametrize(
    ("pattern", "change", "cause"),
    [
        ("accuracy-*.json", lambda s: s["metrics"].update(macro_f1=1), "macro_f1 is 1, but"),
        ("accuracy-*.json", lambda s: s["confusion"].reverse(), "not those of its confusion"),
        ("accuracy-*.json", lambda s: s.update(target="north"), "a score on 'north'"),
        ("accuracy-*.json", lambda s: s.update(weights_sha256="0"), "of another model"),
        ("accuracy-*.json", lambda s: s.update(accuracy="high"), "of the wrong kind"),
        ("accuracy-*.json", lambda s: s.pop("format"), "is damaged"),
        ("accuracy-*.json", all_right, "100.00, but its model now scores"),
        ("run.json", lambda r: r["train"].update(steps=4000), "train.steps is 4000, but"),
        ("run.json", lambda r: r["train"].update(momentum=0), "train.momentum is 0, but"),
        ("run.json", lambda r: r["train"].pop("lr"), "train.lr is None, but"),
        ("run.json", lambda r: r.update(seed=7), "seed is 7, but"),
        ("run.json", lambda r: r["data"].update(west=r["data"]["north"]), "data is "),
    ],
)
@pytest.mark.slow
def test_an_edited_record_is_named(finished, capsys, pattern, change, cause):
    edit(only(pattern), change)
    [problem] = failures(capsys, "mine")
    assert str(only(pattern)) in problem and cause in problem


def test_a_truncated_model_is_named_and_what_is_absent_is_not_counted(finished, capsys):
    plan = plan_of()
    digests.record(plan.study, plan.dataset, plan.digests)  # as a launch does
    shutil.rmtree("data")
    assert verify_all(["mine"], 5)
    assert "the 1 model on disk. Made 0 scores again" in capsys.readouterr().out
    model = only("*.safetensors")
    put(model, model.read_bytes()[:-9])
    [problem] = failures(capsys, "mine")
    assert f"{model} is damaged" in problem
    model.unlink()
    assert verify_all(["mine"], 5) and "the 0 models on disk" in capsys.readouterr().out


def test_a_record_from_before_a_setting_existed_passes(finished, capsys):
    edit(only("run.json"), lambda record: record["train"].pop("batches"))
    shutil.rmtree("data/prepared")
    assert verify_all(["mine"], 5) and "Made 1 score again" in capsys.readouterr().out


def test_a_study_without_runs_is_not_called_verified(project, capsys):
    study()
    assert "holds no runs" in failures(capsys, "mine")[0]


@pytest.fixture
def head(no_reference, monkeypatch):
    """The project's one commit stands in for epidg's."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["commit", "--allow-empty", "--message", "Start"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    monkeypatch.setattr("epidg.records.provenance.STOCK", Path.cwd())
    monkeypatch.setattr("epidg.records.provenance.commit", lambda: commit)
    return commit


@pytest.fixture
def shareable(head):
    small = {"dataset": "colored_digits", "targets": "flip90", "train": WEAK}
    for name in ("ours", "theirs"):
        study(name, **small)
    run_here("ours")
    return small


def test_runs_enter_the_reference_unchanged_and_others_are_compared_with_them(shareable, capsys):
    add_all(["ours"])
    copies = sorted(Path("reference/ours").rglob("*.json"))
    assert len(copies) == 2 + 3  # a run, its score and three domains
    for copy in copies:
        assert copy.read_bytes() == Path("results", *copy.parts[1:]).read_bytes()
    run_here("theirs")
    assert verify_all(["theirs"], 0) and "compared 1 with" in capsys.readouterr().out

    edit(next(Path("reference").rglob("accuracy-*.json")), all_right)
    [problem] = failures(capsys, "theirs")
    assert "results/theirs/records/" in problem and "reference run's 100.00" in problem
    assert not failures(capsys, "theirs", tolerance=100)

    add_all(["ours"])  # it never replaces a run
    assert failures(capsys, "theirs")
    study("ours", **shareable | {"train": WEAK | {"lr": 0.02}})
    with pytest.raises(UserError, match="no longer plans"):
        add_all(["ours"])
    shutil.copy("config/studies/ours.yaml", "reference/ours/study.yaml")
    assert "is no run of" in failures(capsys, "ours")[0]


def test_the_reference_refuses_unknown_code_and_edited_scores(shareable, head):
    def trained_by(commit):
        edit(only("run.json"), lambda record: record["versions"].update(commit=commit))

    for commit in (f"{head}-dirty", "0" * 40, "HEAD", None):
        trained_by(commit)
        with pytest.raises(UserError, match="run.json was not trained by a commit"):
            add_all(["theirs", "ours"], ["agg"])
    assert not Path("results/theirs/records").exists()
    trained_by(head)
    edit(only("accuracy-*.json"), lambda score: score.update(accuracy=99))
    with pytest.raises(UserError, match="accuracy is 99"):
        add_all(["ours"])
    assert not Path("reference/ours").exists()


@pytest.mark.slow
def test_one_command_trains_what_the_reference_lacks_and_no_more(shareable, head, monkeypatch):
    add_all(["ours"])
    shutil.rmtree("results")  # as in a stranger's clone
    study("ours", **shareable | {"seeds": [0, 1]})
    monkeypatch.setattr("epidg.records.provenance.commit", lambda: f"{head}-dirty")
    with pytest.raises(UserError, match="need a clean git commit"):
        add_all(["ours"], ["agg"])
    monkeypatch.setattr("epidg.records.provenance.commit", lambda: head)
    add_all(["ours"], ["agg"])
    assert only("run.json").parent.name.startswith("seed1")
    assert len(list(Path("reference/ours").rglob("accuracy-*.json"))) == 2


def test_the_methods_take_turns_so_that_a_figure_finds_their_models_side_by_side(shareable):
    both = {"targets": ["flip10", "flip90"], "methods": ["agg", "epi_fcr"], "seeds": [0, 1]}
    study("theirs", **shareable | both)
    choices = missing(plan_of("theirs"), ["agg", "epi_fcr"])
    assert [(choice.seed, choice.target, choice.method) for choice in choices] == list(
        product(both["seeds"], both["targets"], both["methods"])
    )


def test_a_score_is_missing_only_where_its_run_was_trained(shareable):
    add_all(["ours"])
    study("ours", **shareable | {"figures": {"weight_noise": {"methods": "agg"}}})
    assert len(missing(plan_of("ours"), ["agg"])) == 1
    shutil.rmtree("results")  # a second training could never replace the first
    assert not missing(plan_of("ours"), ["agg"])


ROUTED = {"methods": ["agg", "epi_fcr"], "figures": ["routing"]}


def train(method):
    train_one("ours", Choice(method), "", None, False)


def reference_files():
    return sorted(
        file.name.split("-")[0] for file in Path("reference/ours/records").rglob("*.json")
    )


@pytest.mark.parametrize(("first", "second"), [("agg", "epi_fcr"), ("epi_fcr", "agg")])
def test_two_runs_that_a_figure_needs_enter_together(shareable, capsys, first, second):
    shutil.rmtree("results")
    study("ours", **shareable | ROUTED)
    train(first)
    add_all(["ours"])
    assert not reference_files()
    assert re.search(f"{first}/.* waits until", capsys.readouterr().out)
    train(second)
    add_all(["ours"])
    assert reference_files() == ["accuracy", "accuracy", "routing", "run.json", "run.json"]
    assert "waits" not in capsys.readouterr().out


def test_a_score_made_with_a_second_training_of_a_reference_run_stays_out(shareable):
    add_all(["ours"])
    shutil.rmtree("results")
    study("ours", **shareable | ROUTED)
    train("agg")
    edit(only("run.json"), lambda record: record.update(seconds=1234))  # as on another machine
    train("epi_fcr")
    assert only("routing-*.json")
    add_all(["ours"])
    assert reference_files() == ["accuracy", "accuracy", "run.json", "run.json"]
