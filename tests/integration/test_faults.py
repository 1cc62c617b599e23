"""Faults end in a clear message, and lose no finished run."""

import json
import os
import re
import resource
from pathlib import Path

import pytest
import torch
from helpers import (
    CPU,
    command,
    feature_files,
    image_folders,
    plan_of,
    put,
    run_here,
    snakemake,
    stamps,
    study,
)

from epidg import stages
from epidg.cli.clean import clean
from epidg.cli.report import report
from epidg.core import files
from epidg.data.store import opened
from epidg.errors import UserError
from epidg.project import PAGE, Config
from epidg.records.records import Records
from epidg.report.results import Results
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.stages.scoring import Evaluator
from epidg.training.checkpoints import Checkpoints
from epidg.training.models import model
from epidg.workflow import faults
from epidg.workflow.progress.launch_dir import sole_controller

TABLE = Path("results/mine/table.md")


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_a_full_disk_keeps_the_runs_that_were_being_replaced(project):
    feature_files()
    study(network={"name": "mlp", "hidden": [512, 512]}, train={"steps": 2}, targets="west")
    run_here()
    before = stamps("*.safetensors") | stamps("run.json")

    def limit():  # stands in for the disk: reports fit, and a model does not
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    said = snakemake("--forcerun", "train", status=1, preexec_fn=limit)
    assert said.count("The disk is full") == 1
    assert stamps("*.safetensors") | stamps("run.json") == before
    assert not stamps("*.partial")


def test_a_truncated_record_is_a_gap_until_it_is_mended(project):
    feature_files()
    study()
    run_here()
    record = min(stamps("accuracy-*.json"))
    truncate(record)
    for _ in range(2):  # also when there is nothing else to do
        assert f"{record} is damaged. Restore it" in snakemake(status=1)
    assert TABLE.read_text().count("| failed |") == 2
    before = stamps("*.safetensors")
    record.unlink()
    assert run_here().complete and stamps("*.safetensors") == before


def test_a_launch_names_the_models_that_are_cut_short_or_gone(project):
    feature_files()
    study(seeds=[0, 1], keep_weights="first_seed")
    run_here()
    assert "Warning" not in snakemake("--dry-run")
    cut, gone, _ = sorted(stamps("*.safetensors"))
    truncate(cut)
    gone.unlink()
    said = snakemake()
    assert f"{cut} is damaged" in said and f"{gone} is missing" in said


def test_a_truncated_model_is_never_scored(project):
    feature_files()
    study(targets="west")
    [(evaluation, _)] = run_here().scored
    truncate(min(stamps("*.safetensors")))
    with pytest.raises(UserError, match="is damaged.*or delete results/mine/records/agg/"):
        Evaluator(plan_of(), CPU).evaluate(evaluation)
    with pytest.raises(UserError, match="damaged"):
        model.load(min(stamps("*.safetensors")))


def test_a_score_of_another_training_of_the_run_is_no_result(project):
    feature_files()
    study(targets="west")
    run_here()
    record = min(stamps("run.json"))
    put(record, json.dumps(json.loads(record.read_text()) | {"weights_sha256": "theirs"}))
    [reason] = Results(plan_of()).failures.values()
    assert "is the score of another model" in reason


class Planted:
    def __reduce__(self):
        return os.mkdir, ("code ran",)


@pytest.mark.parametrize("fault", ["truncated", "code"])
def test_a_bad_checkpoint_is_reported_and_never_executed(project, caplog, fault):
    feature_files()
    for name in ("whole", "mine"):
        study(name, targets="west")
    [whole], plan = run_here("whole").runs.values(), plan_of()
    [run] = plan.runs.values()

    def stop(what, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer.train_and_record(plan, Runtime(CPU, stop, config=Config(checkpoint_minutes=0)), run)
    checkpoint = Records(plan).checkpoint(run)
    if fault == "code":
        torch.save({"format": 1, "done": Planted()}, checkpoint)
    else:
        truncate(checkpoint)
    trainer.train_and_record(plan, Runtime(), run)
    assert "is damaged, so its run starts again" in caplog.text
    assert Records(plan).read(run)["weights_sha256"] == whole["weights_sha256"]
    assert not Path("code ran").exists() and not checkpoint.exists()


def test_a_run_carries_on_after_the_format_is_raised(project, monkeypatch, caplog):
    feature_files()
    for name in ("whole", "mine"):
        study(name, targets="west")
    [whole], plan = run_here("whole").runs.values(), plan_of()
    [run], steps, migrated = plan.runs.values(), [], set()

    def stop(what, done, total):
        if done == 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer.train_and_record(plan, Runtime(CPU, stop, config=Config(checkpoint_minutes=0)), run)
    with monkeypatch.context() as older:
        older.setattr(files, "FORMAT", 0)
        with pytest.raises(UserError, match="written by a newer epidg"):
            Checkpoints(Records(plan).checkpoint(run)).load()
    monkeypatch.setattr(files, "FORMAT", 2)
    monkeypatch.setitem(files.MIGRATIONS, 1, lambda old, path: migrated.add(path.suffix) or old)
    trainer.train_and_record(plan, Runtime(CPU, lambda what, done, total: steps.append(done)), run)
    assert min(steps) >= 20 and "damaged" not in caplog.text
    assert Records(plan).read(run)["weights_sha256"] == whole["weights_sha256"]
    model.load(Records(plan, "whole").weights(run))
    assert Records(plan, "whole").read(run) == whole
    assert migrated == {".pt", ".json", ".safetensors"}


def test_running_out_of_memory_names_the_setting():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**60, dtype=torch.uint8)
    assert "train.micro_batch" in faults.explain(raised.value)
    assert not faults.explain(RuntimeError("shapes differ"))


def test_a_model_that_does_not_fit_in_memory_is_not_called_damaged(project, monkeypatch):
    feature_files()
    study(targets="west")
    run_here()
    monkeypatch.setattr(model, "Factory", lambda *_, **__: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(UserError, match="too little memory to load"):
        model.load(min(stamps("*.safetensors")))


@pytest.mark.parametrize("frozen", [False, True])
def test_zeroed_prepared_samples_are_never_scored(project, frozen):
    feature_files()
    study(targets="west", network={"name": "mlp", "hidden": [8], "frozen": frozen, "top": []})
    results = run_here()
    [(evaluation, _)] = results.scored
    store = results.plan.input_of(evaluation.run, "west").store
    put(store / "inputs.bin", bytes((store / "inputs.bin").stat().st_size))
    opened.cache_clear()
    with pytest.raises(UserError, match=f"{store} is damaged. Delete it"):
        Evaluator(plan_of(), CPU).evaluate(evaluation)


def test_images_that_are_edited_while_they_are_prepared_leave_no_store(project):
    folder = image_folders()
    study()
    plan = plan_of()

    def edit(what, done, total):
        put(folder / "west/cat/0.png", (folder / "west/dog/0.png").read_bytes())

    with pytest.raises(UserError, match="changed after the runs were planned"):
        stages.prepare(plan, Runtime(CPU, edit), plan.inputs)
    assert not list(Path("data/prepared").rglob("inputs.bin"))


def test_too_many_trials_are_refused_before_any_is_listed(project, monkeypatch):
    feature_files()
    study(search={"trials": 20_000, "space": {"train.lr": {"uniform": [0.1, 1]}}})
    monkeypatch.delattr("epidg.study.search.Search.values")
    with pytest.raises(UserError, match=r"mine.yaml:\d+: search.trials: the study has 60,000 runs"):
        plan_of()


def test_clean_keeps_the_runs_of_a_domain_that_is_away(project, capsys):
    feature_files()
    study()
    run_here()
    Path("data/mine/west.npz").unlink()
    clean([], delete=True)
    assert "Skipped mine: it has runs on west" in capsys.readouterr().out
    assert len(stamps("*.safetensors")) == 3
    clean([], delete=True, force=True)
    assert not stamps("*.safetensors")


def test_a_table_of_the_runs_so_far_marks_and_explains_its_gaps(project):
    feature_files()
    study()
    run_here()
    study(seeds=[0, 1], methods=["agg", "epi_r"])
    report([])
    table = TABLE.read_text()
    assert table.count("(n = 1)") == table.count("not run") == 4
    assert "Not run yet: 9 of 12 evaluations." in table
    assert len(stamps("*.safetensors")) == 3


def test_clean_deletes_only_what_no_study_plans(project, capsys):
    feature_files()
    for name in ("mine", "gone", "misspelt"):
        study(name, targets="west", seeds=[0, 1])
        run_here(name)
    study(targets="west")
    study("misspelt", methods=["agggg"])
    Path("config/studies/gone.yaml").unlink()
    put(f"{max(stamps('*.safetensors'), key=lambda p: (p.parts[1] == 'mine', p))}.dvc", "")
    before = stamps("*")

    listed = command("epidg", "clean")
    assert "3 runs" in listed and "Skipped misspelt" in listed and "gone has no study" in listed
    with sole_controller(), pytest.raises(UserError, match="already running"):
        clean([], delete=True)
    assert stamps("*") == before

    clean([], delete=True)
    left = [(path.parts[1], path.name[:5]) for path in sorted(stamps("*.safetensors*"))]
    assert left == [("mine", "seed0"), ("misspelt", "seed0"), ("misspelt", "seed1")]
    assert len(stamps("run.json")) == 3 and Results(plan_of()).complete


def test_a_table_of_three_seeds_says_what_is_missing_and_not_that_seeds_are(project):
    feature_files()
    study(methods=["agg", "epi_r"], seeds=[0, 1, 2], targets=["north", "south"])
    run_here()
    study(methods=["agg", "epi_r"], seeds=[0, 1, 2])
    report([])
    assert "Not run yet: 6 of 18 evaluations." in TABLE.read_text()
    # The rest of the page is about the papers, whose reference runs may have one seed.
    [section] = re.findall(r'(?s)<section id="mine">.*?</section>', PAGE.read_text())
    assert "Not run yet" in section
    assert not re.search("two seeds|One seed", TABLE.read_text() + section)


def test_a_record_that_lacks_a_value_is_named_with_the_key(project):
    feature_files()
    study(targets="west")
    run_here()
    record = min(stamps("run.json"))
    put(record, json.dumps(json.loads(record.read_text()) | {"seconds": "long"}))
    [reason] = Results(plan_of()).failures.values()
    assert reason.startswith(f"{record} is damaged") and "`seconds`" in reason
