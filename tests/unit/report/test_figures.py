"""What the figures of one small search show, read from the canvas that is saved."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    feature_files,
    made_up_run,
    patient_study,
    patients,
    plan_of,
    run_here,
    steady_score,
    study,
)
from matplotlib.cbook import is_math_text
from matplotlib.text import Text

from epidg.project import Config
from epidg.records.default_studies import status_of
from epidg.records.records import TRAINING, Records
from epidg.report import outputs
from epidg.report.figures import canvas
from epidg.report.html import page
from epidg.report.overview import overview

TITLE = r"Ours ($\lambda_f$) for $5 and $6"
SITES = {"site0": r"$\alpha$", "site1": "<b>$x"}
RATES = [1e-3, 1e-2, 0.1]


@pytest.fixture
def results(project):
    frame = patients([150, 120], effect=6).replace({"hospital": SITES})
    patient_study(
        frame,
        targets=[SITES["site0"]],
        seeds=[0, 1],
        train={"steps": 40, "validate_every": 10, "lr_drops": [20], "lr_drop_factor": 0.5},
        search={"space": {"train.lr": RATES}},
        methods={"agg": {"title": TITLE}, "logistic": {}, "majority": {}},
        metric="balanced_accuracy",
        figures={"confusion": {"methods": "agg"}},
    )
    return run_here()


def written_page():
    page.write([overview(status_of("mine", Config(), False))])
    return Path("results/index.html").read_text()


def stars(axes):
    return [line.get_xydata() for line in axes.lines if line.get_marker() == "*"]


@pytest.mark.slow
def test_the_figures_and_tables_of_a_search_can_go_into_a_paper(results, monkeypatch):
    drawn, arrange = [], canvas.Canvas.arrange
    monkeypatch.setattr(canvas.Canvas, "arrange", lambda c: (drawn.append(c), arrange(c)))
    outputs.write(results)
    names = ["targets", "curves", "search", "precision_recall", "calibration", "confusion"]
    figures = {name: one.figure for name, one in zip(names, drawn, strict=True)}
    for figure in figures.values():
        check_that_no_label_is_raw_tex(figure)
    check_search(results, figures["search"])
    check_curves(results, figures["curves"])
    check_threshold(figures["precision_recall"])
    check_titles_in_files()

    legend, *panels = canvas.tiles(Path("results/mine/figures/search.png"))
    assert panels and all(legend.height < panel.height / 2 for panel in panels)


def check_that_no_label_is_raw_tex(figure):
    texts = [text for text in figure.findobj(Text) if text.get_visible()]
    assert any(r"$\lambda_f$" in text.get_text() for text in texts)
    for text in texts:
        words = text.get_text().replace("\n", " ")
        if r"\lambda" in words:  # typeset, while the prices and a domain's name are not
            assert text.get_parse_math() and is_math_text(words) and r"\$5 and \$6" in words
            assert words.count("$") - words.count(r"\$") == 2
        else:
            assert not (text.get_parse_math() and is_math_text(words))
            assert "\\" not in words.replace(r"\$", "$").replace(r"$\alpha$", "")


def check_search(results, figure):
    axes, legend = figure.axes[0], figure.axes[-1].get_legend()
    assert axes.get_xscale() == "log"
    assert {"0.001", "0.01", "0.1"} <= {tick.get_text() for tick in axes.get_xticklabels()}
    assert any("not used for choosing" in t.get_text().replace("\n", " ") for t in legend.texts)
    scores = pd.DataFrame(
        {
            "lr": evaluation.run.spec.train.lr,
            "sources": results.runs[evaluation.run.id]["selected"]["accuracy"],
            "target": score["metrics"]["balanced_accuracy"],
        }
        for evaluation, score in results.scored
        if evaluation.spec.label == "agg"
    )
    means = scores.groupby("lr").mean()
    on_sources, on_target = (container.lines[0] for container in axes.containers)
    assert list(on_sources.get_xdata()) == RATES
    assert list(on_sources.get_ydata()) == pytest.approx(list(means.sources))
    assert list(on_target.get_ydata()) == pytest.approx(list(means.target))
    chosen = {e.run.spec.train.lr for e in results.chosen() if e.spec.label == "agg"}
    assert set(stars(axes)[0][:, 0]) == chosen


def check_curves(results, figure):
    _, validation, rate, _ = figure.axes
    runs = [e.run for e in results.chosen() if e.spec.label == "agg"]
    kept = [results.runs[run.id]["selected"]["step"] for run in runs]
    assert list(stars(validation)[0][:, 0]) == kept
    rates = rate.lines[0].get_ydata()
    assert rates[0] == rates[19] == 2 * rates[20] and rates[0] in RATES


def check_threshold(figure):
    scores = pd.read_csv("results/mine/results.csv").query("method == 'agg'")
    rows = pd.concat(map(pd.read_parquet, scores.predictions))
    is_case, is_alarm = rows.label == "1", rows.prediction == "1"
    expected = [100 * is_alarm[is_case].mean(), 100 * is_case[is_alarm].mean()]
    assert np.allclose(stars(figure.axes[0])[0], [expected])


def check_titles_in_files():
    html, latex = written_page(), Path("results/mine/table.tex").read_text()
    assert "Ours (<math><mrow><msub><mi>λ</mi><mi>f</mi></msub></mrow></math>) for $5" in html
    assert r"\lambda" not in html and r"$\alpha$" in html and "<b>" not in html
    assert r"Ours ($\lambda_f$) for \$5 and \$6" in latex
    assert r"\$\textbackslash{}alpha\$" in latex
    for name in ("table.md", "search.md"):
        assert r"Ours ($\lambda_f$) for \$5 and \$6" in Path("results/mine", name).read_text()


@pytest.mark.slow
def test_the_majority_class_does_not_stretch_the_plot_of_differences(project):
    feature_files()
    study(seeds=[0, 1, 2], methods=["agg", "coral", "majority"], targets=["north"])
    plan, means = plan_of(), {"agg": 80, "coral": 82, "majority": 33}
    for evaluation in plan.evaluations:
        score = steady_score(means[evaluation.spec.label] + evaluation.run.seed)
        Records(plan).write(evaluation.run, TRAINING, made_up_run())
        Records(plan).write(evaluation.run, evaluation.name, score)
    html = written_page()
    least, width = map(float, re.search(r'--least: (\S+); --width: (\S+)"', html).groups())
    assert -10 < least <= 0 and 2 <= least + width < 10
    assert html.count("off the scale") == 1
