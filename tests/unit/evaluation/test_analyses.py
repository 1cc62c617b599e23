"""Figures 5 and 6."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import command, feature_files, plan_of, run_here, snakemake, stamps, study

from epidg.cli.train import train_one
from epidg.core.files import read_json, write_json
from epidg.errors import UserError
from epidg.records.one_run import Choice
from epidg.records.pending import Work
from epidg.report import outputs
from epidg.report.figures.canvas import Canvas
from epidg.report.papers import figures
from epidg.report.results import Results
from epidg.stages import training as trainer
from epidg.training.models import model

BOTH = {"methods": ["agg", "epi_fcr"], "targets": "west"}


def test_routing_goes_through_the_episodic_runs_partners(project):
    feature_files()
    study(**BOTH, figures=["routing"])
    results = run_here()
    [(evaluation, score)] = results.planned("routing")
    episodic = model.load(results.records.weights(evaluation.run), with_partners=True)
    agg = model.load(results.records.weights(evaluation.partner))
    north = trainer.split_of(results.plan, evaluation.run).validation[0]
    x = agg.preprocess(torch.from_numpy(north.store.inputs[north.index]))
    south = episodic.partners[1]

    def percent(logits):
        return pytest.approx(100 * (logits.argmax(1).numpy() == north.labels).mean())

    assert len(score["routes"]) == 4
    for name, shared in (("baseline", agg.network), ("episodic", episodic.network)):
        assert {
            "data": "north",
            "through": "south",
            "model": name,
            "extractor": percent(south.classifier()(shared.features(x))),
            "classifier": percent(shared.classifier()(south.features(x))),
        } in score["routes"]


def test_noise_starts_at_the_tables_accuracy_and_ends_near_chance(project):
    feature_files()
    study(**BOTH, figures={"weight_noise": {"levels": [30, 0.01], "draws": 8}})
    results = run_here()
    for (_, noisy), (_, clean) in zip(results.planned("weight_noise"), results.scored, strict=True):
        none, slight, heavy = noisy["accuracies"]
        assert none == [clean["accuracy"]]
        assert min(slight) > 85
        assert sum(heavy) / 8 < 55
        assert len(set(heavy)) > 1


@pytest.mark.slow
def test_adding_a_figure_trains_nothing_and_restyling_it_scores_nothing(project):
    feature_files()
    study(**BOTH)
    run_here()
    study(**BOTH, figures=["routing", "weight_noise"])
    assert Work(plan_of()).to_train == set()
    outputs.write(run_here())
    drawn = Path("results/mine/figures/routing.png").read_bytes()
    assert len(pd.read_csv("results/mine/figures/routing.csv")) == 8
    assert set(pd.read_csv("results/mine/results.csv").scorer) == {"accuracy"}

    style = {"colours": ["#ff0000", "#00ff00"], "font_size": 12}
    study(**BOTH, figures={"routing": {"without": "West"}, "style": style})
    assert Work(plan_of()).to_score == {}
    outputs.write(Results(plan_of()))
    assert Path("results/mine/figures/routing.png").read_bytes() != drawn
    assert not list(Path("results/mine/figures").glob("weight_noise.*"))


def test_routing_draws_another_split_until_the_named_one_has_finished(project):
    feature_files()
    study(methods=BOTH["methods"], figures={"routing": {"without": "west"}})
    for target in ("south", "west"):
        for method in BOTH["methods"]:
            train_one("mine", Choice(method, target), "", None, False)
        results = Results(plan_of())
        canvas = Canvas(results)
        figures.routing(results, canvas)
        assert [axes.get_xlabel().split()[-1] for axes in canvas.figure.axes] == [target] * 2


def test_only_the_first_seeds_weights_are_kept_and_routing_waits_for_both_runs(project):
    feature_files()
    study(**BOTH, figures=["routing"], seeds=[3, 4], keep_weights="first_seed", runs_per_job=1)
    graph = snakemake("--dag")
    labels = dict(re.findall(r'(\d+)\[label = "(.*?)"', graph))
    routing = [job for job, label in labels.items() if "score: routing-" in label]
    edges = re.findall(r"(\d+) -> (\d+)", graph)
    waited_for = [labels[a] for a, b in edges if b == routing[-1] and labels[a].startswith("train")]
    found = sorted(re.search(r"method: (\w+).*seed: (\d)", label).groups() for label in waited_for)
    assert found in ([("agg", seed), ("epi_fcr", seed)] for seed in "34")
    assert run_here().complete
    assert [path.name[:5] for path in stamps("*.safetensors")] == ["seed3"] * 2
    assert not Work(plan_of()).to_score


@pytest.fixture
def outdated_routing(project):
    """Run a study and spoil its routing score, as if the baseline had been another model.

    Return the score's file, the true score, and the folder of the baseline's records.
    """
    feature_files()
    study(**BOTH, figures=["routing"])
    results = run_here()
    [(evaluation, score)] = results.planned("routing")
    file = results.records.path(evaluation.run, evaluation.name)
    write_json(file, score | {"routes": []})
    return file, score, results.records.path(evaluation.partner).parent


def test_routing_is_scored_again_when_the_baseline_is_trained_again(outdated_routing):
    file, score, _ = outdated_routing
    train_one("mine", Choice("agg"), "", None, True)
    assert read_json(file)["routes"] == score["routes"]


@pytest.mark.parametrize("baseline_is_the_same", [True, False])
def test_routing_is_copied_only_from_a_study_with_both_models(
    outdated_routing, baseline_is_the_same
):
    _, score, baseline_folder = outdated_routing
    study("second", **BOTH)
    for method in BOTH["methods"]:
        train_one("second", Choice(method), "", None, False)
    if not baseline_is_the_same:  # as if the first study had trained it again on other hardware
        record = baseline_folder / "run.json"
        write_json(record, read_json(record) | {"weights_sha256": "0" * 64})
    study("second", **BOTH, figures=["routing"])
    train_one("second", Choice("epi_fcr"), "", None, False)
    [(_, second)] = Results(plan_of("second")).planned("routing")
    assert second["routes"] == ([] if baseline_is_the_same else score["routes"])


@pytest.mark.slow
def test_one_launch_replaces_a_deleted_baseline_and_its_routing_score(outdated_routing):
    file, score, baseline_folder = outdated_routing
    shutil.rmtree(baseline_folder)
    snakemake()
    assert read_json(file)["routes"] == score["routes"]


@pytest.mark.slow
def test_a_launch_that_trains_only_the_baseline_again_leaves_routing_to_be_scored(project):
    feature_files()
    study(**BOTH, figures=["routing"])
    run_here()
    command("epidg", "run", "mine", "--method", "agg", "--forcerun", "train", "--cores", "1")
    [[evaluation]] = Work(plan_of()).to_score.values()
    assert evaluation.scorer == "routing"


def test_training_everything_again_keeps_a_spare_model_until_routing_has_used_it(project):
    feature_files()
    study(**BOTH, figures=["routing"], seeds=[3, 4], keep_weights="first_seed")
    run_here()
    for method in BOTH["methods"]:
        train_one("mine", Choice(method, seed=4), "", None, True)
    assert Results(plan_of()).complete


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"figures": ["routing"]}, "figures.routing.episodic: `methods` has no 'epi_fcr'"),
        ({"figures": {"routing": {"episodic": "agg"}}}, "with the F or the C term"),
        ({"figures": ["ruoting"]}, "Did you mean 'routing'"),
        ({"tables": {"short": ["egg"]}}, "tables.short: `methods` has no 'egg'"),
        ({"tables": {"../up": ["agg"]}}, "this names a file"),
        ({"tables": {"main": {"published": "episodic/table9"}}}, "no such table"),
        ({"claims": [{"text": "x", "beats": {"agg": "dann"}}]}, "no column 'dann'"),
    ],
)
def test_a_figure_table_or_claim_that_cannot_be_made_is_refused(project, changes, message):
    feature_files()
    study(**changes)
    with pytest.raises(UserError, match=message):
        plan_of()
