"""Very unequal classes, with no setting: the metric, the positive class and the threshold."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import plan_of, put, rare_outcome, run_here, score_rows, study
from sklearn.metrics import balanced_accuracy_score

import epidg
from epidg.cli import deploy, use
from epidg.cli.new import write_study
from epidg.errors import UserError
from epidg.report import outputs, sentences
from epidg.report.answer import Answer
from epidg.report.tables.results_table import make_table

TRAIN = {"steps": 60, "batch_per_domain": 64, "optimizer": "adam", "lr": 0.02, "validate_every": 20}


def rare_study(frame=None, dataset=None, **changes):
    put("data/rare.csv", (rare_outcome() if frame is None else frame).to_csv(index=False))
    dataset = {"path": "data/rare.csv", "columns": {"domain": "site"}} | (dataset or {})
    study(**{"dataset": dataset, "train": TRAIN, "methods": ["logistic"]} | changes)
    return plan_of()


def selected_by(plan):
    return {run.sources: run.spec.train.select_by for run in plan.runs.values()}


def test_the_metric_suits_the_classes_unless_the_study_names_accuracy(project):
    plan = rare_study()
    assert plan.metric == "auroc" and set(selected_by(plan).values()) == {"auroc"}
    assert rare_study(metric="average_precision").runs.keys() == plan.runs.keys()
    assert set(selected_by(rare_study(metric="accuracy")).values()) == {"accuracy"}
    three = rare_outcome().assign(label=lambda f: f.label.where(f.b < 0.5, "other"))
    assert rare_study(three).metric == "balanced_accuracy"
    assert rare_study(rare_outcome().assign(label=lambda f: f.a > 0.5)).metric == "accuracy"


def test_a_targets_classes_have_no_say_in_the_runs_that_it_is_held_out_of(project):
    frame = rare_outcome()
    before = {run.sources: run.id for run in rare_study(frame).runs.values()}
    frame.loc[frame.site == "west", "label"] = "event"
    after = rare_study(frame)
    assert before["north", "south"] in after.runs
    assert selected_by(after)["north", "south"] == "auroc" != selected_by(after)["north", "west"]


def test_epidg_new_writes_its_choice(project, capsys):
    write_study("mine", put("data/rare.csv", rare_outcome().to_csv(index=False)))
    written = yaml.safe_load(Path("config/studies/mine.yaml").read_text())
    assert written["metric"] == written["train"]["select_by"] == "auroc"
    assert "very unequal" in capsys.readouterr().out


def test_the_positive_class_is_the_rarer_unless_it_is_named(project):
    for named, positive in (({}, "event"), ({"positive": "No_Event"}, "no_event")):
        rare_study(dataset=named, targets="west", metric="sensitivity")
        [row] = score_rows(results := run_here())
        said = pd.read_parquet(row["predictions"]).query("label == @positive")
        assert row["sensitivity"] == pytest.approx(100 * (said.prediction == positive).mean())
        assert epidg.load(row["model"]).positive == positive
        assert f"for the class '{positive}'" in make_table(results).caption
    with pytest.raises(UserError, match=r"dataset.positive: .*Did you mean 'event'"):
        rare_study(dataset={"positive": "evnt"})


@pytest.mark.parametrize("method", ["logistic", "erm"])
@pytest.mark.parametrize("balance", ["none", "classes"])
def test_a_model_finds_rare_events_and_its_probabilities_fit_their_share(project, method, balance):
    rare_study(methods=[method], train=TRAIN | {"balance": balance}, targets="west")
    [row] = score_rows(run_here())
    model, new = epidg.load(row["model"]), rare_outcome(seed=2)
    probabilities, events = model.predict_proba(new).event, new.label == "event"
    assert probabilities.mean() == pytest.approx(events.mean(), abs=0.015)
    assert ((model.predict(new) == "event") == (probabilities > model.threshold)).all()
    assert (probabilities[events] > model.threshold).mean() > 0.5 > 0.15 > model.threshold
    assert balanced_accuracy_score(new.label, model.predict(new)) > 0.62
    scored = pd.read_parquet(row["predictions"]).prediction
    assert list(scored) == list(model.predict(rare_outcome().query("site == 'west'")))
    model.threshold = 0.5
    assert (model.predict(new)[events] == "event").mean() < 0.1


def test_balanced_batches_of_three_classes_keep_their_answers_and_get_true_shares(project):
    frame = rare_outcome().assign(label=lambda f: f.label.where(f.b < 0.5, "other"))
    rare_study(frame, train=TRAIN | {"balance": "classes"}, targets="west")
    model = epidg.load(score_rows(run_here())[0]["model"])
    shares = frame.label.value_counts(normalize=True)
    assert dict(model.predict_proba(frame).mean()) == pytest.approx(dict(shares), abs=0.015)
    assert (model.predict(frame)[frame.label == "event"] == "event").mean() > 0.5
    assert model.threshold is None


@pytest.mark.slow
def test_the_report_says_which_metric_and_shows_mistakes_on_a_local_page_alone(project):
    rare_study(methods=["majority", "logistic"])
    outputs.write(results := run_here())
    answer = Answer(results, make_table(results))
    about_the_metric = sentences.reasons(answer)["The metric"]
    assert "AUROC is used because the classes are very unequal: 'event'" in about_the_metric
    assert "by AUROC. Each model's threshold" in make_table(results).details
    scored = [pd.read_parquet(row["predictions"]) for row in score_rows(results)[-3:]]
    caught, alarms = (
        100 * np.mean([(rows.prediction[rows.label == label] == "event").mean() for rows in scored])
        for label in ("event", "no_event")
    )
    assert sentences.summary(answer)[1] == (
        f"It catches about {caught:.0f} of 100 cases of 'event', and raises an alarm for "
        f"{alarms:.0f} of 100 others."
    )
    for name in ("precision_recall", "calibration"):
        assert Path(f"results/mine/figures/{name}.pdf").exists()
    said = pd.read_parquet(score_rows(results)[-1]["predictions"])
    worst = said[said.label != said.prediction].confidence.idxmax()
    value = rare_outcome().query("site == 'west'").a.iloc[worst]
    page = Path("results/mine/predictions/mistakes.html").read_text()
    assert f"a {value:g}, b " in page
    assert page.count("'event' taken for 'no_event'") == page.count("taken for 'event'") == 3


@pytest.mark.slow
def test_deploy_learns_from_every_row_and_quotes_the_score_of_choosing(project, capsys):
    frame = rare_outcome()
    frame["split"] = np.resize(["train", "test", "test"], len(frame))
    frame.loc[0, "site"] = "tiny"  # one row, which leaves none for validation
    rare_study(frame, methods=["majority", "logistic"], targets=["north", "south", "west"])
    results = run_here()
    deploy.deploy("mine", "", Path("model.safetensors"))
    said, answer = capsys.readouterr().out, Answer(results, make_table(results))
    [record] = run_here("mine_deploy").runs.values()
    trained = sum(source["train"] for source in record["data"].values())
    assert trained == pytest.approx(0.8 * len(frame), abs=5)
    assert f"trained on {trained:,} of the 4,500 labelled samples of all 4 domains" in said
    assert f"{answer.choosing.mean():.1f}%" in said and sentences.outlook(answer) in said
    assert "steps" not in Path("results/mine_deploy/table.md").read_text()

    use.export(Path("model.safetensors"), None, False)
    put("new.csv", rare_outcome(seed=2).to_csv(index=False))
    for file in ("model.safetensors", "model.pt2"):
        capsys.readouterr()
        use.predict(Path(file), [Path("new.csv")], "cpu")
        assert capsys.readouterr().out.count(",event,") > 500
